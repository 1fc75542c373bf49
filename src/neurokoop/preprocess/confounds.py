"""What to regress out and what to censor, from the tables that fMRIPrep and XCP-D write."""

from collections.abc import Sequence
from fnmatch import filter as matching

import numpy as np
import pandas as pd

from ..data.recording import Recording
from ..listing import listed
from ..numerics.arrays import Bools, Floats

FROM_FMRIPREP = "regressed out of fMRIPrep's confounds"
FROM_TABLE = "regressed out of its table of confounds"
FROM_XCPD = "denoised by XCP-D, and not regressed again"
FOR_MOTION = "for displacement over"
"""Words in the notes, by which a report knows what was done."""

DISPLACEMENT = "framewise_displacement"
_MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
_TISSUE = ["white_matter", "csf"]
_TERMS = ("", "_derivative1", "_power2", "_derivative1_power2")
_COSINES = "cosine*"
_SETS = {
    "motion": _MOTION,
    "motion24": [name + term for name in _MOTION for term in _TERMS],
    "wm_csf": _TISSUE,
    "high_pass": [_COSINES],
    "36p": [name + term for name in (*_MOTION, *_TISSUE, "global_signal") for term in _TERMS],
    "none": [],
}
_DIFFERENCES = f"_derivative1|dvars|rmsd|{DISPLACEMENT}"


def column_patterns(names: Sequence[str]) -> list[str]:
    """With each set's name replaced by its columns."""
    return list(dict.fromkeys(each for name in names for each in _SETS.get(name.lower(), [name])))


def chosen_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    columns: list[str] = []
    for pattern in column_patterns(names):
        found = [name for name in matching(table.columns, pattern) if table[name].notna().any()]
        # A short run has no drift slow enough for a cosine.
        if not found and pattern != _COSINES:
            raise ValueError(
                f"it has no values of {pattern}: choose among its columns, or the sets "
                f"{listed(list(_SETS))}, with confounds (--confounds)"
            )
        columns += found
    return table[list(dict.fromkeys(columns))]


def regressors(table: pd.DataFrame) -> Floats:
    """A difference has no first value, and takes its second, as in nilearn."""
    values = table.to_numpy(float, copy=True)
    missing = table.columns.astype(str).str.contains(_DIFFERENCES) & np.isnan(values[0])
    values[0, missing] = values[min(1, len(values) - 1), missing]
    return values


def displacement(table: pd.DataFrame) -> pd.Series | None:
    """In millimetres. Where XCP-D filtered breathing out of it, that is the one it censors by."""
    return table.get(f"{DISPLACEMENT}_filtered", table.get(DISPLACEMENT))


def without_motion(recording: Recording, table: pd.DataFrame, most_mm: float) -> Recording:
    """A frame after the first whose displacement is unknown is censored too."""
    if not most_mm:
        return recording
    if (moved := displacement(table)) is None or moved.isna().all():
        raise ValueError(
            f"it has no {DISPLACEMENT}: to censor no motion, give --max-displacement-mm 0"
        )
    over = (moved > most_mm) | (moved.isna() & (moved.index > 0))
    return censored(recording, over.to_numpy(), f"{FOR_MOTION} {most_mm:g} mm")


def without_unsteady(recording: Recording, table: pd.DataFrame) -> Recording:
    """``table`` ends with the recording, and may begin with dummy scans that were dropped."""
    flags = table.filter(regex="^non_steady_state").to_numpy()[len(table) - len(recording) :]
    unsteady = (flags > 0).any(axis=1)
    return censored(recording, unsteady, "as not yet steady") if unsteady.any() else recording


def without_outliers(recording: Recording, outliers: Bools) -> Recording:
    """XCP-D either interpolates its outliers or removes them, which would hide the gaps."""
    if len(recording) == len(outliers):
        return censored(recording, outliers, "as XCP-D's outliers")
    if len(recording) != len(kept := np.flatnonzero(~outliers)):
        raise ValueError(
            f"it keeps {len(kept)} of {len(outliers)} frames, and the series has {len(recording)}: "
            "they must come from one run of XCP-D"
        )
    values = np.full((len(outliers), recording.n_channels), np.nan)
    valid = np.zeros(len(outliers), bool)
    values[kept], valid[kept] = recording.read(), recording.valid
    starts = kept[list(recording.run_starts[1:])]
    whole = recording.replace(values=values, valid=valid, run_starts=[0, *starts])
    return censored(whole, outliers, "as XCP-D's outliers, in the places it removed them from")


def censored(recording: Recording, frames: Bools, why: str) -> Recording:
    count = "1 frame is" if frames.sum() == 1 else f"{frames.sum()} frames are"
    return noted(recording.replace(valid=recording.valid & ~frames), f"{count} censored {why}")


def noted(recording: Recording, note: str) -> Recording:
    return recording.replace(notes=(*recording.notes, note))

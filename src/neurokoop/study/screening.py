"""Reading and cleaning each recording, and finding those that cannot join the cohort."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.recording import Recording, matching_columns
from ..io.events import read_events
from ..io.labelled_table import read_table
from ..preprocess.clean import Clean
from ..preprocess.events import condition_rows, with_inputs
from .pattern import TYPICAL_WINDOW, Pattern, limited
from .roster import Scan
from .settings import Study

USER_ERRORS = (ValueError, OSError, MemoryError)
_DISPLACEMENT = "framewise_displacement"


@dataclass(frozen=True)
class Screened:
    """A scan after one reading. It holds no samples, so a cohort of any size fits in memory."""

    scan: Scan
    reason: str = ""
    """Why it is excluded."""
    counts: dict[str, Any] = field(default_factory=dict)
    channels: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    live: Any = None
    positions: Any = None
    """Of regions, if the file or its atlas gives them."""
    pattern: Pattern = field(default_factory=Pattern)


class Loaded(NamedTuple):
    """The samples that a scan stands for, uncleaned, and their confounds."""

    recording: Recording
    confounds: Any

    def limited(self, patterns: Sequence[Pattern]) -> "Loaded":
        if not patterns:
            return self
        recording = limited(self.recording, patterns)
        return Loaded(
            recording, None if self.confounds is None else self.confounds[: len(recording)]
        )

    def training_samples(self, train: float) -> int:
        """How many hold that share of the usable windows; censoring may lie mostly at one end."""
        starts = self.recording.windows(TYPICAL_WINDOW)
        if not len(starts) or self.recording.valid.all():
            return max(int(train * len(self.recording) + 1e-9), 1)
        return max(int(starts[int(train * len(starts))]), 1)

    def cleaned(self, clean: Clean) -> Recording:
        with warnings.catch_warnings():
            # Whatever cleaning has to say is also in the recording's notes.
            warnings.simplefilter("ignore", UserWarning)
            return clean.apply(self.recording, self.confounds)


def load(scan: Scan, study: Study) -> Loaded:
    """With its censoring file and its events applied."""
    recording = study.reading.read(scan.path)
    confounds = _companion(scan.confounds, recording) if scan.confounds else None
    if scan.censor:
        keep = _companion(scan.censor, recording)
        if keep.shape[1] != 1 or not np.isin(keep, (0, 1)).all():
            raise ValueError(
                f"{scan.censor} must be one column, of 1 to keep a sample and 0 to censor it"
            )
        recording = recording.replace(valid=recording.valid & (keep[:, 0] == 1))
    if not scan.events:
        return Loaded(recording, confounds)
    events = read_events(scan.events)
    if scan.condition is None:
        return Loaded(with_inputs(recording, events), confounds)
    if (rows := condition_rows(recording, events).get(scan.condition)) is None:
        raise ValueError(f"none of its samples is in the condition {scan.condition}")
    return Loaded(recording.take(rows), None if confounds is None else confounds[rows])


def screen(scan: Scan, study: Study) -> Screened:
    if scan.problem:
        return Screened(scan, scan.problem)
    try:
        loaded = load(scan, study)
        recording = loaded.cleaned(study.clean)
    except USER_ERRORS as error:
        return Screened(scan, str(error).removeprefix(f"{scan.path}: "))
    counts = {
        "samples": len(recording),
        "channels": recording.n_channels,
        "dt": recording.dt,
        "runs": len(recording.run_starts),
        "censored": int(np.count_nonzero(~recording.valid)),
        "dead_channels": len(recording.dead_channels),
        "mean_motion": _mean_motion(scan, study),
    }
    dead = counts["dead_channels"] == recording.n_channels
    reason = "every channel is constant or missing" if dead else ""
    # Patterns apply before cleaning, and so count the samples as they are in the file.
    pattern = Pattern.of(loaded.recording if study.clean.resample_hz else recording)
    return Screened(
        scan,
        reason,
        counts,
        recording.channels,
        recording.notes,
        recording.survey.live,
        recording.positions if recording.channels else None,
        pattern,
    )


def without_odd_ones(cohort: list[Screened]) -> list[Screened]:
    """Exclude the recordings whose time step or channels differ from most of the others'."""
    usable = [each for each in cohort if not each.reason]
    if not usable:
        return cohort
    dt = _commonest([float(f"{each.counts['dt']:.6g}") for each in usable])
    width = _commonest([each.counts["channels"] for each in usable])
    named = [each.channels for each in usable if each.channels and len(each.channels) == width]
    names = _commonest([tuple(sorted(each)) for each in named]) if named else None

    def oddity(each: Screened) -> str:
        if float(f"{each.counts['dt']:.6g}") != dt:
            return f"it has dt={each.counts['dt']:g} s where most recordings have {dt:g} s"
        try:
            matching_columns(names, width, each.channels, each.counts["channels"], "it")
        except ValueError as error:
            return f"{error}, as in most recordings"
        return ""

    return [each if each.reason else replace(each, reason=oddity(each)) for each in cohort]


def _mean_motion(scan: Scan, study: Study) -> float:
    """From the participants table, or else the confounds' framewise displacement."""
    if study.motion:
        return pd.to_numeric(scan.design[study.motion], errors="coerce")
    confounds = read_table(scan.confounds, time_axis=0) if scan.confounds else None
    if not confounds or _DISPLACEMENT not in (names := confounds.channels or []):
        return np.nan
    return pd.Series(confounds.values[:, names.index(_DISPLACEMENT)]).mean()


def _commonest(values: list[Any]) -> Any:
    return Counter(values).most_common(1)[0][0]


def _companion(path: Path, recording: Recording) -> Any:
    """A table with a row for each sample of ``recording``."""
    try:
        values = read_table(path, time_axis=0).values
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if len(values) != len(recording):
        raise ValueError(f"{path} has {len(values)} rows for {len(recording)} samples")
    return values

"""The command that scores held-out forecasts."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..analysis.prefilter import in_hertz
from ..catalog import ESTIMATORS, estimators_sharing
from ..io.read import Reading
from ..listing import about
from ..progress import progress_bars
from .flags import (
    CleaningFlags,
    ModelNames,
    ReadingFlags,
    flags_of,
    given,
    parsed,
    refuse_overwriting,
)
from .preparing import EventFlags, SpectrogramFlag, asked_cleaning, prepared_conditions

if TYPE_CHECKING:
    ScoredModelFlags = Any
else:
    ScoredModelFlags = flags_of("Model", ESTIMATORS.values(), skip=["horizon"])


def evaluate(
    file: Path,
    /,
    *,
    model: ModelNames = None,
    horizon: int,
    train: float = 0.8,
    prefiltered: tuple[str, str] | None = None,
    out: Path | None = None,
    reading: ReadingFlags = None,
    cleaning: CleaningFlags = None,
    spectrogram: SpectrogramFlag = None,
    marked: EventFlags = None,
    settings: ScoredModelFlags = None,
) -> None:
    """Score held-out forecasts, beside baselines and white noise through the same filters.

    Parameters
    ----------
    file
        The recording.
    horizon
        Score from 1 to this many samples ahead.
    train
        The share of the recording to fit on.
    prefiltered
        LOW HIGH in hertz, of a filter applied upstream; by default found in the spectrum.
    out
        Also write the scores to this .tsv or .csv table.
    """
    import pandas as pd

    from ..analysis.evaluate import evaluate
    from ..io.delimited import write_table

    estimators = estimators_sharing(given(settings), model or ["dmd"])
    clean = asked_cleaning(cleaning)
    if out:
        refuse_overwriting(out, [file])
    # Cleaning waits for the split, unless it must come before a spectrogram.
    early, late = (clean, None) if spectrogram else (None, clean)
    parts = prepared_conditions(file, Reading(**given(reading)), early, marked, spectrogram)
    tables = {}
    for name, recording in parts.items():
        with about(file), progress_bars():
            tables[name] = evaluate(
                estimators,
                recording,
                horizon=horizon,
                train=train,
                clean=late,
                prefiltered=parsed(prefiltered),
            )
        if band := tables[name].attrs["prefiltered"]:
            print(
                f"The null includes an upstream filter of {in_hertz(band, recording.dt)}.",
                file=sys.stderr,
            )
    scores = pd.concat(tables, names=["condition"]).reset_index(0, drop="" in tables)
    if out:
        write_table(scores, out)
    fixed = "{:z.3f}".format
    print(
        scores.to_string(
            index=False, formatters={"mse": "{:.4g}".format, "r2": fixed, "r2_null": fixed}
        )
    )

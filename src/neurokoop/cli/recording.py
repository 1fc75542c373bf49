"""The commands on single recordings."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..atomic import check_writable
from ..catalog import ESTIMATORS, estimators_sharing
from ..data.layout import Layout
from ..data.recording import Recording, listed
from ..io.model_file import load, save
from ..io.read import Reading
from ..models.base import Model
from ..preprocess.clean import Band, Clean
from ..progress import progress_bars
from .flags import (
    CleaningFlags,
    ModelFlags,
    ModelName,
    ModelNames,
    ReadingFlags,
    about,
    flags_of,
    given,
    parsed,
    refuse_overwriting,
)

if TYPE_CHECKING:
    ScoredModelFlags = Any
else:
    ScoredModelFlags = flags_of("Model", ESTIMATORS.values(), skip=["horizon"])

_PRINTED_MODES = 20


def inspect(file: Path, /, *, reading: ReadingFlags = None) -> None:
    """Say what is read from a file: samples, channels, time step, runs, censoring, dead channels.

    Parameters
    ----------
    file
        Delimited text, .npy or .mat.
    """
    from ..analysis.prefilter import find_prefilter

    recording = Reading(**given(reading)).read(file)
    names = recording.channels
    dead = [names[index] if names else index for index in recording.dead_channels]
    lengths = sorted({run.stop - run.start for run in recording.runs})
    band = find_prefilter(recording).band if recording.survey.live.any() else None
    lines = {
        "file": file,
        "samples": f"{len(recording)} ({len(recording) * recording.dt:g} s)",
        "channels": f"{recording.n_channels}" + (f" ({listed(names, 5)})" if names else ""),
        "time step": f"{recording.dt:g} s",
        "runs": f"{len(recording.runs)} (of {listed(lengths)} samples)",
        "censored samples": np.count_nonzero(~recording.valid),
        "dead channels": f"{len(dead)}"
        + (f" ({'' if names else 'counting from 0: '}{listed(dead, 20)})" if dead else ""),
        "upstream filter": f"about {_in_hertz(band, recording)}" if band else "none found",
    }
    for label, text in [*lines.items(), *(("note", note) for note in recording.notes)]:
        print(f"{label + ':':18}{text}")


def fit(
    files: list[Path],
    /,
    *,
    model: ModelName,
    out: Path | None = None,
    checkpoint: Path | None = None,
    reading: ReadingFlags = None,
    cleaning: CleaningFlags = None,
    settings: ModelFlags = None,
) -> None:
    """Fit a model, print its modes and save it. The data are cleaned only if a cleaning flag asks.

    Parameters
    ----------
    files
        One recording, or several to pool.
    out
        Where to save the model, such as model.zip.
    checkpoint
        For a network: a file that training is saved to as it goes, and resumes from.
    """
    (estimator,) = estimators_sharing(given(settings), [model]).values()
    if checkpoint and not estimator.costly:
        raise ValueError(f"{model} is solved at once, and has no training to keep in a checkpoint")
    resuming: dict[str, Any] = {"checkpoint": checkpoint} if checkpoint else {}
    clean, reader = asked_cleaning(cleaning), Reading(**given(reading))
    if out:
        refuse_overwriting(out, files)
        check_writable(out)
    recordings = [prepared(file, reader, [clean] if clean else []) for file in files]
    with about(files[0]):
        outline = Layout.shared_by(recordings[:1])
    for file, recording in zip(files, recordings, strict=True):
        outline.order_in(recording, f"{file}, pooled with {files[0]},")
    with about(*files), progress_bars():
        fitted = estimator.fit(recordings, **resuming)
    if out:
        save(fitted, out)
    print(repr(fitted)[1:-1])
    if fitted.dead_channels:
        print(f"Dead channels, left out: {listed(fitted.layout.labels(~fitted.layout.live), 20)}")
    if isinstance(fitted, Model):
        _print_modes(fitted)
    if out:
        print(f"Saved to {out}")


def forecast(
    model: Path,
    file: Path,
    /,
    *,
    horizon: int,
    out: Path | None = None,
    reading: ReadingFlags = None,
) -> None:
    """Forecast from the end of a recording, which is cleaned as the model's own data were.

    Parameters
    ----------
    model
        A file that fit saved.
    file
        The recording to continue. Its time step is the model's, unless --dt says otherwise.
    horizon
        How many samples to forecast.
    out
        A .tsv or .csv table, with a row per sample; by default it is printed.
    """
    import pandas as pd

    from ..io.delimited import write_table

    fitted = load(model)
    if not isinstance(fitted, Model):
        raise ValueError(f"{model} holds {fitted.estimator!r}, which has no dynamics to forecast")
    if out:
        refuse_overwriting(out, [model, file])
    steps = [Clean(**step) for step in fitted.layout.cleaning]
    recording = prepared(file, Reading(**{"dt": fitted.dt, **given(reading)}), steps)
    with about(file):
        future = fitted.forecast(recording, horizon)
    if steps:
        print(f"The forecast is of the recording after {listed(steps)}.", file=sys.stderr)
    table = pd.DataFrame(future, columns=fitted.layout.labels())
    table.insert(
        0, "time_s", (len(recording) + np.arange(horizon)) * fitted.dt, allow_duplicates=True
    )
    if out:
        write_table(table, out)
    else:
        print(table.to_string(index=False))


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
    from ..analysis.evaluate import evaluate
    from ..io.delimited import write_table

    estimators = estimators_sharing(given(settings), model or ["dmd"])
    clean = asked_cleaning(cleaning)
    if out:
        refuse_overwriting(out, [file])
    recording = prepared(file, Reading(**given(reading)), [])
    with about(file), progress_bars():
        scores = evaluate(
            estimators,
            recording,
            horizon=horizon,
            train=train,
            clean=clean,
            prefiltered=parsed(prefiltered),
        )
    if band := scores.attrs["prefiltered"]:
        print(
            f"The null includes an upstream filter of {_in_hertz(band, recording)}.",
            file=sys.stderr,
        )
    if out:
        write_table(scores, out)
    fixed = "{:z.3f}".format
    print(
        scores.to_string(
            index=False, formatters={"mse": "{:.4g}".format, "r2": fixed, "r2_null": fixed}
        )
    )


def asked_cleaning(flags: Any) -> Clean | None:
    """A band brings the other steps with it, as in Python; a single step comes alone."""
    asked = given(flags)
    if not any(asked.values()):
        return None
    return Clean(**asked if "band" in asked else {"detrend": False, "standardize": False, **asked})


def prepared(file: Path, reader: Reading, steps: list[Clean]) -> Recording:
    recording = reader.read(file)
    for note in recording.notes:
        print(f"{file}: {note}", file=sys.stderr)
    with about(file):
        for step in steps:
            recording = step.apply(recording)
    return recording


def _in_hertz(band: Band, recording: Recording) -> str:
    return f"{band[0] or 0:.2g} to {band[1] or 0.5 / recording.dt:.2g} Hz"


def _print_modes(model: Model) -> None:
    modes = model.spectrum.to_frame()
    modes.index += 1
    print(modes.head(_PRINTED_MODES).to_string(float_format="{:.5g}".format))
    if len(modes) > _PRINTED_MODES:
        print(f"... and {len(modes) - _PRINTED_MODES} weaker modes")
    for caveat in model.caveats:
        print(caveat)

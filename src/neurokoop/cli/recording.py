"""The commands on single recordings."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..atomic import check_writable
from ..catalog import ESTIMATORS, estimators_sharing
from ..data.layout import Layout
from ..data.recording import Recording
from ..io.model_file import load, save
from ..io.read import Reading
from ..listing import listed
from ..models.base import Embedding, Model, checked_count
from ..preprocess.clean import Band
from ..preprocess.events import input_table
from ..preprocess.steps import input_names, source_time_step, steps_of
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
from .preparing import EventFlags, SpectrogramFlag, asked_cleaning, prepared, prepared_conditions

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
        A table, an array, an image or an EEG file.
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
    level: float | None = None,
    spectrogram: SpectrogramFlag = None,
    marked: EventFlags = None,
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
        Where to save the model, such as model.zip; a condition's name is added to it.
    checkpoint
        For a network: a file that training is saved to as it goes, and resumes from.
    level
        Such as 0.9: also print bootstrap intervals on the modes of a linear model of one file.
    """
    (estimator,) = estimators_sharing(given(settings), [model]).values()
    if checkpoint and not estimator.costly:
        raise ValueError(f"{model} is solved at once, and has no training to keep in a checkpoint")
    if level is not None and (len(files) > 1 or estimator.costly):
        raise ValueError("--level needs a linear model and a single file")
    resuming: dict[str, Any] = {"checkpoint": checkpoint} if checkpoint else {}
    clean, reader = asked_cleaning(cleaning), Reading(**given(reading))
    if out:
        check_writable(out)
    parts = [prepared_conditions(file, reader, clean, marked, spectrogram) for file in files]
    names = sorted({name for each in parts for name in each})
    paths = {name: _named_after(out, name) for name in names if out}
    if len({str(path).casefold() for path in paths.values()}) < len(paths) or (
        checkpoint and names[1:]
    ):
        raise ValueError(
            f"the conditions {listed(names)} would share a file: fit them one at a time"
        )
    for path in paths.values():
        refuse_overwriting(path, files)
    for name in names:
        own = [(file, each[name]) for file, each in zip(files, parts, strict=True) if name in each]
        with about(own[0][0]):
            outline = Layout.shared_by([own[0][1]])
        for file, recording in own:
            outline.order_in(recording, f"{file}, pooled with {own[0][0]},")
        if name:
            print(f"\nCondition: {name}")
        with about(*files), progress_bars():
            fitted = estimator.fit([recording for _, recording in own], **resuming)
        if out:
            save(fitted, paths[name])
        with about(*files):
            _print_model(fitted, own[0][1], level)
        if out:
            print(f"Saved to {paths[name]}")


def forecast(
    model: Path,
    file: Path,
    /,
    *,
    horizon: int,
    out: Path | None = None,
    level: float | None = None,
    events: Path | None = None,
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
    level
        Such as 0.9: add the columns CHANNEL_low and CHANNEL_high, an interval with that chance.
    events
        For a model fitted with inputs: the events, up to the end of the forecast.
    """
    import pandas as pd

    from ..analysis.uncertainty import forecast_interval
    from ..io.delimited import write_table
    from ..io.events import read_events

    horizon = checked_count("horizon", horizon)
    fitted = load(model)
    if not isinstance(fitted, Model):
        raise ValueError(f"{model} holds {fitted.estimator!r}, which has no dynamics to forecast")
    if out:
        refuse_overwriting(out, [model, file])
    records = fitted.layout.cleaning
    steps, dt = steps_of(records), source_time_step(records, fitted.dt)
    recording, planned = prepared(file, Reading(**{"dt": dt, **given(reading)}), steps), None
    # A spectrum stands at the middle of its window.
    delay = sum(getattr(step, "window_s", 0) for step in steps) / 2
    if bool(events) != bool(names := input_names(records)):
        raise ValueError(
            f"{model} was {'' if names else 'not '}fitted with events as inputs (--events)"
        )
    if events and names:
        marked = read_events(events)
        with about(events):
            marked["onset"] -= delay
            inputs = input_table(marked, names, fitted.dt, len(recording) + horizon)
        recording, planned = recording.replace(inputs=inputs[:-horizon]), inputs[-horizon - 1 : -1]
    with about(file):
        if level is None:
            columns = {"": fitted.forecast(recording, horizon, planned)}
        else:
            interval = forecast_interval(fitted, recording, horizon, level=level, inputs=planned)
            columns = dict(zip(("", "_low", "_high"), interval, strict=True))
    if steps:
        print(f"The forecast is of the recording after {listed(steps)}.", file=sys.stderr)
    labels = [label + suffix for suffix in columns for label in fitted.layout.labels()]
    table = pd.DataFrame(np.hstack(list(columns.values())), columns=labels)
    times = delay + (len(recording) + np.arange(horizon)) * fitted.dt
    table.insert(0, "time_s", times, allow_duplicates=True)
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
                f"The null includes an upstream filter of {_in_hertz(band, recording)}.",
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


def _named_after(out: Path, condition: str) -> Path:
    """``model.zip`` becomes ``model_rest.zip``."""
    word = re.sub(r"[^\w-]+", "_", condition)
    return out.with_stem(f"{out.stem}_{word}") if condition else out


def _in_hertz(band: Band, recording: Recording) -> str:
    return f"{band[0] or 0:.2g} to {band[1] or 0.5 / recording.dt:.2g} Hz"


def _print_model(model: Embedding, recording: Recording, level: float | None) -> None:
    print(repr(model)[1:-1])
    if model.dead_channels:
        print(f"Dead channels, left out: {listed(model.layout.labels(~model.layout.live), 20)}")
    if not isinstance(model, Model):
        return
    modes = model.spectrum.to_frame()
    if level is not None:
        from ..analysis.uncertainty import mode_intervals

        modes = mode_intervals(model, recording, level=level)
    modes.index += 1
    print(modes.head(_PRINTED_MODES).to_string(float_format="{:.5g}".format))
    if len(modes) > _PRINTED_MODES:
        print(f"... and {len(modes) - _PRINTED_MODES} weaker modes")
    for caveat in model.caveats:
        print(caveat)

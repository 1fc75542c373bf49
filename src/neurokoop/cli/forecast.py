"""The command that continues a recording."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ..analysis.uncertainty import forecast_interval
from ..data.channels import matching_columns
from ..io.delimited import write_table
from ..io.events import read_events
from ..io.model_file import load
from ..io.read import Reading, read_inputs
from ..listing import about, listed
from ..models.base import Model
from ..numerics.arrays import Floats
from ..preprocess.events import input_table
from ..preprocess.steps import input_names, source_time_step, steps_of
from ..settings import checked_count
from .flags import ReadingFlags, given, refuse_overwriting
from .preparing import prepared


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
        For a model fitted with inputs: the events, up to the end of the forecast. Or give
        --inputs, with a row for each step or from the start of the recording.
    """

    horizon = checked_count("horizon", horizon)
    fitted = load(model)
    if not isinstance(fitted, Model):
        raise ValueError(f"{model} holds {fitted.estimator!r}, which has no dynamics to forecast")
    if out:
        refuse_overwriting(out, [model, file])
    records = fitted.layout.cleaning
    steps, dt = steps_of(records), source_time_step(records, fitted.dt)
    options = {"dt": dt, **given(reading)}
    table_of_inputs = options.pop("inputs", None)
    if bool(events) + bool(table_of_inputs) != bool(fitted.n_inputs):
        raise ValueError(
            f"{model} was fitted with inputs: give their future as --inputs or as --events"
            if fitted.n_inputs
            else f"{model} was not fitted with inputs: leave out --inputs and --events"
        )
    recording = prepared(file, Reading(**options), *(step.apply for step in steps))
    planned = None
    # A spectrum stands at the middle of its window.
    delay = sum(getattr(step, "window_s", 0) for step in steps) / 2
    if events or table_of_inputs:
        span = len(recording) + horizon - 1
        inputs = (
            _inputs_of_events(events, fitted, delay, span)
            if events
            else _inputs_of_table(table_of_inputs, fitted, horizon, span)
        )
        planned = inputs[-horizon:]
        if len(inputs) == span:
            recording = recording.replace(inputs=inputs[: len(recording)])
    with about(file):
        if level is None:
            columns = {"": fitted.forecast(recording, horizon, planned)}
        else:
            interval = forecast_interval(fitted, recording, horizon, level=level, inputs=planned)
            columns = dict(zip(("", "_low", "_high"), interval, strict=True))
    if steps:
        print(f"The forecast is of the recording after {listed(steps)}.", file=sys.stderr)
    names = fitted.channels or recording.channels or fitted.layout.labels()
    labels = [name + suffix for suffix in columns for name in names]
    table = pd.DataFrame(np.hstack(list(columns.values())), columns=labels)
    times = delay + (len(recording) + np.arange(horizon)) * fitted.dt
    table.insert(0, "time_s", times, allow_duplicates=True)
    if out:
        write_table(table, out)
    else:
        print(table.to_string(index=False))


def _inputs_of_events(path: Path, model: Model, delay: float, samples: int) -> Floats:
    events = read_events(path)
    with about(path):
        if not (names := input_names(model.layout.cleaning)):
            raise ValueError("the model's inputs have no names to match: give them as --inputs")
        return input_table(events.assign(onset=events["onset"] - delay), names, model.dt, samples)


def _inputs_of_table(path: Path, model: Model, horizon: int, samples: int) -> Floats:
    """For the recording and the forecast, or for the forecast alone."""
    inputs, names = read_inputs(path)
    records = model.layout.cleaning
    order = matching_columns(
        input_names(records), model.n_inputs, names, inputs.shape[1], str(path)
    )
    if len(inputs) == horizon:
        return inputs[:, order]
    if len(inputs) < samples or source_time_step(records, model.dt) != model.dt:
        raise ValueError(
            f"{path} has {len(inputs)} rows: give {horizon}, of which the first acts on the last "
            f"known sample; or, if nothing was resampled, at least {samples} from the start"
        )
    return inputs[:samples, order]

"""Forecast errors from every usable start of a recording."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..data.layout import Layout
from ..data.recording import Recording
from ..models.base import Model
from ..numerics.arrays import Bools, Floats, Ints, split_by
from .baselines import Forecaster

_VALUES_PER_BATCH = 2**20


def forecast_errors(
    forecasters: Sequence[Forecaster],
    layout: Layout,
    recording: Recording,
    history: int,
    horizon: int,
    every: int = 1,
) -> Iterator[tuple[list[Floats], Bools]]:
    """A batch of starts at a time: each forecaster's errors ``(start, step, live)``, and which
    steps have a valid sample to be compared with. ``every`` thins the starts."""
    reach = recording.reach(history, horizon)
    firsts, steps = np.flatnonzero(reach)[::every] + 1, np.arange(horizon)
    if not len(firsts):
        return
    columns, mean = layout.live_columns_in(recording), layout.mean[layout.live]
    batch = max(_VALUES_PER_BATCH // ((history + horizon) * layout.n_live), 1)
    for group in split_by(firsts, firsts // batch):
        rows = slice(group[0] - history, group[-1] + horizon)
        samples = recording.read(rows)[:, columns] - mean
        samples[~recording.valid[rows]] = 0
        local = group - rows.start
        targets = np.minimum(local[:, None] + steps, len(samples) - 1)
        truth = samples[targets]
        inputs = None if recording.inputs is None else recording.inputs[rows][targets - 1]
        with np.errstate(over="ignore", invalid="ignore"):
            errors = [truth - each(samples, local, horizon, inputs) for each in forecasters]
        yield errors, steps < reach[group - 1, None]


def squared_errors(
    forecasters: Sequence[Forecaster],
    layout: Layout,
    recording: Recording,
    history: int,
    horizon: int,
) -> tuple[Floats, Ints]:
    """Errors ``(forecaster, horizon)``, averaged over channels and summed over starts; and the
    number of starts at each horizon."""
    squares, starts = np.zeros((len(forecasters), horizon)), np.zeros(horizon, np.intp)
    for errors, scored in forecast_errors(forecasters, layout, recording, history, horizon):
        starts += scored.sum(axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            for total, misses in zip(squares, errors, strict=True):
                total += np.einsum("whc,whc->wh", misses, misses).sum(axis=0, where=scored)
    return np.where(np.isnan(squares), np.inf, squares) / layout.n_live, starts


def forecaster_of(model: Model) -> Forecaster:
    if not isinstance(model, Model):
        raise ValueError(f"{model!r} has no dynamics, so it cannot forecast")
    shift = model.layout.mean[model.layout.live] - model.offset

    def forecast(samples: Floats, firsts: Ints, horizon: int, inputs: Floats | None) -> Floats:
        starts = firsts - model.history_length
        if shift.any():
            future = model.continue_windows(samples + shift, starts, horizon) - shift
        else:
            future = model.continue_windows(samples, starts, horizon)
        return future if inputs is None else future + model.response(inputs)

    return forecast

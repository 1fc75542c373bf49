"""Forecast errors from every usable start of a recording."""

from collections.abc import Sequence

import numpy as np

from ..data.layout import Layout
from ..data.recording import Recording
from ..models.base import Model
from ..numerics.arrays import Floats, Ints
from .baselines import Forecaster

_VALUES_PER_BATCH = 2**20


def squared_errors(
    forecasters: Sequence[Forecaster],
    layout: Layout,
    recording: Recording,
    history: int,
    horizon: int,
) -> tuple[Floats, Ints]:
    """Errors ``(forecaster, horizon)``, averaged over channels and summed over starts; and the
    number of starts at each horizon."""
    reach = recording.reach(history, horizon)
    firsts, steps = np.flatnonzero(reach) + 1, np.arange(horizon)
    columns, mean = layout.live_columns_in(recording), layout.mean[layout.live]
    squares = np.zeros((len(forecasters), horizon))
    batch = max(_VALUES_PER_BATCH // ((history + horizon) * layout.n_live), 1)
    for group in (
        np.split(firsts, np.flatnonzero(np.diff(firsts // batch)) + 1) if len(firsts) else ()
    ):
        rows = slice(group[0] - history, group[-1] + horizon)
        samples = recording.read(rows)[:, columns] - mean
        samples[~recording.valid[rows]] = 0
        local, scored = group - rows.start, steps < reach[group - 1, None]
        truth = samples[np.minimum(local[:, None] + steps, len(samples) - 1)]
        with np.errstate(over="ignore", invalid="ignore"):
            for total, forecast in zip(squares, forecasters, strict=True):
                misses = truth - forecast(samples, local, horizon)
                total += np.einsum("whc,whc->wh", misses, misses).sum(axis=0, where=scored)
    starts = (steps < reach[firsts - 1, None]).sum(axis=0)
    return np.where(np.isnan(squares), np.inf, squares) / layout.n_live, starts


def forecaster_of(model: Model) -> Forecaster:
    if not isinstance(model, Model):
        raise ValueError(f"{model!r} has no dynamics, so it cannot forecast")
    shift = model.layout.mean[model.layout.live] - model.offset

    def forecast(samples: Floats, firsts: Ints, horizon: int) -> Floats:
        starts = firsts - model.history_length
        if not shift.any():
            return model.continue_windows(samples, starts, horizon)
        return model.continue_windows(samples + shift, starts, horizon) - shift

    return forecast

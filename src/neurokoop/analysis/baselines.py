"""The simple forecasts that a model has to beat. All work on data less the training mean."""

from collections.abc import Callable

import numpy as np

from ..data.windows import Windows
from ..numerics.arrays import Floats, Ints, windows_at
from ..numerics.least_squares import solve_many
from ..numerics.recurrence import roll_each

Forecaster = Callable[[Floats, Ints, int, Floats | None], Floats]
"""From samples, each forecast's first step, a horizon and any inputs ``(start, step, input)``,
to ``(start, step, channel)``."""

BASELINES = ("mean", "persistence", "ar")
_WINDOWS_PER_BATCH = 512


def baselines(training: Windows) -> dict[str, Forecaster]:
    """Baselines by name; the autoregression uses all but the last sample of each window."""
    return dict(
        zip(BASELINES, (mean_forecast, _persistence, _autoregression(training)), strict=True)
    )


def mean_forecast(samples: Floats, firsts: Ints, horizon: int, inputs: Floats | None) -> Floats:
    return np.zeros((1, 1, 1))


def _persistence(samples: Floats, firsts: Ints, horizon: int, inputs: Floats | None) -> Floats:
    return samples[firsts - 1, None]


def _autoregression(training: Windows) -> Forecaster:
    """Each channel from its own past alone."""
    layout, length = training.layout, training.length
    products, sums = np.zeros((layout.n_live, length, length)), np.zeros((layout.n_live, length))
    for samples, starts in training.blocks(layout.mean[layout.live]):
        for batch in np.array_split(starts, -(-len(starts) // _WINDOWS_PER_BATCH)):
            windows = np.ascontiguousarray(windows_at(samples, batch, length).T)
            products += windows @ windows.mT
            sums += windows.sum(axis=2)
    means = sums / len(training)
    products -= sums[:, :, None] * means[:, None]
    weights = solve_many(products[:, :-1, :-1], products[:, :-1, -1:])[..., 0]
    intercept = means[:, -1] - (weights * means[:, :-1]).sum(axis=1)

    def forecast(samples: Floats, firsts: Ints, horizon: int, inputs: Floats | None) -> Floats:
        history = windows_at(samples, firsts - (length - 1), length - 1)
        return roll_each(weights.T[::-1], intercept, history, horizon)

    return forecast

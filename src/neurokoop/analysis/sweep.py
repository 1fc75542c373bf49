"""One estimator over a grid of settings and seeds."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..data.layout import Data, Layout, as_recordings
from ..data.recording import Recording
from ..models.base import Embedding, Model
from ..models.estimator import Estimator
from ..preprocess.clean import Clean
from ..settings import checked_count
from .agreement import CONNECTED, DATA, GroupMean, agreement
from .baselines import mean_forecast
from .connectivity import connectivity
from .evaluate import split
from .scoring import forecaster_of, squared_errors

_RESULTS = ("seed", "mse", "r2", "train_mse", "reconstruction_mse", "fc")


def sweep(
    estimator: Estimator,
    data: Data,
    grid: Mapping[str, Iterable[Any]],
    *,
    seeds: int | Sequence[int] = 3,
    horizon: int = 1,
    train: float = 0.8,
    clean: Clean | None = None,
) -> pd.DataFrame:
    """Fit every combination of the settings in ``grid``, and score each on held-out samples.

    Networks of one shape train together, as one batch.

    Parameters
    ----------
    data
        A recording, or several to pool. The first ``train`` of each is fitted to.
    grid
        Values by setting, such as ``{"latent": [2, 4, 8]}``.
    seeds
        How many, or which. An estimator without a seed is fitted once.
    horizon
        Errors are averaged from 1 to this many samples ahead.
    clean
        Applied to each side of the split separately.

    Returns
    -------
    A row per combination and ``seed``: held-out ``mse`` and ``r2``; ``train_mse``; and
    ``reconstruction_mse``, held out. For an embedding, all are errors of reconstruction. With 3
    to 1,000 channels, ``fc`` is the agreement of the held-out data's mean FC with the output's.

    Examples
    --------
    >>> import neurokoop
    >>> waves = neurokoop.systems.simulate("oscillators", trajectories=10, steps=50, seed=0,
    ...                                    omega=(1, 1.5), sensor_noise=0.1)
    >>> elbow_of(sweep(neurokoop.DMD(), waves, {"rank": range(1, 10)}), "rank")
    4
    """
    horizon, points = checked_count("horizon", horizon), _points(grid)
    if "seed" in type(estimator).model_fields and "seed" not in grid:
        seeds = range(seeds) if isinstance(seeds, int) else seeds
        points = [{**point, "seed": seed} for point in points for seed in seeds]
    if not points:
        raise ValueError("there is nothing to fit: give at least one seed, and one value a setting")
    estimators = [estimator.replace(**point) for point in points]
    training, held_out = zip(
        *(split(each, train, clean) for each in as_recordings(data)), strict=True
    )
    history = max(each.history_length for each in estimators)
    if not any(len(each.window_spans(history + horizon)) for each in held_out):
        raise ValueError(
            f"the held-out part has no {history + horizon} valid samples in a row: lower the "
            "horizon or train"
        )
    models = estimator.fit_many([(each, training) for each in estimators])
    rows, connected = [], [each for each in held_out if len(each.window_spans(history + 1)) > 2]
    connected = connected if models[0].layout.n_live in CONNECTED else []
    target = _mean_connectivity(connected, models[0].layout)
    for point, model in zip(points, models, strict=True):
        mse, variance = _errors(model, held_out, history, horizon)
        scores = {
            "mse": mse,
            "r2": 1 - mse / variance,
            "train_mse": _errors(model, training, history, horizon)[0],
            "reconstruction_mse": _reconstruction_errors(model, held_out)[0],
        }
        if connected:
            outputs = (each.replace(values=model.output(each)) for each in connected)
            scores["fc"] = agreement(_mean_connectivity(outputs, model.layout), target)
        rows.append(point | scores)
    return pd.DataFrame(rows)


def settings_in(table: pd.DataFrame) -> list[str]:
    """The columns of a sweep that are its grid."""
    return [name for name in table if name not in _RESULTS]


def elbow_of(table: pd.DataFrame, setting: str) -> Any:
    """The value beyond which more of ``setting`` gains little.

    It is where the median held-out error falls farthest below the line between its two ends;
    in logarithms, if the errors span orders of magnitude.
    """
    errors = table.groupby(setting)["mse"].median()
    errors = errors[np.isfinite(errors)]
    x, y = errors.index.to_numpy(float), errors.to_numpy()
    y = np.log(y) if y.max() > 30 * y.min() > 0 else y
    below = np.interp(x, x[[0, -1]], y[[0, -1]]) - y
    return errors.index.tolist()[below.argmax() if below.max() > 0 else y.argmin()]


def _mean_connectivity(recordings: Iterable[Recording], layout: Layout) -> Any:
    group = GroupMean()
    for each in recordings:
        group.add({(DATA, "", ""): connectivity(layout.conformed(each))})
    return group.mean().get((DATA, "", ""))


def _points(grid: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    lists = isinstance(grid, Mapping) and all(
        isinstance(values, Iterable) and not isinstance(values, str) for values in grid.values()
    )
    if not lists:
        raise ValueError('grid must give a list of values for each setting: {"latent": [2, 4]}')
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _errors(
    model: Embedding, recordings: Sequence[Recording], history: int, horizon: int
) -> tuple[float, float]:
    """Of the model, and of the training mean."""
    if not isinstance(model, Model):
        return _reconstruction_errors(model, recordings)
    forecasters = forecaster_of(model), mean_forecast
    parts = [
        squared_errors(forecasters, model.layout, each, history, horizon) for each in recordings
    ]
    squares, starts = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
    ours, mean = (squares[:, starts > 0] / starts[starts > 0]).mean(axis=1)
    return float(ours), float(mean)


def _reconstruction_errors(
    model: Embedding, recordings: Sequence[Recording]
) -> tuple[float, float]:
    live = model.layout.live
    values = np.concatenate([model.layout.live_values(each) for each in recordings])
    decoded = np.concatenate([model.decode(model.encode(each))[:, live] for each in recordings])
    ours, mean = (np.nanmean((values - guess) ** 2) for guess in (decoded, model.layout.mean[live]))
    return float(ours), float(mean)

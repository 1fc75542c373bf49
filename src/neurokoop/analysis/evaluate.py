"""Held-out forecast scores, beside baselines and the filter-matched null."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data.layout import Layout, as_recordings
from ..data.recording import Recording
from ..data.values import real_array
from ..data.windows import Windows
from ..listing import listed
from ..models.cohort import CohortModels
from ..models.estimator import Estimator
from ..numerics.arrays import Floats, Ints
from ..preprocess.clean import Band, Clean
from ..settings import checked_count
from .baselines import BASELINES, baselines
from .null import noise_like
from .prefilter import Prefilter, find_prefilter
from .scoring import forecaster_of, squared_errors

Fittable = Estimator | CohortModels

# Two lags are the fewest with which a channel can oscillate on its own.
SHORTEST_AR = 2
_NULL_SAMPLES, _MOST_NULL_DRAWS = 600, 4


def evaluate(
    estimators: Mapping[str, Fittable],
    recording: Recording,
    *,
    horizon: int,
    train: float = 0.8,
    clean: Clean | None = None,
    confounds: Any = None,
    prefiltered: Band | Prefilter | None = None,
    for_null: Mapping[str, Fittable] | None = None,
    null_draws: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Fit on the first part of a recording, and forecast from every usable start in the rest.

    Parameters
    ----------
    estimators
        By name. A fitted cohort that has not seen the held-out part is adapted to the first part.
        The baselines ``mean``, ``persistence`` and ``ar`` are added. ``ar`` is an
        autoregression per channel, with as many lags as the longest model and at least two.
    horizon
        Score from 1 to this many samples ahead.
    train
        The share of the samples to fit on.
    clean
        Applied to each side of the split separately, so that no filter carries the future back.
    confounds
        For ``clean``: a row per sample.
    prefiltered
        ``(low, high)`` in hertz, of a filter that the data have already been through. By
        default, the empty stop bands of their spectrum.
    for_null
        For each fitted cohort, one fitted to noise. By default its estimator is fitted alone.
    null_draws
        How many draws of noise ``r2_null`` averages. By default more for short recordings.

    Returns
    -------
    A row per ``model`` and ``horizon``: ``mse``; ``r2``, against the error of the training mean;
    ``r2_null``, the same for white noise through the same filters; and ``starts``, the number
    of forecasts scored. ``attrs["prefiltered"]`` holds the band that the null assumed.
    """
    (recording,), horizon = as_recordings(recording), checked_count("horizon", horizon)
    _check_estimators(estimators)
    prefilter = (
        prefiltered
        if isinstance(prefiltered, Prefilter)
        else find_prefilter(recording, prefiltered)
    )
    for_null = _null_estimators(estimators, for_null or {})
    training, held_out = split(recording, train, clean, confounds)
    errors, starts = _errors(estimators, training, held_out, horizon)
    # Artefacts are the data's own.
    plain = clean and clean.replace(reject=None)

    if null_draws is None:
        costly = any(getattr(each, "costly", False) for each in estimators.values())
        null_draws = 1 if costly else min(-(-_NULL_SAMPLES // starts[0]), _MOST_NULL_DRAWS)
    noise = noise_like(recording, prefilter, clean.band if clean else None)
    random = np.random.default_rng(seed)
    # The noise would repeat whatever was just said of the data.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        nulls = [
            _r2(_errors(for_null, *split(draw, train, plain, confounds), horizon)[0])
            for draw in (noise.draw(random) for _ in range(null_draws))
        ]
    names = [*estimators, *BASELINES]
    table = pd.DataFrame(
        {
            "model": np.repeat(np.array(names, object), horizon),
            "horizon": np.tile(np.arange(1, horizon + 1), len(names)),
            "mse": errors.ravel(),
            "r2": _r2(errors).ravel(),
            "r2_null": np.mean(nulls, axis=0).ravel() if nulls else np.nan,
            "starts": np.tile(starts, len(names)),
        }
    )
    table.attrs["prefiltered"] = prefilter.band
    return table


def split(
    recording: Recording, train: float, clean: Clean | None = None, confounds: Any = None
) -> tuple[Recording, Recording]:
    """The first ``train`` of the samples and the rest, each cleaned on its own."""
    cut = int(train * len(recording) + 1e-9) if 0 < train < 1 else 0
    if not 0 < cut < len(recording):
        raise ValueError(
            f"train={train} must be a share between 0 and 1 that leaves some of the "
            f"{len(recording)} samples on each side"
        )
    first, rest = recording.crop(0, cut), recording.crop(cut, len(recording))
    if clean is None:
        if confounds is not None:
            raise ValueError("confounds are removed by cleaning: give clean=Clean() as well")
        return first, rest
    early, late = (None, None) if confounds is None else np.split(real_array(confounds), [cut])
    try:
        return clean.apply(first, early), clean.apply(rest, late)
    except ValueError as error:
        raise ValueError(f"with train={train}, one side of the split fails: {error}") from None


def history_needed(estimators: Mapping[str, Fittable]) -> int:
    """The samples before each scored forecast: all models start from the same places."""
    return max([SHORTEST_AR, *(each.history_length for each in estimators.values())])


def _check_estimators(estimators: Mapping[str, Fittable]) -> None:
    if not isinstance(estimators, Mapping) or not all(
        isinstance(each, Fittable) for each in estimators.values()
    ):
        raise ValueError('estimators must map names to estimators, as in {"dmd": DMD()}')
    if taken := [name for name in estimators if name in BASELINES]:
        raise ValueError(f"the name {listed(taken)} belongs to a baseline: choose another")


def _null_estimators(
    estimators: Mapping[str, Fittable], given: Mapping[str, Fittable]
) -> dict[str, Fittable]:
    """A cohort's dynamics would mislead it on noise, which would flatter the data."""
    return {
        name: given.get(name, each.estimator.estimator if isinstance(each, CohortModels) else each)
        for name, each in estimators.items()
    }


def _r2(errors: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return 1 - errors / errors[-len(BASELINES)]


def _errors(
    estimators: Mapping[str, Fittable], training: Recording, held_out: Recording, horizon: int
) -> tuple[Floats, Ints]:
    """Mean squared errors ``(model, horizon)``, and the number of starts at each horizon."""

    def require_stretch(history: int) -> None:
        if not len(held_out.window_spans(history + horizon)):
            raise ValueError(
                f"horizon={horizon} after {history} samples of history needs {history + horizon} "
                f"valid samples in a row, and the {len(held_out)} held-out samples have no such "
                "stretch: lower the horizon or train"
            )

    require_stretch(history_needed(estimators))
    layout = Layout.shared_by([training])
    models = {
        name: (each.adapt if isinstance(each, CohortModels) else each.fit)(training)
        for name, each in estimators.items()
    }
    forecasters = [forecaster_of(model) for model in models.values()]
    # An open memory is known only now.
    history = history_needed({name: model.estimator for name, model in models.items()})
    require_stretch(history)
    windows = Windows.of([training], layout, history + 1)
    if len(windows) <= history:
        raise ValueError(
            f"the baselines need {history + 1} usable windows of {history + 1} samples and the "
            f"training part has {len(windows)}: raise train, or give more data"
        )
    forecasters += baselines(windows).values()
    squares, starts = squared_errors(forecasters, layout, held_out, history, horizon)
    return squares / starts, starts

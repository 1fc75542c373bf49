"""Choosing ``"auto"`` settings by forecast error on held-out blocks of the training data."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ...data.windows import Windows
from ...numerics.arrays import Floats
from . import search
from .folds import LARGEST_STATE, Choice, Fold, folds_of

if TYPE_CHECKING:
    from .estimator import LinearEstimator

_SHRINKS = (0.0, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 1.0)
_FADES = (0.0, 0.003, 0.03, 0.1, 0.25, 0.5, 1.0)
# Losses are mean logarithms of error, so these are relative gains that a change must bring.
_WORTH_SHRINKING = 2e-3
_WORTH_LEAVING_COMPONENTS = 0.02
_CLEARLY_BETTER, _WITHIN_REACH = 0.08, 0.5
_WORTH_A_LONGER_HISTORY = 5e-3
_PRICE_OF_MODES = 0.05
_WORTH_FORECASTING = 0.1


def choose(estimator: "LinearEstimator", windows: Windows) -> dict[str, Any]:
    """The settings to change so that ``estimator`` leaves nothing open."""
    return _choose(estimator, [windows], cohort=False)


def choose_for_cohort(
    estimator: "LinearEstimator", cohort: Sequence[Windows], most_rank: int | None
) -> dict[str, Any]:
    """The same for separate fits to several recordings: one choice, by their mean loss.

    Only components are considered: no more than nearly all the recordings support, or than
    ``most_rank``.
    """
    return _choose(estimator, cohort, cohort=True, most_rank=most_rank)


def best_history(estimator: "LinearEstimator", sets: Sequence[Windows]) -> int:
    """The shortest history, up to the estimator's, that forecasts nearly as well as any."""
    settled = estimator.replace(**_choose(estimator, sets, cohort=len(sets) > 1))
    choice, equalize = Choice(settled.rank, settled.shrink, settled.fade), bool(settled.equalize)
    folds = [fold for each in sets for fold in folds_of(settled, each, equalize, len(sets))]
    if not folds:
        return 1
    lengths = search.rank_grid(estimator.history_length)
    losses = np.mean([[fold.losses(choice, each)[0] for each in lengths] for fold in folds], axis=0)
    return lengths[int(np.argmax(losses <= losses.min() + _WORTH_A_LONGER_HISTORY))]


def _choose(
    estimator: "LinearEstimator",
    sets: Sequence[Windows],
    cohort: bool,
    most_rank: int | None = None,
) -> dict[str, Any]:
    rank, shrink, fade = estimator.rank, estimator.shrink, estimator.asked_fade
    if fade == "auto" and estimator.history_length == 1:
        fade = 0.0
    equalize = estimator.equalize
    longest = max(sets, key=len)
    if equalize is None:
        equalize = bool(len(longest)) and estimator.cloud(longest, False).needs_equalizing(rank)

    remainder = estimator.remainder
    if remainder is None:
        # One decay fixed for a cohort would be wrong for its null, and so flatter the data.
        remainder = "auto" if rank == "auto" and not cohort else 0.0

    choice, folds = Choice(rank, shrink, fade), []
    if "auto" in (*choice, remainder):
        folds = [fold for each in sets for fold in folds_of(estimator, each, equalize, len(sets))]
    if folds:
        most = max(fold.components.size for fold in folds)
        if cohort:
            most = min(most, max(int(np.quantile([len(each) for each in sets], 0.1)) // 4, 1))
        most = min(most, most_rank or most)
        choice = _search(folds, choice, most, may_use_channels=not cohort, fading=bool(remainder))
    else:
        choice = _without_held_out_data(estimator, longest, choice)
    if remainder == "auto":
        remainder = _remainder_decay(folds, choice.rank if rank == "auto" else LARGEST_STATE)
    changes = {**choice._asdict(), "equalize": equalize, "remainder": remainder}
    return {name: value for name, value in changes.items() if name in type(estimator).model_fields}


def _remainder_decay(folds: list[Fold], rank: Any) -> float:
    """Measured on held-out data: in training data the components have taken all that is slow."""
    if rank == "channels" or not folds:
        return 0.0
    decay = float(np.mean([fold.remainder(rank)[0] for fold in folds]))
    return round(decay, 4) if decay > _WORTH_FORECASTING else 0.0


def _without_held_out_data(estimator: "LinearEstimator", windows: Windows, asked: Choice) -> Choice:
    """With a handful of windows nothing can be validated: fit what they determine."""
    most = max((len(windows) - estimator.center) // estimator.regressors, 1)
    return Choice(
        min(most, windows.layout.n_live) if asked.rank == "auto" else asked.rank,
        float(asked.rank != "auto" and estimator.regressors > 1)
        if asked.shrink == "auto"
        else asked.shrink,
        0.0 if asked.fade == "auto" else asked.fade,
    )


def _search(
    folds: list[Fold], asked: Choice, most: int, may_use_channels: bool, fading: bool
) -> Choice:
    """Line searches, one setting at a time, from the textbook and the diagonal end."""

    @cache
    def losses(choice: Choice) -> Floats:
        penalty = _WORTH_SHRINKING * ((choice.shrink > 0) + (choice.fade > 0))
        return penalty + np.add.reduce([fold.losses(choice) for fold in folds]) / len(folds)

    def loss(choice: Choice) -> float:
        return losses(choice)[0]

    def best_rank(choice: Choice) -> Choice:
        if asked.rank != "auto" or choice.rank == "channels":
            return choice
        return choice._replace(
            rank=search.best_rank(lambda rank: loss(choice._replace(rank=rank)), most)
        )

    def tuned(choice: Choice, name: str, grid: tuple[float, ...]) -> Choice:
        if getattr(asked, name) != "auto":
            return choice
        line = [choice._replace(**{name: value}) for value in grid]
        return search.downhill(line, line.index(choice), loss)

    def regularized(choice: Choice) -> Choice:
        while (better := tuned(tuned(choice, "shrink", _SHRINKS), "fade", _FADES)) != choice:
            choice = better
        return choice

    start = Choice(asked.rank, *(0.0 if value == "auto" else value for value in asked[1:]))
    diagonal = start._replace(shrink=1.0) if asked.shrink == "auto" else start
    best = best_rank(start)
    if diagonal != start:
        best = min(best, best_rank(tuned(best_rank(diagonal), "fade", _FADES)), key=loss)
    channels = None
    if asked.rank == "auto" and may_use_channels and diagonal.shrink > 0:
        channels = folds[0].channels_are_worth_trying and diagonal._replace(rank="channels")
    if channels:
        # Diagonal fits cost little, and show where the costly ones would be wasted.
        channels = tuned(channels, "fade", _FADES)
        if loss(channels) < loss(best) - _CLEARLY_BETTER:
            return regularized(channels)
    best = regularized(best_rank(regularized(best)))
    if asked.rank != "auto":
        return best
    if channels and loss(channels) < loss(best) + _WITHIN_REACH:
        channels = regularized(channels)
        if loss(channels) < loss(best) - _WORTH_LEAVING_COMPONENTS:
            return channels
    if not fading:
        return best
    # The rank so far counts every mode that beats the mean. Keep those that do not spoil a
    # forecast in which the remainder fades.
    lower = [best._replace(rank=rank) for rank in search.rank_grid(best.rank)]
    tolerated = min(losses(each)[1] for each in lower) + _PRICE_OF_MODES
    return next(each for each in reversed(lower) if losses(each)[1] <= tolerated)

"""Choosing ``"auto"`` settings by forecast error on held-out blocks of the training data."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...data.windows import Windows
from ...numerics.arrays import Floats
from ...numerics.moments import Moments
from ...numerics.recurrence import roll
from ..coordinates import Coordinates

if TYPE_CHECKING:
    from .estimator import LinearEstimator

_FOLDS = 4
_FEWEST_WINDOWS = 8
_HORIZON = 4
# Folds stop being added once this many held-out windows have been scored.
_ENOUGH_HELD_OUT = 2000
_HELD_OUT_VALUES = 2**23
_LARGEST_RANK, _LARGEST_STATE = 512, 3072
_SHRINKS = (0.0, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 1.0)
_FADES = (0.0, 0.003, 0.03, 0.1, 0.25, 0.5, 1.0)
# Losses are mean logarithms of error, so these are relative gains that a change must bring.
_WORTH_A_COMPONENT = 2e-3
_WORTH_SHRINKING = 2e-3
_WORTH_LEAVING_COMPONENTS = 0.02
_PRICE_OF_MODES = 0.05
_ROUNDING, _NOTHING_LEFT = 1e-13, 1e-10
_WORTH_FORECASTING = 0.1


class Choice(NamedTuple):
    rank: Any
    shrink: float
    fade: float


def choose(estimator: "LinearEstimator", windows: Windows) -> dict[str, Any]:
    """The settings to change so that ``estimator`` leaves nothing open."""
    return _choose(estimator, [windows], cohort=False)


def choose_for_cohort(estimator: "LinearEstimator", cohort: Sequence[Windows]) -> dict[str, Any]:
    """The same for separate fits to several recordings: one choice, by their mean loss.

    Only components are considered, and no more than nearly all the recordings support.
    """
    return _choose(estimator, cohort, cohort=True)


def _choose(estimator: "LinearEstimator", sets: Sequence[Windows], cohort: bool) -> dict[str, Any]:
    rank, shrink, fade = estimator.rank, estimator.shrink, estimator.asked_fade
    if fade == "auto" and estimator.history_length == 1:
        fade = 0.0
    equalize = estimator.equalize
    if equalize is None:
        equalize = rank is None or (rank == "auto" and estimator.cloud(sets[0], False).mixed_units)

    remainder = estimator.remainder
    if remainder is None:
        # One decay fixed for a cohort would be wrong for its null, and so flatter the data.
        remainder = "auto" if rank == "auto" and not cohort else 0.0

    choice, folds = Choice(rank, shrink, fade), []
    if "auto" in (*choice, remainder):
        folds = [fold for each in sets for fold in _folds(estimator, each, equalize, len(sets))]
    if folds:
        most = max(fold.components.size for fold in folds)
        if cohort:
            most = min(most, max(int(np.quantile([len(each) for each in sets], 0.1)) // 4, 1))
        choice = _search(folds, choice, most, may_use_channels=not cohort, fading=bool(remainder))
    else:
        choice = _without_held_out_data(estimator, sets[0], choice)
    if remainder == "auto":
        remainder = _remainder_decay(folds, choice.rank if rank == "auto" else _LARGEST_STATE)
    changes = {**choice._asdict(), "equalize": equalize, "remainder": remainder}
    return {name: value for name, value in changes.items() if name in type(estimator).model_fields}


def _remainder_decay(folds: list["_Fold"], rank: Any) -> float:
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


def _folds(
    estimator: "LinearEstimator", windows: Windows, equalize: bool, sharing: int
) -> list["_Fold"]:
    if len(windows) < _FEWEST_WINDOWS:
        return []
    folds: list[_Fold] = []
    held_out = 0
    for training, test in reversed(windows.folds(_FOLDS)):
        fold = _Fold(estimator, training, test, equalize)
        if fold.components.size:
            folds.append(fold)
            held_out += len(test)
        if held_out * sharing >= _ENOUGH_HELD_OUT:
            break
    return folds


class _Fold:
    """One split. Components too are learned without the held-out block."""

    def __init__(
        self, estimator: "LinearEstimator", training: Windows, test: Windows, equalize: bool
    ) -> None:
        self.estimator, self.training = estimator, training
        self.cloud = estimator.cloud(training, equalize)
        # A memory can be good for one step and unstable after it, so it is scored further
        # ahead: as far as leaves half of the held-out windows.
        horizon = _HORIZON if estimator.history_length > 1 else 1
        longer = (test.lengthened(extra) for extra in reversed(range(horizon)))
        test = next(each for each in longer if 2 * len(each) >= len(test))
        most = _HELD_OUT_VALUES // (test.length * test.layout.n_live)
        self.test = test.thinned(min(max(most, 16), _ENOUGH_HELD_OUT // 2))

    @cached_property
    def components(self) -> Coordinates:
        """The widest coordinates considered; lower ranks are their leading columns."""
        rank, most = self.estimator.rank, len(self.training) - self.estimator.center
        if rank == "auto":
            most = min(most, _LARGEST_RANK, max(_LARGEST_STATE // self.estimator.regressors, 1))
            return self.cloud.along(self.cloud.axes().leading(most))
        return self.cloud.coordinates(rank, most)

    @cached_property
    def channels_are_worth_trying(self) -> bool:
        """Only a fit that is short of data gains from shrinking in the channels' own axes."""
        channels = self.training.layout.n_live
        state = channels * self.estimator.regressors
        small = 1 < channels <= _LARGEST_RANK and state <= _LARGEST_STATE
        return small and len(self.training) < 50 * state

    @cached_property
    def _held_out(self) -> Floats:
        return self.test.gathered(self.cloud.offset)

    @cached_property
    def _in_components(self) -> tuple[Moments, Floats]:
        return self._seen_in(self.components)

    @cached_property
    def _in_channels(self) -> tuple[Moments, Floats]:
        return self._seen_in(Coordinates(self.training.layout.n_live))

    @cached_property
    def _total(self) -> Floats:
        return _squares(self._held_out[:, self.estimator.history_length :] / self.cloud.scale)

    def _seen_in(self, coordinates: Coordinates) -> tuple[Moments, Floats]:
        windows, length, channels = self._held_out.shape
        states = coordinates.encode(self._held_out.reshape(-1, channels))
        moments = self.estimator.moments(self.training, coordinates, self.cloud.offset)
        return moments, states.reshape(windows, length, -1)

    def remainder(self, rank: int) -> tuple[Floats, Floats]:
        """For what ``rank`` components leave out of the held-out data: the share that lasts a
        step, and the error that forecasting so would save at each horizon."""
        states = self._in_components[1][:, self.estimator.history_length - 1 :, :rank]
        lasting = self._lasting - _products_with_first(states)
        if lasting[0] <= _NOTHING_LEFT * self._lasting[0]:
            return np.zeros(1), np.zeros(1)
        decay = np.clip(lasting[1] / lasting[0], 0, 1) ** np.arange(1, len(lasting))
        return decay[:1], decay * (2 * lasting[1:] - decay * lasting[0])

    @cached_property
    def _lasting(self) -> Floats:
        newest = self.estimator.history_length - 1
        return _products_with_first(self._held_out[:, newest:] / self.cloud.scale)

    def losses(self, choice: Choice) -> Floats:
        """With the remainder forecast as its mean, and as fading.

        Each is the logarithm of held-out error, averaged over horizons with most weight on the
        first.
        """
        in_channels = choice.rank == "channels" or self.components.encoder is None
        moments, states = self._in_channels if in_channels else self._in_components
        rank = states.shape[-1]
        if self.estimator.rank == "auto" and not in_channels:
            rank = min(rank, choice.rank)
        needed = self.estimator.windows_needed(rank, choice.shrink)
        if choice.shrink == 0 and needed > moments.count and needed > 1 + self.estimator.regressors:
            return np.full(2, np.inf)
        order = self.estimator.history_length
        history, truth = states[:, :order, :rank], states[:, order:, :rank]
        recurrence = self.estimator.recurrence(moments.restricted(rank), choice.shrink, choice.fade)
        with np.errstate(over="ignore", invalid="ignore"):
            errors = roll(*recurrence, history, truth.shape[1]) - truth
            if in_channels:
                error = np.tile(_squares(errors / self.cloud.scale), (2, 1))
            else:
                left = self._total - _squares(truth)
                left = np.stack([left, left - self.remainder(rank)[1]])
                error = _squares(errors) + np.maximum(left, 0)
            relative = error / np.where(self._total > 0, self._total, np.inf)
        losses = np.log(relative + _ROUNDING) @ (
            weights := 1 / np.arange(1, error.shape[1] + 1) ** 2
        )
        return np.where(np.isfinite(losses), losses / weights.sum(), np.inf)


def _squares(values: Floats) -> Floats:
    return np.einsum("whc,whc->h", values, values)


def _products_with_first(values: Floats) -> Floats:
    return np.einsum("whc,wc->h", values, values[:, 0])


def _search(
    folds: list[_Fold], asked: Choice, most: int, may_use_channels: bool, fading: bool
) -> Choice:
    """Line searches, one setting at a time, from the textbook and the diagonal end."""

    @cache
    def losses(choice: Choice) -> Floats:
        penalty = _WORTH_SHRINKING * ((choice.shrink > 0) + (choice.fade > 0))
        return penalty + np.mean([fold.losses(choice) for fold in folds], axis=0)

    def loss(choice: Choice) -> float:
        return losses(choice)[0]

    def best_rank(choice: Choice) -> Choice:
        if asked.rank != "auto" or choice.rank == "channels":
            return choice
        return choice._replace(rank=_best_rank(lambda rank: loss(choice._replace(rank=rank)), most))

    def regularized(choice: Choice) -> Choice:
        for name, grid in (("shrink", _SHRINKS), ("fade", _FADES)):
            if getattr(asked, name) == "auto":
                # Going down from full shrinkage skips the costly fits that cannot be good.
                values = grid[::-1] if getattr(choice, name) > 0.5 else grid
                line = [choice._replace(**{name: value}) for value in values]
                choice = min([choice, *_while_improving(line, loss)], key=loss)
        return choice

    start = Choice(asked.rank, *(0.0 if value == "auto" else value for value in asked[1:]))
    ends = [start, start._replace(shrink=1.0)] if asked.shrink == "auto" else [start]
    best = min((best_rank(end) for end in ends), key=loss)
    best = regularized(best_rank(regularized(best)))
    if asked.rank != "auto":
        return best
    if may_use_channels and ends[-1].shrink > 0 and folds[0].channels_are_worth_trying:
        channels = regularized(ends[-1]._replace(rank="channels"))
        if loss(channels) < loss(best) - _WORTH_LEAVING_COMPONENTS:
            return channels
    if not fading:
        return best
    # The rank so far counts every mode that beats the mean. Keep those that do not spoil a
    # forecast in which the remainder fades.
    lower = [best._replace(rank=rank) for rank in _rank_grid(best.rank)]
    tolerated = min(losses(each)[1] for each in lower) + _PRICE_OF_MODES
    return next(each for each in reversed(lower) if losses(each)[1] <= tolerated)


def _rank_grid(most: int) -> list[int]:
    return sorted({*(round(2**power) for power in np.arange(0, np.log2(most), 0.5)), most})


def _best_rank(loss: Callable[[int], float], most: int) -> int:
    """The smallest rank that forecasts nearly as well as the best."""
    tried = _while_improving(_rank_grid(most), loss, patience=4)
    # Noise-free data are forecast well only with every component.
    good = min(loss(rank) for rank in [*tried, most]) + _WORTH_A_COMPONENT
    high = next(rank for rank in [*tried, most] if loss(rank) <= good)
    low = max((rank for rank in tried if rank < high), default=0)
    while high - low > max(1, high // 16):
        middle = (low + high) // 2
        low, high = (low, middle) if loss(middle) <= good else (middle, high)
    return int(high)


def _while_improving(line: Iterable[Any], loss: Callable[[Any], float], patience: int = 2) -> list:
    """The points of ``line``, until ``patience`` in a row are clearly worse than the best."""
    tried, best, worse = [], np.inf, 0
    for point in line:
        tried.append(point)
        best = min(best, loss(point))
        worse = worse + 1 if loss(point) > best + _WORTH_A_COMPONENT else 0
        if worse == patience:
            break
    return tried

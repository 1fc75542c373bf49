"""Forecast error on a held-out block of the training data, for any choice of settings."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...data.layout import Layout
from ...data.recording import Recording
from ...data.windows import Windows
from ...numerics.arrays import Floats
from ...numerics.moments import Moments
from ...numerics.recurrence import roll_each
from ..coordinates import Cloud, Coordinates

if TYPE_CHECKING:
    from .estimator import LinearEstimator

COUNT = 4
FEWEST_WINDOWS = 8
HORIZON = 4
ENOUGH_HELD_OUT = 2000
"""Folds stop being added once this many held-out windows have been scored. In a single fit,
which must be quick, channels count too; by their square root, since they say much the same."""
LARGEST_STATE = 3072

_HELD_OUT_VALUES = 2**23
_LARGEST_RANK = 512
_ROUNDING, _NOTHING_LEFT = 1e-13, 1e-10


class Choice(NamedTuple):
    rank: Any
    shrink: float
    fade: float


def folds_of(
    estimator: "LinearEstimator", windows: Windows, equalize: bool, sharing: int
) -> list["Fold"]:
    """As many as are needed, when ``sharing`` sets of windows are scored together."""
    if len(windows) < FEWEST_WINDOWS:
        return []
    folds: list[Fold] = []
    held_out, channels = 0, windows.layout.n_live
    if channels > max(_LARGEST_RANK, 2 * len(windows)) and estimator.sees_only_products:
        windows, equalize = _compacted(windows, estimator.center, equalize), False
    for training, test in windows.folds(COUNT):
        fold = Fold(estimator, training, test, equalize, channels)
        if fold.components.size:
            folds.append(fold)
            held_out += len(test)
        if held_out * (sharing if sharing > 1 else np.sqrt(channels)) >= ENOUGH_HELD_OUT:
            break
    return folds


def _compacted(windows: Windows, center: bool, equalize: bool) -> Windows:
    """The same windows in as few channels as there are samples, with the same products."""
    samples = windows.sample_windows(windows.length)
    rows, parts = Cloud(samples, center, equalize).compact(), []
    width = rows.shape[1]
    for (recording, starts), (_, used) in zip(windows.parts, samples.parts, strict=True):
        values = np.zeros((len(recording), width))
        values[used.numbers()], rows = np.split(rows, [len(used)])
        parts.append((Recording(values, recording.dt, inputs=recording.inputs), starts))
    layout = Layout(windows.layout.dt, None, np.ones(width, bool), np.zeros(width))
    return Windows(layout, windows.length, tuple(parts))


def scored_windows(test: Windows, horizon: int) -> Windows:
    """Enough of ``test`` to score, lengthened toward ``horizon`` while half of them remain."""
    longer = (test.lengthened(extra) for extra in reversed(range(horizon)))
    test = next(each for each in longer if 2 * len(each) >= len(test))
    most = _HELD_OUT_VALUES // (test.length * test.layout.n_live)
    return test.thinned(min(max(most, 16), ENOUGH_HELD_OUT // 2))


def loss_of(errors: Floats, total: Floats) -> Floats:
    """The log of relative error ``(..., horizon)``, averaged with most weight on the first."""
    weights = 1 / np.arange(1, len(total) + 1) ** 2
    with np.errstate(over="ignore", invalid="ignore"):
        losses = np.log(errors / np.where(total > 0, total, np.inf) + _ROUNDING) @ weights
    return np.where(np.isfinite(losses), losses / weights.sum(), np.inf)


def squares(values: Floats) -> Floats:
    """``(window, horizon, channel)`` to a sum for each horizon."""
    return np.einsum("whc,whc->h", values, values)


class Fold:
    """One split. Components too are learned without the held-out block."""

    def __init__(
        self,
        estimator: "LinearEstimator",
        training: Windows,
        test: Windows,
        equalize: bool,
        channels: int,
    ) -> None:
        self.estimator, self.training, self._channels = estimator, training, channels
        self.cloud = estimator.cloud(training, equalize)
        # A memory can be good for one step and unstable after it, so it is scored further ahead.
        self.test = scored_windows(test, HORIZON if estimator.history_length > 1 else 1)
        self._separate: dict[tuple, Floats] = {}

    @cached_property
    def components(self) -> Coordinates:
        """The widest coordinates considered; lower ranks are their leading columns."""
        most = len(self.training) - self.estimator.center
        if self.estimator.rank == "auto":
            most = min(most, _LARGEST_RANK, max(LARGEST_STATE // self.estimator.regressors, 1))
            return self.cloud.along(self.cloud.axes().leading(most))
        return self.estimator.coordinates(self.cloud, most)

    @cached_property
    def channels_are_worth_trying(self) -> bool:
        """Only a fit that is short of data gains from shrinking in the channels' own axes."""
        channels = self._channels
        state = channels * self.estimator.regressors
        small = 1 < channels <= _LARGEST_RANK and state <= LARGEST_STATE
        return small and len(self.training) < 50 * state

    @cached_property
    def _gathered(self) -> list[Floats]:
        both = self.test.gathered(self.cloud.offset, inputs=True)
        return np.split(both, [self.test.layout.n_live], axis=2)

    @property
    def _held_out(self) -> Floats:
        return self._gathered[0]

    @cached_property
    def _in_components(self) -> tuple[Moments, Floats]:
        return self._seen_in(self.components)

    @cached_property
    def _in_channels(self) -> tuple[Moments, Floats]:
        return self._seen_in(Coordinates(self.training.layout.n_live))

    @cached_property
    def _total(self) -> Floats:
        return squares(self._held_out[:, self.estimator.history_length :] / self.cloud.scale)

    def _seen_in(self, coordinates: Coordinates) -> tuple[Moments, Floats]:
        windows, length, channels = self._held_out.shape
        states = coordinates.encode(self._held_out.reshape(-1, channels))
        moments = self.estimator.moments(self.training, coordinates, self.cloud.offset)
        return moments, states.reshape(windows, length, -1)

    def remainder(self, rank: int) -> tuple[Floats, Floats]:
        """For what ``rank`` components leave out of the held-out data: the share that lasts a
        step, and the error that forecasting so would save at each horizon."""
        lasting = self._lasting[:, min(rank, self.components.observed)]
        if lasting[0] <= _NOTHING_LEFT * self._lasting[0, 0]:
            return np.zeros(1), np.zeros(1)
        decay = min(max(lasting[1] / lasting[0], 0), 1) ** np.arange(1.0, len(lasting))
        return decay[:1], decay * (2 * lasting[1:] - decay * lasting[0])

    @cached_property
    def _lasting(self) -> Floats:
        """Products of the newest sample with it and each later one, in what each rank leaves."""
        newest = self.estimator.history_length - 1
        whole, kept = (
            self._held_out[:, newest:] / self.cloud.scale,
            self._in_components[1][:, newest:],
        )
        return _left_by_rank(*(np.einsum("whc,wc->hc", each, each[:, 0]) for each in (whole, kept)))

    @cached_property
    def _left(self) -> Floats:
        """The squares at each horizon that each rank leaves out."""
        truth = self._in_components[1][:, self.estimator.history_length :]
        return _left_by_rank(self._total[:, None], _squares_of_each(truth))

    def losses(self, choice: Choice, history: int | None = None) -> Floats:
        """With the remainder forecast as its mean, and as fading; from a shorter ``history``."""
        channels = choice.rank == "channels" and self.estimator.rank == "auto"
        coordinates = Coordinates(self.training.layout.n_live) if channels else self.components
        rank = coordinates.size
        if self.estimator.rank == "auto" and not channels:
            rank = min(rank, choice.rank)
        needed = self.estimator.windows_needed(rank, choice.shrink)
        if choice.shrink == 0 and needed > max(len(self.training), 1 + self.estimator.regressors):
            return np.full(2, np.inf)
        observed = min(rank, coordinates.observed)
        with np.errstate(over="ignore", invalid="ignore"):
            plain = type(coordinates) is Coordinates and not self.test.n_inputs
            if plain and choice.shrink == 1:
                if (key := (channels, choice.fade, history)) not in self._separate:
                    self._separate[key] = self._errors_of_each(*key)
                errors = self._separate[key][:, :rank]
            elif (
                plain and choice.shrink == 0 and not channels and self.estimator.history_length == 1
            ):
                now, later, step = (each[:, :rank] for each in self._widest_step)
                errors = _squares_of_each((now @ step[:rank] - later)[:, None])
            else:
                errors = self._joint_errors(
                    coordinates, channels, choice._replace(rank=rank), history
                )
            if coordinates.encoder is None:
                return np.tile(loss_of(errors @ self.cloud.scale**-2.0, self._total), 2)
            left = self._left[:, observed] - np.multiply.outer([0, 1], self.remainder(rank)[1])
            return loss_of(errors.sum(axis=1) + np.maximum(left, 0), self._total)

    def _joint_errors(
        self, coordinates: Coordinates, channels: bool, choice: Choice, history: int | None
    ) -> Floats:
        """Squared, for each horizon and observed coordinate."""
        (moments, states), order = self._data(channels, history), self.estimator.history_length
        operators, drive, control = self.estimator.recurrence(
            moments.restricted(choice.rank), choice.shrink, choice.fade
        )
        if moments.inputs:
            drive = drive + self._gathered[1][:, order - 1 : -1] @ control.T
        past = states[:, order - len(operators) : order, : choice.rank]
        truth = states[:, order:, : min(choice.rank, coordinates.observed)]
        paths = coordinates.roll(operators, drive, past, truth.shape[1])
        return _squares_of_each(paths[..., : truth.shape[2]] - truth)

    @cached_property
    def _widest_step(self) -> tuple[Floats, Floats, Floats]:
        """Held-out pairs about the training means, and the step between them. Components are
        uncorrelated, so the step at any lower rank is the leading block of this."""
        moments, states = self._in_components
        now, later = np.moveaxis(states - moments.means * self.estimator.center, 1, 0)
        return now, later, self.estimator.recurrence(moments, 0.0, 0.0).operators[0].T

    def _errors_of_each(self, channels: bool, fade: float, history: int | None) -> Floats:
        """Coordinates that are not coupled have the same errors at every rank."""
        (moments, states), order = self._data(channels, history), self.estimator.history_length
        weights, intercept = self.estimator.own_recurrences(moments, fade)
        past, truth = states[:, order - len(weights) : order], states[:, order:]
        return _squares_of_each(roll_each(weights, intercept, past, truth.shape[1]) - truth)

    def _data(self, channels: bool, history: int | None) -> tuple[Moments, Floats]:
        moments, states = self._in_channels if channels else self._in_components
        return moments.shortened(history + 1) if history else moments, states


def _squares_of_each(values: Floats) -> Floats:
    return np.einsum("whc,whc->hc", values, values)


def _left_by_rank(whole: Floats, kept: Floats) -> Floats:
    """``(horizon, rank)`` from 0 up, given what each channel and each component holds."""
    return whole.sum(axis=1, keepdims=True) - np.hstack([0 * kept[:, :1], kept.cumsum(axis=1)])

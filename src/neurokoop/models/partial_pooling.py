"""One person's model, shrunk toward a group's by amounts learned from held-out data.

A person's read-out spans the leading components of their covariance mixed with the group's. The
least rotation between those and the group's components takes their channels into the group's, so
any model keeps one latent space. Their operator comes from their moments there, mixed with
everyone's. In both mixtures the group counts as a fixed number of samples, so that a short
recording leans on it more.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from ..data.layout import Layout
from ..data.recording import Recording
from ..data.windows import Windows
from ..numerics.arrays import Floats
from ..numerics.basis import principal_axes
from ..numerics.moments import Moments
from ..numerics.turn import Turn
from ..progress import tracked
from .aligned_modes import GroupModes
from .base import Embedding, Model
from .coordinates import Cloud

# The group's weight, in typical recordings.
_WEIGHTS = (0.01, 0.04, 0.1, 0.2, 0.4, 0.8, 1.6, 4.0, 10.0, 100.0)
_FOLDS, _FEWEST_TRIALS, _MOST_TRIALS, _SAMPLES_WORTH_SCORING = 4, 16, 64, 4000
_AXES_PER_COMPONENT = 4
_TIE = 2e-3


class Amounts(NamedTuple):
    """How many samples of a person's own the group counts for."""

    readout: float
    operator: float


@dataclass(frozen=True)
class Level:
    """Brings each person to the group's mean and size, so that none outweighs the others."""

    layout: Layout
    """The group's."""
    center: bool
    size: float
    own_mean: float
    """How much of the difference between a person's mean and the group's is their own."""

    @classmethod
    def of(cls, recordings: Sequence[Recording], layout: Layout, center: bool) -> Self:
        level = cls(layout, center, 1.0, 1.0)
        halves = (
            np.array([level._half_means(each) for each in recordings]) - layout.mean[layout.live]
        )
        shared, total = (halves[:, 0] * halves[:, 1]).sum(), (halves.mean(axis=1) ** 2).sum()
        size = float(np.median([level._size_of(each) for each in recordings]))
        return cls(layout, center, size, float(np.clip(shared / (total or 1), 0, 1)))

    def own_layout(self, recording: Recording) -> Layout:
        layout, order = self.layout, self.layout.order_in(recording)
        layout.live_columns_in(recording)
        if not recording.valid.any():
            raise ValueError("there are 0 usable samples: every sample is censored")
        own = recording.survey.mean[order]
        mean = np.where(layout.live, layout.mean + self.own_mean * (own - layout.mean), own)
        return replace(layout, mean=mean, cleaning=recording.cleaning)

    def gain(self, recording: Recording) -> float:
        return self.size / (self._size_of(recording) or self.size)

    def levelled(self, recording: Recording) -> Recording:
        """A view, with no copy of the samples."""
        own, gain = self.own_layout(recording).mean, self.gain(recording)
        shift = np.zeros(recording.n_channels)
        shift[self.layout.order_in(recording)] = np.nan_to_num(self.layout.mean - gain * own)
        return recording.replace(values=_Scaled(recording, gain, shift * self.center))

    def _size_of(self, recording: Recording) -> float:
        mean = recording.survey.mean[self.layout.live_columns_in(recording)] * self.center
        pieces = Windows.of([recording], self.layout, 1).first_samples(mean)
        return float(np.sqrt(sum(np.vdot(each, each) for each in pieces) / recording.valid.sum()))

    def _half_means(self, recording: Recording) -> list[Floats]:
        samples, zero = Windows.of([recording], self.layout, 1), np.zeros(self.layout.n_live)
        return [
            sum((each.sum(axis=0) for each in half.first_samples(zero)), zero) / max(len(half), 1)
            for half in samples.split(2)
        ]


@dataclass(frozen=True)
class _Scaled:
    recording: Recording
    gain: float
    shift: Floats
    dtype = np.dtype(float)

    @property
    def shape(self) -> tuple[int, int]:
        return self.recording.values.shape

    def __getitem__(self, rows: slice) -> Floats:
        with np.errstate(over="ignore"):
            return self.recording.read(rows) * self.gain + self.shift


@dataclass(frozen=True)
class _Space:
    """The group's model, and the channels in which components are compared."""

    group: Any
    level: Level
    scale: Floats
    rank: int
    """Of the read-out; 0 if that is all the channels, or must not mix them."""

    @property
    def cautious(self) -> bool:
        """A network was trained on channels that were not turned, so it is turned less: its
        read-out is the regression on the group's components, and ties go to the group."""
        return bool(self.group.estimator.costly)

    def typical(self, people: Sequence["_Person"]) -> Floats:
        """Rows whose products are the leading part of these people's covariance."""
        if not self.rank:
            return np.empty((0, len(self.scale)))
        shape = sum(each.count for each in people), len(self.scale)
        axes = principal_axes(lambda: chain(*(each.rows() for each in people)), shape, None, False)
        axes = axes.leading(_AXES_PER_COMPONENT * self.rank)
        return (axes.vectors * np.sqrt(axes.variances)).T


@dataclass(frozen=True)
class _Person:
    space: _Space
    recording: Recording

    @cached_property
    def layout(self) -> Layout:
        return self.space.level.own_layout(self.recording)

    @cached_property
    def gain(self) -> float:
        return self.space.level.gain(self.recording)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.recording.valid))

    def rows(self) -> Iterator[Floats]:
        """The valid samples, at the group's level."""
        offset = self.layout.mean[self.layout.live] * self.space.level.center
        for piece in self._samples.first_samples(offset):
            piece *= self.gain / self.space.scale
            yield piece

    @cached_property
    def _samples(self) -> Windows:
        return Windows.of([self.recording], self.layout, 1)

    def turned(self, typical: Floats, shared: Floats, weight: float) -> Any:
        """The group's model, reading this person's channels."""

        def mixed() -> Iterator[Floats]:
            return chain(self.rows(), [np.sqrt(weight) * typical])

        own, (channels, rank) = shared, shared.shape
        if rank and self.space.cautious:
            own = np.linalg.qr(np.sum([each.T @ (each @ shared) for each in mixed()], axis=0))[0]
        elif rank:
            own = principal_axes(mixed, (self.count + len(typical), channels), rank, False).vectors
        turn = Turn.between(own, shared[:, : own.shape[1]], self.space.scale, self.gain)
        return self.space.group.turned(turn, self.layout)


@dataclass(frozen=True)
class Prior:
    """What the group says of anyone."""

    space: _Space
    typical: Floats
    """Rows whose products are the group's covariance."""
    shared: Floats
    """The group's components."""
    moments: Moments | None
    """Everyone's, each in their own read-out."""
    amounts: Amounts

    @classmethod
    def learned(
        cls,
        group: Embedding,
        level: Level,
        recordings: Sequence[Recording],
        amounts: Amounts | None,
    ) -> tuple[Self, list[Embedding]]:
        """The prior, and the model of each recording. Open ``amounts`` are cross-validated."""
        space = _space_of(group, level, recordings)
        people = [_Person(space, each) for each in recordings]
        typical = space.typical(people)
        shared = (typical[: space.rank] / np.linalg.norm(typical[: space.rank], axis=1)[:, None]).T
        amounts = amounts or _validated_amounts(people, shared)
        models = [each.turned(typical, shared, amounts.readout) for each in people]
        if not isinstance(group, Model):
            return cls(space, typical, shared, None, amounts), models
        own = [model.own_moments(each) for model, each in zip(models, recordings, strict=True)]
        prior = cls(space, typical, shared, Moments.pooled(own), amounts)
        return prior, [prior._completed(*each) for each in zip(models, own, strict=True)]

    @cached_property
    def modes(self) -> GroupModes:
        return GroupModes.of(self.space.group)

    def adapted(self, recording: Recording) -> Embedding:
        model = _Person(self.space, recording).turned(
            self.typical, self.shared, self.amounts.readout
        )
        return self._completed(model, model.own_moments(recording)) if self.moments else model

    def unshrunk(self, model: Model, recording: Recording) -> Model:
        """``model``, with only as much of the group's operator as keeps it well posed."""
        own = model.own_moments(recording)
        return self._completed(model, own, min(self.amounts.operator, len(model.linearization[0])))

    def _completed(self, model: Model, own: Moments, weight: float | None = None) -> Model:
        assert self.moments
        mixed = _mixed(own, self.moments, weight or self.amounts.operator)
        return self.modes.aligned(model.with_moments(mixed))


def _space_of(group: Any, level: Level, recordings: Sequence[Recording]) -> _Space:
    estimator, live = group.estimator, level.layout.n_live
    levelled = [level.levelled(each) for each in recordings[:_MOST_TRIALS:4]]
    cloud = Cloud(Windows.of(levelled, level.layout, 1).thinned(4096), level.center, False)
    equalized = getattr(estimator, "equalize", None)
    scale = cloud.sizes if equalized or (equalized is None and cloud.mixed_units) else np.ones(live)
    return _Space(group, level, scale, group.readout_rank if group.readout_rank < live else 0)


def _mixed(own: Moments, typical: Moments, weight: float) -> Moments:
    return Moments.pooled([own, typical], [1, weight / typical.count])


def _validated_amounts(people: Sequence[_Person], shared: Floats) -> Amounts:
    """One setting at a time, by the error on blocks that neither the person nor the group saw."""
    size = float(np.median([each.count for each in people]))
    trials = int(np.clip(_SAMPLES_WORTH_SCORING * _FOLDS // size, _FEWEST_TRIALS, _MOST_TRIALS))
    chosen = np.linspace(0, len(people) - 1, min(len(people), trials)).astype(int)
    count = min(trials // len(chosen), _FOLDS)
    numbers = tracked("Pooling", range(count), count)
    folds = [_Fold([people[at] for at in chosen], number, shared) for number in numbers]

    @cache
    def loss(readout: int, operator: int) -> float:
        amounts = Amounts(size * _WEIGHTS[readout], size * _WEIGHTS[operator])
        return sum(fold.error(amounts) for fold in folds)

    readout = operator = len(_WEIGHTS) // 2
    for _ in range(2):
        operator = _downhill(lambda place, readout=readout: loss(readout, place), operator)
        readout = _downhill(lambda place, operator=operator: loss(place, operator), readout)
    tolerated = loss(readout, operator) * (1 + _TIE)
    while (
        people[0].space.cautious
        and _WEIGHTS[readout + 1 :]
        and loss(readout + 1, operator) < tolerated
    ):
        readout += 1
    return Amounts(round(size * _WEIGHTS[readout], 2), round(size * _WEIGHTS[operator], 2))


def _downhill(loss: Callable[..., float], place: int) -> int:
    for step in (-1, 1):
        while 0 <= place + step < len(_WEIGHTS) and loss(place + step) < loss(place) * (1 - 1e-9):
            place += step
    return place


class _Fold:
    """Everyone without one block, which lies at another place in each."""

    def __init__(self, people: Sequence[_Person], number: int, shared: Floats) -> None:
        self.space, self.shared = people[0].space, shared
        self.history = getattr(self.space.group, "history_length", 0)
        self.people, self.held_out = [], []
        for at, person in enumerate(people):
            whole = person.recording
            if len(whole.windows(self.history + 2)) < 2 * _FOLDS:
                continue
            rows = np.array_split(np.flatnonzero(whole.valid), _FOLDS)[(number + at) % _FOLDS]
            valid = whole.valid.copy()
            valid[rows] = False
            training = whole.replace(valid=valid)
            if len(training.windows(self.history + 2)) > 2:
                self.people.append(_Person(self.space, training))
                self.held_out.append(whole.crop(rows[0], rows[-1] + 1))
        self._turned = cache(self._turned_by)

    @cached_property
    def _typical(self) -> Floats:
        return self.space.typical(self.people)

    def _turned_by(self, weight: float) -> tuple[list[Any], list[Moments]]:
        models = [each.turned(self._typical, self.shared, weight) for each in self.people]
        pairs = zip(models, self.people, strict=True) if self.history else ()
        return models, [model.own_moments(each.recording) for model, each in pairs]

    def error(self, amounts: Amounts) -> float:
        models, own = self._turned(amounts.readout)
        if own:
            typical = Moments.pooled(own)
            mixed = (_mixed(each, typical, amounts.operator) for each in own)
            models = [model.with_moments(each) for model, each in zip(models, mixed, strict=True)]
        total = 0.0
        for model, person, part in zip(models, self.people, self.held_out, strict=True):
            errors = part.read() - model.output(part)
            errors = errors[:, model.layout.live_columns_in(part)] * (
                person.gain / self.space.scale
            )
            total += np.nansum(errors**2)
        return total

"""A person's read-out: their own components, shrunk toward the group's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..data.layout import Layout
from ..data.recording import Recording
from ..data.windows import Windows
from ..numerics.arrays import Floats
from ..numerics.basis import principal_axes
from ..numerics.turn import Turn
from .coordinates import Cloud
from .levelling import Level

_AXES_PER_COMPONENT = 4
_SIZED_PEOPLE, _SIZED_SAMPLES = 16, 4096


@dataclass(frozen=True)
class Space:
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

    def typical(self, people: Sequence["Person"]) -> Floats:
        """Rows whose products are the leading part of these people's covariance."""
        if not self.rank:
            return np.empty((0, len(self.scale)))
        shape = sum(each.count for each in people), len(self.scale)
        axes = principal_axes(lambda: chain(*(each.rows() for each in people)), shape, None, False)
        axes = axes.leading(_AXES_PER_COMPONENT * self.rank)
        return (axes.vectors * np.sqrt(axes.variances)).T


@dataclass(frozen=True)
class Person:
    space: Space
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


def space_of(group: Any, level: Level, recordings: Sequence[Recording]) -> Space:
    estimator, live = group.estimator, level.layout.n_live
    levelled = [level.levelled(each) for each in recordings[:_SIZED_PEOPLE]]
    cloud = Cloud(
        Windows.of(levelled, level.layout, 1).thinned(_SIZED_SAMPLES), level.center, False
    )
    equalized = getattr(estimator, "equalize", None)
    scale = cloud.sizes if equalized or (equalized is None and cloud.mixed_units) else np.ones(live)
    return Space(group, level, scale, group.readout_rank if group.readout_rank < live else 0)

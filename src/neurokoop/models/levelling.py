"""People at one mean and size, without copying their samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.layout import Layout
from ..data.recording import Recording
from ..data.values import LazyValues
from ..data.windows import Windows
from ..numerics.arrays import Floats


@dataclass(frozen=True)
class Level:
    """Brings each person to the group's mean and size, so that none outweighs the others."""

    layout: Layout
    """The group's."""
    center: bool
    size: float

    @classmethod
    def of(cls, recordings: Sequence[Recording], layout: Layout, center: bool) -> Self:
        unsized = cls(layout, center, 1.0)
        return cls(
            layout, center, float(np.median([unsized._size_of(each) for each in recordings]))
        )

    def own_layout(self, recording: Recording) -> Layout:
        """Its mean moves to the group's as far as chance explains the gap (James and Stein)."""
        layout, order = self.layout, self.layout.order_in(recording)
        layout.live_columns_in(recording)
        if not recording.valid.any():
            raise ValueError("there are 0 usable samples: every sample is censored")
        own = recording.survey.mean[order]
        apart, halves = own - layout.mean, np.subtract(*self._half_means(recording))
        distance = np.sum(apart[layout.live] ** 2)
        by_chance = min(halves @ halves / 4 / (distance or 1), 1)
        mean = np.where(layout.live, own - by_chance * apart, own)
        return replace(layout, mean=mean, cleaning=recording.cleaning)

    def gain(self, recording: Recording) -> float:
        return self.size / (self._size_of(recording) or self.size)

    def levelled(self, recording: Recording) -> Recording:
        """A view, with no copy of the samples."""
        own, gain = self.own_layout(recording).mean, self.gain(recording)
        shift = np.zeros(recording.n_channels)
        shift[self.layout.order_in(recording)] = np.nan_to_num(self.layout.mean - gain * own)
        shift *= self.center

        def scaled(rows: slice) -> Floats:
            with np.errstate(over="ignore"):
                return recording.read(rows) * gain + shift

        return recording.replace(values=LazyValues(recording.values.shape, scaled))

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

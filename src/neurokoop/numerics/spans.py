"""Increasing whole numbers, held as their unbroken spans, so that a long series costs nothing."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from .arrays import Ints


class Spans:
    """The numbers from each of ``begins`` up to its end. Spans may touch, and none is empty."""

    def __init__(self, begins: Ints, ends: Ints) -> None:
        self.begins, self.ends = begins, ends
        self._passed = (ends - begins).cumsum()

    @classmethod
    def of(cls, numbers: Ints) -> Self:
        return cls._merged(numbers, numbers + 1)

    def __len__(self) -> int:
        return int(self._passed[-1]) if len(self._passed) else 0

    def numbers(self) -> Ints:
        if len(self.begins) == 1:
            return np.arange(self.begins[0], self.ends[0])
        return np.arange(len(self)) + (self.ends - self._passed).repeat(self.ends - self.begins)

    def at(self, places: Ints) -> Ints:
        """``numbers()[places]``."""
        return places + (self.ends - self._passed)[self._passed.searchsorted(places, "right")]

    def without(self, first: int, stop: int) -> Self:
        """All but ``numbers()[first:stop]``."""
        before, after = self.between(0, first), self.between(stop, len(self))
        return type(self)(
            np.append(before.begins, after.begins), np.append(before.ends, after.ends)
        )

    def between(self, first: int, stop: int) -> Self:
        """``numbers()[first:stop]``; either may lie beyond an end."""
        if first <= 0 and stop >= len(self):
            return self
        shift = self.ends - self._passed
        return self._kept(
            np.maximum(self.begins, first + shift), np.minimum(self.ends, stop + shift)
        )

    def shifted(self, by: int) -> Self:
        return type(self)(self.begins + by, self.ends + by)

    def shortened(self, by: int) -> Self:
        """Without so many numbers at the end of each span."""
        return self._kept(self.begins, self.ends - by) if by else self

    def lengthened(self, by: int) -> Self:
        return self._merged(self.begins, self.ends + by) if by else self

    def groups(self, width: int) -> Iterator[Ints]:
        """The numbers, in groups that each lie within ``width`` of their first."""
        if len(self) and self.ends[-1] - self.begins[0] <= width:
            yield self.numbers()
            return
        low, first = 0, 0
        while first < len(self.begins):
            low = max(low, self.begins[first])
            own = slice(first, self.begins.searchsorted(low + width))
            begins, ends = (
                np.maximum(self.begins[own], low),
                np.minimum(self.ends[own], low + width),
            )
            yield Spans(begins, ends).numbers()
            low += width
            first = int(self.ends.searchsorted(low, "right"))

    @classmethod
    def _kept(cls, begins: Ints, ends: Ints) -> Self:
        kept = begins < ends
        return cls(begins[kept], ends[kept])

    @classmethod
    def _merged(cls, begins: Ints, ends: Ints) -> Self:
        apart = np.ones(len(begins) + 1, bool)
        apart[1:-1] = begins[1:] > ends[:-1]
        return cls(begins[apart[:-1]], ends[apart[1:]])

"""The usable windows of several recordings, as one stream."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..numerics.arrays import Floats, Ints, less_row, projected, update_rows, windows_at
from ..numerics.spans import Spans
from .layout import Layout
from .recording import Recording


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows of equal length, numbered in time order through all the recordings."""

    layout: Layout
    length: int
    parts: tuple[tuple[Recording, Spans], ...]
    """Each recording, with the samples where its windows start."""

    @classmethod
    def of(cls, recordings: Sequence[Recording], layout: Layout, length: int) -> "Windows":
        return cls(layout, length, tuple((each, each.window_spans(length)) for each in recordings))

    def __len__(self) -> int:
        return sum(len(starts) for _, starts in self.parts)

    @property
    def n_inputs(self) -> int:
        return self.parts[0][0].n_inputs

    @property
    def starts(self) -> Ints:
        """Of the windows of a single recording."""
        ((_, starts),) = self.parts
        return starts.numbers()

    def take(self, numbers: Ints) -> "Windows":
        """The windows with these increasing numbers."""

        def chosen(starts: Spans, first: int) -> Spans:
            begin, end = np.searchsorted(numbers, [first, first + len(starts)])
            return Spans.of(starts.at(numbers[begin:end] - first))

        return self._changed(chosen)

    def between(self, begin: int, end: int) -> "Windows":
        return self._changed(lambda starts, first: starts.between(begin - first, end - first))

    def thinned(self, most: int) -> "Windows":
        """At most ``most`` windows, evenly spread."""
        if len(self) <= most:
            return self
        return self.take(np.linspace(0, len(self) - 1, most).astype(np.intp))

    def shifted(self, position: int) -> "Windows":
        """The sample at that position of each window, as a window of one."""
        return self._changed(lambda starts, _: starts.shifted(position), 1)

    def lengthened(self, extra: int) -> "Windows":
        """The longer windows that these cover; all must be at least two samples long."""
        return self._changed(lambda starts, _: starts.shortened(extra), self.length + extra)

    def blocks(
        self, offset: Floats, onto: Floats | None = None, inputs: bool = False
    ) -> Iterator[tuple[Floats, Ints]]:
        """Live channels less ``offset``, times the matrix ``onto``, a chunk at a time.

        With ``inputs``, any inputs follow as further columns. Each chunk comes with the starts
        of its windows. Censored samples hold zero.
        """
        for _, samples, starts in self.placed_blocks(offset, onto, inputs):
            yield samples, starts

    def placed_blocks(
        self, offset: Floats, onto: Floats | None = None, inputs: bool = False
    ) -> Iterator[tuple[slice, Floats, Ints]]:
        """``blocks``, each with the rows of its recording that it holds."""
        shift = offset if onto is None else offset @ onto
        for recording, starts in self.parts:
            if not len(starts):
                continue
            columns = self.layout.live_columns_in(recording)
            for group in starts.groups(max(recording.chunk_length, 4 * self.length)):
                rows = slice(int(group[0]), int(group[-1]) + self.length)
                samples = recording.stored(rows)[:, columns]
                if onto is None:
                    samples = less_row(samples, offset)
                else:
                    with np.errstate(invalid="ignore", over="ignore"):
                        samples = projected(samples, onto)
                        update_rows(np.subtract, samples, shift)
                if inputs and recording.inputs is not None:
                    samples = np.hstack([samples, recording.inputs[rows]])
                if not (valid := recording.valid[rows]).all():
                    samples[np.flatnonzero(~valid)] = 0
                yield rows, samples, np.subtract(group, rows.start, out=group)

    def sample_windows(self, span: int) -> "Windows":
        """Each sample that is among the first ``span`` of some window, as a window of one."""
        return self._changed(lambda starts, _: starts.lengthened(span - 1), 1)

    def stored_samples(self, channels: slice = slice(None)) -> Iterator[Any]:
        """Those live channels of ``first_samples``, as they are stored. Do not write to them."""
        for recording, starts in self.parts:
            live = self.layout.live_columns_in(recording) if len(starts) else slice(0)
            for group in starts.groups(recording.chunk_length):
                raw = recording.stored(slice(group[0], group[-1] + 1))
                raw = raw[:, channels] if isinstance(live, slice) else raw.take(live[channels], 1)
                yield raw if len(raw) == len(group) else raw.take(group - group[0], 0)

    def channel_blocks(self, offset: Floats, width: int, dtype: Any) -> Iterator[tuple[slice, Any]]:
        """``first_samples``, all of them but only ``width`` live channels at a time, and which.

        Each block is written over the last.
        """
        buffer = np.empty(len(self) * min(width, len(offset)), dtype)
        for begin in range(0, len(offset), width):
            own, filled = slice(begin, min(begin + width, len(offset))), 0
            block = buffer[: len(self) * (own.stop - begin)].reshape(len(self), -1)
            for raw in self.stored_samples(own):
                level = offset[own].astype(np.result_type(raw, dtype))
                np.subtract(raw, level, out=block[filled : filled + len(raw)])
                filled += len(raw)
            yield own, block

    def first_samples(self, offset: Floats) -> Iterator[Floats]:
        """The first sample of every window, a chunk at a time."""
        return (less_row(each, offset) for each in self.stored_samples())

    def gathered(self, offset: Floats, inputs: bool = False) -> Floats:
        """A copy of every window: ``(window, length, live channel)``."""
        blocks = self.blocks(offset, inputs=inputs)
        return np.concatenate([windows_at(*block, self.length) for block in blocks])

    def split(self, count: int) -> list["Windows"]:
        """``count`` consecutive blocks of nearly equal size."""
        return [self.between(*block) for block in self._cuts(count)]

    def folds(self, count: int) -> Iterator[tuple["Windows", "Windows"]]:
        """Training and held-out windows for ``count`` consecutive blocks, the last first."""
        # Windows just after a block would train on the samples that it is scored on.
        gap = min(self.length - 1, len(self) // 10)
        for begin, end in reversed(self._cuts(count)):
            yield self._without(begin, end + gap), self.between(begin, end)

    def _without(self, begin: int, end: int) -> "Windows":
        return self._changed(lambda starts, first: starts.without(begin - first, end - first))

    def _cuts(self, count: int) -> list[tuple[int, int]]:
        size, longer = divmod(len(self), count)
        return list(pairwise(at * size + min(at, longer) for at in range(count + 1)))

    def _changed(self, change: Callable[[Spans, int], Spans], length: int = 0) -> "Windows":
        """``change`` takes each recording's starts, and the number of its first window."""
        firsts = accumulate((len(starts) for _, starts in self.parts), initial=0)
        parts = tuple(
            (recording, change(starts, first))
            for (recording, starts), first in zip(self.parts, firsts, strict=False)
        )
        return Windows(self.layout, length or self.length, parts)

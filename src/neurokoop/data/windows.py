"""The usable windows of several recordings, as one stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..numerics.arrays import Floats, Ints, windows_at
from .layout import Layout
from .recording import Recording


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows of equal length, numbered in time order through all the recordings."""

    layout: Layout
    length: int
    parts: tuple[tuple[Recording, Ints], ...]
    """Each recording, with the samples where its windows start."""

    @classmethod
    def of(cls, recordings: Sequence[Recording], layout: Layout, length: int) -> "Windows":
        return cls(layout, length, tuple((each, each.windows(length)) for each in recordings))

    def __len__(self) -> int:
        return sum(len(starts) for _, starts in self.parts)

    @property
    def n_inputs(self) -> int:
        return self.parts[0][0].n_inputs

    def take(self, numbers: Ints) -> "Windows":
        """The windows with these increasing numbers."""
        parts, first = [], 0
        for recording, starts in self.parts:
            begin, end = np.searchsorted(numbers, [first, first + len(starts)])
            parts.append((recording, starts[numbers[begin:end] - first]))
            first += len(starts)
        return replace(self, parts=tuple(parts))

    def thinned(self, most: int) -> "Windows":
        """At most ``most`` windows, evenly spread."""
        if len(self) <= most:
            return self
        return self.take(np.linspace(0, len(self) - 1, most).astype(np.intp))

    def shifted(self, position: int) -> "Windows":
        """The sample at that position of each window, as a window of one."""
        parts = tuple((recording, starts + position) for recording, starts in self.parts)
        return Windows(self.layout, 1, parts)

    def lengthened(self, extra: int) -> "Windows":
        """The longer windows that these cover; all must be at least two samples long."""
        parts = []
        for recording, starts in self.parts:
            early = starts[: max(len(starts) - extra, 0)]
            parts.append((recording, early[starts[extra:] - early == extra]))
        return Windows(self.layout, self.length + extra, tuple(parts))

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
        for recording, starts in self.parts:
            if not len(starts):
                continue
            columns = self.layout.live_columns_in(recording)
            chunk = (starts - starts[0]) // max(recording.chunk_length, 4 * self.length)
            for group in np.split(starts, np.flatnonzero(np.diff(chunk)) + 1):
                rows = slice(group[0], group[-1] + self.length)
                samples = recording.read(rows)[:, columns]
                if onto is None:
                    samples = np.subtract(samples, offset, order="C")
                else:
                    with np.errstate(invalid="ignore", over="ignore"):
                        samples = samples @ onto - offset @ onto
                if inputs and recording.inputs is not None:
                    samples = np.hstack([samples, recording.inputs[rows]])
                samples[~recording.valid[rows]] = 0
                yield rows, samples, group - group[0]

    def sample_windows(self, span: int) -> "Windows":
        """Each sample that is among the first ``span`` of some window, as a window of one."""
        parts = []
        for recording, starts in self.parts:
            depth = np.zeros(len(recording) + span, np.intp)
            depth[starts] = 1
            depth[starts + span] -= 1
            parts.append((recording, np.flatnonzero(depth.cumsum())))
        return Windows(self.layout, 1, tuple(parts))

    def first_samples(self, offset: Floats) -> Iterator[Floats]:
        """The first sample of every window, a chunk at a time."""
        for samples, starts in self.blocks(offset):
            yield samples if len(samples) == len(starts) else samples[starts]

    def gathered(self, offset: Floats, inputs: bool = False) -> Floats:
        """A copy of every window: ``(window, length, live channel)``."""
        blocks = self.blocks(offset, inputs=inputs)
        return np.concatenate([windows_at(*block, self.length) for block in blocks])

    def split(self, count: int) -> list["Windows"]:
        """``count`` consecutive blocks of nearly equal size."""
        return [self.take(block) for block in np.array_split(np.arange(len(self)), count)]

    def folds(self, count: int) -> list[tuple["Windows", "Windows"]]:
        """Training and held-out windows for each of ``count`` consecutive blocks."""
        numbers = np.arange(len(self))
        # Windows just after a block would train on the samples that it is scored on.
        gap = min(self.length - 1, len(self) // 10)
        return [
            (self.take(np.r_[: block[0], block[-1] + 1 + gap : len(self)]), self.take(block))
            for block in np.array_split(numbers, count)
        ]

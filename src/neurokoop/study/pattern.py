"""Which of a recording's samples count, apart from what they hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..data.recording import Recording
from ..numerics.arrays import Bools

TYPICAL_WINDOW = 4


@dataclass(frozen=True)
class Pattern:
    bits: bytes = field(default=b"", repr=False)
    run_starts: tuple[int, ...] = (0,)
    amounts: tuple[int, int] = (0, 0)
    """How many valid samples there are, and how many short windows."""

    @classmethod
    def of(cls, recording: Recording) -> Self:
        amounts = int(recording.valid.sum()), len(recording.window_spans(TYPICAL_WINDOW))
        return cls(np.packbits(recording.valid).tobytes(), recording.run_starts, amounts)

    def valid(self, count: int) -> Bools:
        """For that many samples; those beyond the recording's end are not."""
        return np.unpackbits(np.frombuffer(self.bits, np.uint8), count=count).astype(bool)


def limited(recording: Recording, patterns: Sequence[Pattern]) -> Recording:
    """With the gaps and run boundaries of all ``patterns`` too, and cut after its last sample."""
    valid = np.all([recording.valid, *(each.valid(len(recording)) for each in patterns)], axis=0)
    starts = np.unique(
        np.concatenate([recording.run_starts, *(each.run_starts for each in patterns)])
    )
    joint = recording.replace(valid=valid, run_starts=starts[starts < len(recording)])
    return joint.crop(0, int(np.flatnonzero(valid).max(initial=0)) + 1)

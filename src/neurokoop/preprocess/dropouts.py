"""Stretches in which the signal stands still: a lost connection, or an amplifier at its limit."""

import numpy as np

from ..data.recording import Recording
from ..numerics.arrays import Bools
from ..numerics.spans import Spans

_SHORTEST = 32
# Where more samples than this repeat anyway, as in counts of spikes, a long run means nothing.
_USUAL_REPEATS = 0.5


def without_dropouts(recording: Recording) -> Recording:
    """Censored wherever no channel changes for 32 samples, if the signal is otherwise lively."""
    repeats = _repeats(recording)
    still = Spans.of(np.flatnonzero(repeats)).shortened(_SHORTEST - 2).lengthened(_SHORTEST - 2)
    others = np.count_nonzero(recording.valid) - len(still)
    usual = np.count_nonzero(repeats) - len(still)
    if not 0 < _SHORTEST * len(still.begins) < others or usual > _USUAL_REPEATS * others:
        return recording
    valid = recording.valid.copy()
    valid[held := still.shifted(-1).lengthened(1).numbers()] = False
    note = (
        f"{len(held)} samples ({len(held) / len(valid):.1%}) are censored, since the signal stands "
        "still there, as in a dropout or at an amplifier's limit"
    )
    return recording.replace(valid=valid, notes=(*recording.notes, note))


def _repeats(recording: Recording) -> Bools:
    """The valid samples that equal the one before in every live channel."""
    live, repeats = np.flatnonzero(recording.survey.live), np.zeros(len(recording), bool)
    for start in range(1, len(recording) * bool(len(live)), recording.chunk_length):
        values = recording.stored(slice(start - 1, start + recording.chunk_length))
        rows = np.flatnonzero(values[1:, live[0]] == values[:-1, live[0]])
        repeats[start + rows] = (values[rows + 1] == values[rows])[:, live].all(axis=1)
    repeats[1:] &= recording.valid[1:] & recording.valid[:-1]
    return repeats

"""Frames that an earlier program censored by writing zeros, as AFNI does."""

import numpy as np

from ..data.recording import Recording
from ..numerics.arrays import Bools

_SAMPLED_VALUES = 2**18
_SPARSE = 0.05
_HIGHEST_COUNT = 100
_MANY_CHANNELS = 4


def zeroed_frames(recording: Recording) -> Bools:
    """Frames that are zero in every live channel, where the data are otherwise continuous."""
    live = recording.survey.live
    zero = np.zeros(len(recording), bool)
    if not live.any():
        return zero
    for rows, values in recording.chunks():
        suspects = np.flatnonzero(values[:, live.argmax()] == 0)
        zero[rows][suspects] = ~values[suspects][:, live].any(axis=1)
    zero &= recording.valid
    if not zero.any() or not (count := np.count_nonzero(others := recording.valid & ~zero)):
        return np.zeros_like(zero)
    step = -(-count * recording.n_channels // _SAMPLED_VALUES)
    pieces = (values[np.flatnonzero(others[rows])[::step]] for rows, values in recording.chunks())
    sample = np.concatenate(list(pieces), dtype=float)[:, live]
    counts = (sample % 1 == 0).all() and sample.min() >= 0 and np.median(sample) < _HIGHEST_COUNT
    # With few channels, a coarse converter reads zero in all of them now and then.
    coarse = live.sum() < _MANY_CHANNELS and len(np.unique(sample)) < 0.9 * sample.size
    return zero & ~(counts | coarse | ((sample == 0).mean() > _SPARSE))

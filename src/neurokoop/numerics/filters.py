"""Zero-phase filtering as matrix products.

A recursive filter runs one sample at a time. Cut into blocks it is a small state-space model
whose blocks can all be multiplied at once, which lets BLAS do the work. The result is that of
``scipy.signal.sosfiltfilt``, to rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from .arrays import Bools, Floats

BUTTERWORTH_ORDER = 2
NOTCH_QUALITY = 30
_BLOCK = 32
_CACHED_VALUES = 3 * 2**14


@dataclass(frozen=True)
class ZeroPhaseFilter:
    """A recursive filter, applied forward and then backward."""

    padding: int
    """Samples mirrored at each end. A series must be longer than this."""
    steady_state: Floats
    transition: Floats
    """State to state, over one block."""
    to_states: Floats
    """A block's samples to the forward state after it, then to the backward state before it."""
    forward_to_backward: Floats
    last_output: Floats
    """From a block's samples and its forward state."""
    output: Floats
    """From a block's samples, its forward state and its backward state."""

    @classmethod
    def from_sections(cls, sections: Floats) -> "ZeroPhaseFilter":
        from scipy.signal import sosfilt, sosfilt_zi

        states = 2 * len(sections)
        # The response to each sample of a block and to each entering state, one per column.
        unit = np.eye(_BLOCK + states)
        forward, leaving = sosfilt(
            sections, unit[:_BLOCK], axis=0, zi=unit[_BLOCK:].reshape(len(sections), 2, -1)
        )
        leaving = leaving.reshape(states, -1)
        backward = leaving[:, :_BLOCK] @ forward[::-1]
        first_order = min((sections[:, 2] == 0).sum(), (sections[:, 5] == 0).sum())
        return cls(
            padding=3 * (states + 1 - int(first_order)),
            steady_state=sosfilt_zi(sections).reshape(states, 1),
            transition=leaving[:, _BLOCK:],
            to_states=np.vstack([leaving[:, :_BLOCK], backward[:, :_BLOCK]]),
            forward_to_backward=backward[:, _BLOCK:],
            last_output=forward[-1],
            output=np.hstack([forward[:, :_BLOCK] @ forward[::-1], forward[:, _BLOCK:]])[
                ::-1
            ].copy(),
        )

    def apply(self, count: int, channels: int, fill: Callable[[Floats], object]) -> Floats:
        """Filter along time the ``(count, channels)`` samples that ``fill`` writes.

        Fresh memory costs more than the arithmetic here, so everything happens in one buffer.
        """
        pad, states = self.padding, len(self.transition)
        # The filter starts in its steady state, so repeating the first value changes nothing.
        repeat = -(count + 2 * pad) % _BLOCK
        padded = np.empty((repeat + count + 2 * pad, channels))
        samples = padded[repeat + pad : -pad]
        fill(samples)
        np.subtract(2 * samples[0], samples[pad:0:-1], out=padded[repeat : repeat + pad])
        np.subtract(2 * samples[-1], samples[-2 : -pad - 2 : -1], out=padded[-pad:])
        padded[:repeat] = padded[repeat]
        blocks = padded.reshape(-1, _BLOCK, channels)

        # Block b drives the forward state of block b + 1 and the backward state of block b - 1.
        both = np.empty((len(blocks) + 2, 2 * states, channels))
        np.matmul(self.to_states, blocks, out=both[1:-1])
        forward, backward = both[:-2, :states], both[2:, states:]
        forward[0] = self.steady_state * padded[0]
        _accumulate(forward, self.transition)
        both[1:-1, states:] += self.forward_to_backward @ forward
        last = self.last_output[:_BLOCK] @ blocks[-1] + self.last_output[_BLOCK:] @ forward[-1]
        backward[-1] = self.steady_state * last
        _accumulate(backward[::-1], self.transition)

        step = max(_CACHED_VALUES // (_BLOCK * channels), 1)
        for begin in range(0, len(blocks), step):
            group = [part[begin : begin + step] for part in (blocks, forward, backward)]
            np.matmul(self.output, np.concatenate(group, axis=1), out=group[0])
        return samples


def _accumulate(states: Floats, transition: Floats) -> None:
    """``states[b] += transition @ states[b - 1]`` for each ``b`` in turn, in logarithmic depth."""
    if len(states) < 9:
        for earlier, later in pairwise(states):
            later += transition @ earlier
        return
    states[1::2] += transition @ states[:-1:2]
    _accumulate(states[1::2], transition @ transition)
    states[2::2] += transition @ states[1:-1:2]


@lru_cache(maxsize=32)
def zero_phase(
    low: float | None, high: float | None, notches: tuple[float, ...], dt: float
) -> ZeroPhaseFilter:
    """The filter that passes ``low`` to ``high`` hertz, but for ``notches``; ``None`` leaves a
    side open."""
    from scipy.signal import butter, iirnotch

    sections = [np.concatenate(iirnotch(each, NOTCH_QUALITY, fs=1 / dt)) for each in notches]
    if low or high:
        kind = "bandpass" if low and high else "highpass" if low else "lowpass"
        edges = [low, high] if low and high else low or high
        sections += list(butter(BUTTERWORTH_ORDER, edges, kind, fs=1 / dt, output="sos"))
    return ZeroPhaseFilter.from_sections(np.array(sections))


def bridge(samples: Floats, valid: Bools) -> Floats:
    """Overwrite the other rows with straight lines between valid ones; the ends are held."""
    known, gaps = np.flatnonzero(valid), np.flatnonzero(~valid)
    after = np.clip(np.searchsorted(known, gaps), 1, len(known) - 1)
    left, right = known[after - 1], known[after]
    share = np.clip((gaps - left) / (right - left), 0, 1)[:, None]
    samples[gaps] = samples[left] * (1 - share) + samples[right] * share
    return samples

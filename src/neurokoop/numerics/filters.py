"""Zero-phase filtering as matrix products.

A recursive filter runs one sample at a time. Cut into blocks it is a small state-space model
whose blocks can all be multiplied at once, which lets BLAS do the work. The result is that of
``scipy.signal.sosfiltfilt``, to rounding.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .arrays import Floats

BUTTERWORTH_ORDER = 2
_BLOCK = 32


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
            output=np.hstack([forward[:, :_BLOCK] @ forward[::-1], forward[:, _BLOCK:]])[::-1].copy(),
        )

    def __call__(self, samples: Floats) -> Floats:
        """Filter ``(time, channel)`` along time."""
        (count, channels), pad, states = samples.shape, self.padding, len(self.transition)
        # The filter starts in its steady state, so repeating the first value changes nothing.
        repeat = -(count + 2 * pad) % _BLOCK
        padded = np.empty((repeat + count + 2 * pad, channels))
        padded[repeat : repeat + pad] = 2 * samples[0] - samples[pad:0:-1]
        padded[:repeat] = padded[repeat]
        padded[repeat + pad : -pad] = samples
        padded[-pad:] = 2 * samples[-1] - samples[-2 : -pad - 2 : -1]
        blocks = padded.reshape(-1, _BLOCK, channels)

        driven = self.to_states @ blocks
        forward = self._entering(self.steady_state * padded[0], driven[:, :states])
        last = self.last_output @ np.vstack([blocks[-1], forward[-1]])
        reverse = driven[:, states:] + self.forward_to_backward @ forward
        backward = self._entering(self.steady_state * last, reverse[::-1])[::-1]
        np.matmul(self.output, np.concatenate([blocks, forward, backward], axis=1), out=blocks)
        return padded[repeat + pad : -pad]

    def _entering(self, first: Floats, driven: Floats) -> Floats:
        """The state that enters each block, by a scan that doubles its reach each round."""
        states = np.concatenate([first[None], driven[:-1]])
        transition, reach = self.transition, 1
        while reach < len(states) and np.abs(transition).max() > 1e-17:
            states[reach:] += transition @ states[:-reach]
            transition, reach = transition @ transition, 2 * reach
        return states


@lru_cache(maxsize=32)
def butterworth(low: float | None, high: float | None, dt: float) -> ZeroPhaseFilter:
    """The filter that passes ``low`` to ``high`` hertz; ``None`` leaves a side open."""
    from scipy.signal import butter

    kind = "bandpass" if low and high else "highpass" if low else "lowpass"
    edges = [low, high] if low and high else low or high
    return ZeroPhaseFilter.from_sections(
        butter(BUTTERWORTH_ORDER, edges, kind, fs=1 / dt, output="sos")
    )

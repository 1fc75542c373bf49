"""Noise-driven linear systems: the negative and the positive control for memory."""

from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field, PositiveFloat, PositiveInt

from ..numerics.arrays import Floats
from .base import System


class OrnsteinUhlenbeck(System):
    """``dx = -theta x dt + sigma dW``, sampled exactly. It has no memory."""

    dt: PositiveFloat = 0.1
    theta: PositiveFloat = 1.0
    """The rate of return to zero."""
    sigma: PositiveFloat = 1.0
    """The strength of the noise."""
    channels: PositiveInt = 1
    """How many independent copies."""

    @property
    def width(self) -> int:
        return self.channels

    def sample(self, trajectories: int, steps: int, random: Generator) -> Floats:
        noise = random.standard_normal((trajectories, steps, self.channels))
        spread = self.sigma / np.sqrt(2 * self.theta)
        return spread * _stationary(np.exp(-self.theta * self.dt), noise)


class HiddenOscillator(System):
    """One coordinate of a noise-driven rotation. The unseen one acts as memory."""

    modulus: Annotated[float, Field(gt=0, lt=1)] = 0.98
    """What is left of the state after a step: between 0 and 1."""
    angle: float = 0.4
    """Radians a step."""

    def sample(self, trajectories: int, steps: int, random: Generator) -> Floats:
        noise = random.standard_normal((trajectories, steps, 2)).view(complex)
        states = _stationary(self.modulus * np.exp(1j * self.angle), noise)
        return states.real / np.sqrt(1 - self.modulus**2)


def _stationary(factor: Any, noise: Any) -> Any:
    """``x(t + 1) = factor x(t) + noise``, with the variance of ``noise`` throughout."""
    from scipy.signal import lfilter

    noise[:, 1:] *= np.sqrt(1 - abs(factor) ** 2)
    return lfilter([1], [1, -factor], noise, axis=1)

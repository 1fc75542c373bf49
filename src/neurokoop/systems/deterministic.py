"""Systems without noise, in closed form where they have one."""

from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ..numerics.arrays import Floats
from .base import System, integrate


class Oscillators(System):
    """Undamped oscillators ``x'' = -omega^2 x``, mapped linearly to many channels."""

    dt: PositiveFloat = 0.04
    omega: tuple[PositiveFloat, ...] | PositiveFloat = tuple(np.linspace(1, 5.5, 10).tolist())
    """Angular frequencies, in radians a second."""
    channels: PositiveInt = 100
    """How many channels see them."""
    map_seed: NonNegativeInt = 0
    """Draws the map to channels."""

    @property
    def width(self) -> int:
        return self.channels

    def sample(self, trajectories: int, steps: int, random: Generator) -> Floats:
        omega = np.atleast_1d(self.omega)
        x, v = random.uniform(-1, 1, (2, trajectories, 1, len(omega)))
        phase = np.arange(steps)[:, None] * self.dt * omega
        cos, sin = np.cos(phase), np.sin(phase)
        states = np.concatenate([x * cos + v / omega * sin, v * cos - x * omega * sin], axis=2)
        shape = (states.shape[2], self.channels)
        return states @ np.random.default_rng(self.map_seed).standard_normal(shape)


class Harmonic(Oscillators):
    """One undamped oscillator, mapped linearly to many channels."""

    omega: PositiveFloat = 2.0
    """Angular frequency, in radians a second."""


class SlowManifold(System):
    """``x1' = mu x1``, ``x2' = lam (x2 - x1^2)``, from the square of side 1 about the origin."""

    dt: PositiveFloat = 0.02
    mu: float = -0.05
    """The slow rate."""
    lam: float = -1.0
    """The fast rate."""

    def sample(self, trajectories: int, steps: int, random: Generator) -> Floats:
        x1, x2 = random.uniform(-0.5, 0.5, (2, trajectories, 1))
        t = np.arange(steps) * self.dt
        pulled = self.lam * x1**2 * t * _exprel((2 * self.mu - self.lam) * t)
        return np.stack([x1 * np.exp(self.mu * t), (x2 - pulled) * np.exp(self.lam * t)], axis=2)


class Hopf(System):
    """``z' = (a + i omega - |z|^2) z``, seen as its real and imaginary parts."""

    dt: PositiveFloat = 0.04
    a: tuple[float, ...] | float = 2.1
    """Growth at the origin. With several values, trajectories take the regimes in turn."""
    omega: tuple[float, ...] | float = 1.0
    """Angular frequency, for all regimes or for each."""
    radius: tuple[PositiveFloat, PositiveFloat] = (0.1, 2.0)
    """The range of starting radii."""

    def sample(self, trajectories: int, steps: int, random: Generator) -> Floats:
        regimes = np.broadcast_arrays(np.atleast_1d(self.a), np.atleast_1d(self.omega))
        a, omega = (np.resize(each, trajectories)[:, None] for each in regimes)
        radius = random.uniform(*self.radius, (trajectories, 1))
        t = np.arange(steps) * self.dt
        # 1 / r^2 obeys a linear equation.
        inverse = np.exp(-2 * a * t) / radius**2 + 2 * t * _exprel(-2 * a * t)
        phase = random.uniform(0, 2 * np.pi, (trajectories, 1)) + omega * t
        return np.stack([np.cos(phase), np.sin(phase)], axis=2) / np.sqrt(inverse)[:, :, None]


class Pendulum(System):
    """``x'' = -omega^2 sin x``, seen as angle and velocity."""

    dt: PositiveFloat = 0.02
    omega: PositiveFloat = 1.0
    """The angular frequency of small swings."""
    max_energy: float = 0.99
    """Starts are uniform where ``(v / omega)^2 / 2 - cos x`` is at most this: above -1, to 1."""

    def sample(self, trajectories: int, steps: int, random: Generator) -> Floats:
        if not -1 < self.max_energy <= 1:
            raise ValueError(f"max_energy={self.max_energy} must be above -1, and at most 1")
        reach = np.array([np.arccos(-self.max_energy), np.sqrt(2 * (self.max_energy + 1))])
        starts = random.uniform(-reach, reach, (2 * trajectories + 100, 2))
        starts = starts[starts[:, 1] ** 2 / 2 - np.cos(starts[:, 0]) <= self.max_energy]
        return integrate(
            lambda x, v: (v, -(self.omega**2) * np.sin(x)),
            starts[:trajectories] * [1, self.omega],
            steps,
            self.dt,
            finest=0.01 / self.omega,
        )


class FluidFlow(System):
    """The mean-field model of the wake behind a cylinder: a limit cycle on a slow manifold."""

    dt: PositiveFloat = 0.05
    mu: PositiveFloat = 0.1
    """Growth at the origin."""
    omega: float = 1.0
    """Angular frequency."""
    lam: PositiveFloat = 10.0
    """The rate of attraction to the manifold."""
    on_attractor: bool = True
    """Whether trajectories start on the bowl ``x3 = x1^2 + x2^2``, or anywhere near it."""

    def sample(self, trajectories: int, steps: int, random: Generator) -> Floats:
        radius, phase, height = random.uniform(0, [1.1, 2 * np.pi, 2.42], (trajectories, 3)).T
        height = radius**2 if self.on_attractor else height
        start = np.stack([radius * np.cos(phase), radius * np.sin(phase), height], axis=1)

        def field(x1: Any, x2: Any, x3: Any) -> Any:
            growth = self.mu * (1 - x3)
            return (
                growth * x1 - self.omega * x2,
                self.omega * x1 + growth * x2,
                -self.lam * (x3 - x1 * x1 - x2 * x2),
            )

        return integrate(field, start, steps, self.dt, finest=0.05 / self.lam)


class Lorenz(System):
    """Lorenz's equations, started on the attractor."""

    dt: PositiveFloat = 0.01
    sigma: float = 10.0
    rho: float = 28.0
    beta: float = 8 / 3

    def sample(self, trajectories: int, steps: int, random: Generator) -> Floats:
        def field(x: Any, y: Any, z: Any) -> Any:
            return self.sigma * (y - x), x * (self.rho - z) - y, x * y - self.beta * z

        start = random.normal([-8, 8, 27], 1, (trajectories, 3))
        settled = integrate(field, start, 2, 10.0, finest=0.01)[:, 1]
        return integrate(field, settled, steps, self.dt, finest=0.005)


def _exprel(x: Any) -> Floats:
    """``(exp(x) - 1) / x``, which is 1 at 0."""
    return np.divide(np.expm1(x), x, out=np.ones(np.shape(x)), where=x != 0)

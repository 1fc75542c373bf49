"""A stand-in for a brain: noisy Hopf oscillators on a modular network with two hemispheres."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ..numerics.arrays import Floats
from ..numerics.memory import require_memory
from .base import System

_FINEST_STEP_S = 0.5
_SETTLING_S = 200.0
_LESION_DAMPING = 0.1


class HopfNetwork(System):
    """``dz_j = [(a + i omega_j - |z_j|^2) z_j + G sum_k C_jk (z_k - z_j)] dt + noise dW``.

    The real part is seen. The first half of the regions is the left hemisphere, and the
    second half its mirror image.
    """

    dt: PositiveFloat = 2.0
    sensor_noise: NonNegativeFloat = 0.2
    regions: Annotated[int, Field(ge=2, multiple_of=2)] = 40
    """How many regions: an even number."""
    modules: PositiveInt = 4
    """How many modules each hemisphere has."""
    a: float = -0.02
    """Each region's own growth rate."""
    coupling: NonNegativeFloat = 0.1
    """``G``; each region's links sum to about 1."""
    frequency_hz: tuple[PositiveFloat, PositiveFloat] = (0.04, 0.07)
    """The range of the regions' own frequencies."""
    noise: PositiveFloat = 0.02
    """The strength of the driving noise."""
    lesion: Annotated[float, Field(ge=0, le=1)] = 0.0
    """From 0 to 1: how far the lesioned regions are damped and cut from their mirror images."""
    lesion_extent: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The share of the left hemisphere that is lesioned, from 0 to 1."""
    network_seed: NonNegativeInt = 0
    """Draws the links, the frequencies and the positions."""

    @property
    def width(self) -> int:
        return self.regions

    def sample(self, trajectories: int, steps: int, random: Generator) -> Floats:
        from scipy.linalg import expm

        require_memory(
            20 * self.regions**2 + 3 * self.modules,
            f"a network of {self.regions} regions in {self.modules} modules",
            "ask for fewer",
        )
        substeps = math.ceil(self.dt / _FINEST_STEP_S)
        h, settling = self.dt / substeps, math.ceil(_SETTLING_S / self.dt)
        # The linear part and the cubic term each have an exact step; they take turns.
        propagator = expm(self._linear_part() * h).T
        state = np.zeros((trajectories, self.regions), complex)
        seen = np.empty((trajectories, steps, self.regions))
        for step in range(-settling, steps):
            kicks = random.standard_normal((substeps, trajectories, 2 * self.regions)).view(complex)
            for kick in self.noise * np.sqrt(h) * kicks:
                state = state @ propagator + kick
                state /= np.sqrt(1 + 2 * h * (state.real**2 + state.imag**2))
            seen[:, max(step, 0)] = state.real
        return seen

    def details(self) -> dict[str, Any]:
        module, random = self._module, np.random.default_rng(self.network_seed)
        centres = random.uniform([15, -80, -10], [55, 50, 60], (self.modules, 3))
        right = centres[module] + random.uniform(-10, 10, (len(module), 3))
        names = [f"{side}_{m + 1}_{j + 1}" for side in "LR" for j, m in enumerate(module)]
        return {"channels": names, "positions": np.vstack([right * [-1, 1, 1], right])}

    @property
    def _module(self) -> Any:
        half = self.regions // 2
        return np.arange(half) * self.modules // half

    def _linear_part(self) -> Any:
        half, module = self.regions // 2, self._module
        random = np.random.default_rng(self.network_seed)
        within = random.uniform(0.5, 1, (half, half)) * np.where(module[:, None] == module, 1, 0.05)
        within = np.triu(within, 1) + np.triu(within, 1).T
        within *= 0.6 / (within.sum(axis=1).mean() or 1)
        hurt = self.lesion * (np.arange(half) < round(self.lesion_extent * half))
        across = np.diag(0.4 * (1 - hurt))
        links = self.coupling * np.block([[within, across], [across, within]])
        # Regions of one module have neighbouring frequencies.
        omega = 2 * np.pi * np.tile(np.sort(random.uniform(*self.frequency_hz, half)), 2)
        damping = _LESION_DAMPING * np.append(hurt, np.zeros(half))
        return links + np.diag(self.a - damping - links.sum(axis=1) + 1j * omega)

"""What every simulated system has, and the integrator of the smooth ones."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from ..numerics.arrays import Floats
from ..numerics.memory import require_memory
from ..settings import Settings


class System(Settings, ABC):
    dt: PositiveFloat = 1.0
    """Seconds between samples."""
    sensor_noise: NonNegativeFloat = 0.0
    """White noise added to the channels, as a share of their standard deviation."""

    @property
    def width(self) -> int:
        """About how many numbers a sample takes."""
        return 3

    @abstractmethod
    def sample(self, trajectories: int, steps: int, random: np.random.Generator) -> Floats:
        """``(trajectory, time, channel)``."""

    def details(self) -> dict[str, Any]:
        """Further arguments for the ``Recording``."""
        return {}


def integrate(
    field: Callable[..., Any], start: Floats, steps: int, dt: float, finest: float
) -> Floats:
    """Runge-Kutta paths from ``start`` ``(trajectory, dimension)``, in steps up to ``finest``.

    ``field`` takes the coordinates, and gives their derivatives.
    """
    # A step is held as a list, whose numbers are objects.
    require_memory(steps * (12 + 6 * start.shape[1]), f"simulating {steps} steps", "ask for fewer")
    substeps = math.ceil(dt / finest - 1e-9)
    h = dt / substeps
    # One long trajectory runs many times faster on plain numbers than on arrays of one.
    state = start[0].tolist() if len(start) == 1 else list(start.T)

    def ahead(slope: Any, share: float) -> Any:
        return field(*(x + share * h * k for x, k in zip(state, slope, strict=True)))

    path = [state]
    for _ in range(steps - 1):
        for _ in range(substeps):
            k1 = field(*state)
            k2 = ahead(k1, 0.5)
            k3 = ahead(k2, 0.5)
            slopes = zip(state, k1, k2, k3, ahead(k3, 1.0), strict=True)
            state = [x + h / 6 * (a + 2 * (b + c) + d) for x, a, b, c, d in slopes]
        path.append(state)
    return np.array(path).reshape(steps, -1, len(start)).transpose(2, 0, 1).copy()

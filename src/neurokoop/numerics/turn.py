"""The least rotation that carries one subspace onto another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .arrays import Floats


@dataclass(frozen=True)
class Turn:
    """The map of rows ``x -> gain * (x + x @ left @ right)``."""

    left: Floats
    right: Floats
    gain: float

    @classmethod
    def between(cls, own: Floats, shared: Floats, scale: Floats, gain: float) -> Self:
        """Takes the span of the orthonormal columns ``own`` to that of ``shared``, in channels
        divided by ``scale``. What is orthogonal to both stays, and so does everything if they are
        the same."""
        outer, cosines, inner = np.linalg.svd(own.T @ shared)
        own, shared = own @ outer, shared @ inner.T
        between = own + shared
        left = np.hstack([-between / (1 + cosines), 2 * own])
        return cls(left / scale[:, None], np.hstack([between, shared]).T * scale, gain)

    def __call__(self, rows: Floats) -> Floats:
        return self.gain * (rows + rows @ self.left @ self.right)

    def before(self, matrix: Floats) -> Floats:
        """The matrix that turns rows and then multiplies them by ``matrix``."""
        return self.gain * (matrix + self.left @ (self.right @ matrix))

    @cached_property
    def inverse(self) -> "Turn":
        core = np.eye(len(self.right)) + self.right @ self.left
        return Turn(self.left, -np.linalg.inv(core) @ self.right, 1 / self.gain)

"""One coefficient of a linear model, tested by rearranging residuals (Freedman and Lane)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import Floats, Ints, unit_if_zero

_COLLINEAR = 1e-9


@dataclass(frozen=True)
class Contrast:
    """The coefficient of one column, given nuisance columns.

    Its standard error is the HC2 sandwich, which for two plain groups is Welch's. That keeps a
    permutation test valid when the groups differ in spread as well as in size.
    """

    nuisance: Floats
    """Orthonormal columns."""
    design: Floats
    """Orthonormal columns, the tested one last."""
    weights: Floats
    """The coefficient is ``weights @ y``."""
    leverage_weights: Floats

    @classmethod
    def of(cls, tested: Floats, nuisance: Floats) -> Self | None:
        """``None`` if the nuisance explains ``tested``, or leaves no error to estimate."""
        scaled = nuisance / unit_if_zero(np.linalg.norm(nuisance, axis=0))
        axes, strengths, _ = np.linalg.svd(scaled, full_matrices=False)
        axes = axes[:, strengths > _COLLINEAR]
        own = tested - axes @ (axes.T @ tested)
        size = float(np.linalg.norm(own))
        if size <= 1e3 * _COLLINEAR * np.linalg.norm(tested) or len(own) <= axes.shape[1] + 1:
            return None
        design, weights = np.column_stack([axes, own / size]), own / size**2
        free = 1 - (design**2).sum(axis=1)
        if (np.abs(own[free < _COLLINEAR]) > 1e3 * _COLLINEAR * size).any():
            return None
        return cls(axes, design, weights, weights**2 / np.maximum(free, _COLLINEAR))

    @property
    def degrees_of_freedom(self) -> float:
        """Bell and McCaffrey's, for intervals."""
        weights, leverage = self.leverage_weights, (self.design**2).sum(axis=1)
        inner = self.design.T * weights @ self.design
        return float(
            (weights @ (1 - leverage)) ** 2 / (weights**2 @ (1 - 2 * leverage) + (inner**2).sum())
        )

    def without_nuisance(self, y: Floats) -> Floats:
        """The residuals ``(person, feature)`` to rearrange; zero if only rounding is left."""
        residuals = y - self.nuisance @ (self.nuisance.T @ y)
        return residuals * (np.abs(residuals).max(axis=0) > 1e-12 * np.abs(y).max(axis=0))

    def estimate(self, y: Floats) -> tuple[Floats, Floats]:
        """The coefficient and its standard error, for ``y`` of shape ``(person, ...)``."""
        flat = y.reshape(len(y), -1)
        residuals = flat - self.design @ (self.design.T @ flat)
        residuals *= residuals
        error = np.sqrt(self.leverage_weights @ residuals)
        return (self.weights @ flat).reshape(y.shape[1:]), error.reshape(y.shape[1:])

    def statistic(self, y: Floats) -> Floats:
        """``|t|``, capped where a perfect fit leaves only rounding error."""
        effect, error = self.estimate(y)
        return np.abs(effect) / unit_if_zero(np.maximum(error, 1e-9 * np.abs(effect)))


def shuffles(keys: Floats, blocks: Ints) -> Ints:
    """Permutations ``(person, draw)`` within ``blocks``, in the order of ``keys`` in [0, 1).

    Features that miss different people share their keys, and so are shuffled alike.
    """
    order = np.empty(keys.T.shape, np.intp)
    order[np.argsort(blocks, kind="stable")] = np.argsort(keys + blocks, axis=1).T
    return order


def all_sign_keys(count: int) -> Floats:
    """Keys ``(draw, person)`` for every flip of signs but the one that flips none."""
    return 0.75 - 0.5 * (np.arange(1, 2**count)[:, None] >> np.arange(count) & 1)

"""One coefficient of a linear model, tested by rearranging residuals (Freedman and Lane)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import Floats, Ints, unit_if_zero

_COLLINEAR = 1e-9
# Among fewer, a shuffle may fit perfectly, which differences of sums would not show exactly.
_MANY_PEOPLE = 64
_MOST_PERMUTATIONS = 10**7


def checked_permutations(count: int) -> int:
    if not 1 <= count <= _MOST_PERMUTATIONS or count % 1:
        raise ValueError(
            f"permutations={count} must be a whole number, at least 1 and at most "
            f"{_MOST_PERMUTATIONS:,}"
        )
    return int(count)


@dataclass(frozen=True)
class Contrast:
    """The coefficient of one column, given nuisance columns.

    Its standard error is the HC2 sandwich, with Satterthwaite's degrees of freedom: for two
    plain groups, Welch's test. That keeps permutation valid when groups differ in spread.
    """

    nuisance: Floats
    """Orthonormal columns."""
    design: Floats
    """Orthonormal columns, the tested one last."""
    weights: Floats
    """The coefficient is ``weights @ y``."""
    variance_weights: Floats
    """``(side, person)``: from squared residuals to each side's part of its variance."""
    freedom: Floats
    """The degrees of freedom of each part, after Bell and McCaffrey."""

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
        # Two groups may differ in spread; a continuous predictor has no sides.
        sides = (
            tested == levels[:, None] if len(levels := np.unique(tested)) <= 2 else np.ones((1, 1))
        )
        parts = sides * weights**2 / np.maximum(free, _COLLINEAR)
        inner = np.array([((design.T * part @ design) ** 2).sum() for part in parts])
        freedom = (parts @ free) ** 2 / unit_if_zero(parts**2 @ (2 * free - 1) + inner)
        return cls(axes, design, weights, parts, np.maximum(freedom, 1))

    def without_nuisance(self, y: Floats) -> Floats:
        """The residuals ``(person, feature)`` to rearrange; zero if only rounding is left."""
        residuals = y - self.nuisance @ (self.nuisance.T @ y)
        return residuals * (np.abs(residuals).max(axis=0) > 1e-12 * np.abs(y).max(axis=0))

    def estimate(self, y: Floats) -> tuple[Floats, Floats, Floats]:
        """For ``y`` ``(person, ...)``: the coefficient, its error and its degrees of freedom."""
        flat, shape = y.reshape(len(y), -1), y.shape[1:]
        residuals = flat - self.design @ (self.design.T @ flat)
        residuals *= residuals
        parts = self.variance_weights @ residuals
        variance, freedom = self._combined(parts)
        return (
            (self.weights @ flat).reshape(shape),
            np.sqrt(variance).reshape(shape),
            freedom.reshape(shape),
        )

    def statistic(self, y: Floats) -> Floats:
        """``|t|`` as a normal deviate, so that all tests share one scale."""
        return _deviate(*self.estimate(y))

    def shuffled_statistic(self, y: Floats, order: Ints) -> Floats:
        """``statistic(y[order])``, as ``(draw, feature)``.

        All that it needs is linear in ``y`` or its square. So where the design is narrower than
        ``y``, the design's weights are shuffled the other way instead.
        """
        (people, draws), (sides, width) = order.shape, (len(self.freedom), self.design.shape[1])
        if people < _MANY_PEOPLE or (sides + 1) * (width + 1) > 2 * y.shape[1]:
            return self.statistic(y.take(order, axis=0))
        weighted = self.variance_weights[:, None] * self.design.T
        back = np.empty((draws, people), np.intp)
        back[np.arange(draws), order] = np.arange(people)[:, None]

        def sums(weights: Floats, values: Floats) -> Floats:
            shuffled = weights.take(back, axis=-1, mode="clip").reshape(-1, people)
            return (shuffled @ values).reshape(*weights.shape[:-1], -1)

        fit = sums(self.design.T, y)
        cross = (weighted @ self.design) @ fit - 2 * sums(weighted, y)
        parts = np.maximum(sums(self.variance_weights, y * y) + (cross * fit).sum(axis=1), 0)
        variance, freedom = self._combined(parts)
        effect = fit[-1] * (self.weights @ self.design[:, -1])
        return _deviate(effect, np.sqrt(variance), freedom).reshape(draws, -1)

    def _combined(self, parts: Floats) -> tuple[Floats, Floats]:
        """The variance and its degrees of freedom, from each side's part."""
        variance = parts.sum(axis=0)
        return variance, 1 / unit_if_zero(1 / self.freedom @ (parts / unit_if_zero(variance)) ** 2)


def _deviate(effect: Floats, error: Floats, freedom: Floats) -> Floats:
    """By Wallace's formula."""
    # A perfect fit leaves only rounding error.
    t = effect / unit_if_zero(np.maximum(error, 1e-9 * np.abs(effect)))
    return (8 * freedom + 1) / (8 * freedom + 3) * np.sqrt(freedom * np.log1p(t**2 / freedom))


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

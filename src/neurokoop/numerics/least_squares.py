"""Least squares from moments, and by a streamed QR where moments lack the precision."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from .arrays import Blocks, Floats, unit_if_zero, windows_at

GRAM_RESOLUTION = 1e-14
"""Eigenvalues of a Gram matrix below this share of the largest are rounding error."""

_SINGULAR_CONDITION = 1e12
_QR_RESOLUTION = 1e-11
_QR_VALUES = 2**21


def solve_normal_equations(gram: Floats, cross: Floats) -> tuple[Floats, float]:
    """``pinv(gram) @ cross``, whatever the predictors' units, and the condition number met."""
    scale = unit_if_zero(np.sqrt(np.abs(gram.diagonal())))[:, None]
    gram, cross = gram / scale, cross / scale
    gram /= scale.T
    try:
        # One random right-hand side measures the size of the inverse at no extra cost.
        solved = np.linalg.solve(gram, np.hstack([cross, _probe(len(gram))]))
        condition = float(np.abs(solved[:, -1]).sum())
        if condition < _SINGULAR_CONDITION:
            return solved[:, :-1] / scale, condition
    except np.linalg.LinAlgError:
        pass
    return np.linalg.pinv(gram, rtol=GRAM_RESOLUTION, hermitian=True) @ cross / scale, np.inf


@lru_cache(maxsize=64)
def _probe(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal((size, 1))


def triangular_factor(pieces: Iterable[Floats], center: bool) -> Floats:
    """``R`` of the QR decomposition of ``pieces`` stacked, their column means removed or not."""
    factor: Any = None
    for rows in pieces:
        if center:
            rows = np.hstack([np.ones((len(rows), 1)), rows])
        factor = np.linalg.qr(rows if factor is None else np.vstack([factor, rows]), mode="r")
    return factor[1:, 1:] if center else factor


def flat_windows(blocks: Blocks, length: int) -> Iterator[Floats]:
    """The lagged design matrix, a few rows at a time."""
    for samples, starts in blocks:
        width = length * samples.shape[1]
        step = max(_QR_VALUES // width, 4 * width)
        for begin in range(0, len(starts), step):
            yield windows_at(samples, starts[begin : begin + step], length).reshape(-1, width)


def solve_triangular_factor(factor: Floats, predictors: int) -> Floats:
    """Regress the later columns of a matrix on its first ``predictors``, given its ``R``."""
    design, targets = factor[:predictors, :predictors], factor[:predictors, predictors:]
    scale = unit_if_zero(np.linalg.norm(design, axis=0))
    return np.linalg.lstsq(design / scale, targets, rcond=_QR_RESOLUTION)[0] / scale[:, None]


def solve_many(grams: Floats, crosses: Floats) -> Floats:
    """A stack of small normal equations, each among predictors of like size."""
    return np.linalg.pinv(grams, rtol=GRAM_RESOLUTION, hermitian=True) @ crosses

"""Principal axes of streamed samples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .arrays import Floats, column_sums, require_memory, unit_if_zero
from .least_squares import GRAM_RESOLUTION, triangular_factor

Rows = Callable[[], Iterable[Floats]]
"""Gives the rows of a matrix in pieces, as often as it is called."""

# An axis this much weaker in variance than the first keeps only eight digits in a Gram matrix.
_ACCURATE_SHARE = 1e-8
_SVD_RESOLUTION = 1e-14
_PARTIAL_EIGENPROBLEM, _THREADED_EIGENPROBLEM = 150, 800


@dataclass(frozen=True)
class Axes:
    """Orthonormal directions of decreasing variance."""

    vectors: Floats
    """``(dimension, rank)``."""
    variances: Floats
    total_variance: float

    def __len__(self) -> int:
        return len(self.variances)

    def leading(self, rank: int) -> "Axes":
        return Axes(self.vectors[:, :rank], self.variances[:rank], self.total_variance)

    def rank_for_share(self, share: float) -> int:
        """How many axes hold ``share`` of the variance."""
        needed = np.searchsorted(self.variances.cumsum(), share * self.total_variance) + 1
        return min(int(needed), len(self))


def principal_axes(rows: Rows, shape: tuple[int, int], rank: int | None, center: bool) -> Axes:
    """The leading ``rank`` axes, or fewer where the numerical rank is lower.

    ``rank=None`` gives all that a Gram matrix resolves. An explicit rank that reaches
    below that is taken from a QR decomposition, which resolves twice the digits.
    """
    count, dimension = shape
    require_memory(
        4.0 * min(count, dimension) ** 2 + (count < dimension) * 2.0 * count * dimension,
        f"finding the components of {count} samples in {dimension} channels",
        "use fewer channels",
    )
    axes = _wide_axes(rows, rank, center) if count < dimension else _tall_axes(rows, rank, center)
    if rank and (len(axes) < rank or axes.variances[-1] < _ACCURATE_SHARE * axes.variances[0]):
        axes = axes_of_factor(triangular_factor(rows(), center), count).leading(rank)
    return axes


def axes_of_gram(gram: Floats, rank: int | None) -> Axes:
    """The resolved leading eigenpairs of a covariance matrix."""
    size = len(gram)
    if rank and size > _PARTIAL_EIGENPROBLEM and rank < size // 8:
        values, vectors = _leading_eigenpairs(gram, rank)
    else:
        values, vectors = np.linalg.eigh(gram)
    values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
    kept = values > GRAM_RESOLUTION * values[0]
    return Axes(_signed(vectors[:, kept]), values[kept], float(gram.trace()))


def axes_of_factor(factor: Floats, count: int) -> Axes:
    """The resolved axes of ``count`` rows, given their triangular factor."""
    _, singular, vectors = np.linalg.svd(factor, full_matrices=False)
    kept = singular > _SVD_RESOLUTION * singular[0]
    variances = singular**2 / count
    return Axes(_signed(vectors[kept].T), variances[kept], float(variances.sum()))


def root_mean_square(rows: Rows) -> Floats:
    """The size of each column; 1 for a column of zeros."""
    count, squares = 0, np.zeros(1)
    for piece in rows():
        count, squares = count + len(piece), squares + np.einsum("tc,tc->c", piece, piece)
    return unit_if_zero(np.sqrt(squares / count))


def _leading_eigenpairs(gram: Floats, rank: int) -> tuple[Floats, Floats]:
    from scipy.linalg import eigh

    size = len(gram)
    # SciPy has its own BLAS, whose threads would wait on NumPy's for longer than they save.
    with _thread_pools().limit(limits=1 if size < _THREADED_EIGENPROBLEM else None):
        return eigh(gram.T, subset_by_index=(size - rank, size - 1), check_finite=False)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _tall_axes(rows: Rows, rank: int | None, center: bool) -> Axes:
    pieces = iter(rows())
    piece = next(pieces)
    count, sums, gram = len(piece), column_sums(piece), piece.T @ piece
    for piece in pieces:
        count += len(piece)
        sums += column_sums(piece)
        gram += piece.T @ piece
    if center:
        gram -= np.outer(sums, sums / count)
    gram /= count
    return axes_of_gram(gram, rank)


def _wide_axes(rows: Rows, rank: int | None, center: bool) -> Axes:
    samples = np.concatenate(list(rows()))
    if center:
        samples -= samples.mean(axis=0)
    in_time = axes_of_gram(samples @ samples.T / len(samples), rank)
    vectors = samples.T @ in_time.vectors
    # Weak axes inherit rounding error from strong ones, and must be made orthogonal again.
    vectors = np.linalg.qr(vectors)[0]
    return Axes(_signed(vectors), in_time.variances, in_time.total_variance)


def _signed(vectors: Floats) -> Floats:
    """Fix each arbitrary sign, so that equal data give equal coordinates."""
    if not vectors.size:
        return vectors
    tilt = np.linspace(1, 2, len(vectors)) @ vectors**3
    return vectors * np.where(tilt < 0, -1.0, 1.0)

"""Principal axes of streamed samples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Floats, column_sums, unit_if_zero
from .least_squares import GRAM_RESOLUTION, triangular_factor
from .memory import require_memory
from .threads import blas_threads

Rows = Callable[[], Iterable[Floats]]
"""Gives the rows of a matrix in pieces, as often as it is called."""
# An axis this much weaker in variance than the first keeps only eight digits in a Gram matrix.
_ACCURATE_SHARE = 1e-8
_SVD_RESOLUTION = 1e-14
_PARTIAL_EIGENPROBLEM, _THREADED_EIGENPROBLEM = 150, 800
_DENSE_KERNEL = 8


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


def principal_axes(
    rows: Rows,
    shape: tuple[int, int],
    rank: int | None,
    center: bool,
    known: Callable[[], tuple[Floats, Floats]] | None = None,
) -> Axes:
    """The leading ``rank`` axes, or fewer where the numerical rank is lower.

    ``rank=None`` gives all that a Gram matrix resolves. An explicit rank that reaches
    below that takes a second pass, which resolves twice the digits. ``known`` may have a quicker
    way to ``mean_and_gram``.
    """
    count, dimension = shape
    require_memory(
        4.0 * min(count, dimension) ** 2 + (count < dimension) * 2.0 * count * dimension,
        f"finding the components of {count} samples in {dimension} channels",
        "use fewer channels",
    )
    if count < dimension:
        axes = _wide_axes(rows, rank, center)
        if rank and not is_accurate(axes, rank):
            axes = _axes_of_factor(triangular_factor(rows(), center), count).leading(rank)
        return axes
    mean, gram = known() if known else mean_and_gram(rows(), center)
    axes = axes_of_gram(gram, rank)
    if rank and not is_accurate(axes, rank):
        axes = refined_axes((piece - mean for piece in rows()), gram).leading(rank)
    return axes


def is_accurate(axes: Axes, rank: int) -> bool:
    """Whether a Gram matrix has given ``rank`` axes with digits to spare."""
    return len(axes) == rank and axes.variances[-1] >= _ACCURATE_SHARE * axes.variances[0]


def refined_axes(pieces: Iterable[Floats], gram: Floats) -> Axes:
    """All the axes of centred rows, to twice the digits that their ``gram`` matrix holds.

    Along its eigenvectors the rows' weak columns are apart from their strong ones, so a second
    Gram matrix, scaled, resolves them. That is as precise as QR, at the speed of products.
    """
    turn = np.linalg.eigh(gram)[1]
    count, second = 0, np.zeros_like(gram)
    for piece in pieces:
        turned = piece @ turn
        count, second = count + len(piece), second + turned.T @ turned
    sizes = unit_if_zero(np.sqrt(second.diagonal()))
    values, vectors = np.linalg.eigh(second / sizes / sizes[:, None])
    factor = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * sizes
    return _axes_of_factor(factor @ turn.T, count)


def kernel_eigenvectors(kernel: Any, count: int) -> tuple[Floats, Floats]:
    """The leading eigenpairs, but for the constant one, of the walk from points to landmarks and
    back. The sparse ``kernel`` has rows that sum to one.

    That walk is symmetric, so its stationary distribution is uniform. The eigenvectors, of unit
    mean square, are ``kernel @`` the matrix returned, which also extends them to new points.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    points, size = kernel.shape
    visits = np.sqrt(kernel.sum(axis=0))
    constant, scale = visits / np.sqrt(points), 1 / unit_if_zero(visits)

    def there_and_back(vectors: Floats) -> Floats:
        walked = scale * (kernel.T @ (kernel @ (scale * vectors).T)).T
        return walked - np.multiply.outer(vectors @ constant, constant)

    if size <= _DENSE_KERNEL * count:
        values, vectors = np.linalg.eigh(there_and_back(np.eye(size)))
    else:
        walk = LinearOperator((size, size), there_and_back, dtype=float)
        with blas_threads(1):
            start = np.random.default_rng(0).standard_normal(size)
            values, vectors = eigsh(walk, count, which="LA", v0=start, tol=1e-10)
    kept = np.argsort(-values)[:count]
    kept = kept[values[kept] > _ACCURATE_SHARE]
    extension = signed(vectors[:, kept]) * scale[:, None] * np.sqrt(points / values[kept])
    return np.minimum(values[kept], 1), extension


def axes_of_gram(gram: Floats, rank: int | None) -> Axes:
    """The resolved leading eigenpairs of a covariance matrix."""
    size = len(gram)
    if rank and size > _PARTIAL_EIGENPROBLEM and rank < size // 8:
        values, vectors = _leading_eigenpairs(gram, rank)
    else:
        values, vectors = np.linalg.eigh(gram)
    values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
    kept = values > GRAM_RESOLUTION * values[0]
    return Axes(signed(vectors[:, kept]), values[kept], float(gram.trace()))


def _axes_of_factor(factor: Floats, count: int) -> Axes:
    """The resolved axes of ``count`` rows, given their triangular factor."""
    _, singular, vectors = np.linalg.svd(factor, full_matrices=False)
    kept = singular > _SVD_RESOLUTION * singular[0]
    variances = singular**2 / count
    return Axes(signed(vectors[kept].T), variances[kept], float(variances.sum()))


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
    with blas_threads(1 if size < _THREADED_EIGENPROBLEM else None):
        return eigh(gram.T, subset_by_index=(size - rank, size - 1), check_finite=False)


def mean_and_gram(rows: Iterable[Floats], center: bool) -> tuple[Floats, Floats]:
    """The mean, or zero; and the mean products about it."""
    pieces = iter(rows)
    piece = next(pieces)
    count, sums, gram = len(piece), column_sums(piece), piece.T @ piece
    for piece in pieces:
        count += len(piece)
        sums += column_sums(piece)
        gram += piece.T @ piece
    if center:
        gram -= np.outer(sums, sums / count)
    gram /= count
    return sums / count * center, gram


def _wide_axes(rows: Rows, rank: int | None, center: bool) -> Axes:
    samples = np.concatenate(list(rows()))
    if center:
        samples -= samples.mean(axis=0)
    in_time = axes_of_gram(samples @ samples.T / len(samples), rank)
    vectors = samples.T @ in_time.vectors
    # Weak axes inherit rounding error from strong ones, and must be made orthogonal again.
    vectors = np.linalg.qr(vectors)[0]
    return Axes(signed(vectors), in_time.variances, in_time.total_variance)


def signed(vectors: Floats) -> Floats:
    """Fix each arbitrary sign, so that equal data give equal coordinates."""
    if not vectors.size:
        return vectors
    tilt = np.linspace(1, 2, len(vectors)) @ (vectors * vectors * vectors)
    return vectors * np.where(tilt < 0, -1.0, 1.0)

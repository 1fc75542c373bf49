"""Principal axes of a matrix that is far wider than long, such as the voxels of a scan."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .arrays import Floats
from .basis import Axes, axes_of_gram, signed
from .memory import require_memory

Blocks = Iterable[tuple[slice, Any]]
Columns = Callable[[int, Any], Blocks]
"""Gives the columns of a matrix in blocks of a width and a type, each with its place."""

_HELD_BYTES, _BLOCK_BYTES = 2**29, 2**27
# Single precision serves for axes of at least this share of the first's variance, and this size.
_SINGLE_SHARE, _SINGLE_RANGE = 1e-4, (1e-25, 1e25)
_SPARE_AXES, _SLABS, _THINNING = 12, 16, 24
_CLEAR_GAP, _MOST_PASSES, _CONVERGED = 1.5, 7, 1e-5


def image_axes(columns: Columns, shape: tuple[int, int], rank: int | None, center: bool) -> Axes:
    """``principal_axes``, from the products between rows.

    Axes that are all strong are found in single precision, at twice the speed. They then span
    the true ones to about five digits, and what is fitted along them is in double precision.
    """
    count, dimension = shape
    require_memory(
        4.0 * count**2 + 4.0 * dimension * (rank or count),
        f"finding the components of {count} samples in {dimension} channels",
        "give a lower rank",
    )
    if rank:
        with np.errstate(all="ignore"):
            blocks = _blocks(columns, shape, np.float32)
            in_time = _iterated(blocks(), rank, center) or _exact(blocks(), rank, center)
        if _is_single(in_time, rank, dimension):
            return _in_channels(in_time, blocks(), dimension)
    blocks = _blocks(columns, shape, np.float64)
    in_time = _exact(blocks(), rank, center)
    return _in_channels(in_time, blocks(), dimension)


def axes_in_time(columns: Columns, shape: tuple[int, int]) -> Axes:
    """All the axes of its columns, about zero."""
    require_memory(4.0 * shape[0] ** 2, f"comparing {shape[0]} samples", "give a rank")
    return _exact(columns(max(_BLOCK_BYTES // 8 // shape[0], shape[0]), float), None, False)


def _blocks(columns: Columns, shape: tuple[int, int], dtype: Any) -> Callable[[], Blocks]:
    """One block that is kept, if it is small enough; or else many, which are read each time."""
    column_bytes = shape[0] * np.dtype(dtype).itemsize
    if column_bytes * shape[1] > _HELD_BYTES:
        return lambda: columns(max(_BLOCK_BYTES // column_bytes, shape[0]), dtype)
    whole = list(columns(shape[1], dtype))
    return lambda: whole


def _exact(blocks: Blocks, rank: int | None, center: bool) -> Axes:
    gram = np.asarray(sum(block @ block.T for _, block in blocks), float)
    if center:
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1)[:, None]
    return axes_of_gram(np.nan_to_num(gram / len(gram), posinf=0, neginf=0), rank)


def _iterated(blocks: Blocks, rank: int, center: bool) -> Axes | None:
    """By block Lanczos, if some of the columns show a gap that makes it converge quickly."""
    size = rank + _SPARE_AXES
    if not isinstance(blocks, list) or len(matrix := blocks[0][1]) < 3 * _MOST_PASSES * size:
        return None

    def product(vectors: Floats, matrix: Any) -> Floats:
        image = (matrix @ (vectors.T.astype(matrix.dtype) @ matrix).T).astype(float) / len(matrix)
        return np.nan_to_num(image - image.mean(axis=0) * center, posinf=0, neginf=0)

    slabs = np.array_split(matrix, _SLABS * _THINNING, axis=1)
    thin = np.hstack(slabs[_THINNING // 2 :: _THINNING])
    image = np.random.default_rng(0).standard_normal((len(matrix), size))
    for _ in range(4):
        image = product(basis := np.linalg.qr(image - image.mean(axis=0) * center)[0], thin)
    values = np.linalg.eigvalsh(basis.T @ image)
    if not values[-rank] > _CLEAR_GAP * values[0]:
        return None
    images = product(basis := np.linalg.qr(image)[0], matrix)
    for _ in range(_MOST_PASSES):
        values, turn = (each[..., : -size - 1 : -1] for each in np.linalg.eigh(basis.T @ images))
        residuals = images @ turn - basis @ turn * values
        # An axis is off by its residual over the gap, and rounding leaves a floor.
        allowed = _CONVERGED * (values[:rank] - values[rank]) + 1e-6 * values[0]
        if (np.linalg.norm(residuals[:, :rank], axis=0) < allowed).all():
            total = sum(float(row @ row) for row in matrix) / len(matrix)
            return Axes(basis @ turn[:, :rank], values[:rank], total)
        fresh = np.linalg.qr(np.hstack([basis, residuals]))[0][:, -size:]
        basis, images = np.hstack([basis, fresh]), np.hstack([images, product(fresh, matrix)])
    return None


def _is_single(in_time: Axes, rank: int, dimension: int) -> bool:
    """Whether single precision was enough."""
    strong = len(in_time) == rank and in_time.variances[-1] > _SINGLE_SHARE * in_time.variances[0]
    return strong and _SINGLE_RANGE[0] < in_time.total_variance / dimension < _SINGLE_RANGE[1]


def _in_channels(in_time: Axes, blocks: Blocks, dimension: int) -> Axes:
    vectors = np.empty((len(in_time), dimension))
    weights = (in_time.vectors / np.sqrt(len(in_time.vectors) * in_time.variances)).T
    for own, block in blocks:
        vectors[:, own] = weights.astype(block.dtype) @ block
    # They are nearly orthonormal already, so Cholesky does as well as QR.
    vectors = np.linalg.inv(np.linalg.cholesky(vectors @ vectors.T)) @ vectors
    return Axes(signed(vectors.T), in_time.variances, in_time.total_variance)

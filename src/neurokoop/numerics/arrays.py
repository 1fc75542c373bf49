"""Array types, and quick ways to gather, sum and shift rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .threads import in_threads

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

Blocks = Iterable[tuple[Floats, Ints]]
"""A series in pieces: finite samples ``(time, dimension)``, and the rows where windows start."""

_VALUES_PER_LOOP = 8192
_FEW_WINDOWS = _NARROW = 128
_CACHED_VALUES = 2**19


def windows_at(samples: Floats, starts: Ints, length: int) -> Floats:
    """Copies of the windows that begin at ``starts``: ``(window, length, dimension)``."""
    if len(starts) < _FEW_WINDOWS or not length:
        return samples[starts[:, None] + np.arange(length)]
    return np.moveaxis(sliding_window_view(samples, length, axis=0), -1, 1)[starts]


def column_sums(samples: Floats) -> Floats:
    """``samples.sum(axis=0)``, several times faster through BLAS."""
    if samples.size < _VALUES_PER_LOOP or samples.shape[1] >= _NARROW:
        return np.ones(len(samples)) @ samples
    grouped, rest = _grouped(samples, _NARROW)
    sums = (np.ones(len(grouped)) @ grouped).reshape(-1, samples.shape[1]).sum(axis=0)
    return sums + np.ones(len(rest)) @ rest


def projected(samples: Any, onto: Floats) -> Floats:
    """``samples @ onto`` in double precision; others are converted a cacheful at a time."""
    step = max(_CACHED_VALUES // len(samples), _FEW_WINDOWS)
    if samples.dtype == float or step >= len(onto):
        return np.asarray(samples, float) @ onto
    parts = (slice(begin, begin + step) for begin in range(0, len(onto), step))
    products = in_threads(lambda each: samples[:, each].astype(float) @ onto[each], parts)
    return np.sum(list(products), axis=0)


def update_rows(operation: np.ufunc, samples: Floats, row: Floats) -> None:
    """Apply ``row`` to each row in place; several at once, since NumPy pays for every row."""
    grouped, rest = _grouped(samples, _VALUES_PER_LOOP)
    if len(grouped):
        operation(grouped, np.tile(row, grouped.shape[1] // len(row)), out=grouped)
    operation(rest, row, out=rest)


def less_row(samples: Any, row: Floats) -> Floats:
    """``samples - row``, as new rows in double precision."""
    if samples.size < _VALUES_PER_LOOP or (samples.flags.c_contiguous and len(row) >= _NARROW):
        return np.subtract(samples, row, order="C")
    result = np.array(samples, float, order="C")
    update_rows(np.subtract, result, row)
    return result


def _grouped(samples: Floats, width: int) -> tuple[Floats, Floats]:
    """Views of the first rows, joined into rows of about that ``width``, and of the rest."""
    group = max(width // samples.shape[1], 1)
    whole = len(samples) // group * group * samples.flags.c_contiguous
    return samples[:whole].reshape(-1, group * samples.shape[1]), samples[whole:]


def unit_if_zero(scale: Floats) -> Floats:
    """A scale that is safe to divide by."""
    return np.where(scale > 0, scale, 1.0)


def split_by(items: Ints, labels: Ints) -> list[Ints]:
    """``items``, cut wherever their ``labels`` change."""
    return np.split(items, np.flatnonzero(np.diff(labels)) + 1) if len(items) else []

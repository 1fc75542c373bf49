"""Array types, and the check that an array can exist at all."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

Blocks = Iterable[tuple[Floats, Ints]]
"""A series in pieces: finite samples ``(time, dimension)``, and the rows where windows start."""

_ALWAYS_FITS, _BEYOND_COUNTING = 2**28, 1.25e17
_VALUES_PER_LOOP = 8192
_FEW_WINDOWS = _NARROW = 128
_CACHED_VALUES = 2**19


def require_memory(values: float, purpose: str, remedy: str) -> None:
    """Refuse at once a job that needs more float64 ``values`` than this process can hold."""
    if 8 * values < _ALWAYS_FITS:
        return
    from .memory import free_memory

    free, limit = free_memory()
    if 8 * values > free:
        # A count may be too large even for a float.
        size = f"{values / 125e6:,.1f}" if values < _BEYOND_COUNTING else "over a billion"
        raise MemoryError(
            f"{purpose} needs {size} GB of memory and {free / 1e9:,.1f} GB are free {limit}: "
            f"{remedy}"
        )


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
    return np.sum([samples[:, each].astype(float) @ onto[each] for each in parts], axis=0)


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

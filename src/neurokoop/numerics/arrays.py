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
_FEW_WINDOWS = 128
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
    if len(starts) < _FEW_WINDOWS:
        return samples[starts[:, None] + np.arange(length)]
    return np.moveaxis(sliding_window_view(samples, length, axis=0), -1, 1)[starts]


def column_sums(samples: Floats) -> Floats:
    """``samples.sum(axis=0)``, several times faster through BLAS."""
    return np.ones(len(samples)) @ samples


def projected(samples: Any, onto: Floats) -> Floats:
    """``samples @ onto`` in double precision; others are converted a cacheful at a time."""
    step = max(_CACHED_VALUES // len(samples), _FEW_WINDOWS)
    if samples.dtype == float or step >= len(onto):
        return np.asarray(samples, float) @ onto
    parts = (slice(begin, begin + step) for begin in range(0, len(onto), step))
    return np.sum([samples[:, each].astype(float) @ onto[each] for each in parts], axis=0)


def update_rows(operation: np.ufunc, samples: Floats, row: Floats) -> None:
    """Apply ``row`` to each row in place; several at once, since NumPy pays for every row."""
    group = max(_VALUES_PER_LOOP // len(row), 1)
    whole = len(samples) // group * group * samples.flags.c_contiguous
    grouped = samples[:whole].reshape(-1, group * len(row))
    operation(grouped, row[None].repeat(group, axis=0).ravel(), out=grouped)
    operation(samples[whole:], row, out=samples[whole:])


def unit_if_zero(scale: Floats) -> Floats:
    """A scale that is safe to divide by."""
    return np.where(scale > 0, scale, 1.0)

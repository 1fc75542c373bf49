"""Arrays from NumPy's and MATLAB's files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..data.recording import listed
from .series import Series

_MAPPED_BYTES = 2**28


def read_npy(path: Path) -> Series:
    """A large file stays on disk. Mapping also refuses a header that claims more than is there."""
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError) as error:
        raise ValueError(f"it is damaged, or is not an array of numbers ({error})") from None
    return Series(mapped if mapped.nbytes > _MAPPED_BYTES else np.array(mapped))


def read_mat(path: Path, variable: str | None) -> Series:
    from pymatreader import read_mat

    try:
        contents = read_mat(path)
    except MemoryError:
        raise
    except Exception as error:  # SciPy and HDF5 raise a dozen kinds for a damaged file.
        raise ValueError(f"it is damaged, or is not a MATLAB file ({error})") from None
    return Series(_chosen(dict(_numeric_arrays(contents)), variable))


def _numeric_arrays(contents: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in contents.items():
        if isinstance(value, Mapping):
            yield from _numeric_arrays(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc" and value.size > 1:
            yield prefix + name, value


def _chosen(arrays: dict[str, Any], variable: str | None) -> Any:
    if variable in arrays:
        return arrays[variable]
    if variable is None and len(arrays) == 1:
        return next(iter(arrays.values()))
    candidates = [f"{name} ({' x '.join(map(str, each.shape))})" for name, each in arrays.items()]
    if not candidates:
        raise ValueError("it holds no numeric array")
    problem = "it holds several arrays" if variable is None else f"it has no array {variable!r}"
    raise ValueError(f"{problem}: choose with variable= (--variable) from {listed(candidates, 20)}")

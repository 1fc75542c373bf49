"""Arrays from NumPy's and HDF5's files."""

import errno
import math
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..data.values import LazyValues
from ..numerics.memory import require_memory
from .npy import Claim
from .series import LOADED_BYTES, Series, as_format, chosen

_BEST_PACKING = 10


def read_npy(path: Path) -> Series:
    with as_format("an array of numbers"):
        with path.open("rb") as stream:
            claim = Claim.read(stream)
            claim.check("it", path.stat().st_size - stream.tell())
        try:
            mapped = np.lib.format.open_memmap(path, mode="r")
        except OSError as error:
            if error.errno != errno.ENOMEM:
                raise
            raise MemoryError(
                f"mapping its array of shape {claim.shape} needs {claim.nbytes / 1e9:,.1f} GB of "
                "address space, though little memory: raise this process's limit (ulimit -v)"
            ) from None
    return Series(mapped if mapped.nbytes > LOADED_BYTES else np.array(mapped))


def read_npz(path: Path, variable: str | None) -> Series:
    found = {}
    with as_format("an archive of arrays"), zipfile.ZipFile(path) as archive:
        for name in (each for each in archive.namelist() if each.endswith(".npy")):
            with archive.open(name) as stream:
                shape, dtype = Claim.read(stream)
            if is_series(shape, dtype):
                found[name.removesuffix(".npy")] = SimpleNamespace(shape=shape, member=name)
    array = chosen(found, variable)
    require_room(array.shape)
    with as_format("an archive of arrays"), np.load(path, allow_pickle=False) as archive:
        return Series(archive[array.member])


def read_hdf5(path: Path, variable: str | None) -> Series:
    import h5py

    found = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and is_series(item.shape or (), item.dtype):
            found[name.replace("/", ".")] = item

    with as_format("an HDF5 file"):
        file = h5py.File(path, "r")
        file.visititems(visit)
    dataset = chosen(found, variable)

    def read(*index: Any) -> Any:
        with as_format("an HDF5 file"):
            return dataset[index]

    # A header may claim more than the file holds, and then a pass over it would never end.
    if dataset.ndim == 2 and LOADED_BYTES < dataset.nbytes < _BEST_PACKING * path.stat().st_size:
        return Series(LazyValues(dataset.shape, read, lambda rows: read(slice(None), rows).T))
    with file:
        require_room(dataset.shape)
        return Series(read())


def require_room(shape: tuple[int, ...]) -> None:
    """For an array that is read whole."""
    require_memory(math.prod(shape), f"its array of shape {shape}", "save it as .npy")


def is_series(shape: tuple[int, ...], dtype: Any) -> bool:
    return dtype.kind in "biufc" and math.prod(shape) > 1

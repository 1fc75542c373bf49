"""Arrays from NumPy's and HDF5's files."""

import math
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..numerics.arrays import require_memory
from .series import LOADED_BYTES, Series, as_format, chosen


def read_npy(path: Path) -> Series:
    """Mapping also refuses a header that claims more than is there."""
    with as_format("an array of numbers"):
        mapped = np.lib.format.open_memmap(path, mode="r")
    return Series(mapped if mapped.nbytes > LOADED_BYTES else np.array(mapped))


def read_npz(path: Path, variable: str | None) -> Series:
    """NumPy allocates whatever a header claims, so the headers are read first."""
    found = {}
    with as_format("an archive of arrays"), zipfile.ZipFile(path) as archive:
        for name in (each for each in archive.namelist() if each.endswith(".npy")):
            with archive.open(name) as stream:
                first_version = np.lib.format.read_magic(stream) == (1, 0)
                header = (
                    np.lib.format.read_array_header_1_0
                    if first_version
                    else np.lib.format.read_array_header_2_0
                )
                shape, _, dtype = header(stream)
            if is_series(shape, dtype):
                found[name.removesuffix(".npy")] = SimpleNamespace(shape=shape, member=name)
    array = chosen(found, variable)
    require_memory(math.prod(array.shape), f"its array of shape {array.shape}", "save it as .npy")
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
    with file:
        dataset = chosen(found, variable)
        require_memory(dataset.size, f"its array of shape {dataset.shape}", "save it as .npy")
        with as_format("an HDF5 file"):
            return Series(dataset[()])


def is_series(shape: tuple[int, ...], dtype: Any) -> bool:
    return dtype.kind in "biufc" and math.prod(shape) > 1

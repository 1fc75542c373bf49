"""Which reader a file or an object needs."""

import json
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from . import arrays, electrophysiology, matlab
from .bids import inherited_sidecars
from .series import Series

_TABLES = (".csv", ".tsv", ".txt", ".1d", ".netts", ".dat", ".tab", ".xlsx", "")
_IMAGES = (".nii", ".gii")
_HDF5 = (".h5", ".hdf5", ".hdf")
_EXTENSION = re.compile(r"(\.(dtseries|ptseries|func))?(\.\w+)?(\.gz)?$", re.IGNORECASE)
FOLDERS = (".ds", ".mff")
"""Recordings that are folders."""


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_image(path: Path) -> bool:
    return suffix_of(path) in _IMAGES


def series_in_file(path: Path, options: Any) -> Series:
    """``options`` is a ``Reading``."""
    suffix, variable = suffix_of(path), options.variable
    if is_image(path):
        return _image(path, options)
    if options.atlas is not None or options.mask is not None:
        raise ValueError("an atlas or a mask is for images, and this is not one")
    if suffix in _TABLES:
        from .labelled_table import read_table

        return read_table(path, options.time_axis, variable)
    if suffix in electrophysiology.SUFFIXES:
        return electrophysiology.read_with_mne(path)
    if suffix == ".npy":
        return arrays.read_npy(path)
    if suffix == ".nwb":
        from .nwb import read_nwb

        return read_nwb(path, variable)
    named = {
        ".mat": matlab.read_mat,
        ".npz": arrays.read_npz,
        **dict.fromkeys(_HDF5, arrays.read_hdf5),
    }
    if suffix not in named:
        known = ", ".join(
            [*_TABLES[:-1], ".npy", *named, *_IMAGES, ".nwb", *electrophysiology.SUFFIXES]
        )
        raise ValueError(f"{suffix} is not a format that neurokoop reads: use one of {known}")
    return named[suffix](path, variable)


def series_in_object(source: Any, options: Any) -> Series:
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if isinstance(source, np.ndarray):
        return Series(source)
    if "mne" in libraries:
        return electrophysiology.from_mne(source)
    if "nibabel" in libraries:
        return _image(source, options)
    if "pandas" not in libraries or source.ndim != 2:
        raise ValueError(
            f"read takes a path or an object of pandas, MNE or nibabel, not {type(source).__name__}"
        )
    from .labelled_table import read_frame

    return read_frame(source, options.time_axis)


def files_of(path: Path) -> list[Path]:
    """``path``, and the files that reading it opens too."""
    parts = path.rglob("*") if path.is_dir() and suffix_of(path) in FOLDERS else [path]
    beside = electrophysiology.parts_of(path) if suffix_of(path) in electrophysiology.SPLIT else []
    sidecars = [sidecar_of(path)]
    with suppress(ValueError, OSError):  # Reading it says what is damaged.
        sidecars.append(_stated_time_step(path)[0])
    return sorted({each for each in (*parts, *beside, *sidecars) if each.is_file()})


def sidecar_of(path: Path) -> Path:
    return path.with_name(_EXTENSION.sub(".json", path.name, count=1))


def sidecar_time_step(path: Path) -> float | None:
    """BIDS keeps ``RepetitionTime``, in seconds, in a JSON file of the same name or above it."""
    return _stated_time_step(path)[1]


def _stated_time_step(path: Path) -> tuple[Path, float | None]:
    for sidecar in filter(Path.is_file, chain([sidecar_of(path)], inherited_sidecars(path))):
        try:
            if (seconds := json.loads(sidecar.read_bytes()).get("RepetitionTime")) is not None:
                return sidecar, float(seconds)
        except (ValueError, AttributeError, TypeError) as error:
            raise ValueError(f"its sidecar {sidecar.name} is damaged ({error})") from None
    return sidecar_of(path), None


def _image(source: Any, options: Any) -> Series:
    from .images import read_image

    return read_image(source, options.atlas, options.mask)

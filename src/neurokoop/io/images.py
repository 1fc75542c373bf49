"""NIfTI, CIFTI and GIFTI: time series by voxel, vertex or region."""

import math
from typing import Any

import nibabel
import numpy as np

from ..numerics.memory import require_memory
from .parcels import Parcels, parcels_of
from .series import Series, as_format
from .volumes import loaded_image

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_VALUES_PER_READ = 2**22


def read_image(source: Any, atlas: Any, mask: Any) -> Series:
    """Each is a path or one of nibabel's images."""
    image = loaded_image(source)
    if isinstance(image, nibabel.GiftiImage):
        # An array for each sample, or one of (vertex, time). No unit of time is stated.
        parcels, dt = parcels_of(image, atlas, mask), None
        values = parcels.channels(np.column_stack([each.data for each in image.darrays]).T)
    elif isinstance(image, nibabel.Cifti2Image):
        dt, parcels = _cifti_time_step(image), parcels_of(image, atlas, mask)
        require_memory(
            math.prod(image.shape), f"an image of shape {image.shape}", "parcellate it first"
        )
        with as_format("a whole image"):
            values = np.asarray(image.dataobj).copy("K")
        values = values if atlas is None else parcels.channels(np.ascontiguousarray(values))
    else:
        if image.ndim != 4:
            raise ValueError(f"its shape is {image.shape}, and a time series has four dimensions")
        require_memory(
            4.0 * math.prod(image.shape[:3]), f"a volume of shape {image.shape[:3]}", "resample it"
        )
        dt, parcels = _nifti_time_step(image), parcels_of(image, atlas, mask)
        values = _volumes(image, parcels)
    return Series(values, 0, parcels.names, dt=dt or None, positions=parcels.positions)


def _volumes(image: Any, parcels: Parcels) -> Any:
    count, size, values = image.shape[3], math.prod(image.shape[:3]), np.empty(0)
    require_memory(
        count * len(parcels), f"{count} samples of {len(parcels)} channels", "use an atlas"
    )
    with as_format("a whole image"):
        for at in range(0, count, step := max(_VALUES_PER_READ // size, 1)):
            volumes = np.asarray(image.dataobj[..., at : at + step])
            piece = parcels.channels(volumes.reshape(size, -1, order="F").T)
            if not at:
                values = np.empty((count, len(parcels)), piece.dtype.newbyteorder("="))
            values[at : at + step] = piece
    return values


def _nifti_time_step(image: Any) -> float | None:
    stated = hasattr(image.header, "get_xyzt_units") and image.header.get_xyzt_units()[1]
    if stated not in _SECONDS:
        return None
    # The header holds single precision.
    return float(f"{image.header.get_zooms()[3] * _SECONDS[stated]:.6g}")


def _cifti_time_step(image: Any) -> float:
    series = image.header.get_axis(0)
    if not isinstance(series, nibabel.cifti2.SeriesAxis) or series.unit != "SECOND":
        raise ValueError("it is not a time series, as .dtseries.nii and .ptseries.nii are")
    return float(series.step)

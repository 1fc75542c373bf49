"""NIfTI, CIFTI and GIFTI: time series by voxel, vertex or region."""

import math
from typing import Any

import numpy as np

from ..numerics.arrays import Floats, Ints, require_memory
from .regions import atlas_labels, loaded_image, regions_of_atlas
from .series import Series, as_format

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_VALUES_PER_READ = 2**24


def read_image(source: Any, atlas: Any, mask: Any) -> Series:
    """Each is a path or one of nibabel's images."""
    import nibabel

    image = loaded_image(source)
    if isinstance(image, nibabel.Cifti2Image | nibabel.GiftiImage) and mask is not None:
        raise ValueError("a mask is for NIfTI volumes: leave it out, or give an atlas")
    if isinstance(image, nibabel.Cifti2Image):
        return _cifti(image, atlas)
    if isinstance(image, nibabel.GiftiImage):
        return _gifti(image, atlas)
    return _volumes(image, atlas, mask)


def _volumes(image: Any, atlas: Any, mask: Any) -> Series:
    import nibabel

    if image.ndim != 4:
        raise ValueError(f"its shape is {image.shape}, and a time series has four dimensions")
    if atlas is None and mask is None:
        raise ValueError(
            "an image needs an atlas (--atlas) for its regions, or a mask (--mask) for its voxels"
        )
    inside = (
        np.ones(image.shape[:3], bool) if mask is None else _on_grid(loaded_image(mask), image) != 0
    )
    if atlas is not None:
        regions, atlas = regions_of_atlas(atlas), atlas_labels(atlas)
        labels = _on_grid(atlas, image).astype(int)
        inside &= labels > 0
    if not inside.any():
        raise ValueError("its atlas or mask covers none of its voxels: they must be in one space")
    count, step = image.shape[3], max(_VALUES_PER_READ // math.prod(image.shape[:3]), 1)
    with as_format("a whole image"):
        pieces = (
            np.asarray(image.dataobj[..., at : at + step])[inside].T for at in range(0, count, step)
        )
        if atlas is None:
            require_memory(2.0 * count * inside.sum(), f"{inside.sum()} voxels", "use an atlas")
            values, names = np.concatenate(list(pieces)), None
            positions = nibabel.affines.apply_affine(image.affine, np.argwhere(inside))
        else:
            numbers = regions["number"].to_numpy()
            values = np.concatenate(
                [_region_means(each, labels[inside], numbers) for each in pieces]
            )
            names, positions = list(map(str, numbers)), regions[list("xyz")].to_numpy()
    unit = (
        _SECONDS.get(image.header.get_xyzt_units()[1])
        if hasattr(image.header, "get_xyzt_units")
        else None
    )
    # The header holds single precision.
    dt = unit and float(f"{image.header.get_zooms()[3] * unit:.6g}")
    return Series(values, 0, names, dt=dt or None, positions=positions)


def _cifti(image: Any, atlas: Any) -> Series:
    from nibabel.cifti2 import ParcelsAxis, SeriesAxis

    series, places = (image.header.get_axis(each) for each in (0, 1))
    if not isinstance(series, SeriesAxis) or series.unit != "SECOND":
        raise ValueError("it is not a time series, as .dtseries.nii and .ptseries.nii are")
    require_memory(
        math.prod(image.shape), f"an image of shape {image.shape}", "parcellate it first"
    )
    with as_format("a whole image"):
        values = np.asarray(image.dataobj)
    names = [str(each) for each in places.name] if isinstance(places, ParcelsAxis) else None
    if atlas is not None:
        atlas = loaded_image(atlas)
        if not hasattr(atlas.header, "get_axis") or atlas.header.get_axis(1) != places:
            raise ValueError("its atlas must be a .dlabel.nii on the same vertices and voxels")
        table = {key: name for key, (name, _) in atlas.header.get_axis(0).label[0].items()}
        values, names = _by_table(values, np.asarray(atlas.dataobj)[0], table)
    return Series(values, 0, names, dt=float(series.step) or None)


def _gifti(image: Any, atlas: Any) -> Series:
    """An array for each sample, or one of ``(vertex, time)``. No unit of time is stated."""
    if len(image.get_arrays_from_intent("pointset")) or not image.darrays:
        raise ValueError("it holds a surface, not a time series")
    values, names = np.column_stack([each.data for each in image.darrays]).T, None
    if atlas is not None:
        atlas = loaded_image(atlas)
        if not hasattr(atlas, "labeltable") or atlas.darrays[0].data.shape != values.shape[1:]:
            raise ValueError("its atlas must be a .label.gii on the same vertices")
        values, names = _by_table(
            values, atlas.darrays[0].data, atlas.labeltable.get_labels_as_dict()
        )
    return Series(values, 0, names)


def _by_table(values: Floats, labels: Any, table: dict[int, str]) -> tuple[Floats, list[str]]:
    labels = labels.round().astype(int)
    numbers = np.array(sorted({*table, *np.unique(labels).tolist()} - {0, -1}))
    means = _region_means(values[:, labels > 0], labels[labels > 0], numbers)
    return means, [table.get(number) or str(number) for number in numbers]


def _region_means(values: Floats, labels: Ints, numbers: Ints) -> Floats:
    """Over the finite values of each label; NaN for one that has none."""
    from scipy.sparse import csr_array

    places = np.searchsorted(numbers, labels), np.arange(len(labels))
    member, finite = (
        csr_array((np.ones(len(labels)), places), (len(numbers), len(labels))),
        np.isfinite(values.T),
    )
    with np.errstate(invalid="ignore"):
        return (member @ np.where(finite, values.T, 0) / (member @ finite)).T


def _on_grid(volume: Any, image: Any) -> Floats:
    import nibabel
    from nibabel.processing import resample_from_to

    if not hasattr(volume, "affine") or (volume := nibabel.squeeze_image(volume)).ndim != 3:
        raise ValueError("its atlas or mask must be one NIfTI volume")
    return np.nan_to_num(
        resample_from_to(volume, (image.shape[:3], image.affine), order=0).get_fdata()
    )

"""Which channel each voxel or vertex of an image belongs to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import nibabel
import numpy as np

from ..numerics.arrays import Floats, Ints
from .volumes import atlas_labels, loaded_image, regions_of_atlas


@dataclass(frozen=True)
class Parcels:
    elements: Ints
    """Those in use, numbered as the file stores them."""
    regions: Ints | None = None
    """The channel of each, unless each is its own."""
    names: list[str] | None = None
    positions: Floats | None = None

    def __len__(self) -> int:
        return len(self.elements if self.names is None else self.names)

    def channels(self, values: Any) -> Any:
        """From ``(time, element)``. A region is the mean of its finite values, or else NaN."""
        if self.regions is None:
            return values.take(self.elements, axis=1)
        means = np.empty((len(values), len(self)))
        for mean, frame in zip(means, values, strict=True):
            used, counts = frame.take(self.elements), self._counts
            if not (finite := np.isfinite(used)).all():
                used, counts = np.where(finite, used, 0), self._sums(finite)
            with np.errstate(invalid="ignore"):
                np.divide(self._sums(used), counts, out=mean)
        return means

    def painted(self, values: Floats, size: int) -> Any:
        """``(map, channel)`` over all of that many elements; 0 in those that are not in use."""
        maps = np.zeros((len(values), size), np.float32)
        maps[:, self.elements] = values if self.regions is None else values[:, self.regions]
        return maps

    @cached_property
    def _counts(self) -> Floats:
        return self._sums(np.ones(len(self.elements)))

    @cached_property
    def _membership(self) -> Any:
        from scipy.sparse import csr_array

        count = len(self.elements)
        return csr_array((np.ones(count), (self.regions, np.arange(count))), (len(self), count))

    def _sums(self, values: Any) -> Floats:
        return self._membership @ values


def parcels_of(image: Any, atlas: Any, mask: Any) -> Parcels:
    """``atlas`` and ``mask`` are paths or nibabel's images."""
    if not isinstance(image, nibabel.Cifti2Image | nibabel.GiftiImage):
        return _voxels(image, atlas, mask)
    if mask is not None:
        raise ValueError("a mask is for NIfTI volumes: leave it out, or give an atlas")
    on_surface = _grayordinates if isinstance(image, nibabel.Cifti2Image) else _vertices
    return on_surface(image, None if atlas is None else loaded_image(atlas))


def _voxels(image: Any, atlas: Any, mask: Any) -> Parcels:
    if atlas is None and mask is None:
        raise ValueError(
            "an image needs an atlas (--atlas) for its regions, or a mask (--mask) for its voxels"
        )
    shape = image.shape[:3]
    inside = np.ones(shape, bool) if mask is None else _on_grid(loaded_image(mask), image) != 0
    if atlas is not None:
        atlas = atlas_labels(atlas)
        labels = _on_grid(atlas, image).astype(int)
        inside &= labels > 0
    if not inside.any():
        raise ValueError("its atlas or mask covers none of its voxels: they must be in one space")
    if atlas is None:
        voxels = np.argwhere(inside)
        elements: Any = np.ravel_multi_index(tuple(voxels.T), shape, order="F")
        return Parcels(elements, positions=nibabel.affines.apply_affine(image.affine, voxels))
    table, elements = regions_of_atlas(atlas), np.flatnonzero(inside.ravel("F"))
    regions = np.searchsorted(table["number"], labels.ravel("F")[elements])
    return Parcels(
        elements, regions, list(map(str, table["number"])), table[list("xyz")].to_numpy()
    )


def _grayordinates(image: Any, atlas: Any) -> Parcels:
    places = image.header.get_axis(1)
    if atlas is None:
        named = isinstance(places, nibabel.cifti2.ParcelsAxis)
        return Parcels(np.arange(len(places)), names=list(map(str, places.name)) if named else None)
    if not isinstance(atlas, nibabel.Cifti2Image) or atlas.header.get_axis(1) != places:
        raise ValueError("its atlas must be a .dlabel.nii on the same vertices and voxels")
    table = {key: name for key, (name, _) in atlas.header.get_axis(0).label[0].items()}
    return _labelled(np.asarray(atlas.dataobj)[0], table)


def _vertices(image: Any, atlas: Any) -> Parcels:
    if len(image.get_arrays_from_intent("pointset")) or not image.darrays:
        raise ValueError("it holds a surface, not a time series")
    count = len(image.darrays[0].data)
    if atlas is None:
        return Parcels(np.arange(count))
    if not hasattr(atlas, "labeltable") or atlas.darrays[0].data.shape != (count,):
        raise ValueError("its atlas must be a .label.gii on the same vertices")
    return _labelled(atlas.darrays[0].data, atlas.labeltable.get_labels_as_dict())


def _labelled(labels: Any, table: dict[int, str]) -> Parcels:
    labels = labels.round().astype(int)
    numbers = sorted({*table, *np.unique(labels).tolist()} - {0, -1})
    elements, names = np.flatnonzero(labels > 0), [table.get(each) or str(each) for each in numbers]
    return Parcels(elements, np.searchsorted(numbers, labels[elements]), names)


def _on_grid(volume: Any, image: Any) -> Floats:
    if not hasattr(volume, "affine") or (volume := nibabel.squeeze_image(volume)).ndim != 3:
        raise ValueError("its atlas or mask must be one NIfTI volume")
    if volume.shape != image.shape[:3] or not np.allclose(volume.affine, image.affine):
        from nibabel.processing import resample_from_to

        volume = resample_from_to(volume, (image.shape[:3], image.affine), order=0)
    return np.nan_to_num(volume.get_fdata())

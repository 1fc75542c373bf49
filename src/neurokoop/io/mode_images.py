"""A model's modes, put back where its channels came from."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import nibabel
import numpy as np

from ..atomic import PathLike, replacing
from ..data.channels import channel_numbers, matching_columns
from ..models.base import Model
from ..numerics.memory import require_memory
from .parcels import Parcels, parcels_of
from .volumes import loaded_image


class ModeImages(NamedTuple):
    """A map for each row of ``spectrum.to_frame()``. A mode's amplitude is their hypotenuse, and
    its phase their angle; ``imaginary`` is zero for one that does not oscillate or travel."""

    real: Any
    imaginary: Any

    def save(self, stem: PathLike) -> list[Path]:
        """Write ``STEM_real`` and ``STEM_imaginary``, with their format's extension."""
        paths = image_paths(stem, self.real)
        for image, path in zip(self, paths, strict=True):
            with replacing(path) as temporary:
                image.to_filename(temporary)
        return paths


def mode_images(
    model: Model,
    like: Any,
    *,
    atlas: Any = None,
    mask: Any = None,
    channels: Sequence[int | str] | None = None,
) -> ModeImages:
    """The modes as NIfTI volumes, CIFTI scalars or GIFTI arrays, in the space of an image.

    ``like`` is the image that was fitted, or its path; the rest are as they were for ``read``.
    """
    if not isinstance(model, Model):
        raise ValueError(f"{model!r} has no dynamics, and so no modes")
    image = loaded_image(like)
    parcels, spectrum = parcels_of(image, atlas, mask), model.spectrum
    kept = np.arange(len(parcels))
    if channels:
        kept = np.array(channel_numbers(channels, parcels.names, len(parcels), "channels"))
    names = parcels.names and [parcels.names[at] for at in kept]
    order = matching_columns(model.channels, len(model.layout.live), names, len(kept), "the image")
    modes = np.zeros((np.count_nonzero(spectrum.distinct), len(parcels)), np.complex64)
    modes[:, kept[order]] = spectrum.modes[:, spectrum.distinct].T
    return ModeImages(*(_image(part, parcels, image) for part in (modes.real, modes.imag)))


def image_paths(stem: PathLike, like: Any) -> list[Path]:
    """Where the modes of that image are saved."""
    image, extension = loaded_image(like), ".nii.gz"
    if isinstance(image, nibabel.GiftiImage):
        extension = ".func.gii"
    elif isinstance(image, nibabel.Cifti2Image):
        extension = f".{_cifti_kind(image)[0]}scalar.nii"
    return [Path(f"{stem}_{part}{extension}") for part in ModeImages._fields]


def _image(maps: Any, parcels: Parcels, like: Any) -> Any:
    names = [f"mode {number + 1}" for number in range(len(maps))]
    if isinstance(like, nibabel.GiftiImage):
        painted = parcels.painted(maps, len(like.darrays[0].data))
        arrays = [
            nibabel.gifti.GiftiDataArray(each, meta={"Name": name})
            for each, name in zip(painted, names, strict=True)
        ]
        return nibabel.GiftiImage(darrays=arrays, meta=like.meta)
    if isinstance(like, nibabel.Cifti2Image):
        axes = nibabel.cifti2.ScalarAxis(names), like.header.get_axis(1)
        scalars = nibabel.Cifti2Image(parcels.painted(maps, like.shape[1]), axes)
        scalars.nifti_header.set_intent(code := _cifti_kind(like)[1], name=code)
        return scalars
    shape = like.shape[:3]
    require_memory(len(maps) * math.prod(shape), f"{len(maps)} volumes", "lower the rank")
    painted = parcels.painted(maps, math.prod(shape)).T.reshape(*shape, -1, order="F")
    image = nibabel.Nifti1Image(painted, like.affine)
    image.header.set_xyzt_units("mm")
    if isinstance(like, nibabel.Nifti1Pair):
        image.set_sform(like.affine, int(like.header["sform_code"]) or "aligned")
    return image


def _cifti_kind(image: Any) -> tuple[str, str]:
    """Its letter in a file's name, and the intent that the standard gives its scalars."""
    if isinstance(image.header.get_axis(1), nibabel.cifti2.ParcelsAxis):
        return "p", "ConnParcelScalr"
    return "d", "ConnDenseScalar"

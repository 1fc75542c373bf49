"""Opening an image, and the labels and centroids of a NIfTI atlas."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..numerics.memory import require_memory
from .series import as_format

_COPIES_OF_A_VOLUME = 5


def loaded_image(source: Any) -> Any:
    """One of nibabel's images, given it or its path."""
    import nibabel

    if not isinstance(source, str | Path):
        return source
    with as_format(f"an image: {Path(source).name}"):
        # Otherwise each piece of a compressed file would be unpacked from its start.
        volume = str(source).lower().endswith(".nii.gz")
        image: Any = nibabel.load(source, **{"keep_file_open": True} if volume else {})
    if hasattr(image, "affine"):
        grid = image.shape[:3]
        require_memory(
            _COPIES_OF_A_VOLUME * math.prod(grid),
            f"a volume of shape {grid} in {Path(source).name}",
            "resample it to larger voxels",
        )
    return image


def atlas_labels(atlas: Any) -> Any:
    """A NIfTI atlas, as one volume of whole numbers."""
    import nibabel

    image = loaded_image(atlas)
    single = hasattr(image, "affine") and math.prod(image.shape[3:]) == 1
    with as_format("a whole atlas"):
        labels = np.nan_to_num(image.get_fdata()) if single else np.zeros(0)
    labels = labels[..., 0] if labels.shape[3:] == (1,) else labels
    if labels.ndim != 3 or not np.allclose(labels, labels.round(), atol=1e-3) or not labels.any():
        raise ValueError("the atlas must be one NIfTI volume of whole-number labels")
    return nibabel.Nifti1Image(labels.round().astype(np.int32), image.affine)


def regions_of_atlas(image: Any) -> pd.DataFrame:
    """The centre and number of each region in an image from `atlas_labels`."""
    import nibabel
    from scipy.ndimage import center_of_mass

    labels = np.asarray(image.dataobj)
    numbers = np.unique(labels[labels > 0])
    centres = nibabel.affines.apply_affine(
        image.affine, center_of_mass(labels > 0, labels, numbers)
    )
    return pd.DataFrame(centres, columns=list("xyz")).assign(number=numbers)

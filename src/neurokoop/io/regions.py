"""Where the channels lie in the brain: from a table of centroids, or from an atlas image."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..atomic import PathLike
from ..listing import listed
from .text_table import as_labels, first_column, numbers_in, numeric_columns, read_text_table
from .volumes import atlas_labels, regions_of_atlas

_AXES = [[form.format(axis) for axis in "xyz"] for form in ("{}", "mni_{}", "{}_mni", "{}.mni")]
_NAMES = ("name", "roi_name", "region_name", "label", "region", "roi", "channel")
_NUMBERS = ("index", "roi_label", "nodeno", "node", "number", "id", "label", "region", "roi")
_SCHAEFER = re.compile(r"\d+Networks_[LR]H_([^_]+)")


def read_regions(path: PathLike) -> pd.DataFrame:
    """A row per region, with ``x``, ``y`` and ``z`` in MNI millimetres.

    From a table, it also has any ``name``, ``number`` and ``network``. From a NIfTI atlas of
    whole-number labels, the rows are the labels in increasing order.
    """
    path = Path(path)
    if path.name.lower().endswith((".nii", ".nii.gz")):
        try:
            return regions_of_atlas(atlas_labels(path))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    table = read_text_table(path)
    numeric = numeric_columns(table)
    text = table.drop(columns=numeric.columns)
    found = ([first_column(table, [axis]) for axis in axes] for axes in (*_AXES, "ras"))
    if not (axes := next((each for each in found if all(each)), None)):
        raise ValueError(f"{path} needs the columns x, y and z; it has {listed(list(table))}")
    regions = pd.DataFrame(
        {
            axis: numbers_in(table, str(column), path)
            for axis, column in zip("xyz", axes, strict=True)
        }
    )
    if number := first_column(numeric, _NUMBERS):
        regions["number"] = numeric[number]
    if name := first_column(text, _NAMES):
        regions["name"] = text[name]
    if network := first_column(table, ["network"]):
        regions["network"] = as_labels(table[network])
    elif name and (networks := text[name].str.extract(_SCHAEFER)[0]).notna().any():
        regions["network"] = networks
    return regions


def regions_by_channel(
    regions: pd.DataFrame, names: Sequence[str] | None, count: int
) -> pd.DataFrame:
    """A row for each channel, empty where it has no region.

    Regions are matched by name or number if the channels have such names. Otherwise number ``k``
    is the ``k``-th channel, or else there must be a region for each channel, in order.
    """
    for column in regions.filter(["name", "number"]) if names else ():
        keys = regions[column].map(lambda key: key if isinstance(key, str) else f"{key:g}")
        if keys.is_unique and 2 * keys.isin(names).sum() > min(len(keys), count):
            return regions.set_index(keys).reindex(names).reset_index(drop=True)
    numbers = regions.get("number", pd.Series(np.nan, regions.index))
    if numbers.is_unique and numbers.isin(range(1, count + 1)).all():
        return regions.set_index(numbers - 1).reindex(range(count)).reset_index(drop=True)
    if len(regions) != count:
        raise ValueError(
            f"there are {len(regions)} regions for {count} channels: give a row for each, or a "
            "column of names that the channels have, or of numbers that count them from 1"
        )
    return regions.reset_index(drop=True)

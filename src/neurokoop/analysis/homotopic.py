"""Regions that mirror each other across the hemispheres, and their connectivity."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.values import real_array
from ..numerics.arrays import Floats, Ints
from ..numerics.neighbors import squared_distances

_MIDLINE_MM, _FARTHEST_MM = 1.0, 25.0
_SIDE = re.compile(r"(?<![a-z])(?:(l|lh|left)|r|rh|right)(?![a-z])", re.IGNORECASE)
_ELECTRODE = re.compile(r"(fp|af|f|ft|fc|t|c|tp|cp|p|po|o)([1-9]|10)", re.IGNORECASE)


def homotopic_pairs(coordinates: Any) -> Ints:
    """``(pair, 2)`` indices of mirrored regions, left first, from centroids or from names.

    Centroids are ``(region, 3)`` in MNI millimetres. Two regions pair if each is the other's
    nearest after mirroring, within 25 mm. Names pair if they differ only by a side, as in
    ``Insula_L`` and ``Insula_R``, or are electrodes such as ``C3`` and ``C4``.

    Examples
    --------
    >>> homotopic_pairs([[40, 0, 9], [-10, -90, 0], [-38, 2, 9], [12, -88, 0]]).tolist()
    [[1, 3], [2, 0]]
    >>> homotopic_pairs(["rh.insula", "Vermis", "lh.insula"]).tolist()
    [[2, 0]]
    """
    if np.ndim(coordinates) == 1 and all(isinstance(each, str) for each in coordinates):
        return _pairs_by_name(list(coordinates))
    points = real_array(coordinates)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"centroids of shape {points.shape} are not (region, 3): give x, y and z")
    known = np.isfinite(points).all(axis=1)
    if known.any() and np.abs(points[known]).max() < _MIDLINE_MM:
        raise ValueError("the centroids all lie within 1 mm of zero: give them in millimetres")
    left, right = (np.flatnonzero(known & (side * points[:, 0] >= _MIDLINE_MM)) for side in (-1, 1))
    if not (len(left) and len(right)):
        return np.empty((0, 2), np.intp)
    distances = squared_distances(points[left] * [-1, 1, 1], points[right])
    nearest = distances.argmin(axis=1)
    mutual = distances.argmin(axis=0)[nearest] == np.arange(len(left))
    return np.column_stack([left, right[nearest]])[
        mutual & (distances.min(axis=1) <= _FARTHEST_MM**2)
    ]


def homotopic_connectivity(correlations: Floats, pairs: Ints) -> float:
    """The mean of ``connectivity``'s matrix over the pairs whose regions are both live."""
    values = correlations[pairs[:, 0], pairs[:, 1]]
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan


def _pairs_by_name(names: Sequence[str]) -> Ints:
    sides: dict[str, tuple[list[int], list[int]]] = {}
    for index, name in enumerate(names):
        if electrode := _ELECTRODE.fullmatch(name.strip()):
            number = int(electrode[2])
            key, on_right = f"{electrode[1]}{(number + 1) // 2}", number % 2 == 0
        elif len(found := list(_SIDE.finditer(name))) == 1:
            key, on_right = _SIDE.sub("*", name), found[0][1] is None
        else:
            continue
        sides.setdefault(key.casefold(), ([], []))[on_right].append(index)
    pairs = [left + right for left, right in sides.values() if len(left) == len(right) == 1]
    return np.array(sorted(pairs), np.intp).reshape(-1, 2)

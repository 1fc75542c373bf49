"""Lagged moments of many overlapping spans, each sample summed only once."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .arrays import Floats, Ints, windows_at
from .moments import slide_down, stretch_ends


def sliding_moments(
    samples: Floats, starts: Ints, spans: Ints, length: int
) -> tuple[Ints, Floats, Floats]:
    """For each span ``[first, stop)`` of the usable ``starts``: how many windows of ``length``
    begin there, their means ``(length, dimension)`` and all their mean products.

    The starts are cut into pieces wherever a span or an unbroken stretch begins or ends. A span's
    first row of products is then a sum of pieces, and its other rows follow from its edges.
    """
    dimension, ends = samples.shape[1], stretch_ends(starts)
    spans = np.clip(spans, ends[0, 0], ends[1, -1])
    cuts = np.union1d(ends, spans)
    usable = np.isin(cuts[:-1], starts)
    member = (spans[:, :1] <= cuts[:-1]) & (cuts[:-1] < spans[:, 1:]) & usable
    counts = np.diff(cuts) @ member.T
    weights = member / np.maximum(counts, 1)[:, None]

    lagged = np.moveaxis(sliding_window_view(samples, length, axis=0), 2, 0)
    rows = np.zeros((len(cuts) - 1, length, dimension, dimension))
    sums = np.zeros((len(cuts) - 1, dimension))
    for piece in np.flatnonzero(member.any(axis=0)):
        shifted = lagged[:, cuts[piece] : cuts[piece + 1]]
        np.matmul(shifted[0].T, shifted, out=rows[piece])
        sums[piece] = shifted[0].sum(axis=0)

    products = np.empty((len(spans), length, dimension, length, dimension))
    products[:, 0] = np.tensordot(weights, rows, 1).transpose(0, 2, 1, 3)
    # A span gains the window after each of its stretches, and loses the first of each.
    signs = -np.diff(weights, axis=1, prepend=0, append=0)
    used = np.argsort(signs == 0, axis=1, kind="stable")[:, : np.count_nonzero(signs, axis=1).max()]
    edges = windows_at(samples, cuts, length - 1).reshape(len(cuts), -1)[used]
    signed = np.take_along_axis(signs, used, axis=1)[:, :, None] * edges
    products[:, 1:, :, 1:] = (signed.mT @ edges).reshape(products[:, 1:, :, 1:].shape)
    slide_down(products)
    steps = signed.sum(axis=1).reshape(len(spans), length - 1, dimension)
    return counts, np.hstack([(weights @ sums)[:, None], steps]).cumsum(axis=1), products

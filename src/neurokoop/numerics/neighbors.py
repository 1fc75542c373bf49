"""Distances between points, and a kernel on the nearest."""

from typing import Any

import numpy as np

from .arrays import Floats

_DISTANCES_PER_BATCH = 2**19
# The kernel falls by this many factors of e from the nearest neighbour to the farthest.
_FALL = 3.0


def squared_distances(points: Floats, others: Floats, sign: int = 1) -> Floats:
    """``(point, other)``, times ``sign``, as one matrix product."""
    return _as_points(points) @ (sign * _as_others(others))


def spread_out(points: Floats, count: int) -> Floats:
    """Up to ``count`` distinct points, each drawn by its squared distance from those before."""
    draws, columns = np.random.default_rng(0).random(count), _as_others(points)
    rows, chosen = _as_points(points), []
    nearest = np.ones(len(points))
    for draw in draws:
        chosen.append(np.searchsorted(total := nearest.cumsum(), draw * total[-1]))
        distances = rows[chosen[-1]] @ columns
        distances[distances < 1e-12 * distances.max()] = 0
        nearest = np.minimum(nearest, distances) if len(chosen) > 1 else distances
        if not nearest.any():
            break
    return points[chosen]


def markov_kernel(points: Floats, landmarks: Floats, neighbors: int) -> Any:
    """Sparse weights from each point to its nearest landmarks; each row sums to one.

    The kernel is Gaussian, with a bandwidth for each point. It starts at the second nearest
    landmark, so that a point which is one itself is not special, and the distance that noise
    adds to all alike drops out. It ends at zero, so that ties do not matter.
    """
    from scipy.sparse import csr_array

    count, columns = len(points), _as_others(landmarks)
    weights, indices = np.empty((count, neighbors)), np.empty((count, neighbors), np.int32)
    step = max(_DISTANCES_PER_BATCH // len(landmarks), 256)
    for begin in range(0, count, step):
        rows = slice(begin, begin + step)
        distances = _as_points(points[rows]) @ columns
        nearest = np.argpartition(distances, neighbors, axis=1)[:, : neighbors + 1]
        distances = np.take_along_axis(distances, nearest, axis=1)
        near, far = np.partition(distances, 1, axis=1)[:, 1:2], distances[:, -1:]
        reach = np.maximum(far - near, 1e-300)
        share = np.clip(distances[:, :-1] - near, 0, reach) / reach
        weights[rows], indices[rows] = np.exp(-_FALL * share) - np.exp(-_FALL), nearest[:, :-1]
    weights /= weights.sum(axis=1, keepdims=True)
    pointers = np.arange(count + 1) * neighbors
    return csr_array((weights.ravel(), indices.ravel(), pointers), (count, len(landmarks)))


def _as_points(points: Floats) -> Floats:
    return np.column_stack([points, np.einsum("pd,pd->p", points, points), np.ones(len(points))])


def _as_others(others: Floats) -> Floats:
    return np.vstack([-2 * others.T, np.ones(len(others)), np.einsum("pd,pd->p", others, others)])

"""Moments of windows of a series, streamed without building the lagged design matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Blocks, Floats, Ints, column_sums, windows_at
from .least_squares import solve_normal_equations
from .memory import require_memory

_EDGES_PER_PRODUCT = 512
_CONSTANT = 1e-12
_SPARSE, _WIDE = 0.6, 192


@dataclass(frozen=True)
class Moments:
    """First and second moments over windows. Position 0 is a window's oldest sample."""

    count: int
    means: Floats
    """``(length, dimension)``."""
    products: Floats
    """``(leading, dimension, length, dimension)``: mean products of leading positions with all."""
    inputs: int = 0
    """How many of the last coordinates are known inputs, and not state."""

    @classmethod
    def pooled(cls, parts: Sequence["Moments"], repeats: ArrayLike = 1) -> "Moments":
        """The moments of all the windows of ``parts``, each taken ``repeats`` times."""
        counts = np.multiply([part.count for part in parts], repeats)
        used = [
            (count / counts.sum(), part) for count, part in zip(counts, parts, strict=True) if count
        ]
        if len(used) == 1:
            return used[0][1]
        means, products = np.zeros_like(parts[0].means), np.zeros_like(parts[0].products)
        for share, part in used:
            means += share * part.means
            products += share * part.products
        return cls(int(counts.sum()), means, products, parts[0].inputs)

    @property
    def size(self) -> int:
        """The number of state coordinates."""
        return self.means.shape[1] - self.inputs

    def restricted(self, size: int) -> "Moments":
        """The moments of the first ``size`` state coordinates, and of the inputs."""
        kept = np.r_[:size, self.size : self.means.shape[1]] if self.inputs else slice(size)
        return replace(self, means=self.means[:, kept], products=self.products[:, kept][..., kept])

    def shortened(self, length: int) -> "Moments":
        """The moments of the first ``length`` positions."""
        return replace(self, means=self.means[:length], products=self.products[:length, :, :length])

    def covariance(self) -> Floats:
        """``products`` about the mean of each position."""
        outer = np.multiply.outer(self.means[: len(self.products)], self.means)
        return np.subtract(self.products, outer, out=outer)

    def own_products(self, center: bool) -> Floats:
        """Those of each coordinate with itself: ``(dimension, leading, length)``."""
        own, means = self.products.diagonal(axis1=1, axis2=3).transpose(2, 0, 1), self.means.T
        return own - center * means[:, : len(self.products), None] * means[:, None]

    def given_inputs(self, center: bool) -> tuple[Floats, Floats]:
        """The state's products, less what the inputs at the last position but one explain; and
        the regression on those inputs, ``(input, length, size)``.

        A regression on such products is that on state and inputs together (Frisch and Waugh).
        """
        products = self.covariance() if center else self.products.copy()
        length, size = len(self.means), self.size
        if not self.inputs:
            return products, np.zeros((0, length, size))
        of_inputs = products[length - 2, size:]
        squares = self.products[length - 2, size:, -2, size:].diagonal()
        varying = (of_inputs[:, -2, size:].diagonal() > _CONSTANT * squares)[:, None]
        cross = of_inputs[:, :, :size].reshape(self.inputs, -1) * varying
        effects = solve_normal_equations(of_inputs[:, -2, size:] * varying * varying.T, cross)[0]
        explained = (cross.T @ effects).reshape(length, size, length, size)[: len(products)]
        return products[:, :size, :, :size] - explained, effects.reshape(-1, length, size)


def lagged_moments(blocks: Blocks, length: int, leading: int, dimension: int) -> Moments:
    """Moments of windows of ``length`` samples, in ``O(time * dimension**2 * length)``.

    Only the first row of blocks is summed over the data. Sliding a window's positions by one
    drops the first window of each unbroken stretch and adds one after its last, so every
    other block is its upper left neighbour plus those edge terms.
    """
    require_memory(
        4.0 * leading * length * dimension**2,
        f"a fit of {length - 1} lags in {dimension} dimensions",
        "lower the rank or the number of lags",
    )
    products = np.zeros((leading, dimension, length, dimension))
    sums = np.zeros((length, dimension))
    edges: list[Floats] = []
    count = 0
    for samples, starts in blocks:
        count += len(starts)
        sums[0] += _add_first_row(products[0], samples, starts)
        ends = stretch_ends(starts)
        for begin in range(0, ends.shape[1], _EDGES_PER_PRODUCT):
            dropped, added = ends[:, begin : begin + _EDGES_PER_PRODUCT]
            edge = windows_at(samples, np.append(dropped, added), length - 1)
            edge = edge.reshape(2, len(added), -1)
            sums[1:] += (column_sums(edge[1]) - column_sums(edge[0])).reshape(sums[1:].shape)
            if leading > 1:
                edges.append(edge)
            if sum(edge.shape[1] for edge in edges) >= _EDGES_PER_PRODUCT:
                _add_edge_terms(products, edges)
    _add_edge_terms(products, edges)
    slide_down(products)
    products /= count
    return Moments(count, sums.cumsum(axis=0) / count, products)


def slide_down(products: Floats) -> None:
    """Complete ``(..., leading, dimension, length, dimension)`` from its first row of blocks and
    the edge terms that the others hold."""
    for row in range(1, products.shape[-4]):
        products[..., row, :, 1:, :] += products[..., row - 1, :, :-1, :]
        products[..., row, :, 0, :] = products[..., 0, :, row, :].mT


def _add_first_row(row: Floats, samples: Floats, starts: Ints) -> Floats:
    """Add the products of each window's oldest sample with all; and give the sum of those."""
    dimension, length, _ = row.shape
    span = samples[starts[0] :]
    oldest = span[: starts[-1] + 1 - starts[0]]
    if len(starts) < _SPARSE * len(oldest):
        oldest = samples.take(starts, 0)
        for lag in range(length):
            row[:, lag] += oldest.T @ (samples[lag:].take(starts, 0) if lag else oldest)
        return column_sums(oldest)
    if len(starts) < len(oldest):
        skipped = np.ones(len(oldest), bool)
        skipped[starts - starts[0]] = False
        oldest = oldest.copy()
        oldest[np.flatnonzero(skipped)] = 0
    # BLAS is slow on narrow matrices, so several samples are taken as one wide row.
    group, done = min(_WIDE // dimension, length - 1), 0
    if group > 1 and group * dimension >= _WIDE // 4 and len(oldest) > _WIDE * group:
        done = (len(oldest) // group - 1) * group
        wide = oldest[:done].reshape(-1, group * dimension)
        shifts = range(0, group + length - 1, group)
        both = np.hstack([wide.T @ span[at : at + done].reshape(wide.shape) for at in shifts])
        for place, block in enumerate(both.reshape(group, dimension, -1, dimension)):
            row += block[:, place : place + length]
    for lag in range(length):
        row[:, lag] += oldest[done:].T @ span[done + lag : len(oldest) + lag]
    return column_sums(oldest)


def stretch_ends(starts: Ints) -> Ints:
    """The first start of each unbroken stretch, and one past its last: ``(2, stretch)``."""
    if starts[-1] - starts[0] < len(starts):
        return np.array([[starts[0]], [starts[-1] + 1]])
    breaks = np.flatnonzero(np.diff(starts) > 1)
    return np.stack([starts[np.append(0, breaks + 1)], starts[np.append(breaks, -1)] + 1])


def _add_edge_terms(products: Floats, edges: list[Floats]) -> None:
    """Move the waiting ``edges`` into ``products``, as one matrix product."""
    if not edges:
        return
    dropped, added = np.concatenate(edges, axis=1) if edges[1:] else edges[0]
    edges.clear()
    target = products[1:, :, 1:]
    rows = slice(len(target) * products.shape[1])
    target += (added[:, rows].T @ added - dropped[:, rows].T @ dropped).reshape(target.shape)

"""Pairs of successive states that are larger than a sample: delayed, lifted, or both."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.windows import Windows
from ...numerics.arrays import Blocks, Floats, column_sums, unit_if_zero
from ...numerics.basis import axes_of_gram, is_accurate, principal_axes, refined_axes
from ...numerics.least_squares import flat_windows, solve_normal_equations
from ...numerics.memory import require_memory
from ...numerics.moments import Moments, lagged_moments

_CONSTANT = 1e-13
_NARROW = 128


@dataclass(frozen=True)
class Reduced:
    """Snapshots in the coordinates ``z = state @ encoder - origin``."""

    encoder: Floats
    origin: Floats
    gram: Floats
    """Mean products of ``z(t)`` with itself."""
    shift: Floats
    """With ``z(t + 1)``."""
    seen: Floats
    """With the newest sample of the state."""
    drift: Floats
    """The mean of ``z(t + 1)``; that of ``z(t)`` is zero."""
    level: Floats
    """The mean of that sample."""

    def __len__(self) -> int:
        return len(self.origin)

    def leading(self, rank: int) -> "Reduced":
        kept = slice(rank)
        return Reduced(
            self.encoder[:, kept],
            self.origin[kept],
            self.gram[kept, kept],
            self.shift[kept, kept],
            self.seen[kept],
            self.drift[kept],
            self.level,
        )

    def along(self, directions: Floats) -> "Reduced":
        """In the coordinates ``z @ directions``."""
        return Reduced(
            self.encoder @ directions,
            self.origin @ directions,
            directions.T @ self.gram @ directions,
            directions.T @ self.shift @ directions,
            directions.T @ self.seen,
            self.drift @ directions,
            self.level,
        )

    def regressed(self) -> tuple[Floats, Floats]:
        """The operator that steps ``z``, and the decoder from ``z`` to the newest sample."""
        solved = solve_normal_equations(self.gram, np.hstack([self.shift, self.seen]))[0]
        return solved[:, : len(self)].T.copy(), solved[:, len(self) :].copy()


def reduced_from(
    triples: Iterator[tuple[Floats, Floats, Floats]], encoder: Floats, center: bool
) -> Reduced:
    """From pieces of ``z(t)``, ``z(t + 1)`` and the newest sample, before any centring."""
    count, sums, products, first = 0, np.zeros(1), np.zeros(1), np.zeros(1)
    rank = encoder.shape[1]
    for triple in triples:
        both = np.hstack(triple)
        # A weak coordinate may lie far from zero, and would lose its digits to the mean.
        first = first if count else both[0] * center
        both -= first
        count, sums = count + len(both), sums + column_sums(both)
        products = products + both[:, :rank].T @ both
    means = sums / count * center
    gram, shift, seen = np.hsplit(
        products / count - np.outer(means[:rank], means), [rank, 2 * rank]
    )
    origin, later, level = np.split(means + first, [rank, 2 * rank])
    return Reduced(encoder, origin, gram, shift, seen, later - origin, level)


@dataclass(frozen=True)
class Snapshots:
    """States of ``delays`` rows of features. A row starts with its sample's live channels."""

    blocks: Callable[[Windows], Blocks]
    parts: Sequence[Windows]
    """Consecutive blocks of windows, each one sample longer than a state."""
    features: int
    center: bool
    equalize: bool
    unused: int = 0
    """How many of the first features are only to be read out, and are not part of the state."""

    @property
    def delays(self) -> int:
        return self.parts[0].length - 1

    def reduced(self, rank: int | None, without: int | None = None) -> Reduced:
        """In the leading principal components, found and measured ``without`` one of the parts."""
        kept = [number for number in range(len(self.parts)) if number != without]
        count, width = sum(len(self.parts[each]) for each in kept), self.delays * self.features
        if count < width:
            require_memory(
                5.0 * count * width,
                f"{count} states of {width} numbers",
                "use fewer delays or features",
            )
            states = np.concatenate([now for now, _ in self._pairs(kept)])
            weights = self._weights(states.mean(axis=0), (states**2).mean(axis=0))
            axes = principal_axes(lambda: [states * weights], states.shape, rank, self.center)
            return self._measured(
                kept, axes.leading(count - self.center).vectors * weights[:, None]
            )

        moments = Moments.pooled([self._moments[each] for each in kept])
        products = moments.given_inputs(self.center)[0].reshape(width, -1)
        now, later = moments.means[:-1].ravel(), moments.means[1:].ravel()
        weights = self._weights(now, moments.products.reshape(width, -1).diagonal())
        gram = products[:, :width]
        if (weights != 1).any():
            gram = gram * weights * weights[:, None]
        axes = axes_of_gram(gram, rank)
        # Two more passes buy weak axes their last digits: a wide state pays only to have them.
        if rank and (len(axes) < rank if width > _NARROW else not is_accurate(axes, rank)):
            mean = now * self.center
            axes = refined_axes(((each - mean) * weights for each, _ in self._pairs(kept)), gram)
            return self._measured(kept, axes.leading(rank).vectors * weights[:, None])
        encoder = axes.vectors * weights[:, None]
        half = encoder.T @ products
        return Reduced(
            encoder,
            now @ encoder * self.center,
            half[:, :width] @ encoder,
            half[:, self.features :] @ encoder,
            half[:, self.newest],
            (later - now) @ encoder * self.center,
            now[self.newest] * self.center,
        )

    @property
    def newest(self) -> slice:
        """Where a state holds the live channels of its newest sample."""
        begin = (self.delays - 1) * self.features
        return slice(begin, begin + self.parts[0].layout.n_live)

    @cached_property
    def _moments(self) -> list[Moments]:
        return [
            lagged_moments(self.blocks(part), part.length, self.delays, self.features)
            for part in self.parts
        ]

    def _pairs(self, kept: list[int]) -> Iterator[tuple[Floats, Floats]]:
        for number in kept:
            for flat in flat_windows(self.blocks(self.parts[number]), self.delays + 1):
                yield flat[:, : -self.features], flat[:, self.features :]

    def _measured(self, kept: list[int], encoder: Floats) -> Reduced:
        triples = (
            (now @ encoder, later @ encoder, now[:, self.newest])
            for now, later in self._pairs(kept)
        )
        return reduced_from(triples, encoder, self.center)

    def _weights(self, means: Floats, squares: Floats) -> Floats:
        """What each coordinate of the state is multiplied by, before components are found."""
        weights = np.ones(self.features)
        if self.equalize:
            squares = squares.reshape(self.delays, -1).mean(axis=0)
            variances = squares - self.center * (means**2).reshape(self.delays, -1).mean(axis=0)
            varying = variances > _CONSTANT * squares
            weights = varying / np.sqrt(unit_if_zero(variances))
        weights[: self.unused] = 0
        return np.tile(weights, self.delays)

"""The linear coordinates that a model works in, as its ``rank`` setting asks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np

from ..data.windows import Windows
from ..numerics.arrays import Floats, Ints, less_row, unit_if_zero
from ..numerics.basis import Axes, mean_and_gram, principal_axes, root_mean_square
from ..numerics.image_basis import axes_in_time, image_axes
from ..numerics.recurrence import roll
from ..settings import Count, Share

FixedRank = Count | Share | Literal["channels"] | None
Rank = FixedRank | Literal["auto"]

# Channels whose sizes differ by more than this are taken to be in different units.
_MIXED_UNITS = 1e3
_IMAGE_VALUES, _GRAM_FOR_SIZES = 2**23, 2048


@dataclass(frozen=True)
class Coordinates:
    """``z = x @ encoder`` and ``x = z @ decoder``; both ``None`` where ``z`` is ``x``."""

    size: int
    encoder: Floats | None = None
    decoder: Floats | None = None

    @property
    def observed(self) -> int:
        """How many of the first coordinates are linear in the channels."""
        return self.size

    def arrays(self) -> dict[str, Floats | None]:
        return {"encoder": self.encoder, "decoder": self.decoder}

    def only(self, columns: list[int]) -> "Coordinates":
        assert self.encoder is not None and self.decoder is not None
        if columns[-1] >= self.size:
            raise ValueError(f"there is no component {columns[-1]}: the data have {self.size}")
        return Coordinates(len(columns), self.encoder[:, columns], self.decoder[columns])

    def encode(self, x: Floats) -> Floats:
        return x if self.encoder is None else x @ self.encoder

    def decode(self, z: Floats) -> Floats:
        return z if self.decoder is None else z @ self.decoder

    def blocks(self, windows: Windows, offset: Floats) -> Iterator[tuple[Floats, Ints]]:
        return windows.blocks(offset, self.encoder, inputs=True)

    def roll(self, operators: Floats, drive: Floats, history: Floats, horizon: int) -> Floats:
        return roll(operators, drive, history, horizon)


@dataclass(frozen=True)
class Cloud:
    """The samples from which coordinates are learned."""

    samples: Windows
    center: bool
    equalize: bool

    @cached_property
    def offset(self) -> Floats:
        layout = self.samples.layout
        return layout.mean[layout.live] * self.center

    @cached_property
    def sizes(self) -> Floats:
        count, channels = len(self.samples), len(self.offset)
        if self.equalize and channels <= min(count, _GRAM_FOR_SIZES):
            mean, gram = self.mean_and_gram
            return unit_if_zero(np.sqrt(np.maximum(gram.diagonal(), 0) + mean**2))
        return root_mean_square(lambda: self.samples.first_samples(self.offset))

    @cached_property
    def mean_and_gram(self) -> tuple[Floats, Floats]:
        """Of the samples less ``offset``. Those that vary about zero need not be moved first."""
        stored = self.samples.stored_samples()
        first = np.asarray(next(stored), float)
        probe = first[:: max(len(first) // 16, 1)] - self.offset
        if (self.offset**2 <= (probe * probe).mean(axis=0)).all():
            pieces = chain([first], (np.asarray(each, float) for each in stored))
            mean, gram = mean_and_gram(pieces, self.center)
            return mean - self.offset, gram
        centred = (less_row(each, self.offset) for each in chain([first], stored))
        return mean_and_gram(centred, self.center)

    @property
    def mixed_units(self) -> bool:
        return bool(self.sizes.max() > _MIXED_UNITS * self.sizes.min())

    def needs_equalizing(self, rank: Rank) -> bool:
        """By default: a count or a share is taken in the data's own units."""
        return rank is None or (rank == "auto" and self.mixed_units)

    def sample(self, most: int) -> Floats:
        """At most that many samples, evenly spread."""
        return np.concatenate(list(self.samples.thinned(most).first_samples(self.offset)))

    @property
    def scale(self) -> Floats:
        return self.sizes if self.equalize else np.ones(len(self.offset))

    def axes(self, rank: int | None = None) -> Axes:
        def rows() -> Iterator[Floats]:
            pieces = self.samples.first_samples(self.offset)
            return (piece / self.scale for piece in pieces) if self.equalize else pieces

        def known() -> tuple[Floats, Floats]:
            (mean, gram), scale = self.mean_and_gram, self.scale
            return (mean / scale, gram / scale / scale[:, None]) if self.equalize else (mean, gram)

        count, channels = shape = len(self.samples), len(self.offset)
        if count < channels and count * channels > _IMAGE_VALUES:
            return image_axes(self._columns, shape, rank, self.center)
        return principal_axes(rows, shape, rank, self.center, known)

    def compact(self) -> Floats:
        """Rows with the products of these samples, and no more columns than rows."""
        shape = len(self.samples), len(self.offset)
        axes = axes_in_time(self._columns, shape)
        return axes.vectors * np.sqrt(shape[0] * axes.variances)

    def _columns(self, width: int, dtype: Any) -> Iterator[tuple[slice, Any]]:
        for own, block in self.samples.channel_blocks(self.offset, width, dtype):
            yield own, np.divide(block, self.scale[own], out=block) if self.equalize else block

    def along(self, axes: Axes) -> Coordinates:
        scale = self.scale[:, None]
        decoder = np.ascontiguousarray((axes.vectors * scale).T)
        return Coordinates(len(axes), np.ascontiguousarray(axes.vectors / scale), decoder)

    def axes_for(self, rank: int | float | None, most: int) -> Axes:
        """The axes that ``rank`` asks for, and no more than ``most``."""
        if isinstance(rank, int) and rank > len(self.offset):
            raise ValueError(
                f"rank={rank} needs {rank} live channels and there are {len(self.offset)}: lower it"
            )
        axes = self.axes(rank if isinstance(rank, int) else None).leading(most)
        if not len(axes):
            raise ValueError("no channel varies within the usable windows")
        return axes.leading(axes.rank_for_share(rank)) if isinstance(rank, float) else axes

    def coordinates(self, rank: FixedRank, most: int) -> Coordinates:
        """Components; or the channels themselves, if asked or if ``None`` keeps them all."""
        channels = Coordinates(len(self.offset))
        if rank == "channels":
            return channels
        axes = self.axes_for(rank, most)
        return channels if rank is None and len(axes) == channels.size else self.along(axes)

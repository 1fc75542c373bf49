"""Nonlinear features of a state, in which its dynamics may be linear."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator, PositiveFloat

from ..data.layout import Layout
from ..data.windows import Windows
from ..numerics.arrays import Blocks, Floats, Ints, split_by, unit_if_zero
from ..numerics.basis import Axes, principal_axes
from ..numerics.memory import require_memory
from ..numerics.neighbors import spread_out, squared_distances
from ..numerics.recurrence import roll
from ..settings import Count, Settings
from .base import require_shapes
from .coordinates import Cloud, Coordinates

OWN_FUNCTION = "function"
"""What a file holds in place of a user's own lift."""

_SAMPLE_SIZE = 4096
_ALWAYS_AFFORDABLE, _MOST_FEATURES, _WINDOWS_PER_FEATURE = 100, 2000, 4
_MOST_DISTANCE_COMPONENTS = 32
_ROWS_PER_BLOCK = 4096
# Smaller values would have subnormal products, which are very slow.
_LOWEST_EXPONENT = -300.0
# Sums of squares of larger values overflow.
_LARGEST_MONOMIAL = 1e140


class Family(Settings, ABC):
    """A family of functions of the leading principal components."""

    name: ClassVar[str]

    components: Count | None = None
    """How many principal components the functions see. By default all, or as many as the data
    can support."""

    @abstractmethod
    def affordable(self, dimension: int, windows: int) -> int:
        """The default number of components."""

    @abstractmethod
    def placed(self, axes: Axes, sample: Floats) -> tuple[Floats, Floats | None]:
        """The matrix from a state to the functions' arguments, and any centres among those."""

    @abstractmethod
    def features(self, arguments: Floats, centers: Floats | None, spare: int) -> Floats:
        """The functions' values, after ``spare`` columns that the caller fills."""

    @abstractmethod
    def count(self, arguments: int, centers: Floats | None) -> int:
        """How many functions there are, without computing any."""


class Polynomial(Family):
    """Every monomial up to ``degree``."""

    name = "polynomial"
    positional = ("degree", "components")

    degree: Count
    """The highest total power: 1 or more."""

    def affordable(self, dimension: int, windows: int) -> int:
        most = np.clip(windows // _WINDOWS_PER_FEATURE, _ALWAYS_AFFORDABLE, _MOST_FEATURES)
        sizes = range(1, min(dimension, _MOST_FEATURES) + 1)
        return max((size for size in sizes if self._count(size) <= most), default=1)

    def placed(self, axes: Axes, sample: Floats) -> tuple[Floats, None]:
        count = self._count(len(axes))
        require_memory(
            4 * count * max(count, _ROWS_PER_BLOCK),
            f"a lift of degree {self.degree} in {len(axes)} components",
            "lower the degree or its components",
        )
        frame = axes.vectors / np.sqrt(axes.variances)
        if np.abs(sample @ frame).max(initial=0) > _LARGEST_MONOMIAL ** (1 / self.degree):
            raise ValueError(f"powers of degree {self.degree} overflow on these data: lower it")
        return frame, None

    def count(self, arguments: int, centers: Floats | None) -> int:
        return self._count(arguments)

    def features(self, arguments: Floats, centers: Floats | None, spare: int) -> Floats:
        count, size = arguments.shape
        rows = np.empty((spare + self._count(size), count))
        first = np.ascontiguousarray(arguments.T)
        known: dict[tuple[int, ...], Floats] = {(each,): first[each] for each in range(size)}
        place = spare
        for degree in range(2, self.degree + 1):
            for factors in combinations_with_replacement(range(size), degree):
                known[factors] = np.multiply(known[factors[:-1]], first[factors[-1]], rows[place])
                place += 1
        return rows.T

    def _count(self, size: int) -> int:
        """The monomials of degree two and up."""
        return math.comb(size + self.degree, size) - size - 1


class RadialBasis(Family):
    """Gaussian bumps around samples that are spread over the data."""

    name = "radial"
    positional = ("centers", "components")

    centers: Count
    """How many bumps: 1 or more."""
    width: PositiveFloat = 3.0
    """Their standard deviation, in typical distances between neighbouring centres: above 0."""

    def affordable(self, dimension: int, windows: int) -> int:
        return min(dimension, _MOST_DISTANCE_COMPONENTS)

    def placed(self, axes: Axes, sample: Floats) -> tuple[Floats, Floats]:
        if self.centers > len(sample):
            raise ValueError(
                f"{self!r} needs {self.centers} usable samples and there are {len(sample)}: "
                "use fewer centers"
            )
        require_memory(
            4 * self.centers * max(self.centers, _ROWS_PER_BLOCK),
            f"a lift of {self.centers:,} bumps",
            "use fewer centers",
        )
        centers = spread_out(sample @ axes.vectors, self.centers)
        spacing = axes.variances.sum()
        if len(centers) > 1:
            spacing = np.median(np.partition(squared_distances(centers, centers), 1)[:, 1])
        scale = self.width * np.sqrt(2 * spacing)
        return axes.vectors / scale, centers / scale

    def count(self, arguments: int, centers: Floats | None) -> int:
        assert centers is not None
        require_shapes((centers, (min(len(centers), self.centers), arguments)))
        return len(centers)

    def features(self, arguments: Floats, centers: Floats | None, spare: int) -> Floats:
        assert centers is not None
        padded = np.vstack([np.zeros((spare, centers.shape[1])), centers])
        values = squared_distances(arguments, padded, sign=-1)
        return np.exp(np.maximum(values, _LOWEST_EXPONENT, out=values), out=values)


_FAMILIES: dict[str, Any] = {kind.name: kind for kind in (Polynomial, RadialBasis)}


def _as_lift(given: Any) -> Any:
    if isinstance(given, Family) or (callable(given) and not isinstance(given, type)):
        return given
    if isinstance(given, Mapping) and given.get("kind") in _FAMILIES:
        return _FAMILIES[given["kind"]](**{name: given[name] for name in given if name != "kind"})
    name, *sizes = str(given).lower().split(":")
    if name in _FAMILIES and all(size.isdecimal() for size in sizes):
        return _FAMILIES[name](*map(int, sizes))
    raise ValueError(
        f"lift={given!r} is not a lift: give Polynomial(degree), RadialBasis(centers) or a "
        "function; on the command line, polynomial:DEGREE or radial:CENTERS"
    )


def _written(lift: Any) -> Any:
    return {"kind": lift.name, **dict(lift)} if isinstance(lift, Family) else OWN_FUNCTION


Lift = Annotated[Any, PlainValidator(_as_lift), PlainSerializer(_written)]


def sample_size(lift: Any) -> int:
    """How many samples are enough to place ``lift``."""
    return max(_SAMPLE_SIZE, 4 * getattr(lift, "centers", 0))


def require_features(lift: Any, dimension: int, lifted: int, frame: Any, centers: Any) -> None:
    """That a placed family takes a state of ``dimension`` numbers to one of ``lifted``."""
    if isinstance(lift, Family):
        require_shapes((frame, (dimension, min(frame.shape[-1], dimension))))
        if dimension + lift.count(frame.shape[1], centers) != lifted:
            raise ValueError(f"the model's arrays and its lift {lift!r} do not fit together")


def settled_lift(lift: Any, dimension: int, windows: int) -> Any:
    """``lift``, with its number of components chosen."""
    if isinstance(lift, Family) and lift.components is None:
        return lift.replace(components=lift.affordable(dimension, windows))
    return lift


@dataclass(frozen=True)
class Dictionary:
    """A lift, placed over some data. It maps states ``(sample, dimension)`` to themselves
    followed by their features."""

    lift: Any
    as_channels: Callable[[Floats], Floats]
    """A user's function sees all the channels, in their own units."""
    frame: Floats | None = None
    centers: Floats | None = None

    @classmethod
    def placed(cls, lift: Any, as_channels: Callable[[Floats], Floats], sample: Floats) -> Self:
        if not isinstance(lift, Family):
            return cls(lift, as_channels)
        sizes = unit_if_zero(sample.std(axis=0))
        equalized = sample / sizes
        axes = principal_axes(lambda: [equalized], equalized.shape, None, center=True)
        frame, centers = lift.placed(axes.leading(lift.components or len(axes)), equalized)
        return cls(lift, as_channels, frame / sizes[:, None], centers)

    def __call__(self, states: Floats) -> Floats:
        flat = states.reshape(-1, states.shape[-1])
        if isinstance(self.lift, Family):
            assert self.frame is not None
            with np.errstate(over="ignore", invalid="ignore"):
                lifted = self.lift.features(flat @ self.frame, self.centers, flat.shape[1])
            lifted[:, : flat.shape[1]] = flat
        else:
            lifted = np.hstack([flat, self._own_features(flat)])
        return lifted.reshape(*states.shape[:-1], lifted.shape[1])

    def blocks(self, blocks: Blocks, length: int) -> Iterator[tuple[Floats, Ints]]:
        """``blocks`` lifted, and cut small enough that their features stay in the cache."""
        for samples, starts in blocks:
            for group in split_by(starts, starts // _ROWS_PER_BLOCK):
                first, local = group[0], group - group[0]
                lifted = self(samples[first : group[-1] + length])
                if not isinstance(self.lift, Family):
                    _zero_unused(lifted, local, length)
                yield lifted, local

    def _own_features(self, states: Floats) -> Floats:
        with np.errstate(all="ignore"):
            features = np.asarray(self.lift(np.nan_to_num(self.as_channels(states))))
        if (
            features.ndim not in (1, 2)
            or len(features) != len(states)
            or features.dtype.kind == "c"
        ):
            raise ValueError(
                f"a lift maps (sample, channel) to real (sample, feature), and this one gave "
                f"{features.dtype} {features.shape} for {len(states)} samples"
            )
        features = features[:, None] if features.ndim == 1 else features
        return np.where(np.isfinite(states).all(axis=1, keepdims=True), features, np.nan)


def _zero_unused(lifted: Floats, starts: Ints, length: int) -> None:
    """A user's function need be finite only where the data are."""
    used = np.zeros(len(lifted), bool)
    used[starts[:, None] + np.arange(length)] = True
    lifted[~used] = 0
    if not np.isfinite(lifted).all():
        raise ValueError("the lift gives values that are not finite on these data")


@dataclass(frozen=True, kw_only=True)
class LiftedCoordinates(Coordinates):
    """Linear coordinates followed by their features, which a forecast takes afresh at each step."""

    dictionary: Dictionary
    linear: Coordinates

    @classmethod
    def placed(cls, linear: Coordinates, lift: Any, cloud: Cloud) -> Self:
        as_channels = _in_channels(linear, cloud.samples.layout, cloud.offset)
        sample = linear.encode(cloud.sample(sample_size(lift)))
        return cls._of(linear, Dictionary.placed(lift, as_channels, sample))

    @classmethod
    def restored(
        cls, linear: Coordinates, lift: Any, layout: Layout, offset: Floats, *arrays: Floats | None
    ) -> Self:
        return cls._of(linear, Dictionary(lift, _in_channels(linear, layout, offset), *arrays))

    @classmethod
    def _of(cls, linear: Coordinates, dictionary: Dictionary) -> Self:
        size = dictionary(np.zeros((2, linear.size))).shape[1]
        return cls(size, linear.encoder, linear.decoder, dictionary=dictionary, linear=linear)

    @property
    def observed(self) -> int:
        return self.linear.size

    def arrays(self) -> dict[str, Floats | None]:
        return {
            **super().arrays(),
            "frame": self.dictionary.frame,
            "centers": self.dictionary.centers,
        }

    def encode(self, x: Floats) -> Floats:
        return self.dictionary(self.linear.encode(x))

    def decode(self, z: Floats) -> Floats:
        return self.linear.decode(z[..., : self.observed])

    def blocks(self, windows: Windows, offset: Floats) -> Iterator[tuple[Floats, Ints]]:
        return self.dictionary.blocks(self.linear.blocks(windows, offset), windows.length)

    def roll(self, operators: Floats, drive: Floats, history: Floats, horizon: int) -> Floats:
        def relifted(states: Floats) -> Floats:
            return self.dictionary(states[:, : self.observed])

        return roll(operators, drive, history, horizon, relifted)


def _in_channels(linear: Coordinates, layout: Layout, offset: Floats) -> Callable[[Floats], Floats]:
    return lambda states: layout.widened(linear.decode(states) + offset)

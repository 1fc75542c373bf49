"""Channels by name: finding them, and matching one set to another."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..listing import listed
from ..numerics.arrays import Ints
from .values import is_pandas


def column_names(values: Any) -> tuple[str, ...] | None:
    """A DataFrame's column names, unless they are only pandas' default numbering."""
    if not is_pandas(values, "DataFrame") or list(values.columns) == list(range(values.shape[1])):
        return None
    return tuple(str(name) for name in values.columns)


def matching_columns(
    expected: Sequence[str] | None, width: int, names: Sequence[str] | None, found: int, what: str
) -> Ints | slice:
    """The columns of ``what`` that hold the expected channels, in their order."""
    if expected is not None and names is not None and tuple(names) != tuple(expected):
        place = {name: index for index, name in enumerate(names)}
        missing = [name for name in expected if name not in place]
        extra = sorted(place.keys() - set(expected))
        if missing or extra:
            raise ValueError(
                f"{what} has other channels than expected ({found} for {width}): "
                f"missing {listed(missing)}; unexpected {listed(extra)}"
            )
        return np.array([place[name] for name in expected])
    if found != width:
        raise ValueError(f"{what} has {found} channels where {width} are expected")
    return slice(None)


def channel_numbers(
    keys: Sequence[int | str], names: Sequence[str] | None, count: int, setting: str
) -> list[int]:
    """Text is a name if a channel has it, and else may be an index as typed in a flag."""
    if not keys:
        return []
    numbers: dict[int | str, int] = {key: at for at in range(count) for key in (at, str(at))}
    numbers |= {name: at for at, name in enumerate(names or ())}
    if unknown := [each for each in keys if each not in numbers]:
        known = listed(names, 30) if names else f"0 to {count - 1}"
        raise ValueError(f"{setting} names {listed(unknown)}, and the channels are {known}")
    return [numbers[each] for each in keys]


def checked_names(channels: Sequence[Any], width: int) -> tuple[str, ...]:
    names = (channels,) if isinstance(channels, str) else tuple(str(name) for name in channels)
    if len(names) != width:
        raise ValueError(f"there are {len(names)} channel names for {width} channels")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"channel names must differ, and these repeat: {listed(repeated)}")
    return names

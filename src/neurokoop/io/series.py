"""What a reader understood of a file, before the user's options complete it."""

from dataclasses import dataclass
from typing import Any

from ..numerics.arrays import Floats


@dataclass(frozen=True)
class Series:
    values: Any
    """In the file's own orientation."""
    time_axis: int | None = None
    """If the file's labels or its format settle it."""
    channels: list[str] | None = None
    times: Floats | None = None
    """Of each sample, in seconds."""
    notes: tuple[str, ...] = ()

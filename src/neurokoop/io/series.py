"""What a reader understood of a file, before the user's options complete it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..listing import listed
from ..numerics.arrays import Bools, Floats, Ints

LOADED_BYTES = 2**28
"""A larger array stays on disk, where its format allows."""


@dataclass(frozen=True)
class Series:
    values: Any
    """In the file's own orientation."""
    time_axis: int | None = None
    """If the file's labels or its format settle it."""
    channels: Sequence[str] | None = None
    times: Floats | None = None
    """Of each sample, in seconds."""
    notes: tuple[str, ...] = ()
    dt: float | None = None
    """From its header."""
    run_starts: Ints | Sequence[int] = (0,)
    valid: Bools | None = None
    """If the format marks censoring itself."""
    positions: Floats | None = None


@contextmanager
def as_format(kind: str) -> Iterator[None]:
    """Libraries raise a dozen kinds of error for a damaged file; users need one."""
    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except MemoryError as error:
        raise MemoryError(
            str(error) or f"read as {kind}, it needs more memory than is free: save a part of it"
        ) from None
    except Exception as error:
        raise ValueError(f"it is damaged, or is not {kind} ({error})") from None


def chosen(candidates: Mapping[str, Any], variable: str | None, kind: str = "numeric array") -> Any:
    """The only candidate, or the one that ``variable`` names; each has a ``shape``."""
    if variable is not None and (name := variable.strip("/").replace("/", ".")) in candidates:
        return candidates[name]
    if variable in candidates:
        return candidates[str(variable)]
    if variable is None and len(candidates) == 1:
        return next(iter(candidates.values()))
    if not candidates:
        raise ValueError(f"it holds no {kind}")
    shapes = [f"{name} ({' x '.join(map(str, each.shape))})" for name, each in candidates.items()]
    problem = f"it holds several {kind}s" if variable is None else f"it has no {kind} {variable!r}"
    raise ValueError(f"{problem}: choose with variable= (--variable) from {listed(shapes, 30)}")

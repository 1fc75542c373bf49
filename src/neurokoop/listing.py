"""Lists and file names in messages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def listed(items: Sequence[Any], most: int = 8) -> str:
    """A short list for a message."""
    shown = ", ".join(str(item) for item in items[:most]) or "none"
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


@contextmanager
def about(*paths: object) -> Iterator[None]:
    """Name the files in any complaint about their contents."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        name = str(paths[0]) if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"
        kind = MemoryError if isinstance(error, MemoryError) else ValueError
        raise kind(f"{name}: {error}") from None

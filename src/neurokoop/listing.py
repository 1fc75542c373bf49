"""Lists in messages."""

from collections.abc import Sequence
from typing import Any


def listed(items: Sequence[Any], most: int = 8) -> str:
    """A short list for a message."""
    shown = ", ".join(str(item) for item in items[:most]) or "none"
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"

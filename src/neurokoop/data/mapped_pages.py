"""The pages of a memory map count as our memory until they are handed back."""

import mmap
import threading
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

_MOST_BYTES = 2**26
_held: WeakKeyDictionary[mmap.mmap, int] = WeakKeyDictionary()
_lock = threading.Lock()


def make_room_for(values: Any) -> None:
    """Before an array is read: if it is mapped, keep what all maps hold within bounds."""
    size, shared = values.nbytes, False
    while isinstance(values, np.ndarray):
        # A copy-on-write map would lose its changes.
        shared, values = getattr(values, "mode", "c") != "c", values.base
    if not (shared and hasattr(values, "madvise")):
        return
    with _lock:
        if sum(_held.values()) + size > _MOST_BYTES:
            for mapping in (each for each in _held if not each.closed):
                mapping.madvise(mmap.MADV_DONTNEED)
            _held.clear()
        _held[values] = _held.get(values, 0) + size

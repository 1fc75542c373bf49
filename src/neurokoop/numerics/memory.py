"""Refusing a job that cannot fit in memory."""

_ALWAYS_FITS, _BEYOND_COUNTING = 2**28, 1.25e17


def require_memory(values: float, purpose: str, remedy: str) -> None:
    """Refuse at once a job that needs more float64 ``values`` than this process can hold."""
    if 8 * values < _ALWAYS_FITS:
        return
    from .limits import free_memory

    free, limit = free_memory()
    if 8 * values > free:
        # A count may be too large even for a float.
        size = f"{values / 125e6:,.1f}" if values < _BEYOND_COUNTING else "over a billion"
        raise MemoryError(
            f"{purpose} needs {size} GB of memory and {free / 1e9:,.1f} GB are free {limit}: "
            f"{remedy}"
        )

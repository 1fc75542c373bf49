"""One look at every sample: which are valid, and which channels are alive."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..numerics.arrays import Bools, Floats, column_sums

Chunks = Callable[[], Iterator[tuple[slice, Any]]]

_ROUNDING = 8 * np.finfo(float).eps
_ROWS_TO_TELL = 8


@dataclass(frozen=True)
class Survey:
    valid: Bools
    live: Bools
    mean: Floats
    """Over valid samples. A dead channel has its constant here, or NaN."""


def survey(chunks: Chunks, allowed: Bools, channels: int) -> Survey:
    """Survey a recording whose user has marked the ``allowed`` samples."""
    valid = allowed.copy()
    live, mean, complete = _look(chunks, valid, channels)
    if not live.any():
        valid = allowed.copy()
    elif not complete[live].all():
        for rows, values in chunks():
            valid[rows] &= np.isfinite(values)[:, live].all(axis=1)
        if valid.sum() > 1:
            # What the newly invalid samples hold must not bring a channel to life.
            still_live, mean, _ = _look(chunks, valid, channels)
            live &= still_live
    for array in (valid, live, mean):
        array.flags.writeable = False
    return Survey(valid, live, mean)


def _look(chunks: Chunks, allowed: Bools, channels: int) -> tuple[Bools, Floats, Bools]:
    """For each channel: whether it varies, its mean, and whether it is always finite.

    Samples that are missing in every channel are taken out of ``allowed``.
    """
    low, high = np.full(channels, np.inf), np.full(channels, -np.inf)
    sums, counts = np.zeros(channels), np.zeros(channels)
    live = np.zeros(channels, bool)
    for rows, values in chunks():
        kept = allowed[rows]
        if len(suspects := np.flatnonzero(kept > np.isfinite(values[:, 0]))):
            kept[suspects] = _any_finite(values.take(suspects, 0))
        if not kept.all():
            values = values.compress(kept, 0)
        with np.errstate(invalid="ignore", over="ignore"):
            total = column_sums(values) if values.dtype == float else values.sum(0, float)
        counts += len(values)
        if len(gappy := np.flatnonzero(~np.isfinite(total))):
            finite = np.isfinite(values[:, gappy])
            total[gappy] = values[:, gappy].sum(0, float, where=finite)
            counts[gappy] -= len(values) - finite.sum(axis=0)
        sums += total
        # A few rows prove most channels alive; only the others are searched whole.
        if len(values) > 1 and not len(gappy) and not live.all():
            first, second = np.asarray(values[:2], float)
            live |= np.abs(first - second) > 2 * _ROUNDING * np.abs(first)
        for part in (values[:_ROWS_TO_TELL], values):
            if not len(unsure := np.flatnonzero(~live)):
                break
            part = np.asarray(part[:, unsure], float)
            finite = np.isfinite(part)
            low[unsure] = np.minimum(low[unsure], part.min(0, where=finite, initial=np.inf))
            high[unsure] = np.maximum(high[unsure], part.max(0, where=finite, initial=-np.inf))
            live |= high - low > _ROUNDING * np.maximum(np.abs(low), np.abs(high))
    mean = np.where(counts > 0, np.where(live, sums / np.maximum(counts, 1), low), np.nan)
    return live, mean, counts == allowed.sum()


def _any_finite(values: Any) -> Any:
    """In each row."""
    finite = np.isfinite(values)
    return finite.any(axis=1) if finite.any() else False

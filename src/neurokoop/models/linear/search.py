"""Line searches over a setting, by any loss."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

WORTH_A_COMPONENT = 2e-3
"""Losses are mean logarithms of error, so this is the relative gain that a change must bring."""


def rank_grid(most: int) -> list[int]:
    return sorted({*(round(2**power) for power in np.arange(0, np.log2(most), 0.5)), most})


def best_rank(loss: Callable[[int], float], most: int, patience: int = 4) -> int:
    """The smallest rank that forecasts nearly as well as the best."""
    tried = while_improving(rank_grid(most), loss, patience)
    # Noise-free data are forecast well only with every component.
    good = min(loss(rank) for rank in [*tried, most]) + WORTH_A_COMPONENT
    high = next(rank for rank in [*tried, most] if loss(rank) <= good)
    low = max((rank for rank in tried if rank < high), default=0)
    while high - low > max(1, high // 16):
        middle = (low + high) // 2
        low, high = (low, middle) if loss(middle) <= good else (middle, high)
    return int(high)


def downhill(line: Sequence[Any], start: int, loss: Callable[[Any], float]) -> Any:
    """The best point of those that are reached from ``line[start]`` without a clear rise."""
    best = line[start]
    for side in (line[start + 1 :], line[:start][::-1]):
        best = min(while_improving([best, *side], loss, patience=1), key=loss)
    return best


def while_improving(line: Iterable[Any], loss: Callable[[Any], float], patience: int) -> list:
    """The points of ``line``, until ``patience`` in a row are clearly worse than the best."""
    tried, best, worse = [], np.inf, 0
    for point in line:
        tried.append(point)
        best = min(best, loss(point))
        worse = worse + 1 if loss(point) > best + WORTH_A_COMPONENT else 0
        if worse == patience:
            break
    return tried

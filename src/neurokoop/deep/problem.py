"""Everything that training one model needs, as plain arrays."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Floats, Ints
from .network import Network, Weights
from .series import Series


@dataclass(frozen=True)
class Schedule:
    """Models with equal schedules and shapes can be trained as one batch."""

    network: Network
    horizon: int
    windows: int
    """In each step of Adam."""
    steps: int
    """The most steps of Adam."""
    finish: int
    """The most second-order steps."""


@dataclass(frozen=True, eq=False)
class Problem:
    schedule: Schedule
    series: Series
    training: tuple[Ints, Ints]
    held_out: tuple[Ints, Ints]
    learned: Weights
    fixed: Weights
    emphasis: Floats
    """The weights of reconstruction, linearity and prediction."""
    learning_rate: float
    seed: int
    block_order: tuple[int, ...] = ()
    """For stepwise training, the blocks from the most important on."""

    @property
    def size(self) -> int:
        return sum(np.size(weight) for weight in self.learned.values())

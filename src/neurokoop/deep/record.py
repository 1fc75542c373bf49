"""The state of one model's training: enough to resume it, and to know when to stop."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..numerics.arrays import Floats
from .network import Weights

STAGES = ("start", "stepwise", "adam", "second-order")

# Errors are shares of variance. Below this there is nothing left that anyone could use.
_EXACT = 5e-10
# The best of many noisy checks flatters itself, so the start is given up only for this gain.
_WORTH_LEAVING_THE_START = 0.98
_DECISIVE = 0.5
_PROGRESS = 0.995


@dataclass
class Record:
    learned: Weights
    best: Weights
    start_errors: Floats
    """Held out, of the untrained model: over the horizon, and one step ahead."""
    best_error: float = np.inf
    moments: Any = None
    stage: int = 0
    """Counts the stepwise stages, then Adam, then the finish."""
    round: int = 0
    stage_error: float = np.inf
    stale: int = 0
    """Rounds since this stage last made progress."""
    damping: float = np.nan
    history: list[tuple[float, ...]] = field(default_factory=list)
    """Rows of stage, steps in it, loss and held-out error."""

    @property
    def exact(self) -> bool:
        return min(self.best_error, self.start_errors[0]) < _EXACT

    def note(self, stage: str, steps: int, loss: float, errors: Floats) -> None:
        """Take in the held-out errors of ``learned``, at the end of a round."""
        self.round += 1
        self.history.append((STAGES.index(stage), steps, loss, errors[0]))
        self.stale = 0 if errors[0] < _PROGRESS * self.stage_error else self.stale + 1
        if not self.stale:
            self.stage_error = float(errors[0])
        mean, first = self.start_errors
        # A modest gain over the horizon must not be bought with worse forecasts one step ahead.
        needed = _WORTH_LEAVING_THE_START if errors[1] <= first else _DECISIVE
        better = errors[0] < needed * mean
        if (
            stage != "stepwise"
            and (better or not np.isfinite(mean))
            and errors[0] < self.best_error
        ):
            self.best, self.best_error = self.learned, float(errors[0])

    def next_stage(self) -> None:
        self.stage += 1
        self.round, self.stale, self.stage_error = 0, 0, np.inf

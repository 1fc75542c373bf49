"""Mori's projection: a Markov term, and the memory that unobserved variables leave."""

from typing import Annotated, Self

from pydantic import Field

from ...numerics.arrays import Floats
from ...numerics.recurrence import spectral_radius
from .estimator import ShrunkEstimator, lag_weights

# Each step adds to the fade, so the last one leaves the Markov operator alone.
_STABILIZING_FADES = (0.0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.5, 1.0)


class MoriZwanzig(ShrunkEstimator):
    """``g(t + 1) = sum_k K[k] g(t - k) + W(t)``, for ``k`` from 0 to ``memory``.

    ``K[0]`` is DMD's operator, and gives the spectrum. The others measure what the observed
    channels miss. This explains the dynamics; ``VAR`` forecasts them better.
    """

    name = "mori-zwanzig"
    positional = ("memory",)

    memory: Annotated[int, Field(strict=True, ge=0)]
    """How many past samples the memory reaches back: 0 or more."""

    @property
    def history_length(self) -> int:
        return self.memory + 1

    def _operators(self, coefficients: Floats, fade: float) -> Floats:
        # ahead[k] = C(k + 1) inv(C(0)), so K[k] = ahead[k] - sum_{j<k} K[j] ahead[k - 1 - j].
        ahead = coefficients[0].transpose(1, 2, 0)
        operators = ahead.copy()
        for order in range(1, len(ahead)):
            operators[order:] -= operators[order - 1] @ ahead[:-order]
        return operators * lag_weights(len(ahead), fade)[:, None, None]

    def _stabilized(self, coefficients: Floats) -> Self:
        # Cutting a memory short can give it growing roots that the data do not have.
        operators = self._operators(coefficients, 0.0)
        allowed = max(1.0, spectral_radius(operators[:1])) + 1e-9
        least = float(self.fade or 0)
        for extra in _STABILIZING_FADES:
            fade = least + extra * (1 - least)
            faded = operators * lag_weights(len(operators), fade)[:, None, None]
            if spectral_radius(faded) <= allowed:
                break
        return self.replace(fade=fade)

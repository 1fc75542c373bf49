"""What is kept of the models of many windows: enough for their features."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Complexes, Floats
from ..numerics.threads import in_threads

_VALUES_PER_BATCH = 2**17


@dataclass(frozen=True)
class WindowFits:
    """Recurrences of one shape, with the window first in every array but ``metric``."""

    operators: Floats | Complexes
    """``(window, order, latent, latent)``."""
    force: Floats
    """The covariance of what drives each step."""
    metric: Floats
    """``z @ metric @ z`` is a state's squared size in the channels."""
    eigenvalues: Complexes
    norms: Floats
    """The root mean square of each operator's term."""
    error: Floats
    """The variance of the one-step error, summed over channels."""
    variance: Floats
    """That of the data."""

    def density(self, cycles: Floats) -> Floats:
        """The power of each model per cycle a sample, summed over channels, at frequencies
        ``(frequency,)`` or ``(window, frequency)`` from 0 to one half."""
        count, order, size, _ = self.operators.shape
        turns = np.exp(-2j * np.pi * cycles)[..., None].repeat(order, axis=-1).cumprod(axis=-1)
        step = max(_VALUES_PER_BATCH // (cycles.shape[-1] * size**2), 1)

        def power(begin: int) -> Floats:
            rows = slice(begin, begin + step)
            flat, force = self.operators[rows].reshape(-1, order, size**2), self.force[rows]
            inverse = -(turns if cycles.ndim == 1 else turns[rows]) @ flat
            # An undamped mode, met exactly, would make this singular.
            inverse[..., :: size + 1] += 1 + 1e-13
            if size == 1:
                return (force * self.metric / np.abs(inverse) ** 2)[..., 0]
            transfer = np.linalg.inv(inverse.reshape(len(flat), -1, size, size))
            driven = (transfer.reshape(len(flat), -1, size) @ force).reshape(transfer.shape)
            # The metric is real, so it can act on real and imaginary parts side by side.
            seen = self.metric @ transfer.view(float)
            return np.vecdot(
                *(each.reshape(*inverse.shape[:2], -1) for each in (seen, driven.view(float)))
            )

        return 2 * np.concatenate(list(in_threads(power, range(0, count, step))))

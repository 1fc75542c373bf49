"""What is kept of the models of many windows: enough for their features."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Complexes, Floats

_VALUES_PER_BATCH = 2**20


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
        powers = []
        for begin in range(0, count, step):
            rows = slice(begin, begin + step)
            flat = self.operators[rows].reshape(-1, order, size**2)
            feedback = (turns if cycles.ndim == 1 else turns[rows]) @ flat
            # An undamped mode, met exactly, would make this singular.
            inverse = (1 + 1e-13) * np.eye(size) - feedback.reshape(len(flat), -1, size, size)
            if size == 1:
                powers.append(
                    (self.force[rows] * self.metric / np.abs(inverse[..., 0]) ** 2)[..., 0]
                )
            else:
                transfer = np.linalg.inv(inverse)
                driven = (transfer.reshape(len(flat), -1, size) @ self.force[rows]).reshape(
                    transfer.shape
                )
                powers.append((self.metric @ driven * transfer.conj()).real.sum(axis=(2, 3)))
        return 2 * np.concatenate(powers)

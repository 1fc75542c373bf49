"""Each person's dynamics along the group's modes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..data.spectrum import Spectrum
from ..numerics.arrays import Bools, Complexes, Floats, Ints
from ..numerics.recurrence import eigenvectors, mode_power
from .base import Model

_ALWAYS_TOGETHER = 1e-3
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class GroupModes:
    """The group's left and right eigenvectors, in the order of its spectrum."""

    spectrum: Spectrum
    left: Complexes
    right: Complexes

    @classmethod
    def of(cls, group: Model) -> Self:
        from scipy.optimize import linear_sum_assignment

        values, left, right = eigenvectors(*group.linearization[:2])
        order = linear_sum_assignment(np.abs(group.spectrum.eigenvalues[:, None] - values))[1]
        return cls(group.spectrum, left[order], right[:, order])

    def aligned(self, model: Model) -> Model:
        """``model``, with the group's modes as its spectrum, at the eigenvalues ``w^H A v``."""
        step, covariance, readout = model.linearization
        real = self.spectrum.eigenvalues.imag == 0
        values = np.einsum("ms,sm->m", self.left @ step, self.right)
        newest, metric = self.right[-len(readout) :], readout @ readout.T
        power = mode_power(self.left, newest, metric, covariance, real)
        # Members of a pair are exact conjugates, of which the first has its row in the table.
        second = np.flatnonzero(self.spectrum.eigenvalues.imag < 0)
        values = values.real + 1j * np.where(real, 0, np.maximum(np.abs(values.imag), 1e-300))
        values[second] = values[second - 1].conj()
        spectrum = Spectrum(values, self.spectrum.modes, power, model.dt)
        return replace(model, aligned=spectrum.packed())

    def sets(self, steps: Sequence[Floats]) -> "ModeSets":
        """Given people's unshrunk step matrices.

        Two modes cannot be told apart if the uncertainty in the group's operator couples them
        by more than their eigenvalues differ; only their mean is then well defined.
        """
        from scipy.sparse.csgraph import connected_components

        values, rows = self.spectrum.eigenvalues, self.spectrum.distinct
        error = np.zeros((len(values), len(values)))
        if len(steps) > 1:
            coupled = [self.left @ each @ self.right for each in steps]
            error = np.std(coupled, axis=0, ddof=1) / np.sqrt(len(steps))
        near = np.maximum(_STANDARD_ERRORS * np.sqrt(error * error.T), _ALWAYS_TOGETHER)
        labels = connected_components(np.abs(values[:, None] - values) < near)[1]
        # The second member of a pair follows the first.
        conjugates = labels[np.arange(len(values)) + (values.imag > 0)]
        _, firsts, places = np.unique(labels[rows], return_index=True, return_inverse=True)
        return ModeSets(firsts[places], (labels != conjugates)[rows])


class ModeSets(NamedTuple):
    """For each row of the group's spectrum."""

    first: Ints
    """The first row of the nearly equal modes that it is among."""
    turning: Bools
    """Whether those can be told from their conjugates, so that their mean has a frequency."""

    def merged(self, spectrum: Spectrum) -> dict[str, np.ndarray]:
        """Columns like ``to_frame``'s with a row per set, named as in ``3+5``: that of its mean
        eigenvalue, with the sum of its power."""
        firsts = np.unique(self.first)
        member, values = self.first == firsts[:, None], spectrum.eigenvalues[spectrum.distinct]
        weights = member * (1.0 + (values.imag > 0))
        mean = weights @ np.where(self.turning, values, values.real) / weights.sum(axis=1)
        power = member @ spectrum.power[spectrum.distinct]
        together = Spectrum(mean, np.empty((0, len(mean)), complex), power, spectrum.dt)
        names = ["+".join(str(row + 1) for row in np.flatnonzero(each)) for each in member]
        return {"mode": np.array(names, object), **together.columns()}

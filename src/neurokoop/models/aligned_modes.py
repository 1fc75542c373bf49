"""Each person's dynamics along the group's modes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.spectrum import Spectrum
from ..numerics.arrays import Complexes, Ints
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
        power = mode_power(self.left, readout.T @ self.right[-len(readout) :], covariance, real)
        # Members of a pair are exact conjugates, of which the first has its row in the table.
        second = np.flatnonzero(self.spectrum.eigenvalues.imag < 0)
        values = values.real + 1j * np.where(real, 0, np.maximum(np.abs(values.imag), 1e-300))
        values[second] = values[second - 1].conj()
        spectrum = Spectrum(values, self.spectrum.modes, power, model.dt)
        return replace(model, aligned=spectrum.packed())

    def sets(self, people: Sequence[Model]) -> Ints:
        """For each row of the spectrum, the first row of the nearly equal modes that it is among.

        Two modes cannot be told apart if the uncertainty in the group's operator couples them
        by more than their eigenvalues differ; only their mean is then well defined.
        """
        from scipy.sparse.csgraph import connected_components

        rows = self.spectrum.distinct
        left, right, values = self.left[rows], self.right[:, rows], self.spectrum.eigenvalues[rows]
        error = np.zeros((len(values), len(values)))
        if len(people) > 1:
            coupled = [left @ each.linearization[0] @ right for each in people]
            error = np.std(coupled, axis=0, ddof=1) / np.sqrt(len(people))
        near = np.maximum(_STANDARD_ERRORS * np.sqrt(error * error.T), _ALWAYS_TOGETHER)
        labels = connected_components(np.abs(values[:, None] - values) < near)[1]
        return np.unique(labels, return_index=True)[1][labels]


def merged(spectrum: Spectrum, sets: Ints) -> dict[str, np.ndarray]:
    """Columns like ``to_frame``'s with a row per set, named as in ``3+5``: that of its mean
    eigenvalue, with the sum of its power."""
    firsts = np.unique(sets)
    member = sets == firsts[:, None]
    values = spectrum.eigenvalues[spectrum.distinct]
    weights = member * (1.0 + (values.imag > 0))
    mean = weights @ values / weights.sum(axis=1)
    together = Spectrum(
        mean,
        np.empty((0, len(mean)), complex),
        member @ spectrum.power[spectrum.distinct],
        spectrum.dt,
    )
    names = ["+".join(str(row + 1) for row in np.flatnonzero(each)) for each in member]
    return {"mode": np.array(names, object), **together.columns()}

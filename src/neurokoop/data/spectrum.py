"""The modes of a model: how fast each turns and decays, its pattern, and its share of the data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..numerics.arrays import Bools, Complexes, Floats, unit_if_zero

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """Modes, strongest first. The two members of a conjugate pair stand side by side."""

    eigenvalues: Complexes
    """Per sample."""
    modes: Complexes
    """``(channel, mode)``, each of unit length; zero in dead channels."""
    power: Floats
    """The variance of each mode's part of the data, summed over channels. Both members of a
    pair hold that of the pair."""
    dt: float

    @classmethod
    def ordered(
        cls, eigenvalues: Complexes, patterns: Complexes, power: Floats, dt: float
    ) -> "Spectrum":
        """Sort and normalise the eigenpairs of a real system."""
        leading = np.flatnonzero(eigenvalues.imag >= 0)
        leading = leading[np.argsort(-power[leading], kind="stable")]
        rows = patterns.T[leading]
        # Turn each pattern to be as real as it can, with its largest weight positive.
        turn = np.exp(-0.5j * np.angle(np.einsum("mc,mc->m", rows, rows)))
        rows *= (turn / unit_if_zero(np.sqrt(np.vecdot(rows, rows).real)))[:, None]
        largest = rows.real[np.arange(len(leading)), np.abs(rows.real).argmax(axis=1)]
        rows[largest < 0] *= -1

        members = np.repeat(np.arange(len(leading)), 1 + (eigenvalues[leading].imag > 0))
        second = np.append(False, np.diff(members) == 0)
        values, rows = eigenvalues[leading][members], rows[members]
        values[second], rows[second] = values[second].conj(), rows[second].conj()
        arrays = (values, rows.T, power[leading][members])
        for array in arrays:
            array.flags.writeable = False
        return cls(*arrays, dt)

    @property
    def rates(self) -> Complexes:
        """``log(eigenvalues) / dt``: growth rate plus ``i`` times angular frequency, per second."""
        rates = np.empty_like(self.eigenvalues)
        with np.errstate(divide="ignore"):
            rates.real = np.log(np.abs(self.eigenvalues)) / self.dt
        # Adding zero clears negative zeros, whose angle would be pi.
        rates.imag = np.angle(self.eigenvalues + 0.0) / self.dt
        return rates

    @property
    def distinct(self) -> Bools:
        """Marks the modes with a row in ``to_frame``: real ones, and the first of each pair."""
        return self.eigenvalues.imag >= 0

    def pattern(self, index: int) -> Complexes:
        """The mode of that row of ``to_frame``."""
        return self.modes[:, np.flatnonzero(self.distinct)[index]]

    def to_frame(self) -> "pd.DataFrame":
        """A row per real mode or conjugate pair, strongest first."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def columns(self) -> dict[str, Floats]:
        rates = self.rates[self.distinct]
        with np.errstate(divide="ignore"):
            timescale = np.where(rates.real == 0, np.inf, -1 / rates.real)
        return {
            "frequency_hz": np.abs(rates.imag) / (2 * np.pi),
            "growth_rate": rates.real,
            "timescale_s": timescale,
            "power": self.power[self.distinct],
        }

    def packed(self) -> Floats:
        """As one real array, for a model file."""
        return np.ascontiguousarray(np.vstack([self.eigenvalues, self.power, self.modes])).view(
            float
        )

    @classmethod
    def unpacked(cls, packed: Floats, dt: float) -> "Spectrum":
        rows = packed.view(complex)
        return cls(rows[0], rows[2:], rows[1].real, dt)

    def __repr__(self) -> str:
        return f"Spectrum(dt={self.dt:g} s)\n{self.to_frame().to_string(max_rows=20)}"

"""White noise that has been through the same filters as a recording."""

import numpy as np
from scipy.fft import dct, idct

from ..data.recording import Recording
from ..numerics.arrays import Floats
from ..preprocess.clean import Band
from .prefilter import Prefilter

_PASSING = 0.1
_ROUNDING = 1e-6


class FilteredNoise:
    """Draws recordings with no dynamics of their own, but like ``recording`` in every other way.

    The noise is white in time until it meets ``prefilter``. It has the recording's runs,
    censoring and dead channels, and the covariance between channels that the recording has
    within the pass band and ``band``. Without that covariance a model of low rank would
    see little of the noise, and the null would be far too easy to beat.
    """

    def __init__(self, recording: Recording, prefilter: Prefilter, band: Band | None) -> None:
        self._recording, self._prefilter = recording, prefilter
        survey = recording.survey
        pieces = [recording.read(run)[survey.valid[run]][:, survey.live] for run in recording.runs]
        if len(pieces) * 16 < len(recording):
            pieces = [piece - piece.mean(axis=0) for piece in pieces if len(piece)]
        values = np.concatenate(pieces)
        values = values - values.mean(axis=0)
        cycles = _cycles(len(values))
        passing = self._passing(cycles, band)
        passing[0] = False
        if passing.sum() < 2:
            passing[1:] = True
        # The pass band alone, resampled so that white noise there would have independent samples.
        self._samples = idct(dct(values, axis=0, norm="ortho")[passing], axis=0, norm="ortho")
        self._order = np.argsort(~self._passing(_cycles(len(recording)), band), kind="stable")

    def draw(self, random: np.random.Generator) -> Recording:
        recording, samples = self._recording, self._samples
        count, survey = len(recording), recording.survey
        # Shuffling samples and flipping their signs keeps their covariance, and nothing else.
        shuffles = [
            dct(
                random.permutation(samples) * random.choice([-1.0, 1.0], (len(samples), 1)),
                axis=0,
                norm="ortho",
            )
            for _ in range(-(-count // len(samples)))
        ]
        coefficients = np.empty((count, samples.shape[1]))
        coefficients[self._order] = np.concatenate(shuffles)[:count]
        coefficients *= np.sqrt(self._prefilter.gain(_cycles(count)))[:, None]
        noise = idct(coefficients, axis=0, norm="ortho")
        noise += _ROUNDING * noise.std(axis=0) * random.standard_normal(noise.shape)
        values = np.tile(survey.mean, (count, 1))
        values[:, survey.live] += noise
        return recording.replace(values=values, valid=recording.valid)

    def _passing(self, cycles: Floats, band: Band | None) -> np.ndarray:
        low, high = band or (None, None)
        hertz = cycles / self._recording.dt
        within = (hertz >= (low or 0)) & (hertz <= (high or np.inf))
        return within & (self._prefilter.gain(cycles) > _PASSING)


def _cycles(count: int) -> Floats:
    """The frequency of each coefficient of a cosine transform, in cycles per sample."""
    return np.arange(count) / (2 * count)

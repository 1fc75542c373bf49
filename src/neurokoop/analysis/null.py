"""White noise that has been through the same filters as a recording."""

import numpy as np

from ..data.recording import Recording
from ..numerics.arrays import Floats
from ..preprocess.clean import Band
from ..preprocess.steps import from_last_spectrogram, steps_of
from .prefilter import Prefilter

_PASSING = 0.1
_ROUNDING = 1e-6
_MOST_SENSORS = 8


def noise_like(
    recording: Recording, prefilter: Prefilter, band: Band | None
) -> "FilteredNoise | SpectrogramNoise":
    """A source of recordings that have been through the same steps, and have no dynamics."""
    if from_last_spectrogram(recording.cleaning):
        return SpectrogramNoise(recording)
    return FilteredNoise(recording, prefilter, band)


class SpectrogramNoise:
    """Draws the spectrogram of white noise, with the windows, runs and censoring of one."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def draw(self, random: np.random.Generator) -> Recording:
        recording = self._recording
        records = from_last_spectrogram(recording.cleaning)
        spectrogram, *later = steps_of(records)
        dt, sensors = records[0]["dt"], min(records[0]["sensors"], _MOST_SENSORS)
        length, hop = round(records[0]["window_s"] / dt), max(round(recording.dt / dt), 1)
        noise = random.standard_normal((length + hop * (len(recording) - 1), sensors))
        spectra = spectrogram.replace(step_s=hop * dt).apply(Recording(noise, dt))
        values = spectra.values[:, : recording.n_channels]
        drawn = recording.replace(
            values=np.where(recording.survey.live, values, 0), valid=recording.valid
        )
        for step in later:
            drawn = step.replace(resample_hz=None, reject=None).apply(drawn)
        return drawn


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
        pieces = [recording.read(run).compress(survey.valid[run], 0) for run in recording.runs]
        if not survey.live.all():
            pieces = [piece.compress(survey.live, 1) for piece in pieces]
        if len(pieces) * 16 < len(recording):
            pieces = [piece - piece.mean(axis=0) for piece in pieces if len(piece)]
        values = np.concatenate(pieces)
        values -= values.mean(axis=0)
        self._samples, self._order = values, None
        if prefilter.band or band:
            from scipy.fft import dct, idct

            passing = self._passing(_cycles(len(values)), band)
            passing[0] = False
            if passing.sum() < 2:
                passing[1:] = True
            # The pass band alone, resampled so that white noise there has independent samples.
            self._samples = idct(dct(values, axis=0, norm="ortho")[passing], axis=0, norm="ortho")
            self._order = np.argsort(~self._passing(_cycles(len(recording)), band), kind="stable")

    def draw(self, random: np.random.Generator) -> Recording:
        recording, samples = self._recording, self._samples
        count, survey = len(recording), recording.survey
        # Shuffling samples and flipping their signs keeps their covariance, and nothing else.
        shuffles = [
            random.permutation(samples) * random.choice([-1.0, 1.0], (len(samples), 1))
            for _ in range(-(-count // len(samples)))
        ]
        if self._order is None:
            noise = np.concatenate(shuffles)[:count]
        else:
            from scipy.fft import dct, idct

            coefficients = np.empty((count, samples.shape[1]))
            spectra = dct(np.array(shuffles), axis=1, norm="ortho", overwrite_x=True)
            coefficients[self._order] = spectra.reshape(-1, samples.shape[1])[:count]
            coefficients *= np.sqrt(self._prefilter.gain(_cycles(count)))[:, None]
            noise = idct(coefficients, axis=0, norm="ortho", overwrite_x=True)
            noise += _ROUNDING * noise.std(axis=0) * random.standard_normal(noise.shape)
        values = np.tile(survey.mean, (count, 1))
        values[:, slice(None) if survey.live.all() else survey.live] += noise
        return recording.replace(values=values, valid=recording.valid)

    def _passing(self, cycles: Floats, band: Band | None) -> np.ndarray:
        low, high = band or (None, None)
        hertz = cycles / self._recording.dt
        within = (hertz >= (low or 0)) & (hertz <= (high or np.inf))
        return within & (self._prefilter.gain(cycles) > _PASSING)


def _cycles(count: int) -> Floats:
    """The frequency of each coefficient of a cosine transform, in cycles per sample."""
    return np.arange(count) / (2 * count)

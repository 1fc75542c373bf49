"""Log power by frequency, as a recording of its own."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveFloat, field_validator

from ..data.layout import Layout, as_recordings
from ..data.recording import Recording
from ..numerics.arrays import Floats, Ints, split_by
from ..numerics.memory import require_memory
from ..numerics.threads import in_threads
from ..settings import Settings
from .clean import Band, checked_band

_VALUES_PER_BATCH = 2**18


class Spectrogram(Settings):
    """The natural logarithm of power density in Hann windows, averaged over live sensors.

    The result has a channel per frequency and a sample per window. A window that holds a censored
    sample is censored, and none spans two runs. Overlapping windows make even white noise
    predictable; ``evaluate``'s null goes through the same windows.
    """

    positional = ("window_s", "step_s", "band")

    window_s: PositiveFloat
    """The length of a window in seconds, above 0. Frequencies lie 1 / window_s apart."""
    step_s: PositiveFloat
    """Seconds between windows, above 0; rounded to whole samples."""
    band: Band | None = None
    """The frequencies to keep, (low, high) in hertz, both included; None leaves a side open."""

    @field_validator("band")
    @classmethod
    def _check_band(cls, band: Band | None) -> Band | None:
        return checked_band(band)

    def apply(self, recording: Recording) -> Recording:
        layout, dt = Layout.shared_by(as_recordings(recording)), recording.dt
        length, hop = round(self.window_s / dt), round(self.step_s / dt)
        if length < 4 or hop < 1:
            raise ValueError(
                f"{self!r} needs four samples in a window and one in a step, and dt is {dt:g} s"
            )
        runs = [np.arange(run.start, run.stop - length + 1, hop) for run in recording.runs]
        runs = [each for each in runs if len(each)]
        if not runs:
            raise ValueError(f"window_s={self.window_s:g} is longer than every run")
        hertz, (low, high) = np.fft.rfftfreq(length, dt), self.band or (None, None)
        if max(low or 0, high or 0) > 0.5 / dt * (1 + 1e-9):
            raise ValueError(
                f"band={self.band} Hz is beyond the Nyquist frequency, {0.5 / dt:g} Hz"
            )
        # Each window's mean is removed, so nothing is left to measure at zero.
        kept = (hertz >= max(low or 0, hertz[1]) * (1 - 1e-9)) & (
            hertz <= (high or np.inf) * (1 + 1e-9)
        )
        if not kept.any():
            raise ValueError(f"band={self.band} holds no frequency: they are {hertz[1]:g} Hz apart")

        starts = np.concatenate(runs)
        require_memory(len(starts) * kept.sum(), f"{len(starts)} spectra", "lengthen step_s")
        valid = np.isin(starts, recording.windows(length))
        taper = np.hanning(length + 1)[:-1]
        sides = np.where(2 * np.arange(len(hertz)) == length, 1, 2)[kept]
        values, rows = np.full((len(starts), kept.sum()), np.nan), np.flatnonzero(valid)
        columns = layout.live_columns_in(recording)
        reach = max(_VALUES_PER_BATCH // (length * layout.n_live), 1) * hop
        bins = slice(kept.argmax(), kept.argmax() + kept.sum())

        def samples_of(batch: Ints) -> tuple[Floats, Ints]:
            first, last = starts[batch[[0, -1]]]
            return recording.read(slice(first, last + length))[:, columns], starts[batch] - first

        batches = split_by(rows, starts[rows] // reach)
        powers = in_threads(partial(_log_power, taper, bins), map(samples_of, batches))
        for batch, power in zip(batches, powers, strict=True):
            values[batch] = power
        values += np.log(sides * dt / (taper @ taper))
        record = {"step": "spectrogram", **dict(self), "dt": dt, "sensors": layout.n_live}
        return Recording(
            values,
            hop * dt,
            channels=[f"{each:.6g} Hz" for each in hertz[kept]],
            valid=valid,
            run_starts=np.cumsum([0, *map(len, runs[:-1])]),
            inputs=None if recording.inputs is None else recording.inputs[starts + length // 2],
            cleaning=(*recording.cleaning, record),
            notes=recording.notes,
        )


def _log_power(taper: Floats, bins: slice, block: tuple[Floats, Ints]) -> Floats:
    """``(window, frequency)``, averaged over sensors."""
    samples, starts = block
    segments = sliding_window_view(np.ascontiguousarray(samples.T), len(taper), axis=1)[:, starts]
    segments -= segments.mean(axis=2, keepdims=True)
    segments *= taper
    spectra = np.fft.rfft(segments)[..., bins]
    power = np.square(spectra.real)
    power += np.square(spectra.imag)
    # A flat window has no logarithm, and so is censored.
    with np.errstate(divide="ignore"):
        return np.log(power, out=power).mean(axis=0)

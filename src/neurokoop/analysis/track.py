"""The features of a model in windows that slide along a recording."""

import numpy as np
import pandas as pd

from ..data.layout import Layout, as_recordings
from ..data.recording import Recording
from ..models.estimator import Estimator
from ..models.window_fits import WindowFits
from ..numerics.arrays import Floats, Ints
from ..preprocess.dropouts import without_dropouts
from ..preprocess.events import condition_rows
from ..progress import announce

BANDS = {"delta": (0.5, 4), "theta": (4, 8), "alpha": (8, 13), "beta": (13, 30), "gamma": (30, 45)}
"""In hertz. Gamma stops short of line noise."""

_POINTS_PER_BAND = 40
_TUNED_WINDOWS = 16
_AMPLE = 8
"""Samples in a window for each predictor."""
# Each window costs the cube of its number of modes.
_MOST_COMPONENTS, _MOST_MODES = 24, 128
_ROUNDING = 1e-15


def track(
    estimator: Estimator, recording: Recording, *, window_s: float, step_s: float | None = None
) -> pd.DataFrame:
    """Fit ``estimator`` to windows of ``window_s`` seconds, every ``step_s`` or half window.

    Windows lie within runs. Any ``"auto"`` is chosen once, so that all windows are alike; the
    choice is in ``attrs["estimator"]``. Dropouts, where the signal stands still, are censored.
    A window that is flat, or over half censored, has NaN.

    Returns
    -------
    A row per window: ``time_s``, its centre; ``instability``, the mean of the top tenth of the
    growth rates, per second; ``dominant_frequency_hz``, of the mode where the model's spectrum is
    highest; ``operator_norm_<k>``, the size of the term ``k`` samples back against the data's;
    ``self_coupling_<k>``, that operator's mean diagonal, which keeps the sign;
    ``log_residual_variance``; ``r2``, one step ahead within the window; and
    ``log_power_<band>``, of the model's own spectrum in each band below the Nyquist frequency.
    """
    (recording,) = as_recordings(recording)
    if not isinstance(estimator, Estimator):
        raise ValueError(f"track takes an estimator, such as VAR(lags=20), not {estimator!r}")
    recording = without_dropouts(recording)
    firsts, span = windows_along(recording, window_s, window_s / 2 if step_s is None else step_s)
    usable = _usable(recording, firsts, span, estimator.history_length)
    settled = settled_for_windows(estimator, [recording], span)
    live, parts = Layout.shared_by([recording]).n_live, []
    for numbers, fits in settled.fit_windows(recording, firsts[usable], span):
        parts.append((usable[numbers], _features(fits, recording.dt, live)))
        announce("Tracking", (numbers[-1] + 1) / len(usable))
    announce("Tracking", 1)
    if not parts:
        raise ValueError(f"no window has enough usable samples for {settled!r}: lengthen window_s")
    columns = {name: np.full(len(firsts), np.nan) for _, each in parts for name in each}
    for rows, features in parts:
        for name, values in features.items():
            columns[name][rows] = values
    table = pd.DataFrame({"time_s": (firsts + span / 2) * recording.dt, **columns})
    table.attrs["estimator"] = settled
    return table


def oscillates(table: pd.DataFrame, recording: Recording) -> bool:
    """Whether the model of a track has more than one number in its state, as a rhythm needs."""
    estimator = table.attrs["estimator"]
    return estimator.history_length * int(np.count_nonzero(recording.survey.live)) > 1


def window_conditions(
    table: pd.DataFrame, recording: Recording, events: pd.DataFrame, window_s: float
) -> pd.Series:
    """For each row of a track, the one condition that lasts throughout its window, if any."""
    span = round(window_s / recording.dt)
    firsts = (table["time_s"].to_numpy() / recording.dt - span / 2).round()
    within = pd.DataFrame(
        {
            name: np.searchsorted(rows, firsts + span) - np.searchsorted(rows, firsts) == span
            for name, rows in condition_rows(recording, events).items()
        }
    )
    return within.idxmax(axis=1).where(within.sum(axis=1) == 1)


def windows_along(recording: Recording, window_s: float, step_s: float) -> tuple[Ints, int]:
    """The first sample of each window, and their length."""
    if not (recording.dt / 2 < window_s < np.inf and recording.dt / 2 < step_s < np.inf):
        raise ValueError(
            f"window_s={window_s!r} and step_s={step_s!r} must each be at least one sample, "
            f"{recording.dt:g} s"
        )
    span, hop = round(window_s / recording.dt), max(step_s / recording.dt, 1)
    # Each start is rounded on its own, so that a step of a fraction of samples does not drift.
    firsts = np.concatenate(
        [
            run.start + np.arange(0, run.stop - run.start - span + 0.5, hop).round()
            for run in recording.runs
        ]
    )
    if not len(firsts):
        longest = max(run.stop - run.start for run in recording.runs) * recording.dt
        raise ValueError(f"window_s={window_s:g} is longer than the longest run, {longest:g} s")
    return firsts.astype(np.intp), span


def settled_for_windows(estimator: Estimator, recordings: list[Recording], span: int) -> Estimator:
    """``estimator``, with its open settings chosen on a few windows of ``span`` samples."""
    sample = []
    for recording in recordings:
        firsts = windows_along(recording, span * recording.dt, span * recording.dt / 2)[0]
        firsts = firsts[_usable(recording, firsts, span, estimator.history_length, strict=False)]
        count = min(-(-_TUNED_WINDOWS // len(recordings)), len(firsts))
        chosen = firsts[np.linspace(0, len(firsts) - 1, count).astype(int)]
        sample += [recording.crop(first, first + span) for first in chosen]
    sample = [each for each in sample if each.survey.live.any()] or recordings
    order = estimator.history_length - getattr(estimator, "delays", 1) + 1
    most = int(np.clip(_MOST_MODES // order, 1, _MOST_COMPONENTS))
    rank, live = getattr(estimator, "rank", None), np.count_nonzero(recordings[0].survey.live)
    size = min(live, most if rank == "auto" else rank if isinstance(rank, int) else live)
    if getattr(estimator, "shrink", 0) == "auto" and span >= _AMPLE * size * order:
        # Shrinkage would gain little here, and would differ between recordings with their
        # artefacts, so that their features could not be compared.
        estimator = estimator.replace(shrink=0.0)
    return estimator.settled_for(sample, most)


def _usable(
    recording: Recording, firsts: Ints, span: int, history: int, strict: bool = True
) -> Ints:
    """The windows in which at least half of the forecasts are usable."""
    possible = span - history
    if possible <= history:
        raise ValueError(
            f"a history of {history} samples needs windows of {2 * history + 1} and these have "
            f"{span}: lengthen window_s"
        )
    ends = np.searchsorted(recording.windows(history + 1), [firsts, firsts + possible])
    usable = np.flatnonzero(2 * (ends[1] - ends[0]) >= possible)
    if strict and not len(usable):
        raise ValueError(f"each of the {len(firsts)} windows is more than half censored")
    return usable


def _features(fits: WindowFits, dt: float, channels: int) -> dict[str, Floats]:
    variance = np.where(fits.variance > 0, fits.variance, np.nan)
    floor = _ROUNDING * variance
    growth = np.sort(np.log(np.maximum(np.abs(fits.eigenvalues), _ROUNDING)), axis=1) / dt
    # Sorting by imaginary part puts one of each pair, and any real modes, in the upper half.
    upper = np.sort(1j * fits.eigenvalues, axis=1) / 1j
    upper = upper[:, : (upper.imag >= 0).sum(axis=1).max()]
    cycles = np.abs(np.angle(upper)) / (2 * np.pi)
    peaks = np.take_along_axis(cycles, fits.density(cycles).argmax(axis=1)[:, None], axis=1)
    diagonals = fits.operators.diagonal(axis1=2, axis2=3).mean(axis=2).real
    features = {
        "instability": growth[:, -max(growth.shape[1] // 10, 1) :].mean(axis=1),
        "dominant_frequency_hz": peaks[:, 0] / dt,
        **{f"operator_norm_{k}": norms / np.sqrt(variance) for k, norms in enumerate(fits.norms.T)},
        **{f"self_coupling_{k}": each for k, each in enumerate(diagonals.T)},
        "log_residual_variance": np.log(np.maximum(fits.error, floor) / channels),
        "r2": 1 - fits.error / variance,
    }
    for band, (low, high) in BANDS.items():
        if (width := min(high * dt, 0.5) - low * dt) > 0:
            midpoints = low * dt + width * (np.arange(_POINTS_PER_BAND) + 0.5) / _POINTS_PER_BAND
            power = fits.density(midpoints).mean(axis=1) * width
            features[f"log_power_{band}"] = np.log(np.maximum(power, floor) / channels)
    return {name: np.where(np.isnan(variance), np.nan, each) for name, each in features.items()}

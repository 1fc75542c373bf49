"""Detrending, filtering, confound regression and standardizing, one run at a time."""

import warnings
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from ..data.layout import as_recordings
from ..data.recording import Recording
from ..data.values import real_array
from ..listing import listed
from ..numerics.arrays import Bools, Floats, column_sums, update_rows
from ..numerics.filters import ZeroPhaseFilter, bridge, zero_phase
from ..numerics.memory import require_memory
from ..settings import Settings, one_or_more
from .dropouts import without_dropouts
from .resample import resampled

Hertz = Annotated[float, Field(ge=0)]
Band = tuple[Hertz | None, Hertz | None]

_FEWEST_SAMPLES = 3
_ARTEFACT_RANGE, _LEAST_KEPT = 10, 0.05
# What is left of a channel, below this share of its raw size, is rounding error.
_NOTHING_LEFT = 1e-12


class Clean(Settings):
    """Within each run, in this order: re-reference, reject artefacts, detrend, filter, regress out
    confounds, resample and standardize.

    Censored samples are bridged by straight lines for the filter only: they stay censored, and
    hold NaN in the result. A run too short to clean is censored whole, with a warning.
    """

    positional = ("band", "detrend", "standardize")

    band: Band | None = None
    """The frequencies to keep, (low, high) in hertz; None leaves a side open."""
    detrend: bool = True
    """Whether to remove each run's mean and linear trend."""
    standardize: bool = True
    """Whether to give each channel zero mean and unit variance in each run."""
    notch_hz: Annotated[tuple[PositiveFloat, ...], one_or_more] = ()
    """Frequencies to remove, such as 50 for line noise, or (50, 100) with its harmonic."""
    average_reference: bool = False
    """Whether to subtract the mean of the live channels from each sample."""
    reject: PositiveFloat | None = None
    """Censor wherever a detrended and filtered channel exceeds this size, above 0, in the data's
    own units; and wherever the signal stands still."""
    reject_margin_s: NonNegativeFloat = 0.2
    """Seconds to censor on each side of a rejected sample: 0 or more."""
    resample_hz: PositiveFloat | None = None
    """The sampling rate to change to, in hertz: above 0."""

    @field_validator("band")
    @classmethod
    def _check_band(cls, band: Band | None) -> Band | None:
        return checked_band(band)

    def apply(self, recording: Recording, confounds: Any = None) -> Recording:
        """A cleaned copy. ``confounds`` has a row per sample, and is filtered as the data are."""
        (recording,) = as_recordings(recording)
        steps = (*recording.cleaning, {**vars(self), "dt": recording.dt})
        if self.average_reference and np.count_nonzero(recording.survey.live) < 2:
            raise ValueError("an average reference would leave nothing of a single live channel")
        if self.reject:
            recording = self._without_artefacts(without_dropouts(recording))
        if not self.resample_hz:
            return self._in_runs(recording, confounds, steps)
        filtered = self.replace(standardize=False)._in_runs(recording, confounds, steps)
        slower = resampled(filtered, self.resample_hz)
        return Clean(detrend=False)._in_runs(slower, None, steps) if self.standardize else slower

    def _without_artefacts(self, recording: Recording) -> Recording:
        from scipy.ndimage import maximum_filter1d

        assert self.reject
        probe, before = self.replace(detrend=True, standardize=False), recording.valid
        margin = min(round(self.reject_margin_s / recording.dt), len(recording))
        while True:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                values = probe._in_runs(recording, None, ()).values[:, recording.survey.live]
            size = np.nan_to_num(np.abs(values).max(axis=1))
            if size.max() <= self.reject:
                break
            # The worst go first, since a filter spreads them over samples that are sound.
            over = size > max(self.reject, size.max() / _ARTEFACT_RANGE)
            for run in recording.runs:
                over[run] = maximum_filter1d(over[run], 2 * margin + 1)
            if (recording.valid & ~over).sum() < _LEAST_KEPT * before.sum():
                raise ValueError(
                    f"reject={self.reject:g} would censor nearly everything, since the typical "
                    f"size is {np.median(size[size > 0]):.3g}: give it in the data's own units"
                )
            recording = recording.replace(valid=recording.valid & ~over)
        if not (rejected := np.count_nonzero(before & ~recording.valid)):
            return recording
        note = (
            f"{rejected} samples ({rejected / before.sum():.1%}) are rejected for their amplitude"
        )
        return recording.replace(notes=(*recording.notes, note))

    def _in_runs(self, recording: Recording, confounds: Any, steps: tuple) -> Recording:
        band_pass = self._filter(recording.dt)
        require_memory(
            5.0 * len(recording) * recording.n_channels,
            f"cleaning {len(recording)} samples of {recording.n_channels} channels",
            "clean it in parts",
        )
        valid, notes = recording.valid.copy(), list(recording.notes)
        nuisance = _confound_table(confounds, valid)
        if nuisance.size and (incomplete := valid & ~np.isfinite(nuisance).all(axis=1)).any():
            valid &= ~incomplete
            notes.append(f"{incomplete.sum()} samples are censored for a missing confound")
        spans, short = _spans(recording, valid, band_pass.padding + 1 if band_pass else 0)
        if short:
            notes.append(short)
            warnings.warn(short, stacklevel=2)

        live, level = recording.survey.live, recording.survey.mean
        columns = slice(None) if live.all() else np.flatnonzero(live)
        pieces = [
            self._clean_run(
                recording.read(span)[:, columns], nuisance[span], valid[span], band_pass
            )
            for span in spans
        ]
        if pieces[0].shape == (len(recording), len(live)):
            cleaned = pieces[0]
        else:
            cleaned = np.tile(np.where(live, np.nan, level), (len(recording), 1))
            for span, piece in zip(spans, pieces, strict=True):
                cleaned[span, columns] = piece
        if not valid.all():
            cleaned[~valid] = np.nan
        return recording.replace(values=cleaned, valid=valid, notes=notes, cleaning=steps)

    def _filter(self, dt: float) -> ZeroPhaseFilter | None:
        if self.band is None and not self.notch_hz:
            return None
        low, high = self.band or (None, None)
        check_below_nyquist((low, high), dt)
        check_below_nyquist(self.notch_hz, dt, "notch_hz")
        return zero_phase(low, high, self.notch_hz, dt)

    def _clean_run(
        self, raw: Floats, confounds: Floats, valid: Bools, band_pass: ZeroPhaseFilter | None
    ) -> Floats:
        channels = raw.shape[1]
        if self.average_reference:
            raw = np.where(valid[:, None], raw, 0)
            raw -= raw.mean(axis=1, keepdims=True)
        both = np.hstack([raw, confounds]) if confounds.size else raw
        rows = slice(None) if valid.all() else np.flatnonzero(valid)
        values = both[rows]
        # A few samples give the order of magnitude, which is all that is needed.
        negligible = _NOTHING_LEFT * np.abs(values[:: max(len(values) // 8, 1)]).max(axis=0)
        if band_pass:
            values = band_pass.apply(
                len(both), both.shape[1], lambda out: self._level(values, valid, out)
            )[rows]
        else:
            values = self._level(values, valid, np.empty(both.shape))[rows]
        if confounds.size:
            values = _residual(values[:, :channels], values[:, channels:], negligible[channels:])
        if self.standardize:
            update_rows(np.subtract, values, column_sums(values) / len(values))
            spread = np.sqrt(np.einsum("tc,tc->c", values, values) / len(values))
            gain = 1 / np.where(spread > negligible[:channels], spread, np.inf)
            update_rows(np.multiply, values, gain)
        if len(values) == len(raw):
            return values
        spaced = np.empty(raw.shape)
        spaced[rows] = values
        return spaced

    def _level(self, values: Floats, valid: Bools, out: Floats) -> Floats:
        """Write the valid ``values`` to their places in ``out``, detrended, and bridge the gaps."""
        known, gaps = np.flatnonzero(valid), np.flatnonzero(~valid)
        packed = np.empty(values.shape) if len(gaps) else out
        if self.detrend:
            ramp = known - known.mean()
            trends = np.array([np.ones(len(known)), ramp])
            # Two products with a vector take half the time of one with both.
            fit = np.array([trends[0] @ values / len(known), ramp @ values / (ramp @ ramp)])
            np.matmul(trends.T, fit, out=packed)
            np.subtract(values, packed, out=packed)
        else:
            packed[...] = values
        if len(gaps):
            out[known] = packed
            bridge(out, valid)
        return out


def checked_band(band: Any) -> Band | None:
    """``(low, high)`` with an open side as ``None``; ``None`` if both are."""
    if band is None:
        return None
    low, high = band
    if (low or 0) < 0 or (high is not None and high <= (low or 0)):
        raise ValueError(f"band={tuple(band)} must be (low, high) in hertz, with 0 <= low < high")
    return (low or None, high) if low or high else None


def check_below_nyquist(band: tuple[float | None, ...], dt: float, name: str = "band") -> None:
    if max((edge or 0 for edge in band), default=0) >= 0.5 / dt:
        raise ValueError(
            f"{name}={band} Hz reaches the Nyquist frequency, {0.5 / dt:g} Hz at dt={dt:g} s: "
            "lower it, or check that dt is in seconds"
        )


def _confound_table(confounds: Any, valid: Bools) -> Floats:
    if confounds is None:
        return np.empty((len(valid), 0))
    table = real_array(confounds)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or len(table) != len(valid):
        raise ValueError(
            f"confounds of shape {table.shape} need a row for each of the {len(valid)} samples"
        )
    return table[:, np.isfinite(table[valid]).any(axis=0)]


def _spans(recording: Recording, valid: Bools, shortest: int) -> tuple[list[slice], str]:
    """Each run from its first valid sample to its last. Censors, and names, those too short."""
    spans, short = [], []
    shortest = max(shortest, _FEWEST_SAMPLES)
    longest = 0
    for number, run in enumerate(recording.runs, 1):
        kept = np.flatnonzero(valid[run]) + run.start
        longest = max(longest, len(kept))
        if len(kept) >= shortest:
            spans.append(slice(kept[0], kept[-1] + 1))
        elif len(kept):
            short.append(number)
            valid[run] = False
    if not spans:
        raise ValueError(
            f"cleaning needs a run of {shortest} valid samples and the longest has {longest}"
        )
    note = (
        f"runs too short to clean (under {shortest} valid samples) are left out: "
        f"number {listed(short)} of {len(recording.runs)}"
    )
    return spans, note if short else ""


def _residual(values: Floats, confounds: Floats, negligible: Floats) -> Floats:
    confounds = confounds - confounds.mean(axis=0)
    spread = confounds.std(axis=0)
    confounds = confounds[:, spread > negligible] / spread[spread > negligible]
    axes, strengths, _ = np.linalg.svd(confounds, full_matrices=False)
    axes = axes[:, strengths > 1e-10 * strengths.max(initial=0)]
    if axes.shape[1] >= len(values) - 2:
        raise ValueError(
            f"{confounds.shape[1]} confounds leave nothing of a run of {len(values)} valid "
            "samples: use fewer confounds"
        )
    return values - axes @ (axes.T @ values)

"""The filter that a recording went through before it reached us, read off its spectrum."""

from dataclasses import dataclass

import numpy as np

from ..data.recording import Recording
from ..numerics.arrays import Floats, unit_if_zero
from ..preprocess.clean import Band, check_below_nyquist, checked_band
from ..preprocess.steps import from_last_spectrogram, steps_of

# A stop band has this share of the power just inside the pass band, or less ...
_EMPTY = 1e-4
# ... within this factor in frequency. No process of first or second order falls so steeply.
_REACH = 3.0
# Power in fewer bins than this is a spectral line, not a pass band.
_NARROWEST_BAND = 8
_SHORTEST_SEGMENT, _LONGEST_SEGMENT = 16, 4096
_SPECTRUM_VALUES = 2**22
_ORDERS = np.array([2, 3, 4, 5, 6, 8, 12, 20, 40, 200])
_LOWEST_FLOOR = 1e-12


@dataclass(frozen=True)
class Edge:
    """One side of a Butterworth filter run forward and backward."""

    cycles: float
    """The cut-off, in cycles per sample."""
    order: int
    """Positive for a low-pass, negative for a high-pass."""
    floor: float
    """The share of power left deep in the stop band."""

    def gain(self, cycles: Floats) -> Floats:
        return _gain(cycles, self.cycles, self.order) + self.floor


@dataclass(frozen=True)
class Prefilter:
    """A high-pass edge ``low`` and a low-pass edge ``high``; either may be absent."""

    low: Edge | None
    high: Edge | None
    dt: float

    @property
    def band(self) -> Band | None:
        """The pass band in hertz, or ``None`` if there is no filter."""
        low, high = (edge.cycles / self.dt if edge else None for edge in (self.low, self.high))
        return (low, high) if low or high else None

    def gain(self, cycles: Floats) -> Floats:
        """The share of power that passes, at frequencies in cycles per sample."""
        gains = [edge.gain(cycles) for edge in (self.low, self.high) if edge]
        return np.prod([np.ones(len(cycles)), *gains], axis=0)


def find_prefilter(recording: Recording, band: Band | None = None) -> Prefilter:
    """The filter with this ``band``; else with the empty stop bands of the spectrum.

    How steeply each side falls is always fitted to the spectrum.
    """
    if declared := checked_band(band):
        check_below_nyquist(declared, recording.dt)
    elif band is not None:
        return Prefilter(None, None, recording.dt)
    cycles, power = _mean_spectrum(recording)
    edges = []
    for side, direction in enumerate((-1, 1)):
        search = None if declared else _stop_band_search(cycles, power, direction)
        known = declared[side] if declared else _cleaned_edge(recording, side)
        if search is None and known:
            search = np.array([known * recording.dt])
        edges.append(None if search is None else _fitted_edge(cycles, power, search, direction))
    return Prefilter(edges[0], edges[1], recording.dt)


def in_hertz(band: Band, dt: float) -> str:
    return f"{band[0] or 0:.2g} to {band[1] or 0.5 / dt:.2g} Hz"


def _cleaned_edge(recording: Recording, side: int) -> float | None:
    """The tightest cut-off among our own earlier filters."""
    since = from_last_spectrogram(recording.cleaning)
    steps = steps_of(since[1:] if since else recording.cleaning)
    edges = [step.band[side] for step in steps if step.band]
    below_nyquist = (edge for edge in edges if edge and edge * recording.dt < 0.5)
    return (max, min)[side](below_nyquist, default=None)


def _gain(cycles: Floats, cutoff: Floats | float, order: Floats | int) -> Floats:
    ratio = np.tan(np.pi * np.clip(cycles, 1e-12, 0.5 - 1e-12)) / np.tan(np.pi * cutoff)
    return np.exp(-2 * np.logaddexp(0, 2 * order * np.log(ratio)))


def _mean_spectrum(recording: Recording) -> tuple[Floats, Floats]:
    """Welch's estimate over usable windows, every live channel weighted equally."""
    length = min(len(recording), _LONGEST_SEGMENT)
    while length >= _SHORTEST_SEGMENT:
        starts = recording.windows(length)
        stretches = np.count_nonzero(np.diff(starts) > 1) + bool(len(starts))
        if 2 * (len(starts) + stretches * (length - 1)) >= recording.valid.sum() > 0:
            break
        length = 2 ** int(np.log2(length - 1))
    else:
        return np.empty(0), np.empty(0)
    starts = starts[np.unique(starts // (length // 2), return_index=True)[1]]
    live = np.flatnonzero(recording.survey.live)
    live = live[:: -(-len(live) // 256)]
    starts = starts[:: -(-len(starts) * length * len(live) // _SPECTRUM_VALUES)]
    segments = np.stack([recording.read(slice(at, at + length))[:, live] for at in starts])
    taper = np.sin(np.pi * np.arange(length) / length) ** 2
    # Removing the tapered mean leaves nothing at zero frequency to leak.
    segments -= (taper / taper.sum() @ segments)[:, None]
    power = (np.abs(np.fft.rfft(segments * taper[:, None], axis=1)[:, 1:]) ** 2).mean(axis=0)
    power = (power / unit_if_zero(power.sum(axis=0))).mean(axis=1)
    cycles = np.fft.rfftfreq(length)[1:]
    # Pool neighbouring frequencies into at most a few hundred bins, which steadies one channel.
    firsts = np.unique(np.round(np.geomspace(1, len(power), 360)).astype(int)) - 1
    counts = np.diff(firsts, append=len(power))
    cycles, power = (np.add.reduceat(each, firsts) / counts for each in (cycles, power))
    return cycles, np.maximum(power, 1e-30 * power.max(initial=1e-250))


def _stop_band_search(cycles: Floats, power: Floats, direction: int) -> Floats | None:
    """The frequencies among which a cut-off lies, if the spectrum is empty beyond them."""
    if np.count_nonzero(power > _EMPTY * power.max(initial=0)) < _NARROWEST_BAND:
        return None
    # Walk from the pass band outward; a high-pass is a low-pass in the period.
    place = np.tan(np.pi * np.minimum(cycles, 0.499))[::direction] ** direction
    power, cycles = power[::direction], cycles[::direction]
    beyond = np.maximum.accumulate(power[::-1])[::-1]
    inner, outer = np.searchsorted(place, [place / _REACH, place * _REACH])
    # Warping crowds the top of the spectrum, where any smoothing has a zero: stay clear of it.
    for at in np.flatnonzero((outer < len(place)) & (np.arange(len(place)) - inner >= 3)):
        plateau = np.sort(power[inner[at] : at + 1])
        if cycles[outer[at]] < 0.47 and beyond[outer[at]] < _EMPTY * plateau[len(plateau) // 2]:
            ends = np.clip(cycles[[inner[at], outer[at]]] * [1, 1.1**direction], 1e-9, 0.49)
            return np.geomspace(ends[0], ends[1], 50)
    return None


def _fitted_edge(cycles: Floats, power: Floats, cutoffs: Floats, direction: int) -> Edge:
    """The cut-off and order that best fit the fall, on top of a power law of the signal's own."""
    middle, resolution = float(np.median(cutoffs)), cycles[:1]
    near = (cycles > middle / _REACH**2) & (cycles < middle * _REACH**2)
    # Start where the pass band does, in case its other side has a stop band too.
    outward = np.flatnonzero(near)[::direction]
    if len(outward) < 6:
        return Edge(middle, direction * int(_ORDERS[0]), _LOWEST_FLOOR)
    level = np.quantile(power[outward], 0.8)
    outward = outward[np.argmax(power[outward] >= level) :]
    cycles, relative = cycles[outward], power[outward] / level
    floor = float(np.clip(np.median(np.sort(relative)[:5]), _LOWEST_FLOOR, _EMPTY))

    # Forecasts feel the upper part of the fall; the depths hold leakage and rounding.
    depth = max(floor, 1e-6)
    orders = direction * _ORDERS
    passing = relative > 10 * depth
    trend = np.stack([np.ones(len(cycles)), np.log(cycles / middle)], axis=1) * passing[:, None]
    # Penalties on its level and slope keep the power law from standing in for the filter.
    penalty = np.array([0.2 * passing.sum() + 1e-9, 1.0])
    projection = trend @ np.linalg.inv(trend.T @ trend + np.diag(penalty))

    def costs(cutoffs: Floats) -> Floats:
        # The taper spreads a sixth of each bin's power to each neighbour.
        spread = np.abs(cycles + np.array([-1, 0, 1])[:, None] * resolution)
        gain = _gain(spread, cutoffs[:, None, None, None], orders[:, None, None])
        misfit = np.log(relative + depth) - np.log(np.array([1, 4, 1]) / 6 @ gain + 2 * depth)
        weights = misfit @ projection
        return ((misfit - weights @ trend.T) ** 2).sum(axis=-1) + weights**2 @ penalty

    if len(cutoffs) > 1:
        step = cutoffs[1] / cutoffs[0]
        cutoffs = cutoffs[costs(cutoffs).min(axis=1).argmin()] * step ** np.linspace(-1, 1, 33)
        cutoffs = np.minimum(cutoffs, 0.495)
    cost = costs(cutoffs)
    order = cost.min(axis=0).argmin()
    # A sheer edge fits equally well anywhere between two bins: take the middle.
    good = cost[:, order] < cost[:, order].min() + 1
    return Edge(float(np.median(cutoffs[good])), int(orders[order]), floor)

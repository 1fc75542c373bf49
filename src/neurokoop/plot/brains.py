"""Modes on a brain, on a scalp, and by network."""

import re
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.features import network_shares
from ..data.spectrum import Spectrum
from .parts import COLOURS, axes_or_new, phase_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ELECTRODE = re.compile(r"(fp|af|f|ft|fc|t|c|tp|cp|p|po|o|i)(z|\d{1,2})", re.IGNORECASE)
_FEWEST_ELECTRODES = 4


def brain_mode(spectrum: Spectrum, index: int, regions: Any, *, ax: Any = None) -> "Axes":
    """One row of ``spectrum.to_frame()`` on a glass brain: area is amplitude, and colour phase.

    ``regions`` has a row per channel: MNI centroids, or a table with ``x``, ``y`` and ``z``.
    """
    from nilearn.plotting import plot_markers

    ax, pattern = axes_or_new(ax), spectrum.pattern(index)
    points = np.asarray(regions[list("xyz")] if hasattr(regions, "columns") else regions, float)
    if points.shape != (len(pattern), 3):
        raise ValueError(
            f"regions of shape {points.shape} need x, y and z for {len(pattern)} channels"
        )
    shown = np.flatnonzero(np.isfinite(points).all(axis=1))
    shown = shown[np.argsort(np.abs(pattern[shown]))]
    amplitude = np.abs(pattern[shown]) / (np.abs(pattern[shown]).max() or 1)
    plot_markers(
        np.degrees(np.angle(pattern[shown])),
        points[shown],
        node_size=amplitude * min(120, 7000 / len(shown)),
        node_cmap=phase_colours(),
        node_vmin=-180,
        node_vmax=180,
        alpha=0.85,
        display_mode="lzr",
        axes=ax,
        figure=ax.figure,
        colorbar=False,
        node_kwargs={"linewidths": 0},
    )
    return ax


def has_scalp_positions(channels: Sequence[str] | None) -> bool:
    """Whether most channels are named as electrodes of the 10-20 system are."""
    found = sum(bool(_ELECTRODE.fullmatch(_bare(name))) for name in channels or ())
    return found >= max(_FEWEST_ELECTRODES, len(channels or ()) / 2)


def scalp_mode(
    spectrum: Spectrum, index: int, channels: Sequence[str], *, ax: Any = None
) -> "Axes":
    """One row of ``spectrum.to_frame()`` on a scalp: shade is amplitude, and arrows phase.

    Channels are placed by their names in the 10-05 system; others, and dead ones, are left out.
    """
    import mne

    ax, pattern = axes_or_new(ax), spectrum.pattern(index)
    montage = mne.channels.make_standard_montage("standard_1005")
    spelling = {name.casefold(): name for name in montage.ch_names}
    placed = {
        spelling.get(_bare(name).casefold()): at for at, name in enumerate(channels) if pattern[at]
    }
    placed.pop(None, None)
    if len(placed) < _FEWEST_ELECTRODES:
        raise ValueError(
            f"a scalp map needs {_FEWEST_ELECTRODES} live channels with names such as Cz"
        )
    info, values = (
        mne.create_info(list(placed), 1, "eeg").set_montage(montage),
        pattern[list(placed.values())],
    )
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        mne.viz.plot_topomap(
            np.abs(values), info, axes=ax, cmap="Oranges", vlim=(0, None), contours=0, show=False
        )
    sensors = next(each for each in ax.collections if len(each.get_offsets()) == len(values))
    turns = values / np.abs(values)
    ax.quiver(
        *np.transpose(sensors.get_offsets()),
        turns.real,
        turns.imag,
        pivot="middle",
        scale=16,
        width=0.008,
    )
    return ax


def networks(spectrum: Spectrum, index: int, labels: Sequence[Any], *, ax: Any = None) -> "Axes":
    """One mode's share by network, as bars; a tick marks each network's share of the channels."""
    import pandas as pd

    ax, shares = axes_or_new(ax), network_shares(spectrum, labels).iloc[index]
    sizes = pd.Series(list(labels)).fillna("other").value_counts(normalize=True)[shares.index]
    places = -np.arange(len(shares))
    ax.barh(places, 100 * shares, color=COLOURS[0], alpha=0.8)
    ax.plot(100 * sizes, places, "k|", markersize=7)
    ax.set_yticks(
        places, [str(name)[:16] for name in shares.index], fontsize="small", parse_math=False
    )
    ax.set(xlabel="share of the mode (%)")
    return ax


def _bare(name: str) -> str:
    """``EEG Fp1-REF`` and ``Fp1.`` are ``Fp1``."""
    return re.sub(r"^EEG[ _]|-(REF|LE|A1|A2|AVG)$|\.+$", "", name.strip(), flags=re.IGNORECASE)

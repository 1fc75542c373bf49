"""Plots of eigenvalues and modes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.spectrum import Spectrum
from .parts import GREY, axes_or_new, coloured_groups, legend, phase_colours

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_NAMED_CHANNELS = 48


def eigenvalues(
    modes: Any, dt: float | None = None, *, by: str | None = None, ax: Any = None
) -> "Axes":
    """Eigenvalues in the upper half of the unit disc, sized by power.

    ``modes`` is a ``Spectrum``, or a table like its ``to_frame`` together with ``dt``.
    """
    ax = axes_or_new(ax)
    table, dt = (modes.to_frame(), modes.dt) if isinstance(modes, Spectrum) else (modes, dt)
    turn = np.linspace(0, np.pi, 200)
    ax.plot(np.cos(turn), np.sin(turn), color=GREY, linewidth=0.8)
    radius, angle = np.exp(table["growth_rate"] * dt), 2 * np.pi * table["frequency_hz"] * dt
    _scatter_modes(ax, table, radius * np.cos(angle), radius * np.sin(angle), by)
    ax.set(xlabel="real part", ylabel="imaginary part", aspect="equal")
    return ax


def timescales(modes: Any, *, by: str | None = None, ax: Any = None) -> "Axes":
    """The timescale of each decaying mode against its frequency, sized by power."""
    ax = axes_or_new(ax)
    table = modes.to_frame() if isinstance(modes, Spectrum) else modes
    table = table[(table["timescale_s"] > 0) & np.isfinite(table["timescale_s"])]
    _scatter_modes(ax, table, table["frequency_hz"], table["timescale_s"], by)
    ax.set(xlabel="frequency (Hz)", ylabel="timescale (s)")
    if len(table):
        ax.set_yscale("log")
        if table["timescale_s"].max() < 300 * table["timescale_s"].min():
            ax.locator_params(axis="y", subs=(1, 2, 3, 5))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")
    return ax


def mode(
    spectrum: Spectrum, index: int = 0, *, channels: Sequence[str] | None = None, ax: Any = None
) -> "Axes":
    """One row of ``spectrum.to_frame()``: amplitude in each channel, coloured by phase."""
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import Normalize

    ax, alone = axes_or_new(ax), ax is None
    pattern = spectrum.pattern(index)
    places = np.arange(len(pattern))
    half = 0.42 if len(pattern) < 300 else 0.5
    corners = np.array([[-half, 0], [-half, 1], [half, 1], [half, 0]])
    bars = corners * np.c_[np.ones(len(places)), np.abs(pattern)][:, None]
    bars[:, :, 0] += places[:, None]
    ax.add_collection(
        PolyCollection(
            list(bars),
            array=np.degrees(np.angle(pattern)),
            cmap=phase_colours(),
            norm=Normalize(-180, 180),
            linewidths=0,
            rasterized=len(places) > 1000,
        )
    )
    ax.set(xlim=(-1, len(places)), ylim=(0, 1.05 * np.abs(pattern).max()), ylabel="amplitude")
    if channels is not None and len(channels) <= _NAMED_CHANNELS:
        ax.set_xticks(places, channels, rotation=90, fontsize="x-small", parse_math=False)
    else:
        ax.set_xlabel("channel")
        ax.locator_params(axis="x", integer=True)
    if alone:
        ax.figure.colorbar(ax.collections[-1], label="phase (degrees)", ticks=range(-180, 181, 90))
    return ax


def _scatter_modes(ax: Any, table: "pd.DataFrame", x: Any, y: Any, by: str | None) -> None:
    from matplotlib.lines import Line2D

    crowded = len(table) > 100
    size = (table["power"] / (table["power"].quantile(0.95) or 1)).clip(0.08, 1.5) * (
        22 if crowded else 60
    )
    colours, handles = table["power"].astype(object), {}
    for label, colour, rows in coloured_groups(table, by):
        colours[rows.index] = colour
        handles[label] = Line2D([], [], color=colour, marker="o", linestyle="")
    # One call, in the table's order, so that no group is painted over another.
    ax.scatter(
        x,
        y,
        s=size,
        c=colours.tolist(),
        alpha=0.45 if crowded else 0.9,
        linewidths=0,
        rasterized=crowded,
    )
    legend(ax, handles)

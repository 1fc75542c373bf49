"""Plots against time: tracked features and forecasts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.recording import Recording
from .parts import COLOURS, axes_or_new, legend

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SMOOTH_POINTS = 120


def time_unit(seconds: float) -> tuple[float, str]:
    """The seconds in the unit that suits a recording so long, and the axis label."""
    return (60, "time (min)") if seconds > 600 else (1, "time (s)")


def tracked(table: "pd.DataFrame", features: str | Sequence[str], *, ax: Any = None) -> "Axes":
    """Columns of ``track``'s table: a dot per window, and a line through their running median."""
    ax, names = axes_or_new(ax), [features] if isinstance(features, str) else list(features)
    unit, label = time_unit(table["time_s"].max())
    time, lines = table["time_s"] / unit, {}
    width = len(table) // _SMOOTH_POINTS // 2 * 2 + 1
    smooth = table[names].rolling(width, center=True, min_periods=width // 2 + 1).median()
    for at, name in enumerate(names):
        colour = COLOURS[at % len(COLOURS)]
        if len(names) == 1 or width == 1:
            alpha = 0.3 if width > 1 else 1
            ax.plot(
                time, table[name], ".", color=colour, alpha=alpha, markersize=3, rasterized=True
            )
        (lines[name.removeprefix("log_power_")],) = ax.plot(
            time, smooth[name], color=colour, lw=1.1
        )
    if width > 1 and (span := np.ptp(ends := [smooth.min(axis=None), smooth.max(axis=None)])) > 0:
        # A few windows with artefacts would flatten all the rest.
        low, high = ax.get_ylim()
        ax.set_ylim(max(low, ends[0] - 0.3 * span), min(high, ends[1] + 0.3 * span))
    ax.set(xlabel=label, ylabel=names[0] if len(names) == 1 else "")
    if len(names) > 1:
        legend(ax, lines, ncols=len(names), loc="lower right", bbox_to_anchor=(1, 0.96))
    return ax


def tracked_operators(table: "pd.DataFrame", *, ax: Any = None) -> "Axes":
    """The operator norms of ``track``'s table: time across, lag upward, on a logarithmic scale."""
    from matplotlib.colors import LogNorm

    ax, norms = axes_or_new(ax), table.filter(like="operator_norm_").to_numpy().T
    unit, label = time_unit(table["time_s"].max())
    top = np.nanquantile(norms, 0.995) or 1.0
    ax.pcolormesh(
        table["time_s"] / unit,
        np.arange(len(norms)),
        np.maximum(norms, top / 100),
        norm=LogNorm(top / 100, top),
        shading="nearest",
        rasterized=True,
    )
    ax.set(xlabel=label, ylabel="samples back")
    ax.locator_params(axis="y", integer=True, min_n_ticks=1)
    return ax


def forecast(future: Any, recording: Recording, channel: int = 0, *, ax: Any = None) -> "Axes":
    """The end of a recording in one channel, and a forecast or a ``forecast_interval`` after it."""
    ax, parts = axes_or_new(ax), future if isinstance(future, tuple) else [future]
    middle, *bounds = (each[:, channel] for each in parts)
    rows = slice(-min(3 * len(middle), len(recording)), None)
    known = np.where(recording.valid[rows], recording.read(rows)[:, channel], np.nan)
    time = (len(recording) + np.arange(-len(known), len(middle))) * recording.dt
    (data,) = ax.plot(time[: len(known)], known, color="black", linewidth=0.9)
    (ahead,) = ax.plot(time[len(known) - 1 :], np.append(known[-1], middle), color=COLOURS[0])
    if bounds:
        ax.fill_between(time[len(known) :], *bounds, color=COLOURS[0], alpha=0.2, linewidth=0)
    ax.set_xlabel("time (s)")
    name = recording.channels[channel] if recording.channels else f"channel {channel}"
    ax.set_ylabel(name, parse_math=False)
    legend(ax, {"data": data, "forecast": ahead})
    return ax

"""Plots. Each draws on ``ax``, or on a new figure, and returns the axes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .analysis.baselines import BASELINES
from .data.spectrum import Spectrum

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#6b7280"
_NULL = "filtered noise"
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

    ax = axes_or_new(ax)
    pattern = spectrum.modes[:, spectrum.distinct][:, index]
    places = np.arange(len(pattern))
    half = 0.42 if len(pattern) < 300 else 0.5
    corners = np.array([[-half, 0], [-half, 1], [half, 1], [half, 0]])
    bars = corners * np.c_[np.ones(len(places)), np.abs(pattern)][:, None]
    bars[:, :, 0] += places[:, None]
    ax.add_collection(
        PolyCollection(
            list(bars),
            array=np.degrees(np.angle(pattern)),
            cmap=_phase_colours(),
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
    return ax


def memory_kernel(kernels: Any, *, by: str | None = None, ax: Any = None) -> "Axes":
    """The size of each memory term against the Markov term.

    ``kernels`` is a model, or a table with ``lag``, ``norm`` and perhaps ``norm_null``, of which
    the mean and its 95% interval are drawn.
    """
    import pandas as pd

    ax = axes_or_new(ax)
    if not isinstance(kernels, pd.DataFrame):
        norms = kernels.kernel_norms
        kernels = pd.DataFrame({"lag": np.arange(1, len(norms)), "norm": norms[1:] / norms[0]})
    lines = {
        label: _mean_line(ax, rows, "lag", "norm", color=colour, marker="o")
        for label, colour, rows in _groups(kernels, by)
    }
    if "norm_null" in kernels and kernels["norm_null"].notna().any():
        lines[_NULL] = _mean_line(
            ax, kernels, "lag", "norm_null", color=GREY, linestyle="--", marker="."
        )
    ax.set(xlabel="samples back", ylabel="size against the Markov term", ylim=(0, None))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    legend(ax, lines)
    return ax


def forecast_skill(scores: "pd.DataFrame", model: str, *, ax: Any = None) -> "Axes":
    """Held-out R² by horizon from ``evaluate``: one model, its null, and the baselines."""
    ax = axes_or_new(ax)
    by_model = dict(list(scores.groupby("model")))
    own = by_model[model]
    ax.axhline(0, color="black", linewidth=0.6)
    lines = {
        model: _mean_line(ax, own, "horizon", "r2", color=COLOURS[0], marker="o"),
        f"{model} on {_NULL}": _mean_line(
            ax, own, "horizon", "r2_null", color=GREY, linestyle="--", marker="."
        ),
    }
    for name, colour in zip(BASELINES[1:], (COLOURS[4], COLOURS[2]), strict=True):
        if name != model:
            lines[name] = _mean_line(
                ax, by_model[name], "horizon", "r2", color=colour, linewidth=1, marker="."
            )
    ax.set(xlabel="samples ahead", ylabel="held-out R²", ylim=(max(ax.get_ylim()[0], -0.5), 1))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    legend(ax, lines)
    return ax


def groups(
    table: "pd.DataFrame",
    feature: str,
    *,
    by: str | None = None,
    null: float = np.nan,
    ax: Any = None,
) -> "Axes":
    """A dot per row, with each group's mean and its 95% interval; ``null`` is a dashed line."""
    ax, labels = axes_or_new(ax), []
    for place, (label, colour, rows) in enumerate(_groups(table, by)):
        values = rows[feature].dropna()
        jitter = np.random.default_rng(0).uniform(-0.22, 0.12, len(values))
        ax.scatter(place + jitter, values, s=14, color=colour, alpha=0.6, linewidths=0)
        margin = _margin(values.sem(), len(values))
        ax.errorbar(place + 0.27, values.mean(), margin, color="black", marker="o", markersize=4)
        labels.append(label if len(label) <= 16 else f"{label[:15]}…")
    if np.isfinite(null):
        ax.axhline(null, color=GREY, linestyle="--", linewidth=1)
    ax.set_xticks(range(len(labels)), labels, parse_math=False, rotation=40 * (len(labels) > 2))
    ax.set(xlim=(-0.6, len(labels) - 0.4), ylabel=feature)
    return ax


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def legend(ax: Any, handles: Mapping[str, Any]) -> None:
    """Labels are users' text: shown as typed, whatever dollars or underscores they hold."""
    if named := {label: handle for label, handle in handles.items() if label}:
        box = ax.legend(named.values(), ["label"] * len(named), frameon=False, fontsize="small")
        for text, label in zip(box.get_texts(), named, strict=True):
            text.set(text=label[:40], parse_math=False)


def _groups(table: "pd.DataFrame", by: str | None) -> list[tuple[str, str, "pd.DataFrame"]]:
    parts = list(table.groupby(by, observed=False)) if by else [("", table)]
    return [
        (str(label), COLOURS[at % len(COLOURS)], rows) for at, (label, rows) in enumerate(parts)
    ]


def _scatter_modes(ax: Any, table: "pd.DataFrame", x: Any, y: Any, by: str | None) -> None:
    from matplotlib.lines import Line2D

    crowded = len(table) > 100
    size = (table["power"] / (table["power"].quantile(0.95) or 1)).clip(0.08, 1.5) * (
        22 if crowded else 60
    )
    colours, handles = table["power"].astype(object), {}
    for label, colour, rows in _groups(table, by):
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


def _mean_line(ax: Any, table: "pd.DataFrame", x: str, y: str, **style: Any) -> Any:
    summary = table[np.isfinite(table[y])].groupby(x)[y].agg(["mean", "sem", "count"])
    margin = _margin(summary["sem"], summary["count"])
    low, high = summary["mean"] - margin, summary["mean"] + margin
    ax.fill_between(summary.index, low, high, color=style["color"], alpha=0.15, linewidth=0)
    return ax.plot(summary.index, summary["mean"], markersize=4, **style)[0]


def _margin(error: Any, count: Any) -> Any:
    from scipy.special import stdtrit

    return stdtrit(np.maximum(count - 1, 1), 0.975) * error


def _phase_colours() -> Any:
    """A cycle that is nowhere as pale as the page."""
    from matplotlib.colors import LinearSegmentedColormap

    cycle = [COLOURS[1], COLOURS[3], COLOURS[0], COLOURS[2], COLOURS[1]]
    return LinearSegmentedColormap.from_list("phase", cycle)

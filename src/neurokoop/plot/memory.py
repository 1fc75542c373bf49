"""Plots of memory and forcing."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.recording import Recording
from .parts import COLOURS, GREY, NULL, axes_or_new, coloured_groups, legend, mean_line

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MEMORYLESS = "no memory, 95% of draws"


def memory_kernel(kernels: Any, *, by: str | None = None, ax: Any = None) -> "Axes":
    """The size of each memory term against the Markov term.

    ``kernels`` is a model; the table that ``neurokoop.memory_kernel`` gives; or any with ``lag``,
    ``norm`` and perhaps ``norm_null``, of which the mean and its 95% interval are drawn.
    """
    import pandas as pd

    ax = axes_or_new(ax)
    if not isinstance(kernels, pd.DataFrame):
        norms = kernels.kernel_norms
        kernels = pd.DataFrame({"lag": np.arange(len(norms)), "norm": norms / norms[0]})
    kernels = kernels[kernels["lag"] > 0]
    lines = {
        label: mean_line(ax, rows, "lag", "norm", color=colour, marker="o")
        for label, colour, rows in coloured_groups(kernels, by)
    }
    if "norm_null_high" in kernels:
        lines[_MEMORYLESS] = _null_band(ax, kernels, "norm_null_high")
    elif "norm_null" in kernels and kernels["norm_null"].notna().any():
        lines[NULL] = mean_line(
            ax, kernels, "lag", "norm_null", color=GREY, linestyle="--", marker="."
        )
    return _by_lag(ax, lines, "size against the Markov term")


def kernel_eigenvalues(kernel: "pd.DataFrame", *, ax: Any = None) -> "Axes":
    """The moduli of each memory operator's largest eigenvalues, from ``memory_kernel``'s table.

    Open markers are complex eigenvalues, and filled ones real.
    """
    ax, rows = axes_or_new(ax), kernel[kernel["lag"] > 0]
    lines = {}
    for name, colour in zip(rows.filter(regex=r"^eigenvalue_\d"), COLOURS, strict=False):
        values = rows[name].to_numpy()
        (lines[name.replace("_", " ")],) = ax.plot(rows["lag"], np.abs(values), color=colour)
        faces = np.where(values.imag == 0, colour, "white")
        ax.scatter(rows["lag"], np.abs(values), s=22, c=faces, edgecolors=colour, zorder=3)
    lines[_MEMORYLESS] = _null_band(ax, rows, "eigenvalue_null_high")
    return _by_lag(ax, lines, "modulus")


def fluctuation_dissipation(table: "pd.DataFrame", *, ax: Any = None) -> "Axes":
    """Both sides of the relation and their mismatch, from the model's table of that name."""
    ax = axes_or_new(ax)
    styles: dict[str, dict[str, Any]] = {
        "dissipation": {"color": COLOURS[0], "marker": "o"},
        "fluctuation": {"color": COLOURS[1], "marker": "x", "linestyle": "--"},
        "mismatch": {"color": GREY, "marker": "."},
    }
    lines = {name: ax.plot(table["lag"], table[name], **style)[0] for name, style in styles.items()}
    return _by_lag(ax, lines, "size against the first force's covariance")


def memory_parts(model: Any, recording: Recording, channel: int = 0, *, ax: Any = None) -> "Axes":
    """One channel above its Markov, memory, fluctuating and unresolved parts, on one scale."""
    ax, parts = axes_or_new(ax), model.parts(recording)._asdict()
    traces = {"data": np.sum([part[:, channel] for part in parts.values()], axis=0)}
    traces |= {name: part[:, channel] for name, part in parts.items()}
    spread, time = np.nanstd(traces["data"]), np.arange(len(recording)) * recording.dt
    traces = {name: each for name, each in traces.items() if np.nanstd(each) > 1e-9 * spread}
    levels = -4.5 * spread * np.arange(len(traces))
    for trace, level, colour in zip(traces.values(), levels, ("black", *COLOURS), strict=False):
        ax.plot(time, trace - np.nanmean(trace) + level, color=colour, linewidth=0.8)
    names = [name.replace("markov", "Markov") for name in traces]
    ax.set_yticks(levels, names)
    ax.set(xlabel="time (s)")
    return ax


def forcing(model: Any, recording: Recording, *, ax: Any = None) -> "Axes":
    """HAVOK's forcing, or the size of Mori-Zwanzig's fluctuating force, against time."""
    ax, values = axes_or_new(ax), model.forcing(recording)
    values = values if values.ndim == 1 else np.linalg.norm(values, axis=1)
    ax.plot(np.arange(len(values)) * recording.dt, values, color=COLOURS[1], linewidth=0.6)
    ax.set(xlabel="time (s)", ylabel="forcing")
    return ax


def _null_band(ax: Any, rows: "pd.DataFrame", column: str) -> Any:
    return ax.fill_between(rows["lag"], 0, rows[column], color=GREY, alpha=0.25, linewidth=0)


def _by_lag(ax: Any, lines: dict[str, Any], label: str) -> "Axes":
    ax.set(xlabel="samples back", ylabel=label)
    ax.set_ylim(
        0, 1.05 * max(each.dataLim.y1 for each in ax.get_shared_y_axes().get_siblings(ax)) or 1
    )
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    legend(ax, lines)
    return ax

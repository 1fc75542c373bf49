"""Plots of a cohort's connectivity, dimension and timescales."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .parts import COLOURS, GREY, axes_or_new, coloured_groups, legend

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def fc_agreement(
    table: "pd.DataFrame",
    *,
    source: str = "output",
    part: str = "held_out",
    measure: str = "fc",
    by: str | None = None,
    ax: Any = None,
) -> "Axes":
    """A column of ``fc_agreement``'s table by model: a dot per person, and a bar for the group.

    The dashed line is the median agreement between the two parts of a person's data.
    """
    ax, people = axes_or_new(ax), table[table["level"] == "person"]
    rows = table[(table["source"] == source) & (table["part"] == part) & (table["model"] != "data")]
    names = list(rows["model"].unique())
    places = {name: at for at, name in enumerate(names)}
    handles: dict[str, Any] = {}
    for label, colour, own in coloured_groups(rows[rows["level"] == "person"], by):
        x = own["model"].map(places) + np.random.default_rng(len(handles)).uniform(
            -0.25, 0.25, len(own)
        )
        handles[label] = ax.scatter(x, own[measure], s=9, color=colour, alpha=0.55, linewidths=0)
    group = rows[rows["level"] == "group"]
    ax.plot(group["model"].map(places), group[measure], "k_", markersize=22, markeredgewidth=1.6)
    if part == "held_out" and len(own := people.loc[people["model"] == "data", measure].dropna()):
        ax.axhline(own.median(), color=GREY, linestyle="--", linewidth=1)
    ax.set_xticks(
        range(len(names)), names, parse_math=False, rotation=35, ha="right", rotation_mode="anchor"
    )
    ax.set(xlim=(-0.6, max(len(names), 1) - 0.4), ylabel="agreement with the data")
    legend(ax, handles)
    return ax


def distributions(
    table: "pd.DataFrame", column: str, *, by: str | None = None, ax: Any = None
) -> "Axes":
    """The cumulative distribution of a column in each group."""
    ax, lines = axes_or_new(ax), {}
    for label, colour, rows in coloured_groups(table[np.isfinite(table[column])], by):
        if len(rows):
            lines[label] = ax.ecdf(rows[column], color=colour)
    ax.set(xlabel=column, ylabel="cumulative share")
    legend(ax, lines)
    return ax


def explained_variance(model: Any, *, ax: Any = None) -> "Axes":
    """The share of variance in the leading components of a fitted ``PCA``."""
    ax, shares = axes_or_new(ax), np.append(0, model.explained_variance.cumsum())
    ax.plot(shares, color=COLOURS[0])
    ax.axhline(0.95, color=GREY, linestyle="--", linewidth=1)
    ax.set(xlabel="components", ylabel="share of the variance", ylim=(0, 1.02))
    ax.locator_params(axis="x", integer=True)
    return ax


def timescale_by_lag(table: "pd.DataFrame", *, ax: Any = None) -> "Axes":
    """A line for each eigenvalue in ``timescale_by_lag``'s table, the slowest in colour."""
    ax = axes_or_new(ax)
    for order, rows in list(table.groupby("order"))[::-1]:
        style = (
            {"color": COLOURS[0], "marker": "o"} if order == 1 else {"color": GREY, "alpha": 0.4}
        )
        ax.plot(rows["lag"], rows["timescale_s"], markersize=4, **style)
    ax.set(xlabel="lag of the fit (samples)", ylabel="timescale (s)", ylim=(0, None))
    ax.locator_params(axis="x", integer=True)
    return ax

"""Plots of scores and features."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.baselines import BASELINES
from ..analysis.sweep import elbow_of, settings_in
from .parts import COLOURS, GREY, axes_or_new, coloured_groups, legend, margin_of, mean_line

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def forecast_skill(scores: "pd.DataFrame", model: str, *, ax: Any = None) -> "Axes":
    """Held-out R² by horizon from ``evaluate``: one model, its null, and the baselines."""
    ax = axes_or_new(ax)
    by_model = dict(list(scores.groupby("model")))
    own = by_model[model]
    ax.axhline(0, color="black", linewidth=0.6)
    lines = {
        model: mean_line(ax, own, "horizon", "r2", color=COLOURS[0], marker="o"),
        "null": mean_line(ax, own, "horizon", "r2_null", color=GREY, linestyle="--", marker="."),
    }
    for name, colour in zip(BASELINES[1:], (COLOURS[4], COLOURS[2]), strict=True):
        if name != model:
            lines[name] = mean_line(
                ax, by_model[name], "horizon", "r2", color=colour, linewidth=1, marker="."
            )
    # The last sample may forecast so badly that it would flatten all the rest.
    low, high = ax.get_ylim()[0], min(1.3 * max(ax.dataLim.y1, 0.05), 1)
    lowest = min(
        line.get_ydata().min(initial=0) for name, line in lines.items() if name != "persistence"
    )
    low = max(low, min(-high / 2, 1.3 * lowest), -0.5)
    if "persistence" in lines and lines["persistence"].get_ydata().max(initial=-1) < low:
        lines["persistence (below the plot)"] = lines.pop("persistence")
    ax.set(xlabel="samples ahead", ylabel="held-out R²", ylim=(low, high))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    legend(ax, lines)
    return ax


def groups(
    table: "pd.DataFrame",
    feature: str,
    *,
    by: str | None = None,
    joined: str | None = None,
    null: float = np.nan,
    ax: Any = None,
) -> "Axes":
    """A dot per row, with each group's mean and its 95% interval; ``null`` is a dashed line.

    Lines join the rows that share a value of the column ``joined``, such as one person's.
    """
    ax, labels = axes_or_new(ax), []
    dots: dict[Any, list] = {}
    for place, (label, colour, rows) in enumerate(coloured_groups(table, by)):
        values = (rows := rows.dropna(subset=feature))[feature]
        x = place + np.random.default_rng(0).uniform(-0.22, 0.12, len(values))
        ax.scatter(x, values, s=14, color=colour, alpha=0.6, linewidths=0)
        for key, *dot in zip(rows[joined] if joined else (), x, values, strict=False):
            dots.setdefault(key, []).append(dot)
        margin = margin_of(values.sem(), len(values))
        ax.errorbar(place + 0.27, values.mean(), margin, color="black", marker="o", markersize=4)
        labels.append(label if len(label) <= 16 else f"{label[:15]}…")
    for line in (each for each in dots.values() if len(each) > 1):
        ax.plot(*np.transpose(line), color=GREY, alpha=0.35, linewidth=0.6, zorder=0)
    if np.isfinite(null):
        ax.axhline(null, color=GREY, linestyle="--", linewidth=1)
    ax.set_xticks(range(len(labels)), labels, parse_math=False, rotation=40 * (len(labels) > 2))
    ax.set(xlim=(-0.6, len(labels) - 0.4), ylabel=feature)
    return ax


def slopes(
    table: "pd.DataFrame", predictor: str, feature: str, *, by: str | None = None, ax: Any = None
) -> "Axes":
    """A dot per row, with each group's least-squares line."""
    ax, dots = axes_or_new(ax), {}
    for label, colour, rows in coloured_groups(table.dropna(subset=[predictor, feature]), by):
        x, y = rows[predictor], rows[feature]
        dots[label] = ax.scatter(x, y, s=14, color=colour, alpha=0.6, linewidths=0)
        if x.nunique() > 2:
            ends = np.array([x.min(), x.max()])
            ax.plot(ends, y.mean() + x.cov(y) / x.var() * (ends - x.mean()), color=colour)
    ax.set_xlabel(predictor, parse_math=False)
    ax.set_ylabel(feature)
    legend(ax, dots)
    return ax


def elbow(table: "pd.DataFrame", setting: str = "latent", *, ax: Any = None) -> "Axes":
    """Error against one setting of a ``sweep``: a dot per seed, and lines through the medians.

    Other settings that vary get a colour each. The elbow is ringed.
    """
    ax, handles = axes_or_new(ax), {}
    others = [name for name in settings_in(table) if name != setting and table[name].nunique() > 1]
    names = (
        table[others]
        .astype(str)
        .apply(lambda row: ", ".join(f"{k}={v}" for k, v in row.items()), axis=1)
    )
    table = table.assign(_line=names if others else "held out")
    if table[setting].dtype.kind not in "iuf":
        table[setting] = table[setting].astype(str)
    for label, colour, rows in coloured_groups(table, "_line"):
        medians = rows.groupby(setting, sort=False)[["mse", "train_mse"]].median()
        ax.scatter(rows[setting], rows["mse"], s=14, color=colour, alpha=0.5, linewidths=0)
        (handles[label],) = ax.plot(medians["mse"], color=colour)
        (training,) = ax.plot(medians["train_mse"], color=colour, linestyle=":")
        if table[setting].dtype.kind in "iuf" and len(medians) > 2:
            bend = elbow_of(rows, setting)
            (ring,) = ax.plot(bend, medians["mse"][bend], "ko", markersize=12, fillstyle="none")
            handles |= {"training": training, "elbow": ring}
    if table["mse"].max() > 30 * table["mse"].min() > 0:
        ax.set_yscale("log")
    if table[setting].dtype.kind in "iu" and table[setting].nunique() <= 16:
        ax.set_xticks(table[setting].unique())
    ax.set(xlabel=setting, ylabel="mean squared error")
    legend(ax, handles | {"training": training})
    return ax

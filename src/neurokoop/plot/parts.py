"""What the plots share: colours, legends, groups and intervals."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#6b7280"
NULL = "filtered noise"


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def legend(ax: Any, handles: Mapping[str, Any], **placing: Any) -> None:
    """Labels are users' text: shown as typed, whatever dollars or underscores they hold."""
    if named := {label: handle for label, handle in handles.items() if label}:
        box = ax.legend(
            named.values(), ["label"] * len(named), frameon=False, fontsize="small", **placing
        )
        for text, label in zip(box.get_texts(), named, strict=True):
            text.set(text=label[:40], parse_math=False)


def coloured_groups(table: "pd.DataFrame", by: str | None) -> list[tuple[str, str, "pd.DataFrame"]]:
    parts = list(table.groupby(by, observed=False)) if by else [("", table)]
    return [
        (str(label), COLOURS[at % len(COLOURS)], rows) for at, (label, rows) in enumerate(parts)
    ]


def mean_line(ax: Any, table: "pd.DataFrame", x: str, y: str, **style: Any) -> Any:
    summary = table[np.isfinite(table[y])].groupby(x)[y].agg(["mean", "sem", "count"])
    margin = margin_of(summary["sem"], summary["count"])
    low, high = summary["mean"] - margin, summary["mean"] + margin
    ax.fill_between(summary.index, low, high, color=style["color"], alpha=0.15, linewidth=0)
    return ax.plot(summary.index, summary["mean"], markersize=4, **style)[0]


def margin_of(error: Any, count: Any) -> Any:
    from scipy.special import stdtrit

    return stdtrit(np.maximum(count - 1, 1), 0.975) * error


def phase_colours() -> Any:
    """A cycle that is nowhere as pale as the page."""
    from matplotlib.colors import LinearSegmentedColormap

    cycle = [COLOURS[1], COLOURS[3], COLOURS[0], COLOURS[2], COLOURS[1]]
    return LinearSegmentedColormap.from_list("phase", cycle)

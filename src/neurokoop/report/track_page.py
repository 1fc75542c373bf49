"""The report of a track: its features against time."""

from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from .. import plot
from ..analysis.features import FEATURES, WINDOW_FEATURES
from ..analysis.track import oscillates
from ..data.recording import Recording
from ..plot.parts import COLOURS, legend
from ..plot.time_courses import time_unit
from ..preprocess.steps import steps_of
from .page import WIDTH, picture, render
from .wording import cleaning_words, counted, fixed, model_name, number, settings_words

_MOST_OVERLAYS = 4
_FEWEST_PAIRS = 5


def track_page(
    table: pd.DataFrame,
    recording: Recording,
    name: str,
    window_s: float,
    overlay: pd.DataFrame | None = None,
) -> str:
    estimator = table.attrs["estimator"]
    features = [each for each in WINDOW_FEATURES if each in table]
    drawn = [] if overlay is None else list(overlay.columns[1 : 1 + _MOST_OVERLAYS])
    agreement = {each: _rank_correlations(table, features, overlay, each) for each in drawn}
    parts = list(table.groupby("condition")) if "condition" in table else []
    rows = [
        {
            "cells": [
                FEATURES[feature].label,
                *(number(each[feature].median()) for each in (table, *(own for _, own in parts))),
                *(fixed(each[feature]) for each in agreement.values()),
            ]
        }
        for feature in features
    ]
    panels = _panels(table, overlay, drawn)
    return render(
        "track.html",
        name=name,
        outline=[
            f"{number(len(recording) * recording.dt / 60)} minutes",
            counted(recording.n_channels, "channel"),
            f"{counted(len(table), 'window')} of {window_s:g} s",
        ],
        strongest={
            column: (FEATURES[each.abs().idxmax()].words, fixed(each[each.abs().idxmax()]))
            for column, each in agreement.items()
            if each.notna().any()
        },
        unmatched=[column for column, each in agreement.items() if each.isna().all()],
        oscillates=oscillates(table, recording),
        fitted=table["r2"].notna().sum(),
        windows=len(table),
        r2=f"{table['r2'].median():.0%}",
        figure_source=picture(partial(_draw, table, panels), WIDTH, 1.35 * len(panels) + 0.5),
        header=[
            "feature",
            "median",
            *(f"in {label}" for label, _ in parts),
            *(f"rank correlation with {each}" for each in drawn),
        ],
        rows=rows,
        model=f"{model_name(estimator.name)} ({settings_words(estimator)})",
        cleaning=[cleaning_words(step) for step in steps_of(recording.cleaning)],
        notes=recording.notes,
        version=version("neurokoop"),
    )


def _rank_correlations(table: pd.DataFrame, features: list[str], overlay: Any, name: str) -> Any:
    values = np.interp(table["time_s"], overlay["time_s"], overlay[name], np.nan, np.nan)
    ranks = table[features].assign(_overlay=values).corr("spearman", min_periods=_FEWEST_PAIRS)
    return ranks["_overlay"].drop("_overlay")


def _panels(table: pd.DataFrame, overlay: Any, drawn: list[str]) -> list[tuple[str, Any]]:
    """The title of each panel, and the function that draws on its ``ax``."""
    unit = time_unit(table["time_s"].max())[0]

    def beside(name: str, ax: Any) -> None:
        ax.plot(overlay["time_s"] / unit, overlay[name], color="black", lw=0.9, rasterized=True)

    panels: list[tuple[str, Any]] = [(name, partial(beside, name)) for name in drawn]
    if bands := list(table.filter(like="log_power_")):
        panels.append(("log power of the model's spectrum", partial(plot.tracked, table, bands)))
    for name in WINDOW_FEATURES:
        if name in table and name not in bands:
            panels.append((FEATURES[name].label, partial(plot.tracked, table, name)))
    if "operator_norm_1" in table:
        panels.append(("operator norm by lag", partial(plot.tracked_operators, table)))
    return panels


def _draw(table: pd.DataFrame, panels: list[tuple[str, Any]], figure: Any) -> None:
    axes = figure.subplots(len(panels), 1, sharex=True, squeeze=False)[:, 0]
    for ax, (title, draw) in zip(axes, panels, strict=True):
        draw(ax=ax)
        ax.set_title(title[:80], parse_math=False)
        ax.set_ylabel("")
        ax.label_outer()
    time = table["time_s"] / time_unit(table["time_s"].max())[0]
    if len(table) > 1:
        axes[0].set_xlim(0, time.iloc[-1] + time.iloc[0])
    if "operator_norm_1" in table:
        bar = axes[-1].inset_axes((1.01, 0, 0.012, 1))
        figure.colorbar(axes[-1].collections[0], cax=bar, format="%g")
    if "condition" in table:
        shades = {}
        for at, label in enumerate(sorted(table["condition"].dropna().unique())):
            for ax in axes[: len(axes) - ("operator_norm_1" in table)]:
                shades[label] = ax.fill_between(
                    time,
                    0,
                    1,
                    where=table["condition"] == label,
                    transform=ax.get_xaxis_transform(),
                    color=COLOURS[(at + 4) % len(COLOURS)],
                    alpha=0.18,
                    linewidth=0,
                )
        legend(figure, shades, ncols=min(len(shades), 6) or 1, loc="outside upper right")

"""The figures of the cohort as a whole. Each function gives a picture, or ``None`` without data."""

from typing import Any

import numpy as np

from .. import plot
from ..analysis.agreement import DATA
from ..plot.brains import has_scalp_positions
from ..plot.parts import COLOURS, GREY, phase_colours
from .findings import Findings
from .page import WIDTH, picture
from .wording import model_name, number

_SHOWN_MODES = 4
_AGREEMENTS: dict[str, dict[str, Any]] = {
    "output, training": {"part": "training"},
    "output, held out": {},
    "simulation, held out": {"source": "simulation"},
    "its lead and lag": {"source": "simulation", "measure": "lead_lag"},
}


def leading_modes(findings: Findings) -> str | None:
    if (table := findings.group_modes) is None:
        return None
    model, regions = findings.overview.model, findings.regions
    spectrum, shown = model.spectrum, min(len(table), _SHOWN_MODES)
    scalp = regions is None and has_scalp_positions(model.channels)
    networks = regions is not None and "network" in regions

    def draw(figure: Any) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        ratios = [4, 1] if networks or scalp else [1]
        grid = figure.subplots(shown, len(ratios), squeeze=False, width_ratios=ratios)
        for index, (ax, *beside) in enumerate(grid):
            ax.set_title(_mode_title(table, index))
            if regions is None:
                plot.mode(spectrum, index, channels=model.channels, ax=ax).label_outer()
            if networks and regions is not None:
                plot.networks(spectrum, index, regions["network"], ax=beside[0])
            if scalp:
                plot.scalp_mode(spectrum, index, model.channels, ax=beside[0])
        phases = ScalarMappable(Normalize(-180, 180), phase_colours())
        ticks = [-180, -90, 0, 90, 180]
        figure.colorbar(phases, ax=grid, label="phase (degrees)", ticks=ticks, aspect=35, pad=0.015)
        if regions is not None:
            # A glass brain places its own axes, so the others must have settled first.
            figure.draw_without_rendering()
            figure.set_layout_engine("none")
            for index, ax in enumerate(grid[:, 0]):
                plot.brain_mode(spectrum, index, regions, ax=ax)
            for brain in figure.axes[grid.size + 1 :]:
                brain.set_rasterized(True)

    return picture(draw, WIDTH, (1.2 if regions is None and not scalp else 2.0) * shown + 0.7)


def agreement(findings: Findings) -> str | None:
    if findings.connectivity is None:
        return None
    table = findings.with_group(findings.connectivity.query("split == 'time'"))
    table["model"] = table["model"].map(lambda name: name if name == DATA else model_name(name))

    def draw(figure: Any) -> None:
        axes = figure.subplots(1, len(_AGREEMENTS), sharey=True)
        for (title, choice), ax in zip(_AGREEMENTS.items(), axes, strict=True):
            plot.fc_agreement(table, by="_group", ax=ax, **choice).set_title(title)
            ax.label_outer()
            if ax is not axes[0] and ax.get_legend():
                ax.get_legend().remove()

    return picture(draw, WIDTH, 3.2)


def homotopic(findings: Findings) -> str | None:
    features = findings.with_group(findings.all_features.dropna(subset="homotopic_fc"))
    if features.empty:
        return None
    by_model = list(features.groupby("model", sort=False))

    def draw(figure: Any) -> None:
        axes = figure.subplots(1, len(by_model), sharex=True, sharey=True, squeeze=False)[0]
        for (name, rows), ax in zip(by_model, axes, strict=True):
            plot.distributions(rows, "homotopic_fc", by="_group", ax=ax).set_title(model_name(name))
            ax.set_xlabel("homotopic FC")
            ax.label_outer()

    return picture(draw, WIDTH, 2.6)


def dimension(findings: Findings) -> str | None:
    overview, panels = findings.overview, {}
    if overview.components is not None:
        panels["explained variance"] = lambda ax: plot.explained_variance(
            overview.components, ax=ax
        )
    if (sweep := overview.sweep) is not None:
        panels["error against size"] = lambda ax: _by_rank(plot.elbow(sweep, "rank", ax=ax))
        if "fc" in sweep:
            panels["FC agreement against size"] = lambda ax: _fc_by_rank(sweep, ax)
    if (lags := overview.lags) is not None:
        panels["timescale against lag"] = lambda ax: plot.timescale_by_lag(lags, ax=ax)
    if not panels:
        return None

    def draw(figure: Any) -> None:
        axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for (title, panel), ax in zip(panels.items(), axes, strict=True):
            panel(ax).set_title(title)
            if "size" in title and overview.model:
                ax.axvline(overview.model.latent, color=GREY, linestyle="--", linewidth=1)

    return picture(draw, WIDTH * min(0.4 * len(panels), 1), 2.7)


def _fc_by_rank(sweep: Any, ax: Any) -> Any:
    ax.plot(sweep["rank"], sweep["fc"], color=COLOURS[0], marker="o", markersize=3)
    ax.set_ylabel("agreement with the data")
    return _by_rank(ax)


def _by_rank(ax: Any) -> Any:
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set_xlabel("components")
    return ax


def _mode_title(table: Any, index: int) -> str:
    row = table.iloc[index]
    together = f" (of {row['together']})" * ("+" in row["together"])
    title = (
        f"Mode {row['mode']}{together if len(together) < 24 else ' (nearly equal to others)'}: "
        f"{number(row['frequency_hz'])} Hz, timescale {number(row['timescale_s'])} s, "
        f"{row['power'] / table['power'].sum():.0%} of the power"
    )
    return title + f", reliability {row['reliability']:.2f}" * bool(np.isfinite(row["reliability"]))

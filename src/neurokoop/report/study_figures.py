"""The figures of a study's report. Each function gives a picture, or ``None`` without data."""

from typing import Any

import numpy as np

from .. import plot
from ..analysis.features import FEATURES, repeats_dmd
from .findings import ALPHA, Findings
from .page import picture
from .wording import model_name, number, p_value

_WIDTH = 9.6
_SHOWN_MODES = 4
_MOST_POINTS = 20_000


def features(findings: Findings) -> str:
    people = findings.per_person(findings.features, "model")
    panels = [
        (model, feature, people[people["model"] == model])
        for feature in findings.settings.tested_features
        if feature in people
        for model in findings.models
        if not repeats_dmd(model, feature, findings.models)
    ]
    panels = [(model, feature, own) for model, feature, own in panels if own[feature].notna().any()]
    columns = 3 if len(panels) in (3, 5, 6, 9) else 4
    rows = -(-len(panels) // columns)

    def draw(figure: Any) -> None:
        figure.get_layout_engine().set(hspace=0.1, wspace=0.06)
        for place, (model, feature, own) in enumerate(panels, 1):
            ax = figure.add_subplot(rows, columns, place)
            nulls = findings.null_features.reindex(columns=["model", feature])
            null = nulls.loc[nulls["model"] == model, feature]
            level = null.astype(float).mean()
            if feature == "skill_above_null" and len(null):
                level = 0.0
            plot.groups(own, feature, by="_group", null=level, ax=ax)
            ax.set_ylabel(FEATURES[feature].label)
            _title_with_test(ax, findings, model, feature)

    return picture(draw, _WIDTH, 2.4 * rows)


def skill(findings: Findings) -> str | None:
    models = [name for name in findings.models if name in set(findings.scores["model"])]
    if not models:
        return None
    people = findings.per_person(findings.scores, "model", "horizon")

    def draw(figure: Any) -> None:
        for model, ax in zip(
            models, figure.subplots(1, len(models), squeeze=False)[0], strict=True
        ):
            plot.forecast_skill(people, model, ax=ax).set_title(model_name(model))

    return picture(draw, _WIDTH if len(models) > 1 else 0.6 * _WIDTH, 3.2)


def spectra(findings: Findings) -> str:
    modes = findings.with_group(findings.modes[findings.modes["model"] == findings.models[0]])
    modes = modes.sample(min(len(modes), _MOST_POINTS), random_state=0)

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2, width_ratios=(1.3, 1))
        plot.eigenvalues(modes, findings.included["dt"].iloc[0], by="_group", ax=left)
        plot.timescales(modes, by="_group", ax=right)

    return picture(draw, _WIDTH, 3.2)


def leading_modes(findings: Findings) -> str | None:
    if not (shared := findings.shared_modes):
        return None
    table = shared.spectrum.to_frame()
    share = table["power"] / table["power"].sum()
    shown = min(len(table), _SHOWN_MODES)

    def draw(figure: Any) -> None:
        axes = figure.subplots(shown, 1, sharex=True, squeeze=False)[:, 0]
        for index, ax in enumerate(axes):
            plot.mode(shared.spectrum, index, channels=shared.channels, ax=ax).label_outer()
            title = (
                f"Mode {index + 1}: {number(table['frequency_hz'][index])} Hz, timescale "
                f"{number(table['timescale_s'][index])} s, {share[index]:.0%} of the modes' power"
            )
            if np.isfinite(reliability := shared.reliability[index]):
                title += f", reliability {reliability:.2f}"
            ax.set_title(title)
        ticks = [-180, -90, 0, 90, 180]
        figure.colorbar(
            axes[0].collections[0],
            ax=axes,
            label="phase (degrees)",
            ticks=ticks,
            aspect=35,
            pad=0.015,
        )

    return picture(draw, _WIDTH, 1.2 * shown + 0.7)


def memory(findings: Findings) -> str | None:
    if findings.kernels.empty:
        return None
    by_model = list(
        findings.per_person(findings.kernels, "model", "lag").groupby("model", sort=False)
    )

    def draw(figure: Any) -> None:
        axes = figure.subplots(1, len(by_model), squeeze=False)[0]
        for (model, rows), ax in zip(by_model, axes, strict=True):
            plot.memory_kernel(rows, by="_group", ax=ax).set_title(model_name(model))

    return picture(draw, _WIDTH if len(by_model) > 1 else 0.6 * _WIDTH, 3.0)


def _title_with_test(ax: Any, findings: Findings, model: str, feature: str) -> None:
    title, p = model_name(model), np.nan
    if findings.tests is not None:
        p = findings.tests.loc[
            findings.tests["feature"] == f"{model}.{feature}", "p_corrected"
        ].min()
        title += f", p = {p_value(p)}"
    ax.set_title(title, fontweight="bold" if p < ALPHA else "normal")

"""The figures of a study's report. Each function gives a picture, or ``None`` without data."""

from typing import Any

import numpy as np

from .. import plot
from ..analysis.agreement import DATA
from ..analysis.features import feature_named, repeats_dmd
from .findings import ALPHA, Findings
from .page import WIDTH, picture
from .wording import model_name, p_value

_MOST_POINTS = 20_000


def features(findings: Findings) -> str:
    numeric = dict.fromkeys(filter(None, [findings.settings.predictor]), float)
    people = findings.per_person(findings.all_features.astype(numeric), "model")
    panels = [
        (model, feature, people[people["model"] == model])
        for feature in people
        for model in (DATA, *findings.models)
        if _is_shown(findings, model, feature)
    ]
    panels = [
        (model, feature, own) for model, feature, own in panels if _says_something(own[feature])
    ]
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
            if predictor := findings.settings.predictor:
                plot.slopes(own, predictor, feature, by="_group", ax=ax)
                if box := ax.get_legend():
                    box.set_visible(place == 1)
            else:
                plot.groups(own, feature, by="_group", joined="participant_id", null=level, ax=ax)
            ax.set_ylabel(feature_named(feature).label)
            _title_with_test(ax, findings, model, feature)

    return picture(draw, WIDTH, 2.4 * rows)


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

    return picture(draw, WIDTH if len(models) > 1 else 0.6 * WIDTH, 3.2)


def spectra(findings: Findings) -> str:
    modes = findings.with_group(findings.modes[findings.modes["model"] == findings.models[0]])
    modes = modes.sample(min(len(modes), _MOST_POINTS), random_state=0)

    def draw(figure: Any) -> None:
        (left, right), lower = figure.subplots(2, 2, width_ratios=(1.3, 1), height_ratios=(3, 2))
        plot.eigenvalues(modes, findings.included["dt"].iloc[0], by="_group", ax=left)
        plot.timescales(modes, by="_group", ax=right)
        labels = {"growth_rate": "growth rate (1/s)", "frequency_hz": "frequency (Hz)"}
        for (column, label), ax in zip(labels.items(), lower, strict=True):
            plot.distributions(modes, column, by="_group", ax=ax).set_xlabel(label)

    return picture(draw, WIDTH, 5.2)


def memory(findings: Findings) -> str | None:
    if not findings.kernels["norm"].any():
        return None
    by_model = list(
        findings.per_person(findings.kernels, "model", "lag").groupby("model", sort=False)
    )

    def draw(figure: Any) -> None:
        axes = figure.subplots(1, len(by_model), squeeze=False)[0]
        for (model, rows), ax in zip(by_model, axes, strict=True):
            plot.memory_kernel(rows, by="_group", ax=ax).set_title(model_name(model))

    return picture(draw, WIDTH if len(by_model) > 1 else 0.6 * WIDTH, 3.0)


def _says_something(values: Any) -> bool:
    return bool(values.notna().any() and (len(values) == 1 or values.abs().max() > 0))


def _is_shown(findings: Findings, model: str, feature: str) -> bool:
    """A mode gets a panel only if it differs, and models' homotopic FC has its own figure."""
    if feature.startswith("mode_"):
        return _least_p(findings, model, feature) < ALPHA
    repeated = repeats_dmd(model, feature, findings.models) or (
        feature == "homotopic_fc" and model != DATA
    )
    return feature in findings.settings.tested_features and not repeated


def _least_p(findings: Findings, model: str, feature: str) -> float:
    if findings.tests is None:
        return np.nan
    return findings.tests.loc[
        findings.tests["feature"] == f"{model}.{feature}", "p_corrected"
    ].min()


def _title_with_test(ax: Any, findings: Findings, model: str, feature: str) -> None:
    title, p = model_name(model), _least_p(findings, model, feature)
    title += f", p = {p_value(p)}" * bool(np.isfinite(p))
    ax.set_title(title, fontweight="bold" if p < ALPHA else "normal")

"""A study's report."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.features import feature_named
from ..progress import tracked
from . import cohort_figures, cohort_tables, plain_words, study_figures
from .findings import ALPHA, Findings
from .page import render
from .wording import counted, fixed, joined, model_name, number, p_value


def study_page(findings: Findings, run: Callable[[list[Any]], Iterable[Any]] | None = None) -> str:
    """``run`` gives the results of a list of jobs, here one for each figure."""
    included = findings.included
    drawn = (
        cohort_figures.leading_modes,
        study_figures.features,
        study_figures.skill,
        study_figures.spectra,
        cohort_figures.agreement,
        cohort_figures.homotopic,
        cohort_figures.dimension,
        study_figures.memory,
    )
    jobs = [partial(draw, findings) for draw in drawn]
    pictures = tracked(
        "Drawing the report", run(jobs) if run else (job() for job in jobs), len(jobs)
    )
    outline = [
        counted(len(included), "recording"),
        counted(included["participant_id"].nunique(), "person", "people"),
        counted(included["channels"].iloc[0], "channel"),
        f"a sample every {included['dt'].iloc[0]:g} s",
    ]
    return render(
        "study.html",
        group=findings.settings.group,
        compares=joined(findings.settings.compares),
        pooling=findings.settings.pooling,
        predictor=findings.settings.predictor,
        tables=cohort_tables.tables(findings),
        outline=outline,
        has_kernels=len(findings.kernels) > 0,
        adjusted=bool(findings.settings.covariates),
        paired=findings.paired,
        filtered=not findings.null_features.empty,
        statements=plain_words.statements(findings),
        figures={draw.__name__: picture for draw, picture in zip(drawn, pictures, strict=True)},
        first_model=model_name(findings.models[0]),
        pooled=findings.overview.recordings,
        pooled_model=findings.overview.model and model_name(findings.overview.model.estimator.name),
        tests=_test_rows(findings.tests),
        skill=_skill_rows(findings),
        quality=_quality_rows(findings),
        left_out=_left_out_rows(findings),
        without_files=findings.without_files,
        methods=plain_words.methods(findings),
    )


def _test_rows(tests: pd.DataFrame | None) -> dict[str, list[dict[str, Any]]]:
    """By contrast."""
    rows: dict[str, list[dict[str, Any]]] = {}
    for row in [] if tests is None else tests.to_dict("records"):
        model, _, feature = row["feature"].partition(".")
        cells = [
            model_name(model),
            feature_named(feature).label,
            number(row["effect"]),
            f"{number(row['ci_low'])} to {number(row['ci_high'])}",
            "{} ({} to {})".format(
                *(fixed(row[f"effect_size{end}"]) for end in ("", "_low", "_high"))
            ),
            p_value(row["p"]),
            p_value(row["p_corrected"]),
            row["n"],
        ]
        marked = row["p_corrected"] < ALPHA
        rows.setdefault(row["contrast"], []).append({"cells": cells, "marked": marked})
    return rows


def _skill_rows(findings: Findings) -> list[dict[str, Any]]:
    names = {"ar": "baseline: each channel's own past", "persistence": "baseline: the last sample"}
    return [
        {
            "cells": [
                names.get(name) or model_name(name),
                *(fixed(row[column], 3) for column in ("r2", "r2_null", "gain")),
                "n/a" if np.isnan(row["share"]) else f"{row['share']:.0%}",
            ]
        }
        for name, row in plain_words.skill_summary(findings).iterrows()
        if name != "mean"
    ]


def _quality_rows(findings: Findings) -> list[dict[str, Any]]:
    recordings, group = findings.recordings, findings.settings.group
    labels = recordings[group].fillna("no known group") if group else ["all"] * len(recordings)
    rows = []
    for label, part in recordings.groupby(np.asarray(labels)):
        used = part[part["status"] == "ok"]
        censored = 100 * used["censored"] / used["samples"]
        cells = [
            label,
            used["participant_id"].nunique(),
            len(used),
            len(part) - len(used),
            (used["reason"] != "").sum(),
            *(_typical(values) for values in (used["samples"], censored, used["dead_channels"])),
        ]
        rows.append({"cells": cells})
    return rows


def _left_out_rows(findings: Findings) -> list[dict[str, Any]]:
    """Paths are shortened, so that a shared report does not give away where the data are kept."""
    recordings = findings.recordings
    folder = os.path.commonpath([Path(file).parent for file in recordings["file"]]) + os.sep
    rows = recordings[recordings["reason"] != ""].fillna({"participant_id": ""})
    return [
        {
            "cells": [
                row["file"].removeprefix(folder),
                row["participant_id"],
                "wholly" if row["status"] == "excluded" else "in part",
                row["reason"].replace(folder, ""),
            ]
        }
        for row in rows.to_dict("records")
    ]


def _typical(values: pd.Series) -> str:
    if values.empty:
        return "n/a"
    spread = f" ({values.min():.0f} to {values.max():.0f})" if values.nunique() > 1 else ""
    return f"{values.median():.0f}{spread}"

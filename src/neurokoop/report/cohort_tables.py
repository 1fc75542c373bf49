"""The tables of the cohort as a whole, each as its header and its rows."""

from typing import Any

import numpy as np
import pandas as pd

from ..analysis.agreement import DATA
from .findings import ALPHA, Findings
from .wording import NUISANCES, feature_words, fixed, model_name, p_value

Table = tuple[list[str], list[dict[str, Any]]]

_POOLINGS = {"none": "each person alone", "full": "one model for all", "partial": "partial pooling"}


def tables(findings: Findings) -> dict[str, Table | None]:
    return {
        "connectivity": _connectivity(findings.connectivity),
        "poolings": _poolings(findings),
        "checks": _checks(findings.checks),
        "recognition": _recognition(findings.identification, findings.classification),
    }


def _connectivity(table: pd.DataFrame | None) -> Table | None:
    if table is None:
        return None
    columns = {
        "people, training": ("time", "person", "training"),
        "people, held out": ("time", "person", "held_out"),
        "group, training": ("time", "group", "training"),
        "group, held out": ("time", "group", "held_out"),
        "group of new people": ("people", "group", "held_out"),
    }
    rows = []
    for (model, source), own in table.groupby(["model", "source"], sort=False):
        medians = own.groupby(["split", "level", "part"])["fc"].median()
        label = "the data's two parts" if model == DATA else f"{model_name(model)}, {source}"
        rows.append(
            {"cells": [label, *(fixed(medians.get(key, np.nan)) for key in columns.values())]}
        )
    return ["FC agreement", *columns], rows


def _poolings(findings: Findings) -> Table | None:
    if (table := findings.overview.poolings) is None:
        return None
    rows = [
        {
            "cells": [_POOLINGS[name], fixed(r2, 3), fixed(fc, 3)],
            "marked": name == findings.settings.pooling,
        }
        for name, r2, fc in table.itertuples()
    ]
    title = f"{model_name(table.attrs['model'])}, on {table.attrs['people']} people"
    return [title, "held-out R², one step", "held-out FC agreement"], rows


def _checks(checks: pd.DataFrame | None) -> Table | None:
    if checks is None:
        return None
    strongest = checks.dropna(subset="p").sort_values(["p_corrected", "p"], kind="stable")
    shown = strongest[~strongest.duplicated("against") | (strongest["p_corrected"] < ALPHA)]
    rows = [
        {
            "cells": [
                NUISANCES[row.against],
                feature_words(row.feature),
                fixed(row.effect_size),
                p_value(row.p_corrected),
            ],
            "marked": row.p_corrected < ALPHA,
        }
        for row in shown.itertuples()
    ]
    return ["against", "the most related features", "standardized slope", "corrected p"], rows


def _recognition(
    identification: pd.DataFrame | None, classification: pd.DataFrame | None
) -> Table | None:
    columns = {}
    if identification is not None:
        title = f"people identified (chance {identification['chance'].iloc[0]:.0%})"
        columns[title] = identification.set_index("fingerprint")["accuracy"].map("{:.0%}".format)
    if classification is not None:
        by_name = classification.set_index("features")
        columns |= {"group, AUC": by_name["auc"].map(fixed), "p": by_name["p"].map(p_value)}
    rows = [{"cells": list(row)} for row in pd.DataFrame(columns).fillna("").itertuples()]
    return (["from", *columns], rows) if rows else None

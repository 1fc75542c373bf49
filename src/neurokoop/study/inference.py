"""A study's tests: of its design, of what could confound it, and of telling people apart."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.compare import compare
from ..analysis.design import covariate_columns
from ..analysis.features import repeats_dmd
from ..analysis.recognition import classify, identified
from .settings import Study
from .tables import Results

_FEWEST_TO_CLASSIFY, _CHECK_PERMUTATIONS = 4, 1999


def by_recording(features: pd.DataFrame, study: Study) -> tuple[pd.DataFrame, list[str]]:
    """A row per recording, and the names of its columns to test, as ``model.feature``."""
    wide = features.drop_duplicates("file").set_index("file")
    wide, names = wide[["participant_id", *study.design_columns]].copy(), []
    for model, rows in features.groupby("model", sort=False):
        for feature in rows.drop(columns=study.design_columns):
            tested = feature in study.tested_features or feature.startswith("mode_")
            if (
                tested
                and rows[feature].nunique() > 1
                and not repeats_dmd(model, feature, study.models)
            ):
                names.append(f"{model}.{feature}")
                wide[names[-1]] = rows.set_index("file")[feature]
    return wide, names


def compared(
    table: pd.DataFrame, features: list[str], study: Study, **options: Any
) -> pd.DataFrame:
    """One family of tests."""
    design = (
        "group",
        "covariates",
        "reference",
        "blocks",
        "predictor",
        "session",
        "baseline",
        "seed",
    )
    return compare(
        table, features=features, **{name: getattr(study, name) for name in design}, **options
    )


def nuisance_checks(
    wide: pd.DataFrame, features: list[str], recordings: pd.DataFrame, study: Study
) -> pd.DataFrame | None:
    """Each feature's slope on each nuisance that varies, between people of one group."""
    counts = recordings.set_index("file").loc[wide.index]
    valid = (counts["samples"] - counts["censored"]).astype(float)
    share = (counts["censored"] / counts["samples"]).astype(float)
    nuisances = {"motion": counts["mean_motion"], "censored_share": share, "valid_samples": valid}
    labels = [name for name in (study.group, study.blocks) if name]
    table, checks = wide.astype(dict.fromkeys(labels, "category")), []
    for name, values in nuisances.items():
        # One that tells the groups apart by itself has no slope within them.
        with suppress(ValueError):
            slopes = compare(
                table.assign(**{f" {name}": values}),
                features=features,
                predictor=f" {name}",
                covariates=[*labels, *(each for each in study.covariates if each != study.motion)],
                permutations=_CHECK_PERMUTATIONS,
                seed=study.seed,
            )
            checks.append(
                slopes.drop(columns="kind")
                .assign(contrast=name)
                .rename(columns={"contrast": "against"})
            )
    return pd.concat(checks, ignore_index=True) if checks else None


def identification(results: Results) -> pd.DataFrame | None:
    """Among one recording of each person."""
    people = {
        screened.scan.participant_id: fitted.fingerprints
        for screened, fitted in reversed(results)
        if fitted and fitted.fingerprints
    }
    if len(people) < 2:
        return None
    return identified(*([each[half] for each in people.values()] for half in (1, 2)))


def classification(
    results: Results, wide: pd.DataFrame, features: list[str], study: Study
) -> pd.DataFrame | None:
    prints = {
        each.scan.name: fitted.fingerprints[0]
        for each, fitted in results
        if fitted and fitted.fingerprints
    }
    rows = wide.loc[[name for name in prints if name in wide.index] or wide.index]
    rows = rows.sort_index().sort_values("participant_id", kind="stable")
    if (
        not study.group
        or rows.groupby(study.group)["participant_id"].nunique().min() < _FEWEST_TO_CLASSIFY
    ):
        return None
    sets = {"tested features": rows[features].fillna(rows[features].median()).to_numpy(float)}
    for kind in next(iter(prints.values()), ()):
        sets[kind] = np.array([prints[name][kind] for name in rows.index])
    adjusted = [covariate_columns(rows[name]) for name in study.covariates]
    adjusted += [covariate_columns(rows[study.blocks].astype("category"))] if study.blocks else []
    covariates = np.hstack(adjusted) if adjusted else None
    return classify(
        sets, rows[study.group], rows["participant_id"], covariates=covariates, seed=study.seed
    )

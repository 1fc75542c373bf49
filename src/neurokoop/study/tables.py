"""A study's results as tidy tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.compare import compare
from ..analysis.features import FEATURES, MODEL_FEATURES, repeats_dmd
from .fitting import Fitted
from .screening import Screened
from .settings import Study

COUNTS = ("samples", "channels", "dt", "runs", "censored", "dead_channels")
RESERVED = {"file", "participant_id", "model", "status", "reason", "notes", *COUNTS, *FEATURES}

Results = list[tuple[Screened, Fitted | None]]


def recordings_table(results: Results, study: Study) -> pd.DataFrame:
    rows = []
    for screened, fitted in results:
        low, high = (fitted and fitted.prefiltered) or (None, None)
        rows.append(
            {
                **_identity(screened),
                "status": "ok" if fitted and fitted.features else "excluded",
                "reason": screened.reason or "; ".join(fitted.problems if fitted else []),
                **{name: screened.counts.get(name) for name in COUNTS},
                "prefiltered_low_hz": low,
                "prefiltered_high_hz": high,
                "notes": "; ".join(screened.notes),
                **{name: screened.scan.design.get(name) for name in study.design_columns},
            }
        )
    kinds = {name: "Int64" for name in COUNTS if name != "dt"}
    return pd.DataFrame(rows).astype(
        kinds | {"prefiltered_low_hz": float, "prefiltered_high_hz": float}
    )


def modes_table(results: Results) -> pd.DataFrame:
    return _stacked(
        [
            ({**_identity(screened), "model": name}, modes.reset_index(names="mode"))
            for screened, fitted in _fitted(results)
            for name, modes in fitted.modes.items()
        ]
    ).assign(mode=lambda table: table["mode"] + 1)


def windows_table(results: Results) -> pd.DataFrame | None:
    tracks = [
        ({**_identity(screened), "model": name}, windows)
        for screened, fitted in _fitted(results)
        for name, windows in fitted.windows.items()
    ]
    return _stacked(tracks) if tracks else None


def scores_table(results: Results) -> pd.DataFrame:
    scored = [
        (_identity(screened), fitted.scores)
        for screened, fitted in _fitted(results)
        if fitted.scores is not None
    ]
    columns = ["file", "participant_id", "model", "horizon", "mse", "r2", "r2_null", "starts"]
    return _stacked(scored) if scored else pd.DataFrame(columns=columns)


def features_table(results: Results, source: str = "features") -> pd.DataFrame:
    """``source`` may be ``null_features``, for those of the filtered noise."""
    rows = [
        {
            **_identity(screened),
            "model": name,
            **{feature: features.get(feature, np.nan) for feature in MODEL_FEATURES},
            **features,
            **screened.scan.design,
        }
        for screened, fitted in _fitted(results)
        for name, features in getattr(fitted, source).items()
    ]
    return pd.DataFrame(rows, columns=None if rows else ["file", "model", *MODEL_FEATURES])


def kernels_table(results: Results) -> pd.DataFrame:
    """The size of each memory term against the Markov term, in the data and in the null."""
    rows = []
    for screened, fitted in _fitted(results):
        for name, norms in fitted.kernels.items():
            null = fitted.null_kernels.get(name, np.full(len(norms), np.nan))
            with np.errstate(divide="ignore", invalid="ignore"):
                relative = norms[1:] / norms[:1], null[1:] / null[:1]
            rows += [
                {**_identity(screened), "model": name, "lag": lag, "norm": ours, "norm_null": noise}
                for lag, (ours, noise) in enumerate(zip(*relative, strict=True), 1)
            ]
    columns = ["file", "participant_id", "model", "lag", "norm", "norm_null"]
    return pd.DataFrame(rows, columns=columns)


def tests_table(features: pd.DataFrame, study: Study) -> pd.DataFrame:
    """One family of tests over every model's features, named ``model.feature``."""
    wide = features.drop_duplicates("file").set_index("file")
    wide, names = wide[["participant_id", *study.design_columns]].copy(), []
    for model, rows in features.groupby("model", sort=False):
        for feature in rows.filter(study.tested_features):
            if rows[feature].notna().any() and not repeats_dmd(model, feature, study.models):
                names.append(f"{model}.{feature}")
                wide[names[-1]] = rows.set_index("file")[feature]
    return compared(wide, names, study)


def compared(
    table: pd.DataFrame, features: list[str], study: Study, **options: Any
) -> pd.DataFrame:
    assert study.group
    return compare(
        table,
        group=study.group,
        features=features,
        covariates=study.covariates,
        reference=study.reference,
        blocks=study.blocks,
        seed=study.seed,
        **options,
    )


def _identity(screened: Screened) -> dict[str, Any]:
    return {"file": screened.scan.name, "participant_id": screened.scan.participant_id}


def _fitted(results: Results) -> Iterator[tuple[Screened, Fitted]]:
    return ((screened, fitted) for screened, fitted in results if fitted)


def _stacked(parts: list[tuple[dict[str, Any], pd.DataFrame]]) -> pd.DataFrame:
    """The tables one under another, each behind its own labels."""
    labels = pd.DataFrame([label for label, _ in parts])
    labels = labels.loc[labels.index.repeat([len(table) for _, table in parts])]
    tables = pd.concat([table for _, table in parts], ignore_index=True)
    return pd.concat([labels.reset_index(drop=True), tables], axis=1)

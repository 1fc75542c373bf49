"""A study's results as tidy tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.agreement import COLUMNS, Connectomes, agreement_rows
from ..analysis.features import FEATURES, MODEL_FEATURES, network_shares
from ..report.findings import Overview
from .fitting import Columns, Fitted
from .screening import Screened
from .settings import Study

COUNTS = ("samples", "channels", "dt", "runs", "censored", "dead_channels", "mean_motion")
RESERVED = {"file", "participant_id", "model", "status", "reason", "notes", *COUNTS, *FEATURES}

Results = list[tuple[Screened, Fitted | None]]


def recordings_table(results: Results, study: Study) -> pd.DataFrame:
    rows = []
    for screened, fitted in results:
        low, high = (fitted and fitted.prefiltered) or (None, None)
        rows.append(
            {
                **_identity(screened),
                "status": "ok" if fitted and fitted.modes else "excluded",
                "reason": screened.reason or "; ".join(fitted.problems if fitted else []),
                **{name: screened.counts.get(name) for name in COUNTS},
                "compared_samples": fitted and fitted.compared_samples,
                "prefiltered_low_hz": low,
                "prefiltered_high_hz": high,
                "notes": "; ".join(screened.notes),
                **{name: screened.scan.design.get(name) for name in study.design_columns},
            }
        )
    kinds = {name: "Int64" for name in COUNTS if name not in ("dt", "mean_motion")}
    return pd.DataFrame(rows).astype(
        kinds
        | {
            "mean_motion": float,
            "compared_samples": "Int64",
            "prefiltered_low_hz": float,
            "prefiltered_high_hz": float,
        }
    )


def modes_table(results: Results) -> pd.DataFrame:
    return _stacked(
        [
            (
                {**_identity(screened), "model": name},
                {"mode": np.arange(len(modes["power"])) + 1, **modes},
            )
            for screened, fitted in _fitted(results)
            for name, modes in fitted.modes.items()
        ]
    )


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


def connectivity_table(
    results: Results, group: Connectomes, pairs: Any, new_people: Any
) -> pd.DataFrame | None:
    """``split`` is ``time`` for everyone, and ``people`` for the overview's sample."""
    rows = [
        {**_identity(screened), "level": "person", **row}
        for screened, fitted in _fitted(results)
        for row in fitted.agreement
    ]
    if not rows:
        return None
    rows += [{"level": "group", **row} for row in agreement_rows(group, pairs)]
    tables = [pd.DataFrame(rows).assign(split="time")]
    if new_people is not None:
        tables.append(new_people[new_people["level"] == "group"].assign(split="people"))
    return pd.concat(tables, ignore_index=True).reindex(
        columns=["file", "participant_id", "split", "level", *COLUMNS]
    )


def group_modes_table(overview: Overview, regions: Any) -> pd.DataFrame | None:
    if overview.modes is None:
        return None
    table = overview.modes.assign(mode=np.arange(len(overview.modes)) + 1)
    sets = table.index if overview.mode_sets is None else overview.mode_sets
    table["together"] = table["mode"].astype(str).groupby(sets).transform("+".join)
    table = table[["mode", "together", *overview.modes]]
    if regions is None or "network" not in regions:
        return table
    return table.join(
        network_shares(overview.model.spectrum, regions["network"]).add_prefix("share_")
    )


def _identity(screened: Screened) -> dict[str, Any]:
    return {"file": screened.scan.name, "participant_id": screened.scan.participant_id}


def _fitted(results: Results) -> Iterator[tuple[Screened, Fitted]]:
    return ((screened, fitted) for screened, fitted in results if fitted and fitted.modes)


def _stacked(parts: list[tuple[dict[str, Any], Columns]]) -> pd.DataFrame:
    """The tables one under another, each behind its own labels."""
    lengths = [len(next(iter(table.values()))) for _, table in parts]
    labels = pd.DataFrame([label for label, _ in parts])
    columns = {
        name: np.concatenate(
            [
                table[name] if name in table else np.full(length, np.nan)
                for (_, table), length in zip(parts, lengths, strict=True)
            ]
        )
        for name in dict.fromkeys(name for _, table in parts for name in table)
    }
    return labels.loc[labels.index.repeat(lengths)].reset_index(drop=True).assign(**columns)

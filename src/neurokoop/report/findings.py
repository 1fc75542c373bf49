"""The results of a study, as its report and its caller see them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ..analysis.agreement import DATA

ALPHA = 0.05


@dataclass(frozen=True)
class Overview:
    """Of a sample of the cohort. Whatever it was too small for is ``None``."""

    model: Any = None
    """One model of everyone."""
    recordings: int = 0
    modes: pd.DataFrame | None = None
    """That model's, with their reliability."""
    mode_sets: Any = None
    lags: pd.DataFrame | None = None
    components: Any = None
    sweep: pd.DataFrame | None = None
    new_people: pd.DataFrame | None = None
    poolings: pd.DataFrame | None = None


@dataclass(frozen=True)
class Findings:
    """Each table is the file of the same name in the study's folder."""

    settings: Any
    """The ``Study``, with every ``"auto"`` replaced by the cohort's choice."""
    recordings: pd.DataFrame
    modes: pd.DataFrame
    scores: pd.DataFrame
    features: pd.DataFrame
    data_features: pd.DataFrame | None
    """Those that need no model."""
    null_features: pd.DataFrame
    """The features of each recording's filtered noise."""
    kernels: pd.DataFrame
    windows: pd.DataFrame | None
    tests: pd.DataFrame | None
    connectivity: pd.DataFrame | None
    group_modes: pd.DataFrame | None
    checks: pd.DataFrame | None
    identification: pd.DataFrame | None
    classification: pd.DataFrame | None
    overview: Overview
    regions: pd.DataFrame | None
    amounts: dict[str, Any]
    """By model, what partial pooling learned."""
    lost_channels: list[str]
    """Dead in some recording, and so left out of pooled models."""
    equalized: bool
    """Whether features come from samples that the groups have alike."""
    without_files: list[str]

    @cached_property
    def included(self) -> pd.DataFrame:
        return self.recordings[self.recordings["status"] == "ok"]

    @cached_property
    def all_features(self) -> pd.DataFrame:
        """With the data's own first, as those of a model called ``data``."""
        own = [] if self.data_features is None else [self.data_features.assign(model=DATA)]
        return pd.concat([*own, self.features], ignore_index=True)[
            [*self.features, *["fc_strength"] * len(own)]
        ]

    @cached_property
    def excluded(self) -> pd.DataFrame:
        return self.recordings[self.recordings["status"] != "ok"]

    @property
    def models(self) -> list[str]:
        """Those with dynamics that some recording could be fitted with."""
        return [
            name for name in self.settings.dynamic_models if name in set(self.features["model"])
        ]

    @property
    def paired(self) -> bool:
        """Whether the group varies within people."""
        group = self.settings.group
        return bool(group and self.included.groupby("participant_id")[group].nunique().max() > 1)

    def with_group(self, table: pd.DataFrame) -> pd.DataFrame:
        """``table`` with the group and visit of each row's file as ``_group``, in one order."""
        if not (columns := [name for name in (self.settings.group, self.settings.session) if name]):
            return table.assign(_group="")
        labels = self.included.set_index("file")[columns].agg(", ".join, axis=1).astype("category")
        return table.assign(_group=labels.reindex(table["file"]).array)

    def per_person(self, table: pd.DataFrame, *keys: str) -> pd.DataFrame:
        """The mean of each person's rows, so that repeated scans do not narrow an interval."""
        keys = ("participant_id", "_group", *keys)
        grouped = self.with_group(table).groupby(list(keys), observed=True, sort=False)
        return grouped.mean(numeric_only=True).reset_index()

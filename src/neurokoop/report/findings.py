"""The results of a study, as its report and its caller see them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ..data.spectrum import Spectrum
from ..numerics.arrays import Floats

ALPHA = 0.05


@dataclass(frozen=True)
class SharedModes:
    """The modes of one model of the whole cohort."""

    spectrum: Spectrum
    channels: tuple[str, ...] | None
    reliability: Floats
    """For each row of the spectrum, the likeness of its match in two halves of the people."""
    recordings: int


@dataclass(frozen=True)
class Findings:
    """Each table is the file of the same name in the study's folder."""

    settings: Any
    """The ``Study``, with every ``"auto"`` replaced by the cohort's choice."""
    recordings: pd.DataFrame
    modes: pd.DataFrame
    scores: pd.DataFrame
    features: pd.DataFrame
    null_features: pd.DataFrame
    """The features of each recording's filtered noise."""
    kernels: pd.DataFrame
    windows: pd.DataFrame | None
    tests: pd.DataFrame | None
    shared_modes: SharedModes | None
    without_files: list[str]

    @cached_property
    def included(self) -> pd.DataFrame:
        return self.recordings[self.recordings["status"] == "ok"]

    @cached_property
    def excluded(self) -> pd.DataFrame:
        return self.recordings[self.recordings["status"] != "ok"]

    @property
    def models(self) -> list[str]:
        """Those that some recording could be fitted with."""
        return [name for name in self.settings.models if name in set(self.features["model"])]

    @property
    def paired(self) -> bool:
        """Whether the group varies within people."""
        group = self.settings.group
        return bool(group and self.included.groupby("participant_id")[group].nunique().max() > 1)

    def with_group(self, table: pd.DataFrame) -> pd.DataFrame:
        """``table`` with the group of each row's file as ``_group``, in one order throughout."""
        if not (group := self.settings.group):
            return table.assign(_group="")
        labels = self.included.set_index("file")[group].astype("category")
        return table.assign(_group=labels.reindex(table["file"]).array)

    def per_person(self, table: pd.DataFrame, *keys: str) -> pd.DataFrame:
        """The mean of each person's rows, so that repeated scans do not narrow an interval."""
        keys = ("participant_id", "_group", *keys)
        grouped = self.with_group(table).groupby(list(keys), observed=True, sort=False)
        return grouped.mean(numeric_only=True).reset_index()

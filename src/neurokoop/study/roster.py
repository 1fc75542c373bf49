"""The recordings of a study, each with its person and what the table says of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from ..io.events import read_events
from ..io.text_table import as_labels, as_numbers_or_labels, find_column, read_text_table
from ..listing import listed
from ..preprocess.events import lasting_labels
from .matching import Key, default_id, people_named, person_key
from .pattern import Pattern
from .settings import CONDITION, Study, absolute


@dataclass(frozen=True)
class Scan:
    path: Path
    participant_id: str | None
    design: dict[str, Any] = field(default_factory=dict)
    """The group, covariates and block."""
    confounds: Path | None = None
    censor: Path | None = None
    problem: str = ""
    """Why it cannot be used, if that is known without reading it."""
    events: Path | None = None
    condition: str | None = None
    """The only events whose samples count, if the file is split."""
    limits: tuple[Pattern, ...] = ()
    """Of its counterparts in the other groups, if those differ in censoring or length."""

    @property
    def name(self) -> str:
        """In the file column of the results."""
        return str(self.path) if self.condition is None else f"{self.path}#{self.condition}"

    @property
    def files(self) -> list[Path]:
        """Every file that ``load`` opens by name."""
        return [each for each in (self.path, self.confounds, self.censor, self.events) if each]


@dataclass(frozen=True)
class Roster:
    scans: list[Scan]
    without_files: list[str]
    """People in the table who have no recording."""

    @classmethod
    def of(cls, study: Study) -> "Roster":
        if not study.participants:
            folder = common_folder(study.files)
            scans = [Scan(path, default_id(path, folder)) for path in study.files]
            return cls(_with_events(scans, study), [])
        table = _Table(study)
        scans = table.listed_scans() if "file" in table.paths else table.matched_scans()
        present = {scan.participant_id for scan in scans}
        return cls(
            _with_events(scans, study), [each for each in table.ids.values() if each not in present]
        )


def common_folder(paths: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in paths]))


def _with_events(scans: list[Scan], study: Study) -> list[Scan]:
    """Each scan with its table of events; or, if that splits it, a scan for each condition."""
    read = cache(read_events)
    if study.events:
        read(study.events)
    expanded = []
    for scan in scans:
        scan = replace(scan, events=scan.events or study.events)
        if scan.problem or not scan.events or study.events_as == "inputs":
            needed = CONDITION in study.design_columns and CONDITION not in scan.design
            expanded.append(replace(scan, problem=scan.problem or "it has no events" * needed))
            continue
        try:
            labels = lasting_labels(read(scan.events))
        except (ValueError, OSError) as error:
            expanded.append(replace(scan, problem=str(error)))
            continue
        expanded += [
            replace(scan, condition=label, design={**scan.design, CONDITION: label})
            for label in labels
        ]
    return expanded


class _Table:
    def __init__(self, study: Study) -> None:
        assert study.participants
        self.study, self.source = study, study.participants
        table = read_text_table(self.source)
        self.paths = {
            name: [self._path(cell) for cell in table[column]]
            for name in ("file", "confounds", "censor", "events")
            if (column := find_column(table, name))
        }
        names = table[find_column(table, "participant_id") or table.columns[0]]
        self.keys = [person_key(name) if isinstance(name, str) else () for name in names]
        self.ids: dict[Key, str] = {}
        for key, name in zip(self.keys, names, strict=True):
            if key:
                self.ids.setdefault(key, name)
        split = study.events_as == "conditions" and (study.events or "events" in self.paths)
        columns = [name for name in study.design_columns if not (split and name == CONDITION)]
        design = {name: self._column(table, name) for name in columns}
        self.design = pd.DataFrame(design, index=table.index)

    def listed_scans(self) -> list[Scan]:
        """The table names the file of each row."""
        rows: dict[Path, list[int]] = {}
        for row, path in enumerate(self.paths["file"]):
            if path:
                rows.setdefault(path, []).append(row)
        if not (paths := self.study.files or list(rows)):
            raise ValueError(f"{self.source}: its file column is empty")
        return [
            self._scan(path, rows[path])
            if path in rows
            else Scan(path, None, problem=f"it is not in the file column of {self.source.name}")
            for path in paths
        ]

    def matched_scans(self) -> list[Scan]:
        """The path of each file names its person."""
        if not self.study.files:
            raise ValueError(f"{self.source} has no file column: give the recordings as well")
        rows: dict[Key, list[int]] = {}
        for row, key in enumerate(self.keys):
            rows.setdefault(key, []).append(row)
        folder, scans = common_folder(self.study.files), []
        for path in self.study.files:
            people = people_named(path, folder, self.ids)
            if len(people) == 1:
                scans.append(self._scan(path, rows[people[0]]))
                continue
            problem = (
                f"its path names several participants ({listed([self.ids[key] for key in people])})"
                ": add a file column to the table"
                if people
                else f"its path names no participant of {self.source.name}"
            )
            scans.append(Scan(path, None, problem=problem))
        return scans

    def _scan(self, path: Path, rows: list[int]) -> Scan:
        values = self.design.iloc[rows]
        design = {name: value for name, value in values.iloc[0].items() if pd.notna(value)}
        problem = ""
        if missing := [name for name in values if name not in design]:
            problem = f"{self.source.name} has no {listed(missing)} for this participant"
        if conflicting := [name for name in values if values[name].nunique(dropna=False) > 1]:
            problem = (
                f"its rows in {self.source.name} disagree on {listed(conflicting)}: correct them, "
                "or give each recording one row and a file column"
            )
            design = {}
        if len(people := {self.keys[row] for row in rows}) > 1 or () in people:
            problem = f"{self.source.name} does not give it one participant"
        companions: dict[str, Any] = {
            name: paths[rows[0]] for name, paths in self.paths.items() if name != "file"
        }
        return Scan(path, self.ids.get(self.keys[rows[0]]), design, problem=problem, **companions)

    def _path(self, cell: Any) -> Path | None:
        if not isinstance(cell, str):
            return None
        return absolute(self.source.parent / cell.replace("\\", "/"))

    def _column(self, table: pd.DataFrame, name: str) -> pd.Series:
        if not (column := find_column(table, name)):
            raise ValueError(
                f"{self.source} has no column {name!r}; it has {listed(list(table.columns), 30)}"
            )
        if name in (*self.study.covariates, self.study.predictor, self.study.motion):
            return as_numbers_or_labels(table[column], table.attrs["decimal"]).astype(object)
        return as_labels(table[column].str.replace(r"^(\d+)[.,]0$", r"\1", regex=True))

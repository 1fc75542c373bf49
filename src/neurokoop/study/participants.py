"""What a table of people, sessions or files says of each scan."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..io.bids import BidsFile
from ..io.text_table import as_labels, as_numbers_or_labels, find_column, first_column, numbers_in
from ..listing import about, listed
from .matching import Key, common_folder, label_key, people_named, person_key
from .scan import Scan
from .settings import Study, absolute, typed_path

SESSION_COLUMNS = ("session_id", "session", "ses")
_ID_COLUMNS = ("participant_id", "participant-id", "participantid")


class Participants:
    """``columns`` of the text ``table`` from the file ``source`` go into each scan's design."""

    def __init__(
        self, source: Path, table: pd.DataFrame, columns: Iterable[str], study: Study
    ) -> None:
        self.study, self.source = study, source
        self.paths = {
            name: [self._path(cell) for cell in table[column]]
            for name in ("file", "confounds", "censor", "events", "inputs")
            if source == study.participants and (column := find_column(table, name))
        }
        names = table[first_column(table, _ID_COLUMNS) or table.columns[0]]
        self.keys = [person_key(name) if isinstance(name, str) else () for name in names]
        self.ids: dict[Key, str] = {}
        self.rows: dict[Key, list[int]] = {}
        for row, (key, name) in enumerate(zip(self.keys, names, strict=True)):
            if key:
                self.ids.setdefault(key, name)
                self.rows.setdefault(key, []).append(row)
        session = first_column(table, SESSION_COLUMNS)
        self.sessions = table[session].tolist() if session else None
        # A row that is nobody's, such as one of units, must not turn numbers into labels.
        table = table.where(pd.Series(map(bool, self.keys), dtype=bool), axis=0)
        design = {name: self._column(table, name) for name in columns}
        self.design = pd.DataFrame(design, index=table.index)

    def own_scans(self) -> list[Scan]:
        """Those in its file column."""
        if "file" not in self.paths:
            raise ValueError(f"{self.source} has no file column: give the recordings as well")
        if not (paths := dict.fromkeys(filter(None, self.paths["file"]))):
            raise ValueError(f"{self.source}: its file column is empty")
        return [Scan(path, None) for path in paths]

    def describe(self, scans: Sequence[Scan]) -> list[Scan]:
        return self._listed(scans) if "file" in self.paths else self._matched(scans)

    def _listed(self, scans: Sequence[Scan]) -> list[Scan]:
        """The table names the file of each row."""
        rows: dict[Path | None, list[int]] = {}
        for row, path in enumerate(self.paths["file"]):
            rows.setdefault(path, []).append(row)
        return [
            self._described(scan, rows[scan.path])
            if scan.path in rows
            else _excluded(scan, f"it is not in the file column of {self.source.name}")
            for scan in scans
        ]

    def _matched(self, scans: Sequence[Scan]) -> list[Scan]:
        """The path of each file names its person."""
        folder, described = common_folder([scan.path for scan in scans]), []
        for scan in scans:
            if scan.participant_id:
                people = list(self.ids.keys() & {person_key(scan.participant_id)})
            else:
                people = people_named(scan.path, folder, self.ids)
            if len(people) == 1:
                described.append(self._in_session(scan, self.rows[people[0]]))
                continue
            problem = (
                f"its path names several participants ({listed([self.ids[key] for key in people])})"
                ": add a file column to the table"
                if people
                else f"its path names no participant of {self.source.name}"
            )
            described.append(_excluded(scan, problem))
        return described

    def _in_session(self, scan: Scan, rows: list[int]) -> Scan:
        """Where the table and the file's name both give sessions, only its session's rows count."""
        name = BidsFile.parse(scan.path)
        if not self.sessions or not name or not (label := name.entities.get("ses")):
            return self._described(scan, rows)
        keys = {row: _session_key(self.sessions[row]) for row in rows}
        if own := [row for row in rows if keys[row] in (label_key(label), None)]:
            return self._described(scan, own)
        problem = f"{self.source.name} has no row for session {label} of this participant"
        return _excluded(replace(scan, participant_id=self.ids[self.keys[rows[0]]]), problem)

    def _described(self, scan: Scan, rows: list[int]) -> Scan:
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
            name: paths[rows[0]]
            for name, paths in self.paths.items()
            if name != "file" and paths[rows[0]]
        }
        return replace(
            scan,
            participant_id=self.ids.get(self.keys[rows[0]]),
            design={**scan.design, **design},
            problem=scan.problem or problem,
            **companions,
        )

    def _path(self, cell: Any) -> Path | None:
        return absolute(typed_path(cell, self.source.parent)) if isinstance(cell, str) else None

    def _column(self, table: pd.DataFrame, name: str) -> pd.Series:
        if not (column := find_column(table, name)):
            raise ValueError(
                f"{self.source} has no column {name!r}; it has {listed(list(table.columns), 30)}"
            )
        if name in (self.study.predictor, self.study.motion):
            return numbers_in(table, column, self.source).astype(object)
        if name in self.study.covariates:
            with about(self.source):
                return as_numbers_or_labels(table[column], table.attrs["decimal"]).astype(object)
        return as_labels(table[column].str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True))


def _session_key(cell: Any) -> Key | None:
    return label_key(cell.lower().removeprefix("ses-")) if isinstance(cell, str) else None


def _excluded(scan: Scan, problem: str) -> Scan:
    return replace(scan, problem=scan.problem or problem)

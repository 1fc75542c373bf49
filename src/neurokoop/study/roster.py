"""The recordings of a study, each with its person and what the tables say of them."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pandas as pd

from ..io.bids import BidsFile
from ..io.events import read_events
from ..io.text_table import find_column, first_column, read_text_table
from ..preprocess.events import lasting_labels
from .derivatives import Derivatives
from .matching import common_folder, default_id, person_key
from .participants import SESSION_COLUMNS, Participants
from .scan import Scan
from .settings import CONDITION, Study

_ENTITY_OF_COLUMN = {
    **dict.fromkeys(SESSION_COLUMNS, "ses"),
    **{name: name for name in ("task", "run", "acq", "dir")},
    "acquisition": "acq",
    "direction": "dir",
}


@dataclass(frozen=True)
class Roster:
    scans: list[Scan]
    without_files: list[str]
    """People in the table who have no recording."""
    tables: list[Path]
    """The tables of participants and sessions that were read, whether given or found."""

    @classmethod
    def of(cls, study: Study) -> "Roster":
        scans, datasets = [Scan(path, None) for path in study.files], []
        if study.derivatives:
            found = Derivatives.of(study.derivatives, study)
            scans, datasets = found.scans, found.datasets
        elif not study.participants:
            folder = common_folder(study.files)
            scans = [Scan(path, default_id(path, folder)) for path in study.files]

        given = read_text_table(study.participants) if study.participants else None
        has_events = study.events or (given is not None and find_column(given, "events"))
        split = study.events_as == "conditions" and has_events
        columns = [name for name in study.design_columns if not (split and name == CONDITION)]
        tables: list[Path] = []
        if datasets:
            scans, columns = _with_entities(scans, columns)
            # The user's own table comes before the dataset's.
            unlisted = [name for name in columns if given is None or not find_column(given, name)]
            scans, supplied, tables = _with_sessions(scans, unlisted, datasets, study)
            columns = [name for name in columns if name not in supplied]

        if not (source := study.participants or _participants_in(datasets, columns)):
            return cls(_with_events(scans, study), [], tables)
        table = read_text_table(source) if given is None else given
        people = Participants(source, table, columns, study)
        # A table that was only found, and that nothing is asked of, excludes nobody.
        if study.participants or columns:
            scans = people.describe(scans or people.own_scans())
        present = {person_key(scan.participant_id or "") for scan in scans}
        absent = [name for key, name in people.ids.items() if key not in present]
        return cls(_with_events(scans, study), absent, [source, *tables])


def _with_entities(scans: list[Scan], columns: list[str]) -> tuple[list[Scan], list[str]]:
    """With the columns that the files' names give; and the columns that remain."""
    named = [name.entities if (name := BidsFile.parse(scan.path)) else {} for scan in scans]
    present = {key for entities in named for key in entities}
    keys = {
        name: key for name in columns if (key := _ENTITY_OF_COLUMN.get(name.casefold())) in present
    }
    described = []
    for scan, entities in zip(scans, named, strict=True):
        design = {name: entities[key] for name, key in keys.items() if key and key in entities}
        lacking = next((f"its name has no {name}" for name in keys if name not in design), "")
        described.append(replace(scan, design=design, problem=scan.problem or lacking))
    return described, [name for name in columns if name not in keys]


def _with_sessions(
    scans: list[Scan], columns: list[str], datasets: list[Path], study: Study
) -> tuple[list[Scan], list[str], list[Path]]:
    """With those of ``columns`` that people's sessions.tsv have; which those are; and the files."""
    tables = {}
    for person in dict.fromkeys(str(scan.participant_id) for scan in scans) if columns else ():
        paths = (dataset / person / f"{person}_sessions.tsv" for dataset in datasets)
        if path := next(filter(Path.is_file, paths), None):
            tables[path] = read_text_table(path).assign(participant_id=person)
    joined = pd.concat(tables.values(), ignore_index=True) if tables else pd.DataFrame()
    supplied = [name for name in columns if find_column(joined, name)]
    if not supplied or not first_column(joined, SESSION_COLUMNS):
        return scans, [], []
    joined.attrs["decimal"] = max(
        (each.attrs["decimal"] for each in tables.values()), key=",".count
    )
    sessions = Participants(Path("sub-*_sessions.tsv"), joined, supplied, study)
    return sessions.describe(scans), supplied, list(tables)


def _participants_in(datasets: list[Path], columns: list[str]) -> Path | None:
    """The nearest participants.tsv that has ``columns``, or else the nearest."""
    paths = [path for each in datasets if (path := each / "participants.tsv").is_file()]
    if columns and not paths:
        raise ValueError(
            f"{datasets[0]}: {columns[0]!r} is not in its file names, and neither it nor its raw "
            "dataset has a participants.tsv: give a table (--participants)"
        )
    for path in paths:
        table = read_text_table(path)
        if all(find_column(table, name) for name in columns):
            return path
    return next(iter(paths), None)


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

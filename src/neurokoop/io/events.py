"""Tables of what happened when: events, and values to draw beside a track."""

from pathlib import Path

import pandas as pd

from ..atomic import PathLike
from ..listing import listed
from .text_table import as_labels, first_column, numbers_in, numeric_columns, read_text_table

_COLUMNS = {
    "onset": ("onset", "onset_s"),
    "duration": ("duration", "duration_s"),
    "modulation": ("modulation", "amplitude"),
    "trial_type": ("trial_type", "condition"),
}
_TIMES = ("time_s", "time", "time (s)", "onset")


def read_events(path: PathLike) -> pd.DataFrame:
    """A table like BIDS's ``events.tsv``: ``onset``, ``duration``, ``trial_type``, ``modulation``.

    Only ``onset`` is required. ``condition`` may stand for ``trial_type``, and ``amplitude`` for
    ``modulation``. Rows with no ``trial_type`` are left out.
    """
    table = read_text_table(Path(path))
    found = {name: first_column(table, spellings) for name, spellings in _COLUMNS.items()}
    if not found["onset"]:
        raise ValueError(f"{path} needs a column onset, in seconds; it has {listed(list(table))}")
    events = pd.DataFrame(
        {
            name: as_labels(table[column])
            if name == "trial_type"
            else numbers_in(table, column, path)
            for name, column in found.items()
            if column
        }
    )
    if not found["trial_type"] or events["trial_type"].isna().all():
        return events.drop(columns="trial_type", errors="ignore")
    return events.dropna(subset="trial_type")


def read_overlay(path: PathLike) -> pd.DataFrame:
    """``time_s`` and every numeric column of a table with a time column in seconds."""
    table = read_text_table(Path(path))
    if not (time := first_column(table, _TIMES)):
        raise ValueError(f"{path} needs a column time_s, in seconds; it has {listed(list(table))}")
    numeric = numeric_columns(table.drop(columns=time)).dropna(axis=1, how="all")
    if numeric.empty:
        raise ValueError(f"{path} has no column of numbers beside {time}")
    overlay = pd.concat([numbers_in(table, time, path).rename("time_s"), numeric], axis=1)
    return overlay.dropna(subset="time_s").sort_values("time_s", kind="stable")

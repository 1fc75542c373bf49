"""Telling a table's numbers from its labels: headers, names, an index and a time column."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.channels import column_names
from ..data.values import real_array
from .cells import MISSING, as_numbers, has_thousands, strict_numbers
from .delimited import Delimited
from .series import Series

_TIME = re.compile(
    r"(?:times?|timestamp|t|onset|secs?|seconds)[ _]*[(\[]?(?P<unit>s|sec|seconds|ms|)[)\]]?",
    re.IGNORECASE,
)
_INDEX = re.compile(
    r"|unnamed: 0|index|idx|frame|volume|sample|row|tr|timepoint|scan|#", re.IGNORECASE
)
_CHANNEL_INDEX = re.compile(r"roi|region|channel|parcel|node|label", re.IGNORECASE)
_REMARKS = re.compile(r"(remark|note|comment)s?", re.IGNORECASE)
_COUNTED_SAMPLE = re.compile(
    r"(v|x|t|tr|time|timepoint|frame|vol|volume|sample|scan|row)[ _.-]?\d+", re.IGNORECASE
)
_QUANTITY = re.compile(r"[-+]?[\d.,]+(\s+\S+|%)")
# AFNI's conventions: 1D files hold a series in each column, and 3dNetCorr's in each row.
_TIME_AXIS_BY_SUFFIX = {".1d": 0, ".netts": 1}
_FEWEST_TO_COUNT = 4


def read_table(path: Path, time_axis: int | None, sheet: str | None = None) -> Series:
    text, named, frame = _plain_numbers(path) or _any_table(path, sheet)
    header = text.cells(text.lines[0])
    if not named and _is_numbering(frame.iloc[0], frame.iloc[1:]):
        named, frame = True, frame.iloc[1:].infer_objects()
    elif not named:
        header = text.cells(text.comment)
        named = len(header) == frame.shape[1] and bool(_TIME.fullmatch(header[0]))
    if named:
        header = _fitted_header(header, frame)
    # A separator at the end of each line leaves an unnamed, empty column.
    while frame.shape[1] > 1 and frame.iloc[:, -1].isna().all() and not (named and header[-1]):
        frame, header = frame.iloc[:, :-1], header[:-1]
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if time_axis is None and not named:
        time_axis = _TIME_AXIS_BY_SUFFIX.get(suffix)
    series = _series(frame, header if named else None, time_axis, text.decimal)
    return replace(series, notes=(*text.notes, *series.notes))


def _plain_numbers(path: Path) -> tuple[Delimited, bool, pd.DataFrame] | None:
    """Most files need no line of theirs looked at but the first few, and so read far faster."""
    if not (text := Delimited.head(path)):
        return None
    frame = text.numbers_in(path, named := _names_columns(text))
    return None if frame is None else (text, named, frame)


def _any_table(path: Path, sheet: str | None) -> tuple[Delimited, bool, pd.DataFrame]:
    """Its lines, whether the first is a header, and the cells of the others."""
    text = Delimited.read(path, sheet)
    if (named := _names_columns(text)) and len(text.lines) == 1:
        raise ValueError("it has a header and no numbers")
    frame = text.frame(skip=named)
    if frame.iloc[:, -1].isna().any():
        _check_not_cut_short(text, named)
    return text, named, frame


def read_frame(frame: pd.DataFrame, time_axis: int | None) -> Series:
    """A DataFrame has time down its rows, unless its index holds names."""
    index, names = frame.index, column_names(frame)
    if time_axis == 1 or (time_axis is None and index.inferred_type == "string"):
        return read_frame(frame.T, 0)
    series = _series(frame, list(names), 0, ".") if names else Series(frame, 0)
    if series.times is None and (index.dtype.kind in "mM" or _TIME.fullmatch(str(index.name))):
        return replace(series, times=_seconds(index.to_series(), str(index.name)))
    return series


def _series(
    frame: pd.DataFrame, header: list[str] | None, time_axis: int | None, decimal: str
) -> Series:
    frame = frame.set_axis(range(frame.shape[1]), axis=1)
    corner, first = header[0] if header else None, frame[0]
    worded = _is_names(first, decimal)
    timed = corner is not None and _TIME.fullmatch(corner)
    if time_axis is None:
        down = (worded and not timed) or (corner and _CHANNEL_INDEX.fullmatch(corner))
        time_axis = 1 if down else 0 if header else None
        if header and worded and not timed and not _CHANNEL_INDEX.fullmatch(header[0]):
            time_axis = _time_axis_between_names(header[1:], first.astype(str).tolist(), decimal)

    if time_axis == 1:
        labelled = worded or _is_index(first, frame, corner, _CHANNEL_INDEX)
        values = _values(frame.iloc[:, int(labelled) :], None, decimal)
        if not (worded or (labelled and corner)):
            return Series(values, 1)
        rows = pd.DataFrame(values.T)
        return replace(_series(rows, first.astype(str).str.strip().tolist(), 0, "."), time_axis=0)

    times, notes = None, []
    if frame.shape[1] > 1 and not timed and (worded or _is_index(first, frame, corner, _INDEX)):
        frame = frame.iloc[:, 1:]
        notes.append("the first column is an index, not data")
    for column in frame.columns if header and frame.shape[1] > 1 else ():
        assert header
        if _REMARKS.fullmatch(name := header[column]):
            frame = frame.drop(columns=column)
            notes.append(f"the column {name!r} is not data")
        elif times is None and _TIME.fullmatch(name):
            seconds = _seconds(frame[column], name, decimal)
            # A channel may be called T: a time column is one that mostly rises.
            if len(name) > 1 or (np.diff(seconds) > 0).mean() > 0.8:
                times, frame = seconds, frame.drop(columns=column)
                notes.append(f"the column {name!r} gives the times, and is not data")
    names = [header[column] for column in frame.columns] if header else None
    return Series(_values(frame, names, decimal), time_axis, names, times, tuple(notes))


def _is_names(column: pd.Series, decimal: str) -> bool:
    if column.dtype.kind != "O" or column.isna().any() or as_numbers(column, decimal).notna().any():
        return False
    # Numbers that all have one unit, or separators of thousands, are not names.
    units = {match and match[1] for match in map(_QUANTITY.fullmatch, map(str, column))}
    return (len(units) > 1 or not all(units)) and not any(map(has_thousands, map(str, column)))


def _time_axis_between_names(across: list[str], down: list[str], decimal: str) -> int:
    """With words down the side and a header: time is where the labels count samples."""

    def counts(labels: list[str]) -> bool:
        numbered = as_numbers(pd.Series(labels, dtype=str), decimal).notna().all()
        return bool(numbered) or all(map(_COUNTED_SAMPLE.fullmatch, labels))

    if any(len(name) > 1 and _TIME.fullmatch(name) for name in across):
        return 0
    if counts(across) == counts(down):
        raise ValueError(
            "it has names both along its top and down its side: give time_axis=0 (--time-axis 0) "
            "if time runs down the rows, or time_axis=1 if along them"
        )
    return int(counts(across))


def _names_columns(text: Delimited) -> bool:
    """Whether the first line is labels; its first cell may be a row's name either way."""
    cells = text.cells(text.lines[0])
    numbers = as_numbers(pd.Series(cells, dtype=str), text.decimal)
    words = numbers.isna().to_numpy() & ~np.isin(cells, MISSING)
    if len(cells) == 1:
        return bool(words[0])
    if not words[1:].any():
        known = any(each.fullmatch(cells[0]) for each in (_INDEX, _CHANNEL_INDEX, _TIME))
        return known and _rises_by_whole_numbers(numbers[1:])
    # A stray word among measurements is a mistake to report, and must not make them a header.
    numbers = numbers.dropna()
    return bool(
        words[1:].sum() >= _FEWEST_TO_COUNT * len(numbers) or _rises_by_whole_numbers(numbers)
    )


def _check_not_cut_short(text: Delimited, named: bool) -> None:
    """pandas would fill a short row with missing values, and so hide a truncated file."""
    body = text.lines[named:]
    width = len(text.cells(body[0].rstrip(text.separator)))
    for number, line in enumerate(body, 1):
        if text.separator == " " or line.count(text.separator) < width - 1:
            found = len(line.split()) if text.separator == " " else len(text.cells(line))
            if found < width and any(text.cells(line)):
                raise ValueError(
                    f"row {number} of its numbers has {found} cells where the first has {width}: "
                    "the file may be truncated"
                )


def _fitted_header(header: list[str], frame: pd.DataFrame) -> list[str]:
    """R writes no cell above its row names; some programs end each line with a separator."""
    width = frame.shape[1]
    if len(header) == width - 1:
        return [*header, ""] if frame.iloc[:, -1].isna().all() else ["", *header]
    if len(header) < width or any(header[width:]):
        raise ValueError(f"its header has {len(header)} cells and its rows have {width}")
    return header[:width]


def _rises_by_whole_numbers(labels: pd.Series) -> bool:
    numbers = labels.to_numpy(float, na_value=np.nan)
    return bool(
        np.isfinite(numbers).all() and (numbers % 1 == 0).all() and (np.diff(numbers) > 0).all()
    )


def _is_numbering(line: pd.Series, rest: pd.DataFrame) -> bool:
    """Whether a row or column is numbers that label the ``rest``, not one more like them."""
    labels = pd.to_numeric(line, errors="coerce")
    if rest.empty or len(labels) < 2 or not _rises_by_whole_numbers(labels) or labels.iloc[0] < 0:
        return False
    sample = pd.to_numeric(rest.iloc[:50, -50:].to_numpy().ravel(), errors="coerce")
    sample = sample[np.isfinite(sample)]
    if (sample % 1 != 0).sum() > len(sample) / 2:
        return len(labels) >= _FEWEST_TO_COUNT or (
            labels.iloc[0] <= 1 and line.iloc[1] == 1 + labels.iloc[0]
        )
    # Among whole numbers, only a long count from 0 or 1 is beyond chance.
    return len(labels) >= 2 * _FEWEST_TO_COUNT and labels.iloc[-1] <= len(labels)


def _is_index(column: pd.Series, frame: pd.DataFrame, corner: str | None, name: re.Pattern) -> bool:
    if corner is None:
        return len(column) >= _FEWEST_TO_COUNT and _is_numbering(column, frame.iloc[:, 1:].T)
    return bool(name.fullmatch(corner) or _INDEX.fullmatch(corner))


def _values(frame: pd.DataFrame, names: list[str] | None, decimal: str) -> Any:
    if frame.empty:
        raise ValueError("it holds no numbers")
    frame = frame.copy(deep=False)
    for place, kind in enumerate(frame.dtypes.tolist()):
        if kind.kind not in "biufc":
            name = names[place] if names else place + 1
            frame.isetitem(place, strict_numbers(frame.iloc[:, place], name, decimal))
    return real_array(frame)


def _seconds(column: pd.Series, name: str, decimal: str = ".") -> Any:
    if column.dtype.kind in "mM":
        return (column - column.iloc[0]).dt.total_seconds().to_numpy()
    seconds = _values(column.to_frame(), [name], decimal)[:, 0]
    match = _TIME.fullmatch(name)
    return seconds / 1000 if match and match["unit"].lower() == "ms" else seconds

"""Telling a table's numbers from its labels: headers, names, an index and a time column."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.channels import column_names
from ..data.values import real_array
from .delimited import MISSING, Delimited
from .series import Series

_TIME = re.compile(
    r"(?:times?|timestamp|t|onset|secs?|seconds)[ _]*[(\[]?(?P<unit>s|sec|seconds|ms|)[)\]]?",
    re.IGNORECASE,
)
_INDEX = re.compile(
    r"|unnamed: 0|index|idx|frame|volume|sample|row|tr|timepoint|scan|#", re.IGNORECASE
)
_CHANNEL_INDEX = re.compile(r"roi|region|channel|parcel|node|label", re.IGNORECASE)
# AFNI's conventions: 1D files hold a series in each column, and 3dNetCorr's in each row.
_TIME_AXIS_BY_SUFFIX = {".1d": 0, ".netts": 1}
_FEWEST_TO_COUNT = 4


def read_table(path: Path, time_axis: int | None, sheet: str | None = None) -> Series:
    text = Delimited.read(path, sheet)
    header = text.cells(text.lines[0])
    named = _names_columns(header, text.decimal)
    if named and len(text.lines) == 1:
        raise ValueError("it has a header and no numbers")
    _check_not_cut_short(text, named)
    # Copying joins the columns into one block, on which everything below is many times faster.
    frame = text.frame(skip=named).copy()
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
    return _series(frame, header if named else None, time_axis, text.decimal)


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
    worded = (
        first.dtype.kind == "O" and _numbers(first, decimal).isna().all() and first.notna().all()
    )
    timed = corner is not None and _TIME.fullmatch(corner)
    if time_axis is None:
        down = (worded and not timed) or (corner and _CHANNEL_INDEX.fullmatch(corner))
        time_axis = 1 if down else 0 if header else None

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
        if times is None and _TIME.fullmatch(name := header[column]):
            seconds = _seconds(frame[column], name, decimal)
            # A channel may be called T: a time column is one that mostly rises.
            if len(name) > 1 or (np.diff(seconds) > 0).mean() > 0.8:
                times, frame = seconds, frame.drop(columns=column)
                notes.append(f"the column {name!r} gives the times, and is not data")
    names = [header[column] for column in frame.columns] if header else None
    return Series(_values(frame, names, decimal), time_axis, names, times, tuple(notes))


def _names_columns(cells: list[str], decimal: str) -> bool:
    """Whether the first line is words; its first cell may be a row's name either way."""
    words = _numbers(pd.Series(cells), decimal).isna() & ~np.isin(cells, MISSING)
    if len(cells) > 1 and not words[1:].any():
        corner = cells[0]
        labels = (_INDEX, _CHANNEL_INDEX, _TIME)
        known = any(pattern.fullmatch(corner) for pattern in labels)
        return known and _rises_by_whole_numbers(_numbers(pd.Series(cells[1:]), decimal))
    return bool(words.any())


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


def _numbers(column: pd.Series, decimal: str) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column
    return pd.to_numeric(column.astype(str).str.strip().str.replace(decimal, "."), errors="coerce")


def _values(frame: pd.DataFrame, names: list[str] | None, decimal: str) -> Any:
    if frame.empty:
        raise ValueError("it holds no numbers")
    frame = frame.copy(deep=False)
    for place, kind in enumerate(frame.dtypes.tolist()):
        if kind.kind in "biufc":
            continue
        column = frame.iloc[:, place]
        numbers = _numbers(column, decimal)
        wrong = numbers.isna() & column.notna() & ~column.astype(str).str.strip().isin(MISSING)
        if wrong.any():
            raise ValueError(
                f"{column[wrong].iloc[0]!r} in row {wrong.argmax() + 1} of column "
                f"{names[place] if names else place + 1} is not a number: correct it, or write n/a"
            )
        frame.isetitem(place, numbers)
    return real_array(frame)


def _seconds(column: pd.Series, name: str, decimal: str = ".") -> Any:
    if column.dtype.kind in "mM":
        return (column - column.iloc[0]).dt.total_seconds().to_numpy()
    seconds = _values(column.to_frame(), [name], decimal)[:, 0]
    match = _TIME.fullmatch(name)
    return seconds / 1000 if match and match["unit"].lower() == "ms" else seconds

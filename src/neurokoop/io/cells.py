"""What the text of a cell means: a number, a missing value or a word."""

import re
from collections.abc import Sequence
from itertools import zip_longest

import pandas as pd

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
MISSING = (
    *("", "n/a", "N/A", "na", "NA", "nan", "NaN", "NAN", "-nan", "null", "NULL"),
    *SPREADSHEET_ERRORS,
)

_DECIMAL = {mark: re.compile(rf"[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?") for mark in ".,"}
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
_SHORT = re.compile(r"[-+]?[1-9]\d{0,2}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d+)?")


def decimal_mark(rows: Sequence[Sequence[str]], separator: str) -> str:
    """``1,234`` may be a thousand or so. Where that is likely its mark is not taken as decimal,
    so that reading the cell is an error."""
    cells = [cell for row in rows for cell in row]
    if separator != ";" and not any("," in cell for cell in cells):
        return "."
    marked = {mark: list(filter(_DECIMAL[mark].fullmatch, cells)) for mark in ",."}
    if sure := [mark for mark in marked if not all(map(_GROUPED[mark].fullmatch, marked[mark]))]:
        return max(sure, key=lambda mark: len(marked[mark]))
    mark, other = (",", ".") if marked[","] else (".", ",")
    # Decimals would be written to as many places all down a column.
    uneven = any(
        any(map(_SHORT.fullmatch, column)) and any(map(_GROUPED[mark].fullmatch, column))
        for column in zip_longest(*rows[1:], fillvalue="")
    )
    return other if uneven or mark == separator else mark


def as_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """NaN where a cell is missing or is not a number."""
    if column.dtype.kind in "biuf":
        return column
    text = column.astype(str).str.strip()
    if decimal == ",":
        text = text.mask(text.str.fullmatch(_GROUPED["."])).str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce")


def strict_numbers(column: pd.Series, name: object, decimal: str) -> pd.Series:
    """NaN only where a cell is missing."""
    numbers = as_numbers(column, decimal)
    wrong = numbers.isna() & column.notna() & ~column.astype(str).str.strip().isin(MISSING)
    if not wrong.any():
        return numbers
    cell = column[wrong].iloc[0]
    problem = (
        "may have a separator of thousands: write the numbers without, and with decimal points"
        if has_thousands(str(cell))
        else "is not a number: correct it, or write n/a"
    )
    raise ValueError(f"{cell!r} in row {wrong.argmax() + 1} of column {name} {problem}")


def has_thousands(cell: str) -> bool:
    return bool(_THOUSANDS.fullmatch(cell.strip()))

"""A table with a header, such as of participants or events, as people really type it."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..atomic import PathLike
from ..listing import about, listed
from .cells import MISSING, as_numbers, has_thousands, strict_numbers
from .delimited import Delimited

_MOSTLY_NUMBERS, _FEW_CODES = 0.75, 5


def read_text_table(path: Path) -> pd.DataFrame:
    """Every cell as trimmed text, or missing; so ``007`` stays ``007``.

    ``attrs["decimal"]`` holds the table's decimal mark.
    """
    with about(path):
        text = Delimited.read(path)
        cells = text.frame(dtype=str).apply(lambda column: column.str.strip())
    header = text.cells(text.lines[0])
    if len(header) != cells.shape[1]:
        raise ValueError(
            f"{path}: its header has {len(header)} cells and its rows {cells.shape[1]}"
        )
    table = cells.iloc[1:].set_axis(header, axis=1).reset_index(drop=True)
    table = table.mask(table.isin(MISSING)).dropna(how="all", ignore_index=True)
    table = table.loc[:, (table.columns != "") | table.notna().any().to_numpy()]
    if table.columns.duplicated().any():
        repeated = table.columns[table.columns.duplicated()].tolist()
        problem = f"is called {listed(repeated)}" if all(repeated) else "has no name"
        raise ValueError(f"{path}: more than one column {problem}: name each, in a single row")
    table.attrs["decimal"] = text.decimal
    return table


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """The column of that name, in any case, and with spaces for underscores."""

    def plain(text: str) -> list[str]:
        return text.casefold().replace("_", " ").split()

    alike = [each for each in table.columns if plain(each) == plain(name)]
    return name if name in table.columns else next(iter(alike), None)


def first_column(table: pd.DataFrame, spellings: Iterable[str]) -> str | None:
    return next(filter(None, (find_column(table, each) for each in spellings)), None)


def as_labels(column: pd.Series) -> pd.Series:
    """One spelling, the commonest, for labels that differ only in case or spacing."""
    if column.isna().all():
        return column
    keys = column.str.casefold().str.split().str.join(" ")
    return keys.map(column.groupby(keys).agg(lambda spellings: spellings.mode().iloc[0]))


def as_numbers_or_labels(column: pd.Series, decimal: str) -> pd.Series:
    """Measurements with a slip among them are an error: as labels they would lose their order."""
    numbers = as_numbers(column, decimal)
    words = column[numbers.isna()].dropna()
    varied = numbers.nunique() > _FEW_CODES or (numbers % 1 > 0).any()
    measured = varied and numbers.count() > _MOSTLY_NUMBERS * column.count()
    if measured or all(map(has_thousands, words)):
        return strict_numbers(column, column.name, decimal)
    return as_labels(column)


def numeric_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Those that hold nothing but numbers and missing values."""
    numbers = table.apply(as_numbers, decimal=table.attrs["decimal"])
    return numbers.loc[:, numbers.count() == table.count()]


def numbers_in(table: pd.DataFrame, column: str, path: PathLike) -> pd.Series:
    with about(path):
        return strict_numbers(table[column], column, table.attrs["decimal"]).astype(float)

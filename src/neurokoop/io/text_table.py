"""A table with a header, such as of participants or events, as people really type it."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..atomic import PathLike
from ..listing import listed
from .delimited import MISSING, Delimited


def read_text_table(path: Path) -> pd.DataFrame:
    """Every cell as trimmed text, or missing; so ``007`` stays ``007``.

    ``attrs["decimal"]`` holds the table's decimal mark.
    """
    try:
        text = Delimited.read(path)
        cells = text.frame(dtype=str).apply(lambda column: column.str.strip())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    header = text.cells(text.lines[0])
    table = cells.iloc[1:].set_axis(header, axis=1).reset_index(drop=True)
    table = table.mask(table.isin(MISSING)).dropna(how="all", ignore_index=True)
    table = table.loc[:, (table.columns != "") | table.notna().any().to_numpy()]
    if table.columns.duplicated().any():
        repeated = table.columns[table.columns.duplicated()].tolist()
        raise ValueError(f"{path}: more than one column is called {listed(repeated)}")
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
    numbers = pd.to_numeric(column.str.replace(decimal, "."), errors="coerce")
    return numbers if numbers.notna().sum() == column.notna().sum() else as_labels(column)


def numbers_in(table: pd.DataFrame, column: str, path: PathLike) -> pd.Series:
    cells = table[column]
    numbers = pd.to_numeric(cells.str.replace(table.attrs["decimal"], "."), errors="coerce")
    if (wrong := numbers.isna() & cells.notna()).any():
        raise ValueError(
            f"{path}: {cells[wrong].iloc[0]!r} in row {wrong.argmax() + 1} of column {column} is "
            "not a number: correct it, or write n/a"
        )
    return numbers.astype(float)

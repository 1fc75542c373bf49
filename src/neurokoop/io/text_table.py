"""A table with a header, such as of participants or events, as people really type it."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..data.recording import listed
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
    """The column of that name, in any case."""
    alike = [each for each in table.columns if each.casefold() == name.strip().casefold()]
    return name if name in table.columns else next(iter(alike), None)


def first_column(table: pd.DataFrame, spellings: Iterable[str]) -> str | None:
    return next(filter(None, (find_column(table, each) for each in spellings)), None)


def as_labels(column: pd.Series) -> pd.Series:
    """One spelling, the commonest, for labels that differ only in case or spacing."""
    keys = column.str.casefold().str.split().str.join(" ")
    return keys.map(column.groupby(keys).agg(lambda spellings: spellings.mode().iloc[0]))


def as_numbers_or_labels(column: pd.Series, decimal: str) -> pd.Series:
    numbers = pd.to_numeric(column.str.replace(decimal, "."), errors="coerce")
    return numbers if numbers.notna().sum() == column.notna().sum() else as_labels(column)

"""Delimited text: from a file to its cells, and from a table to a file."""

import csv
import io
import re
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..atomic import PathLike, replacing
from .cells import MISSING, SPREADSHEET_ERRORS, as_numbers, decimal_mark
from .text import read_head, read_text, require_cells, sheet_as_text

_PADDING = ' \t;,|"'
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLED_CHARACTERS, _FEWEST_SAMPLED = 5000, 9
_QUOTED = re.compile(r'"(?<![^\n\t;|,]")(?:[^"]++|"")*+"')
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_NOT_ROWS = ("sep=", "```")
_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])")


@dataclass(frozen=True)
class Delimited:
    """The lines of a table, without its title, comments and blank rows."""

    lines: list[str]
    separator: str
    decimal: str
    comment: str
    """The comment just above the table, where some programs put the header."""
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path, sheet: str | None = None) -> "Delimited":
        is_workbook = path.suffix.lower() == ".xlsx"
        return cls._of(sheet_as_text(path, sheet) if is_workbook else read_text(path))

    @classmethod
    def head(cls, path: Path) -> "Delimited | None":
        """The first lines alone, if they are a plain table with numbers down its side."""
        with suppress(ValueError):
            text, rows = read_head(path, _SAMPLED_CHARACTERS, _FEWEST_SAMPLED + 1)
            table = cls._of(text)
            if table.lines == text.splitlines() and table.decimal == ".":
                float(table.cells(table.lines[-1])[0])
                require_cells(rows, max(len(table.cells(line)) for line in table.lines[:2]))
                return table
        return None

    @classmethod
    def _of(cls, text: str) -> "Delimited":
        lines, comment = _lines_and_comment(text)
        filled = [line for line in lines if line.strip(_PADDING)]
        if not filled:
            raise ValueError("the file is empty")
        count = max(_SAMPLED_CHARACTERS // len(filled[len(filled) // 2]), _FEWEST_SAMPLED)
        sample = filled[:: max(len(filled) // count, 1)]
        separator, width = _separator(sample)
        # Titles and footers are lone cells of text above and below a table that is wider.
        table = cls(filled, separator, ".", comment)
        while width > 1 and len(filled) > 1:
            captions = [end for end in (0, -1) if _is_caption(table.cells(filled[end]), width)]
            if not captions:
                break
            filled.pop(captions[0])
        decimal = decimal_mark([table.cells(line) for line in sample], separator)
        # A row of empty cells among the others is a missing sample, and must keep its place.
        first, last = lines.index(filled[0]), len(lines) - lines[::-1].index(filled[-1])
        rows = lines[first:last] if separator != " " else filled
        while len(rows) > 1 and not rows[1].strip(_PADDING) and re.search(r"[^\W\deE]", rows[0]):
            del rows[1]
        require_cells(len(rows), max(width, *(len(table.cells(line)) for line in rows[:2])))
        table = cls(rows, separator, decimal, comment)
        if table._ends_in_total():
            return cls(rows[:-1], separator, decimal, comment, ("the row of totals is not data",))
        return table

    def cells(self, line: str) -> list[str]:
        return _cells(line, self.separator)

    def frame(self, skip: int = 0, **options: Any) -> pd.DataFrame:
        """The lines from ``skip`` on, with numbered columns."""
        text = io.BytesIO("\n".join(self.lines[skip:]).encode())
        return self._parsed(text, low_memory=False, **options)

    def numbers_in(self, path: Path, skip: int) -> pd.DataFrame | None:
        """``frame`` of the whole file that this is the head of; unless any line needs a look."""
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            frame = self._parsed(path, skiprows=int(skip), compression=None)
            plain = all(kind.kind in "if" for kind in set(frame.dtypes))
            if plain and not np.isnan(frame.iloc[:, -1].to_numpy()).any():
                return frame
        return None

    def _parsed(self, source: Any, **options: Any) -> pd.DataFrame:
        """Copying joins the columns into one block, on which all that follows is far faster."""
        try:
            return pd.read_csv(
                source,
                sep=r"\s+" if self.separator == " " else self.separator,
                decimal=self.decimal,
                header=None,
                skipinitialspace=True,
                na_values=MISSING,
                keep_default_na=False,
                **options,
            ).copy()
        except pd.errors.ParserError as error:
            cause = str(error).rpartition("error: ")[2].strip()
            raise ValueError(f"its rows differ in length, or a quote is open ({cause})") from None

    def _ends_in_total(self) -> bool:
        """A channel or a condition may be called Total, so the row must also add up."""
        last = self.cells(self.lines[-1])
        if len(self.lines) < 3 or not _TOTAL.fullmatch(next(filter(None, last), "")):
            return False
        cells = pd.DataFrame(zip_longest(*map(self.cells, self.lines), fillvalue=""), dtype=str).T
        numbers = cells.apply(as_numbers, decimal=self.decimal).to_numpy(float)
        with np.errstate(all="ignore"):
            # With and without the first line, which may be a header of numbers.
            sums = np.nansum(numbers[:-1], axis=0), np.nansum(numbers[1:-1], axis=0)
            stated = np.isfinite(numbers[-1])
            return any(
                2 * np.isclose(each, numbers[-1], rtol=1e-2)[stated].sum() > stated.sum()
                for each in sums
            )


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Commas for ``.csv``, else tabs. Text that a spreadsheet would run gets an apostrophe."""

    def as_text(cell: Any) -> Any:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    safe = table.copy()
    for name in table.select_dtypes(exclude="number"):
        safe[name] = table[name].map(as_text)
    with replacing(path) as temporary:
        safe.rename(columns=as_text).to_csv(
            temporary,
            sep="," if ".csv" in Path(path).name.lower() else "\t",
            index=False,
            na_rep="n/a",
        )


def _lines_and_comment(text: str) -> tuple[list[str], str]:
    if "\0" in text:
        raise ValueError("it holds NUL bytes, so it is damaged or is not a table: save it again")
    text = text.replace("\N{MINUS SIGN}", "-").replace("\r", "\n")
    if '"' in text:
        # A cell may be wrapped over several lines.
        text = _QUOTED.sub(lambda cell: re.sub("\n+", " ", cell[0]), text)
    require_cells(text.count("\n"), 1)
    lines: list[str] = []
    comment = ""
    for line in text.split("\n"):
        if line.startswith("#") and not line.startswith(SPREADSHEET_ERRORS):
            comment = comment if lines else line.lstrip("# ")
        elif line.strip(" ") and not line.startswith(_NOT_ROWS):
            lines.append(line)
    return lines, comment


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip().replace("\t", " ") if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise ValueError(f"it is not a table ({error})") from None
    return [cell.strip() for cell in cells]


def _separator(sample: list[str]) -> tuple[str, int]:
    """The first separator that splits most lines, and how many cells it usually gives."""
    for separator in _SEPARATORS:
        if separator != " " and 2 * sum(separator in line for line in sample) < len(sample):
            continue
        rows = [_cells(line, separator) for line in sample]
        width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        # "1,5 2,5" is two numbers with decimal commas, not three cells.
        spaced = separator == "," and any(re.fullmatch(r"\d+ +-?\d+", cell) for cell in rows[-1])
        if width > 1 and not spaced:
            return separator, width
    return "\t", 1


def _is_caption(cells: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    if not filled or not re.match(r"[^\W\d]", filled[0]) or filled[0] in MISSING:
        return False
    return (len(filled) == 1 and bool(cells[0])) or (
        len(cells) < width - 1 and not _numbers(filled[1:])
    )


def _numbers(cells: list[str]) -> bool:
    return len(cells) > 1 and all(re.fullmatch(r"[-+\d.,eE]+", cell) for cell in cells)

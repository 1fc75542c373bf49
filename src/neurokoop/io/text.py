"""The text of a file or of a workbook's sheet, if there is room to read it as a table."""

import csv
import gzip
import io
import zipfile
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from ..numerics.memory import require_memory
from .series import as_format, chosen

_BYTES_PER_READ, _BYTES_PER_LOOK = 2**24, 2**18
# Of the bytes of a table, as text, lines and parsed cells.
_COPIES = 6
_ROWS_IN_A_SHEET = 2**20


def read_text(path: Path) -> str:
    return _decoded(_unpacked(path) if path.suffix.lower() == ".gz" else _plain(path))


def read_head(path: Path, size: int, lines: int) -> tuple[str, int]:
    """At least so many bytes and lines, and how many lines there are in all.

    It is empty if the file is shorter, or is not plain text.
    """
    _require_room(path.stat().st_size)
    with path.open("rb") as file:
        head = b"".join([file.read(size), *islice(file, lines)])
        if not file.peek(1):
            return "", 0
        file.seek(0)
        counts = np.zeros(3, int)
        while len(data := np.frombuffer(file.read(_BYTES_PER_LOOK), np.uint8)):
            counts += [np.count_nonzero(data == each) for each in b"\0\n\r"]
    return ("", 0) if counts[0] else (_decoded(head), counts.max())


def _decoded(data: bytes) -> str:
    text = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise ValueError("the file is not text: save it as UTF-8")
    return str(text)


def sheet_as_text(path: Path, name: str | None) -> str:
    """With tabs between its cells."""
    import openpyxl

    with as_format("a workbook"):
        with zipfile.ZipFile(path) as archive:
            _require_room(sum(each.file_size for each in archive.infolist()))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = {each.title: _Sheet.of(each) for each in book.worksheets}
    sheet = chosen({title: each for title, each in sheets.items() if each.rows}, name, "sheet")
    # A table need not start in the first column.
    first = min(next(at for at, cell in enumerate(row) if cell) for row in sheet.rows if row)
    csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(
        (row + [""] * (sheet.shape[1] - len(row)))[first:] for row in sheet.rows
    )
    return text.getvalue()


def require_cells(rows: int, columns: int) -> None:
    """Short rows are filled, so a small file can make a large table."""
    require_memory(
        rows * (12 + 4 * columns), f"a table of {rows:,} x {columns:,} cells", "save it as .npy"
    )


@dataclass(frozen=True)
class _Sheet:
    rows: list[list[str]]
    shape: tuple[int, int]

    @classmethod
    def of(cls, sheet: Any) -> "_Sheet":
        # The size that a sheet declares counts cells that are only formatted, and is often wrong.
        sheet.reset_dimensions()
        rows: list[list[str]] = []
        height = width = 0
        for values in sheet.iter_rows(values_only=True):
            rows.append(row := _written(values) if values else [])
            if len(rows) > _ROWS_IN_A_SHEET:
                raise ValueError(f"a sheet has over {_ROWS_IN_A_SHEET:,} rows")
            if row:
                height, width = len(rows), max(width, len(row))
                require_cells(height, width)
        return cls(rows[:height], (height, width))


def _written(values: Iterable[Any]) -> list[str]:
    """Up to the last cell that holds anything."""
    cells = [
        repr(each).removesuffix(".0")
        if isinstance(each, float)
        else " ".join(str("" if each is None else each).split())
        for each in values
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _plain(path: Path) -> bytes:
    _require_room(path.stat().st_size)
    return path.read_bytes()


def _unpacked(path: Path) -> bytes:
    """gzip does not reliably say how much it holds, so that is counted first."""
    with as_format("a gzip file"), gzip.open(path) as stream:
        while stream.read(_BYTES_PER_READ):
            _require_room(stream.tell(), "at least ")
        stream.seek(0)
        return stream.read()


def _require_room(size: int, qualifier: str = "") -> None:
    purpose = f"reading a table of {qualifier}{size / 1e6:,.0f} MB"
    require_memory(_COPIES * size // 8, purpose, "save it as .npy")

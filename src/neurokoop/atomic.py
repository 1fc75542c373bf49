"""Files that are either whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary name to write to, which becomes ``path`` only if the block succeeds."""
    path = Path(path)
    check_writable(path)
    temporary = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Make the folder for ``path``, so that a long job does not fail at its very end."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: give a file name")
    path.parent.mkdir(parents=True, exist_ok=True)

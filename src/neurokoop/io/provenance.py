"""What a result was made from: the contents of its inputs, and the versions of the software."""

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ..atomic import PathLike
from .formats import files_of

_LIBRARIES = ("neurokoop", "numpy", "scipy", "pandas", "jax", "mne", "nibabel", "scikit-learn")


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


@cache
def software_digest() -> str:
    """Of those versions and of our own source, which may change between two of the same number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(repr(versions()).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()


def input_hashes(paths: Iterable[PathLike]) -> dict[Path, str]:
    """The SHA-256 of each file, and of those that are read along with it."""
    return {file: sha256(file) for path in paths for file in files_of(Path(path))}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Training records on disk, so that an interrupted fit resumes."""

import hashlib
import time
import zipfile
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..atomic import PathLike, check_writable, replacing
from .problem import Problem
from .record import Record

_SECONDS_BETWEEN_WRITES = 5.0


class Checkpoint:
    """One ``.npz`` file of numbers, tied to the data and settings that made it; or no file."""

    def __init__(self, path: PathLike | None, problems: Sequence[Problem]) -> None:
        self._path = None if path is None else Path(path)
        self._written = -np.inf
        self._fingerprint = np.frombuffer(_fingerprint(problems) if path else b"", np.uint8)
        if self._path:
            check_writable(self._path)

    def restore(self, fresh: list[Record]) -> list[Record]:
        if not (self._path and self._path.exists()):
            return fresh
        try:
            with np.load(self._path, allow_pickle=False) as stored:
                if np.array_equal(stored["fingerprint"], self._fingerprint):
                    leaves, shape = jax.tree.flatten([_as_tree(record) for record in fresh])
                    trees = jax.tree.unflatten(
                        shape, [stored[f"arr_{at}"] for at in range(len(leaves))]
                    )
                    return [_from_tree(tree) for tree in trees]
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            pass
        raise ValueError(
            f"{self._path} is not a checkpoint of these data and settings: remove it, or choose "
            "another name"
        )

    def offer(self, records: list[Record]) -> None:
        if time.monotonic() - self._written > _SECONDS_BETWEEN_WRITES:
            self.write(records)

    def write(self, records: list[Record]) -> None:
        if not self._path:
            return
        leaves = jax.tree.leaves([_as_tree(record) for record in records])
        with replacing(self._path) as temporary, temporary.open("wb") as file:
            np.savez(file, *leaves, fingerprint=self._fingerprint)
        self._written = time.monotonic()


def _as_tree(record: Record) -> dict[str, Any]:
    tree = {field.name: getattr(record, field.name) for field in fields(record)}
    return tree | {"history": np.array(record.history)}


def _from_tree(tree: dict[str, Any]) -> Record:
    plain = {name: value.item() for name, value in tree.items() if getattr(value, "ndim", 1) == 0}
    plain["history"] = [tuple(row) for row in tree["history"]]
    return Record(**tree | plain)


def _fingerprint(problems: Sequence[Problem]) -> bytes:
    """Rounded, since another number of threads may change the last digits of the scaling."""
    digest = hashlib.sha256()
    for problem in problems:
        shapes = {name: np.shape(weight) for name, weight in problem.learned.items()}
        settings = problem.schedule, shapes, problem.emphasis, problem.learning_rate, problem.seed
        digest.update(repr((*settings, problem.block_order)).encode())
        sizes = np.linalg.norm(problem.series.targets.values, axis=1)
        for array in (sizes.round(4), *problem.training):
            digest.update(array.tobytes())
    return digest.digest()

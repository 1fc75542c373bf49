"""Finished work, kept under a digest of everything that it was made from."""

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from .. import progress
from ..atomic import replacing
from ..io.provenance import software_digest
from .packing import packed, unpacked
from .workers import Job

_FOLDER = ".neurokoop-cache"
_CHECKSUM_BYTES = 4


def _here(jobs: list[Job]) -> Iterator[Any]:
    return (job() for job in jobs)


@dataclass
class Cache:
    folder: Path | None
    """With none, nothing is kept."""
    used: set[Path | None] = field(default_factory=set)

    def key(self, *ingredients: Any) -> str:
        if not self.folder:
            return ""
        return hashlib.sha256(packed([software_digest(), *ingredients])).hexdigest()

    def results(
        self,
        task: str,
        keys: Sequence[str],
        job: Callable[[int], Job],
        run: Callable[[list[Job]], Iterator[Any]] = _here,
    ) -> Iterator[Any]:
        """The result for each key, in order. Only the jobs that have none yet are made and run.

        An exception that a job returns is passed on and not kept, since its cause may pass.
        """
        self.used.update(paths := [self.path(key) for key in keys])
        kept = [bool(path and path.is_file()) for path in paths]
        jobs = [self._packing(job(at)) for at, done in enumerate(kept) if not done]
        fresh = run(jobs) if jobs else iter(())
        label = task + f" ({sum(kept)} of {len(keys)} reused)" * any(kept)
        for at, path in progress.tracked(label, enumerate(paths), len(keys)):
            if not kept[at]:
                yield _kept(next(fresh), path)
            else:
                result = recall(path)
                yield _kept(self._packing(job(at))(), path) if result is None else result
        next(fresh, None)

    def result(self, task: str, key: str, job: Job) -> Any:
        (result,) = self.results(task, [key], lambda _: job)
        return result

    def path(self, key: str) -> Path | None:
        return self.folder and self.folder / f"{key}.result"

    def _packing(self, job: Job) -> Job:
        """Workers do the packing, so that this process keeps up with many."""
        return partial(_packed_result, job) if self.folder else job


@contextmanager
def opened_cache(out: Path | None) -> Iterator[Cache]:
    """That of a folder of results. If the block succeeds, only what it asked for is left."""
    if not out:
        yield Cache(None)
        return
    (folder := out / _FOLDER).mkdir(exist_ok=True)
    cache = Cache(folder)
    try:
        yield cache
        for path in set(folder.glob("*.result")) - cache.used:
            path.unlink(missing_ok=True)
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()


def keep(result: Any, path: Path) -> None:
    _write(packed(result), path)


def recall(path: Path | None) -> Any:
    """``None`` if it is absent or damaged."""
    if not (path and path.is_file()):
        return None
    whole = memoryview(path.read_bytes())
    checksum, data = whole[:_CHECKSUM_BYTES], whole[_CHECKSUM_BYTES:]
    return unpacked(data) if checksum == _checksum(data) else None


def _packed_result(job: Job) -> bytes | Exception:
    return result if isinstance(result := job(), Exception) else packed(result)


def _kept(data: Any, path: Path | None) -> Any:
    """Gives the result as ``recall`` will, so that a resumed study agrees to the last bit."""
    if not path or isinstance(data, Exception):
        return data
    _write(data, path)
    return unpacked(data)


def _write(data: bytes, path: Path) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(_checksum(data) + data)


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)

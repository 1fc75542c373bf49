"""An output folder in which we touch only our own files, and only once the new ones are ready."""

import filecmp
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from ..atomic import replacing
from ..listing import listed

FORMAT = 1
_LEDGER = ".neurokoop-{}.json"
_STAGING, _LOCK = ".neurokoop-{}-staging", ".neurokoop-{}.lock"


def check_free(folder: Path, job: str, names: Iterable[str]) -> None:
    """Refuse if one of ``names`` would replace a file that this kind of ``job`` did not write."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file: give a folder for the results")
    ours = _ledger(folder, job)
    taken = [name for name in names if name not in ours and (folder / name).exists()]
    if taken:
        raise FileExistsError(
            f"{folder} holds files that neurokoop did not write, and would have to replace: "
            f"{listed(taken)}. Move them, or choose another folder"
        )


@contextmanager
def staged(folder: Path, job: str) -> Iterator[Path]:
    """A folder to write into. If the block succeeds, its files replace our earlier ones."""
    new, stage = not folder.exists(), folder / _STAGING.format(job)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with _locked(folder / _LOCK.format(job)):
            # One that was killed has left its stage behind.
            shutil.rmtree(stage, ignore_errors=True)
            stage.mkdir()
            try:
                yield stage
                _publish(stage, folder, job)
            finally:
                shutil.rmtree(stage, ignore_errors=True)
    finally:
        if new and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    try:
        lock = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise FileExistsError(
            f"another neurokoop is writing to {path.parent}: wait for it, or choose another folder"
        ) from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def _publish(stage: Path, folder: Path, job: str) -> None:
    new = {path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file()}
    check_free(folder, job, sorted(new))
    old = _ledger(folder, job)
    # Claim the names first, so that a rerun after a crash knows them for ours.
    _write_ledger(stage, folder, job, old | new)
    for name in sorted(new):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not ((folder / name).is_file() and filecmp.cmp(stage / name, folder / name, False)):
            (stage / name).replace(folder / name)
    for name in old - new:
        (folder / name).unlink(missing_ok=True)
    _write_ledger(stage, folder, job, new)


def _ledger(folder: Path, job: str) -> set[str]:
    path = folder / _LEDGER.format(job)
    if not path.exists():
        return set()
    try:
        ledger = json.loads(path.read_bytes())
        newer = ledger["format"] > FORMAT
        names = {name for name in ledger["files"] if _lies_in(folder, name)}
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{path} is damaged: choose another folder for the results") from None
    if newer:
        raise ValueError(f"{folder} is from a newer neurokoop: upgrade, or choose another folder")
    return names


def _lies_in(folder: Path, name: str) -> bool:
    return (folder / name).resolve().is_relative_to(folder.resolve())


def _write_ledger(stage: Path, folder: Path, job: str, names: set[str]) -> None:
    with replacing(written := stage / _LEDGER.format(job)) as temporary:
        temporary.write_text(json.dumps({"format": FORMAT, "files": sorted(names)}, indent=1))
    written.replace(folder / written.name)

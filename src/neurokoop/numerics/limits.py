"""How much more memory this process may take."""

import ctypes
import platform
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for each version of control groups: the limit, and what cannot be evicted.
_ACCOUNTS = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}
_M_ARENA_MAX = -8


def free_memory() -> tuple[int, str]:
    """In bytes, under the tightest limit; and words that name that limit."""
    free, limit = min(
        [
            (psutil.virtual_memory().available, "on this machine"),
            *((each, "under this process's limit (ulimit)") for each in _left_to_process()),
            *((each, "under this job's or container's limit") for each in _left_to_groups()),
        ]
    )
    return max(free, 0), limit


def spare_address_space() -> None:
    """Call before many threads start. glibc reserves 64 MB for each, which ``ulimit -v`` counts."""
    limited = psutil.LINUX and psutil.Process().rlimit(psutil.RLIMIT_AS)[0] != psutil.RLIM_INFINITY
    if limited and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _left_to_process() -> Iterator[int]:
    if not psutil.LINUX:
        return
    process = psutil.Process()
    used = process.memory_info()
    for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken


def _left_to_groups() -> Iterator[int]:
    """SLURM limits a group above the process's own, and Docker shows that one as the root."""
    for line in _lines(_MEMBERSHIP):
        _, controller, name = line.split(":", 2)
        if controller not in _ACCOUNTS:
            continue
        (limit_file, held), own = _ACCOUNTS[controller], PurePosixPath(name.lstrip("/"))
        for folder in (_GROUPS / controller / each for each in (own, *own.parents)):
            if (limit := "".join(_lines(folder / limit_file))).isdecimal():
                counts = map(str.split, _lines(folder / "memory.stat"))
                yield int(limit) - sum(int(count) for kind, count in counts if kind in held)


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text().splitlines()
    except OSError:
        return []

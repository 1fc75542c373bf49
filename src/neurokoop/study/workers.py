"""Sharing a study's work among cores."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import psutil
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from .. import progress

_SCANS_PER_WORKER, _BYTES_PER_WORKER, _BYTES_PER_VALUE = 24, 2**28, 160
_CHEAP_TO_COPY = 2**21


def worthwhile_jobs(sizes: Sequence[int]) -> int:
    """For recordings of that many values. A process takes a second or two to start, and holds
    its recording several times over."""
    each = _BYTES_PER_WORKER + _BYTES_PER_VALUE * max(sizes, default=0)
    fitting = psutil.virtual_memory().available // each
    return max(min(len(sizes) // _SCANS_PER_WORKER, cpu_count(), fitting), 1)


def in_processes(
    task: str, work: Callable[..., Any], arguments: Sequence[tuple], jobs: int
) -> Iterator:
    """The results in order, each as soon as it is ready."""
    results = Parallel(jobs, return_as="generator")(delayed(work)(*each) for each in arguments)
    return progress.tracked(task, results, len(arguments))


def on_held_data(
    task: str, work: Sequence[Callable[[], Any]], jobs: int, values: int | None = None
) -> list:
    """For jobs on data that this process holds. One that fails gives its ``ValueError``.

    Threads share the data. Few ``values`` go to processes instead: they are cheap to copy, and
    their jobs spend their time in Python, where threads take turns.
    """
    copied = values is not None and values <= _CHEAP_TO_COPY
    parallel = Parallel(jobs, require=None if copied else "sharedmem", return_as="generator")
    # The matrices are small, so whole jobs share the cores better than their products would.
    with warnings.catch_warnings(), threadpool_limits(None if jobs == 1 else 1):
        # Threads share these filters, so one that ends must not restore them under another.
        warnings.simplefilter("ignore", UserWarning)
        return list(progress.tracked(task, parallel(map(delayed(_attempt), work)), len(work)))


def _attempt(job: Callable[[], Any]) -> Any:
    try:
        with (
            progress.listening(None),
            warnings.catch_warnings(action="ignore", category=UserWarning),
        ):
            return job()
    except ValueError as error:
        return error

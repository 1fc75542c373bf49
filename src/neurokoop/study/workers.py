"""Sharing a study's work among the cores of this machine, or a cluster's."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import psutil
import scipy.linalg  # noqa: F401  Its threads can be limited only once it is loaded.
from joblib import Parallel, cpu_count, delayed, parallel_config

from .. import progress
from ..numerics.threads import blas_threads

Job = Callable[[], Any]

_SCANS_PER_WORKER, _BYTES_PER_WORKER, _BYTES_PER_VALUE = 24, 2**28, 160
_CHEAP_TO_COPY, _WORTH_THREADS = 2**21, 2**22


@dataclass(frozen=True)
class Workers:
    asked: int | None
    """Processes on this machine; by default as many as are worth starting."""
    cluster: Any = None
    count: int = 1
    largest: int = 0

    def suited_to(self, sizes: Sequence[int]) -> Self:
        """For recordings of that many values. A process takes a second or two to start, and holds
        its recording several times over."""
        largest = max(sizes, default=0)
        each = _BYTES_PER_WORKER + _BYTES_PER_VALUE * largest
        fitting = psutil.virtual_memory().available // each
        worthwhile = max(min(len(sizes) // _SCANS_PER_WORKER, cpu_count(), fitting), 1)
        return replace(self, count=self.asked or worthwhile, largest=largest)

    def each(self, jobs: Sequence[Job]) -> Iterator[Any]:
        """The results in order, each as soon as it is ready."""
        # Small products gain nothing from threads, and with one they round alike everywhere.
        threads = 1 if self.largest < _WORTH_THREADS else None
        jobs = [partial(_quietly, job, threads) for job in jobs]
        return self.cluster.each(jobs) if self.cluster else _in_processes(jobs, self.count)

    def on_held_data(self, jobs: Sequence[Job], values: int) -> Iterator[Any]:
        """``each``, for jobs on that many ``values`` that this process holds.

        Threads share the data. Few values are copied to the workers instead: their jobs spend
        their time in Python, where threads take turns.
        """
        if values <= _CHEAP_TO_COPY:
            yield from self.each(jobs)
            return
        parallel = Parallel(self.count, require="sharedmem", return_as="generator")
        # Threads share these settings, so one that ends must not restore them under another.
        with warnings.catch_warnings(action="ignore", category=UserWarning), blas_threads(1):
            yield from parallel(delayed(_quietly)(job, None) for job in jobs)

    def in_turn(self, jobs: Sequence[Job]) -> Iterator[Any]:
        """For jobs that take every core, and much memory, each."""
        return (_quietly(job, None) for job in jobs)


@contextmanager
def workers_for(jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    if jobs == 0:
        raise ValueError("jobs=0 would do nothing: give 1 or more, or -1 for every core")
    if not scheduler:
        yield Workers(jobs)
        return
    from .cluster import connected

    with connected(scheduler) as cluster:
        yield Workers(jobs, cluster)


def _in_processes(jobs: Sequence[Job], count: int) -> Iterator[Any]:
    with parallel_config("loky", initializer=_end_with, initargs=(os.getpid(),)):
        parallel = Parallel(count, return_as="generator", max_nbytes=None)
    try:
        yield from parallel(delayed(job)() for job in jobs)
    except BrokenExecutor:
        raise ChildProcessError(
            "a worker process was killed, perhaps for want of memory: run the same command "
            "again, with fewer jobs (--jobs), and it will go on from here"
        ) from None


def _end_with(parent: int) -> None:
    """A worker would otherwise outlive a study that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:
        threading.Thread(target=watch, daemon=True).start()


def _quietly(job: Job, threads: int | None) -> Any:
    """What a job has to say is in its result."""
    with (
        progress.listening(None),
        warnings.catch_warnings(action="ignore", category=UserWarning),
        blas_threads(threads),
    ):
        return job()

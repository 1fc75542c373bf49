"""Timing that is fair to both sides."""

import statistics
import sys
import tempfile
import time
import tracemalloc
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import psutil
from scipy.signal import lfilter

_ENOUGH_SECONDS = 5


class Timed(float):
    """The seconds that a job measured of itself, in another process."""


class Run(NamedTuple):
    seconds: float
    largest: int
    """The most bytes resident in any one process."""
    together: int


def series(samples, channels, seed=0):
    """Slow noise, with twelve patterns that every seed shares."""
    random = np.random.default_rng(seed)
    patterns = np.random.default_rng(channels).standard_normal((12, channels))
    noise = random.standard_normal((samples, channels))
    noise += 0.3 * random.standard_normal((samples, 12)) @ patterns
    return np.ascontiguousarray(lfilter([1], [1, -0.7], noise, axis=0))


def command(*arguments, program=("-m", "neurokoop")):
    """Run it in a new Python."""
    with tempfile.TemporaryFile() as log:
        start, largest, together = time.perf_counter(), 0, 0
        process = psutil.Popen(
            [sys.executable, *program, *map(str, arguments)], stdout=log, stderr=log
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                long = time.perf_counter() - start > 2
                family = [process, *(process.children(recursive=True) if long else ())]
                sizes = [each.memory_info().rss for each in family]
                largest, together = max(largest, *sizes), max(together, sum(sizes))
            time.sleep(0.1 if long else 0.004)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read().decode())
    return Run(seconds, largest, together)


def censored(x):
    """With about a third of its samples missing, in bursts of one to five."""
    random, x = np.random.default_rng(1), x.copy()
    for first in random.integers(len(x), size=len(x) // 8):
        x[first : first + random.integers(1, 6)] = np.nan
    return x


def seconds_of(job):
    start = time.perf_counter()
    result = job()
    return result if isinstance(result, Timed) else time.perf_counter() - start


def side_by_side(*jobs, rounds=3, seconds=0.15):
    """The median seconds of each job. They take turns, so a busy machine slows all alike."""
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, times, strict=True):
            if not job or sum(own) > _ENOUGH_SECONDS:
                continue
            # Idle BLAS threads spin for a while, and would slow whichever library runs next.
            time.sleep(0.12)
            deadline = time.perf_counter() + seconds
            own.append(seconds_of(job))
            while time.perf_counter() < deadline:
                own.append(seconds_of(job))
    return [statistics.median(own) if own else None for own in times]


def duration(seconds):
    size, unit = (seconds, "s") if seconds >= 0.9995 else (1e3 * seconds, "ms")
    return f"{size:.3g}\N{NO-BREAK SPACE}{unit}"


def peak_megabytes(job):
    """Allocated by NumPy and Python during the job, beyond its input."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    print()
    row(*names)
    print("|" + "---|" * len(names))

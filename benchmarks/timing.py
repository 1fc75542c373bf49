"""Timing that is fair to both sides."""

import statistics
import time
import tracemalloc


def side_by_side(*jobs, rounds=5, seconds=0.4):
    """The median seconds of each job. They take turns, so a busy machine slows all alike."""
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, times, strict=True):
            # Idle BLAS threads spin for a while, and would slow whichever library runs next.
            time.sleep(0.2)
            deadline, first = time.perf_counter() + seconds, True
            while first or time.perf_counter() < deadline:
                start, first = time.perf_counter(), False
                job()
                own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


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

"""A job beside its peers and its floor, and a table of many."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from timing import duration, header, peak_megabytes, row, seconds_of, side_by_side

from neurokoop.numerics.threads import blas_threads

SPEED_UP, NEAR_FLOOR = 2, 1.25
_QUICK_SECONDS = 1


@dataclass
class Job:
    name: str
    ours: Callable
    peers: dict[str, Callable] = field(default_factory=dict)
    floor: Callable | None = None
    """Only the products, factorizations or reading that the job cannot avoid."""
    megabytes: Callable | None = None
    """For a job in another process."""


@dataclass
class Pair:
    """A job that should cost at most ``limit`` times as much as a plainer one."""

    name: str
    harder: Callable
    plain: Callable
    limit: float


def time_jobs(title, jobs):
    """Gives each speed-up over the fastest peer, and whether the job met the goal."""
    header(title, "ours", "MB", "fastest peer", "its time", "speed-up", "floor", "over floor")
    verdicts = []
    for job in jobs:
        job.ours()
        name, fastest = _fastest(job.peers)
        ours, peer, floor = side_by_side(job.ours, fastest, job.floor)
        megabytes = job.megabytes() if job.megabytes else peak_megabytes(job.ours)
        met = not peer or peer >= SPEED_UP * ours or ours <= NEAR_FLOOR * (floor or 0)
        against = (name, duration(peer), _times(peer / ours, met)) if peer else ("",) * 3
        above = (duration(floor), _times(ours / floor)) if floor else ("",) * 2
        row(job.name, duration(ours), f"{megabytes:,.0f}", *against, *above)
        verdicts += [(peer / ours, met)] if peer else []
    return verdicts


def time_pairs(title, pairs):
    header(title, "plain", "harder", "ratio", "goal")
    for pair in pairs:
        pair.plain(), pair.harder()
        plain, harder = side_by_side(pair.plain, pair.harder)
        ratio = _times(harder / plain, harder <= pair.limit * plain)
        row(pair.name, duration(plain), duration(harder), ratio, f"{pair.limit:g}x")


def summary(verdicts):
    ratios, met = np.transpose(verdicts)
    return (
        f"Of {len(met)} jobs with a peer, {met.sum():.0f} are {SPEED_UP}x faster than it or within "
        f"{NEAR_FLOOR}x of their floor. The geometric mean speed-up is "
        f"{np.exp(np.log(ratios).mean()):.1f}x."
    )


def _fastest(peers):
    """NumPy's and SciPy's threads may wait on each other, so a quick peer also tries with one."""
    trials = []
    for name, peer in peers.items():
        if (seconds := seconds_of(peer)) > _QUICK_SECONDS:
            trials.append((min(seconds, seconds_of(peer)), name, peer))
            continue
        ways = peer, partial(_with_one_thread, peer)
        trials += zip(side_by_side(*ways), [name] * 2, ways, strict=True)
    return min(trials, key=lambda trial: trial[0], default=(0, None, None))[1:]


def _with_one_thread(job):
    with blas_threads(1):
        return job()


def _times(ratio, met=True):
    text = f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 3 else 2}f}x"
    return text if met else f"**{text}**"

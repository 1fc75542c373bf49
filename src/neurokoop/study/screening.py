"""Reading and cleaning each recording, and finding those that cannot join the cohort."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data.channels import matching_columns
from .loading import load, mean_motion
from .pattern import Pattern
from .roster import Scan
from .settings import Study

USER_ERRORS = (ValueError, OSError, MemoryError)


@dataclass(frozen=True)
class Screened:
    """A scan after one reading. It holds no samples, so a cohort of any size fits in memory."""

    scan: Scan
    reason: str = ""
    """Why it is excluded."""
    counts: dict[str, Any] = field(default_factory=dict)
    channels: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    live: Any = None
    positions: Any = None
    """Of regions, if the file or its atlas gives them."""
    pattern: Pattern = field(default_factory=Pattern)


def screen(scan: Scan, study: Study) -> Screened:
    if scan.problem:
        return Screened(scan, scan.problem)
    try:
        loaded = load(scan, study)
        recording = loaded.cleaned(study.clean)
    except USER_ERRORS as error:
        return Screened(scan, str(error).removeprefix(f"{scan.path}: "))
    counts = {
        "samples": len(recording),
        "channels": recording.n_channels,
        "dt": recording.dt,
        "runs": len(recording.run_starts),
        "censored": int(np.count_nonzero(~recording.valid)),
        "dead_channels": len(recording.dead_channels),
        "mean_motion": mean_motion(scan, study),
    }
    dead = counts["dead_channels"] == recording.n_channels
    reason = "every channel is constant or missing" if dead else ""
    # Patterns apply before cleaning, and so count the samples as they are in the file.
    pattern = Pattern.of(loaded.recording if study.clean.resample_hz else recording)
    return Screened(
        scan,
        reason,
        counts,
        recording.channels,
        recording.notes,
        recording.survey.live,
        recording.positions if recording.channels else None,
        pattern,
    )


def without_odd_ones(cohort: list[Screened]) -> list[Screened]:
    """Exclude the recordings whose time step or channels differ from most of the others'."""
    usable = [each for each in cohort if not each.reason]
    if not usable:
        return cohort
    dt = _commonest([float(f"{each.counts['dt']:.6g}") for each in usable])
    width = _commonest([each.counts["channels"] for each in usable])
    named = [each.channels for each in usable if each.channels and len(each.channels) == width]
    names = _commonest([tuple(sorted(each)) for each in named]) if named else None

    def oddity(each: Screened) -> str:
        if float(f"{each.counts['dt']:.6g}") != dt:
            return f"it has dt={each.counts['dt']:g} s where most recordings have {dt:g} s"
        try:
            matching_columns(names, width, each.channels, each.counts["channels"], "it")
        except ValueError as error:
            return f"{error}, as in most recordings"
        return ""

    return [each if each.reason else replace(each, reason=oddity(each)) for each in cohort]


def _commonest(values: list[Any]) -> Any:
    return Counter(values).most_common(1)[0][0]

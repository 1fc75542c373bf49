"""Reading and cleaning each recording, and finding those that cannot join the cohort."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import progress
from ..data.channels import matching_columns
from ..io.provenance import input_hashes
from .cache import Cache, keep, recall
from .loading import Loaded, load, mean_motion
from .pattern import Pattern
from .scan import Scan
from .settings import Study
from .stages import reading_settings
from .workers import Workers

USER_ERRORS = (ValueError, OSError, MemoryError)
_LARGEST_KEPT = 2**23


@dataclass(frozen=True)
class Screened:
    """A scan after one reading. It holds no samples, so a cohort of any size fits in memory."""

    scan: Scan
    reason: str = ""
    """Why it is excluded."""
    hashes: dict[Path, str] = field(default_factory=dict)
    """Of the files that it is read from."""
    key: str = ""
    """Stands for its samples in the cache."""
    kept: Path | None = None
    """Where its samples may wait until the study ends."""
    counts: dict[str, Any] = field(default_factory=dict)
    channels: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    live: Any = None
    positions: Any = None
    """Of regions, if the file or its atlas gives them."""
    pattern: Pattern = field(default_factory=Pattern)

    def load(self, study: Study) -> Loaded:
        if kept := recall(self.kept):
            return kept
        loaded = load(self.scan, study)
        if type(values := loaded.recording.values) is not np.ndarray:
            return loaded
        values = np.ascontiguousarray(values, float)
        return loaded._replace(recording=loaded.recording.replace(values=values))


def screened(scans: Sequence[Scan], study: Study, cache: Cache, workers: Workers) -> list[Screened]:
    """Every scan, with what reading it showed or why it is excluded."""
    common = input_hashes(study.reading.files)
    hashed = workers.each([partial(_hashed, scan) for scan in scans])
    cohort = []
    for each in progress.tracked("Hashing", hashed, len(scans)):
        # Who a scan belongs to, and their group, change nothing that is read.
        motion = {study.motion: each.scan.design.get(study.motion)} if study.motion else {}
        scan = replace(each.scan, participant_id=None, design=motion)
        hashes = each.hashes | common
        key = cache.key(reading_settings(study), scan, list(hashes.values()))
        kept = cache.path(f"{key}-samples")
        cohort.append(replace(each, hashes=hashes, key=key, kept=kept))
    places = [at for at, each in enumerate(cohort) if not each.reason]
    keys = [cohort[at].key for at in places]
    found = cache.results(
        "Reading", keys, lambda at: partial(_screen, cohort[places[at]], study), workers.each
    )
    names: dict[Any, Any] = {}
    for at, facts in zip(places, found, strict=True):
        if isinstance(facts, Exception):
            facts = {"reason": str(facts).removeprefix(f"{cohort[at].scan.path}: ")}
        else:
            facts["channels"] = names.setdefault(facts["channels"], facts["channels"])
        cohort[at] = replace(cohort[at], **facts)
    return _without_odd_ones(cohort)


def _hashed(scan: Scan) -> Screened:
    try:
        return Screened(scan, scan.problem, {} if scan.problem else input_hashes(scan.files))
    except OSError as error:
        return Screened(scan, f"{error.filename}: {error.strerror}")


def _screen(each: Screened, study: Study) -> dict[str, Any] | Exception:
    try:
        loaded = each.load(study)
        recording, motion = loaded.cleaned(study.clean), mean_motion(each.scan, study)
    except USER_ERRORS as error:
        return ValueError(str(error))
    # Parsing a table or parcellating an image costs far more than recalling its samples.
    values = loaded.recording.values
    slow = each.scan.path.suffix != ".npy" and type(values) is np.ndarray
    if slow and values.size <= _LARGEST_KEPT and each.kept and each.kept.parent.is_dir():
        keep(loaded, each.kept)
    counts = {
        "samples": len(recording),
        "channels": recording.n_channels,
        "dt": recording.dt,
        "runs": len(recording.run_starts),
        "censored": int(np.count_nonzero(~recording.valid)),
        "dead_channels": len(recording.dead_channels),
        "mean_motion": motion,
    }
    return {
        "reason": "" if recording.survey.live.any() else "every channel is constant or missing",
        "counts": counts,
        "channels": recording.channels,
        "notes": recording.notes,
        "live": recording.survey.live,
        "positions": recording.positions if recording.channels else None,
        # Patterns apply before cleaning, and so count the samples as they are in the file.
        "pattern": Pattern.of(loaded.recording if study.clean.resample_hz else recording),
    }


def _without_odd_ones(cohort: list[Screened]) -> list[Screened]:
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

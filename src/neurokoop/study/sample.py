"""The recordings that a study holds, to learn from the cohort as a whole."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import progress
from ..analysis.null import noise_like
from ..analysis.prefilter import find_prefilter
from ..data.recording import Recording
from ..models.cohort import spread
from .cache import Cache
from .loading import Loaded
from .screening import Screened
from .workers import Job, Workers

if TYPE_CHECKING:
    from .shared import Shared

_SAMPLED_SCANS, _SAMPLED_VALUES, _NOISE_VALUES = 128, 2**25, 2**23


class _Part(NamedTuple):
    """The cleaned training part of one recording, and perhaps that of noise like it."""

    person: str | None
    recording: Recording
    noise: Recording | None


class Sample:
    """Evenly chosen recordings, as many as are cheap to hold. They are read on first use."""

    def __init__(
        self, usable: list[Screened], shared: "Shared", cache: Cache, workers: Workers
    ) -> None:
        self._shared, self._workers = shared, workers
        self._costly = any(each.costly for each in shared.study.models.values())
        size = np.mean([each.counts["samples"] * each.counts["channels"] for each in usable])
        # Training a network holds its data several times over.
        most = np.clip(_SAMPLED_VALUES // (2 if self._costly else 1) // size, 2, _SAMPLED_SCANS)
        self._chosen = spread(by_person(usable), int(most))
        noisy = max(int(_NOISE_VALUES // size), 2) * (shared.study.pooling != "none")
        self._noisy = spread(range(len(self._chosen)), noisy)
        own = [(each.key, each.scan.participant_id, each.scan.limits) for each in self._chosen]
        self.key = cache.key(shared.key, own, self._noisy)

    @property
    def hashes(self) -> dict[Path, str]:
        return {path: digest for each in self._chosen for path, digest in each.hashes.items()}

    @property
    def recordings(self) -> list[Recording]:
        return [each.recording for each in self._parts]

    @property
    def noise(self) -> list[Recording]:
        return [each.noise for each in self._parts if each.noise]

    @property
    def by_person(self) -> list[list[Recording]]:
        people: dict[Any, list[Recording]] = {}
        for each in self._parts:
            people.setdefault(each.person, []).append(each.recording)
        return list(people.values())

    def run(self, jobs: Sequence[Job]) -> Iterator[Any]:
        """The results of jobs on these recordings."""
        if self._costly:
            return self._workers.in_turn(jobs)
        values = sum(len(each) * each.n_channels for each in self.recordings)
        return self._workers.on_held_data(jobs, values)

    @cached_property
    def _parts(self) -> list[_Part]:
        jobs = [
            partial(_training_part, each, self._shared, at in self._noisy)
            for at, each in enumerate(self._chosen)
        ]
        return list(filter(None, progress.tracked("Sampling", self._workers.each(jobs), len(jobs))))


def by_person(cohort: list[Screened]) -> list[Screened]:
    """An order that does not depend on how the files were given."""
    return sorted(cohort, key=lambda each: (str(each.scan.participant_id), each.scan.name))


def _training_part(each: Screened, shared: "Shared", with_noise: bool) -> _Part | None:
    """Only the part that is not scored, so that nothing shared has seen the rest."""
    study, scan = shared.study, each.scan
    raw, confounds = loaded = shared.load(each).limited(scan.limits)
    cut, noise = loaded.training_samples(study.train), None
    first = Loaded(raw.crop(0, cut), None if confounds is None else confounds[:cut])
    try:
        if with_noise:
            source = noise_like(raw, find_prefilter(raw, study.prefiltered), study.clean.band)
            drawn = source.draw(np.random.default_rng([shared.seed_of(scan), 1])).crop(0, cut)
            noise = Loaded(drawn, None).cleaned(study.clean.replace(reject=None))
        return _Part(scan.participant_id, first.cleaned(study.clean), noise)
    except ValueError:
        return None

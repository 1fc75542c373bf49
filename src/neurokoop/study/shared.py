"""What a study learns from the cohort as a whole, blind to group, before it fits each recording."""

import zlib
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import progress
from ..analysis.agreement import CONNECTED
from ..analysis.homotopic import homotopic_pairs
from ..analysis.null import noise_like
from ..analysis.prefilter import find_prefilter
from ..analysis.track import settled_for_windows
from ..data.channels import matching_columns
from ..data.layout import Layout
from ..data.recording import Recording
from ..io.regions import read_regions, regions_by_channel
from ..models.cohort import MOST_COMPONENTS, Cohort, CohortModels, spread
from ..models.estimator import Estimator
from ..models.linear.lifted import LiftedEstimator
from ..models.pca import PCA
from ..numerics.arrays import Ints
from .loading import Loaded, load
from .roster import Scan
from .screening import Screened
from .settings import Study
from .workers import on_held_data

FEWEST_WINDOWS = 20
"""A fit that is merely possible would give features of pure noise."""

_SAMPLED_SCANS, _SAMPLED_VALUES = 128, 2**25
_TUNED_SCANS, _NOISE_VALUES = 16, 2**23
_DEFAULT_RANK = 12
_COMPONENTS = ("rank", "equalize", "remainder")


class Sampled(NamedTuple):
    """The cleaned training part of one recording, and perhaps that of noise like it."""

    person: str | None
    recording: Recording
    noise: Recording | None


@dataclass(frozen=True)
class Shared:
    """All that fitting one recording needs of the others."""

    study: Study
    layout: Layout
    """The order of the channels and, if people are pooled, those that are live in all."""
    regions: Any = None
    pairs: Ints | None = None
    cohorts: dict[str, CohortModels] = field(default_factory=dict)
    """By model name. PCA is among them wherever connectivity is compared."""
    noise_cohorts: dict[str, CohortModels] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, usable: list[Screened], study: Study) -> "Shared":
        """With the channels agreed, and no model fitted yet."""
        pooled = len(usable) > 1 and not study.window_s
        study = study.replace(pooling=study.pooling or ("partial" if pooled else "none"))
        width = usable[0].counts["channels"]
        names = min((each.channels for each in usable if each.channels), default=None)
        live = np.ones(width, bool)
        for each in usable if study.pooling != "none" else ():
            live &= each.live[matching_columns(names, width, each.channels, width, "it")]
        if not live.any():
            raise ValueError("no channel is live in every recording: use --pooling none")
        regions, by_side = None, names
        if (
            not study.regions
            and (
                places := next((each.positions for each in usable if each.channels == names), None)
            )
            is not None
        ):
            by_side = regions = pd.DataFrame(places, columns=list("xyz"))
        if study.regions:
            table = read_regions(study.regions)
            try:
                regions = regions_by_channel(table, names, width)
            except ValueError as error:
                raise ValueError(f"{study.regions}: {error}") from None
            by_side = regions[list("xyz")]
        pairs = homotopic_pairs(by_side) if by_side is not None and width in CONNECTED else ()
        layout = Layout(usable[0].counts["dt"], names, live, np.zeros(width))
        return cls(study, layout, regions, np.asarray(pairs) if len(pairs) else None)

    @property
    def connected(self) -> bool:
        """Whether the channels are enough, and few enough, for connectivity to be compared."""
        return self.layout.n_live in CONNECTED

    def load(self, scan: Scan) -> Loaded:
        recording, confounds = load(scan, self.study)
        return Loaded(replace(self.layout, dt=recording.dt).conformed(recording), confounds)

    def seed_of(self, scan: Scan) -> int:
        """The same noise whatever the order of the files, and other noise for other people."""
        return self.study.seed + zlib.crc32(f"{scan.participant_id}/{scan.path.name}".encode())

    def fitted_to(self, sample: list[Sampled], threads: int) -> "Shared":
        study = self.study.replace(models=_settled_models(self.study, sample))
        estimators = dict(study.models)
        if self.connected:
            estimators.setdefault("pca", PCA(rank=min(typical_rank(study), self.layout.n_live)))
        data, noise = (
            [each.recording for each in sample],
            [each.noise for each in sample if each.noise],
        )
        jobs = {(name, False): (each, data) for name, each in estimators.items()}
        jobs |= {(name, True): (each, noise) for name, each in estimators.items() if each.dynamic}
        pooling = study.pooling or "none"
        work = [
            partial(_pooled, Cohort(estimator=each, pooling=pooling), own)
            for each, own in jobs.values()
        ]
        # Networks take every core, and much memory, each.
        at_once = 1 if any(each.costly for each in estimators.values()) else threads
        values = sum(len(each) * each.n_channels for each in data)
        fitted: dict[tuple[str, bool], Any] = dict(
            zip(jobs, on_held_data("Pooling", work, at_once, values), strict=True)
        )
        failures = {
            name: str(each) for (name, _), each in fitted.items() if isinstance(each, ValueError)
        }
        cohorts, noise_cohorts = (
            {
                name: each
                for (name, kind), each in fitted.items()
                if kind == noisy and name not in failures
            }
            for noisy in (False, True)
        )
        return replace(
            self, study=study, cohorts=cohorts, noise_cohorts=noise_cohorts, failures=failures
        )


def to_sample(usable: list[Screened], study: Study) -> list[tuple[Scan, bool]]:
    """Evenly chosen scans, as many as are cheap to hold, and whether each needs noise."""
    ordered = sorted(usable, key=lambda each: (str(each.scan.participant_id), each.scan.name))
    size = np.mean([each.counts["samples"] * each.counts["channels"] for each in ordered])
    # Training a network holds its data several times over.
    values = _SAMPLED_VALUES // (2 if any(each.costly for each in study.models.values()) else 1)
    chosen = spread(ordered, int(np.clip(values // size, 2, _SAMPLED_SCANS)))
    count = max(int(_NOISE_VALUES // size), 2) * (study.pooling != "none")
    noisy = spread(range(len(chosen)), count)
    return [(each.scan, at in noisy) for at, each in enumerate(chosen)]


def sampled(scan: Scan, shared: Shared, with_noise: bool) -> Sampled | None:
    """Only the part that is not scored, so that nothing shared has seen the rest."""
    study = shared.study
    raw, confounds = loaded = shared.load(scan).limited(scan.limits)
    cut, noise = loaded.training_samples(study.train), None
    first = Loaded(raw.crop(0, cut), None if confounds is None else confounds[:cut])
    try:
        if with_noise:
            source = noise_like(raw, find_prefilter(raw, study.prefiltered), study.clean.band)
            drawn = source.draw(np.random.default_rng([shared.seed_of(scan), 1])).crop(0, cut)
            noise = Loaded(drawn, None).cleaned(study.clean.replace(reject=None))
        return Sampled(scan.participant_id, first.cleaned(study.clean), noise)
    except ValueError:
        return None


def typical_rank(study: Study) -> int:
    """That of the first model whose coordinates are components of single samples."""
    plain = (each for each in study.models.values() if not isinstance(each, LiftedEstimator))
    sizes = (getattr(each, "latent", None) or getattr(each, "rank", None) for each in plain)
    return next((size for size in sizes if isinstance(size, int)), _DEFAULT_RANK)


def long_enough(recordings: list[Recording], estimator: Estimator) -> dict[int, Recording]:
    length = estimator.history_length + 1
    return {
        at: each
        for at, each in enumerate(recordings)
        if len(each.windows(length)) >= FEWEST_WINDOWS / 2
    }


def _pooled(cohort: Cohort, recordings: list[Recording]) -> CohortModels:
    if cohort.pooling == "none":
        return CohortModels(cohort, {}, ())
    if not (people := long_enough(recordings, cohort.estimator)):
        raise ValueError(f"no recording has enough usable windows for {cohort.estimator!r}")
    return cohort.fit(people).without_people()


def _settled_models(study: Study, sample: list[Sampled]) -> dict[str, Estimator]:
    """One rank and one shrinkage for everyone: choices per scan would follow length and motion."""
    parts = [each.recording for each in spread(sample, _TUNED_SCANS)]
    parts = [part for part in parts if part.survey.live.any()]
    if not parts:
        raise ValueError(f"no recording is long enough to be split at train={study.train}")

    def settle(estimator: Estimator) -> Estimator:
        span = round((study.window_s or 0) / parts[0].dt)
        long = [part for part in parts if max(run.stop - run.start for run in part.runs) >= span]
        if span and long:
            return settled_for_windows(estimator, long, span)
        return estimator.settled_for(parts, MOST_COMPONENTS if study.pooling != "none" else None)

    settled: dict[str, Estimator] = {}
    agreed: dict[str, Any] = {}
    for name, estimator in progress.tracked(
        "Choosing settings", study.models.items(), len(study.models)
    ):
        if getattr(estimator, "rank", None) != "auto" or isinstance(estimator, LiftedEstimator):
            settled[name] = settle(estimator)
            continue
        # The first model with an open rank chooses the components for the others.
        still_open = {
            key: agreed[key] for key in agreed if getattr(estimator, key, 0) in ("auto", None)
        }
        settled[name] = settle(estimator.replace(**still_open))
        agreed = agreed or {key: value for key, value in settled[name] if key in _COMPONENTS}
    return settled

"""What a study learns from the cohort as a whole, blind to group, before it fits each recording."""

import pickle
import zlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.agreement import CONNECTED
from ..analysis.homotopic import homotopic_pairs
from ..data.channels import matching_columns
from ..data.layout import Layout
from ..data.recording import Recording
from ..io.regions import read_regions, regions_by_channel
from ..listing import about
from ..models.cohort import Cohort, CohortModels, spread
from ..models.estimator import Estimator
from ..models.linear.lifted import LiftedEstimator
from ..models.pca import PCA
from ..numerics.arrays import Ints
from .cache import Cache
from .loading import Loaded
from .sample import Sample
from .scan import Scan
from .screening import Screened
from .settings import Study
from .settling import settled_models
from .stages import fitting_settings
from .workers import Job

FEWEST_WINDOWS = 20
"""A fit that is merely possible would give features of pure noise."""

_TUNED_SCANS = 16
_DEFAULT_RANK = 12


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
    key: str = ""
    """Stands for all that in the cache."""

    @classmethod
    def of(cls, usable: list[Screened], study: Study, cache: Cache) -> "Shared":
        """With the channels agreed, and no model fitted yet."""
        pooled = len(usable) > 1 and not study.window_s
        pooling = study.pooling or ("partial" if pooled else "none")
        # Every job carries this, and so would carry the name of every file.
        study = study.replace(pooling=pooling, files=study.files[:1])
        width = usable[0].counts["channels"]
        names = min((each.channels for each in usable if each.channels), default=None)
        live = np.ones(width, bool)
        for each in usable if study.pooling != "none" else ():
            live &= each.live[matching_columns(names, width, each.channels, width, "it")]
        if not live.any():
            raise ValueError("no channel is live in every recording: use --pooling none")
        regions = _regions(usable, study, names)
        by_side = names if regions is None else regions[list("xyz")]
        pairs = homotopic_pairs(by_side) if by_side is not None and width in CONNECTED else ()
        layout = Layout(usable[0].counts["dt"], names, live, np.zeros(width))
        return cls(study, layout, regions, np.asarray(pairs) if len(pairs) else None)._keyed(cache)

    @property
    def connected(self) -> bool:
        """Whether the channels are enough, and few enough, for connectivity to be compared."""
        return self.layout.n_live in CONNECTED

    def load(self, screened: Screened) -> Loaded:
        recording, confounds = screened.load(self.study)
        return Loaded(replace(self.layout, dt=recording.dt).conformed(recording), confounds)

    def seed_of(self, scan: Scan) -> int:
        """The same noise whatever the order of the files, and other noise for other people."""
        return self.study.seed + zlib.crc32(f"{scan.participant_id}/{scan.path.name}".encode())

    def fitted_to(self, sample: Sample, cache: Cache) -> "Shared":
        def settled() -> dict[str, Estimator]:
            parts = spread(sample.recordings, _TUNED_SCANS)
            return next(sample.run([partial(settled_models, self.study, parts)]))

        models = cache.result("Choosing settings", cache.key(sample.key, "settings"), settled)
        study, estimators = self.study.replace(models=models), dict(models)
        if self.connected:
            estimators.setdefault("pca", PCA(rank=min(typical_rank(study), self.layout.n_live)))
        wanted = [(name, False) for name in estimators]
        wanted += [(name, True) for name, each in estimators.items() if each.dynamic]

        def job(at: int) -> Job:
            name, noisy = wanted[at]
            cohort = Cohort(estimator=estimators[name], pooling=study.pooling or "none")
            return partial(_pooled, cohort, sample.noise if noisy else sample.recordings)

        keys = [cache.key(sample.key, "pooling", each) for each in wanted]
        fitted = dict(zip(wanted, cache.results("Pooling", keys, job, sample.run), strict=True))
        failures = {name: each for (name, _), each in fitted.items() if isinstance(each, str)}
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
        )._keyed(cache)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Every job carries this, so it is pickled once, and unpickled once by each worker."""
        return (_unpickled, (self._pickled,)) if self.key else super().__reduce_ex__(protocol)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self._fields())

    def _fields(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _keyed(self, cache: Cache) -> "Shared":
        """By content: without pooling, one recording's fit outlives a change to another."""
        parts = {**self._fields(), "study": fitting_settings(self.study), "key": None}
        return replace(self, key=cache.key(parts))


@lru_cache(maxsize=1)
def _unpickled(data: bytes) -> Shared:
    return Shared(**pickle.loads(data))


def _regions(usable: list[Screened], study: Study, names: tuple[str, ...] | None) -> Any:
    """A row for each channel: from the study's table, or else from the recordings' own places."""
    if not study.regions:
        places = next((each.positions for each in usable if each.channels == names), None)
        return None if places is None else pd.DataFrame(places, columns=list("xyz"))
    table = read_regions(study.regions)
    with about(study.regions):
        return regions_by_channel(table, names, usable[0].counts["channels"])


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
        if len(each.window_spans(length)) >= FEWEST_WINDOWS / 2
    }


def _pooled(cohort: Cohort, recordings: list[Recording]) -> CohortModels | str:
    """Or why they cannot be pooled."""
    if cohort.pooling == "none":
        return CohortModels(cohort, {}, ())
    if not (people := long_enough(recordings, cohort.estimator)):
        return f"no recording has enough usable windows for {cohort.estimator!r}"
    try:
        return cohort.fit(people).without_people()
    except ValueError as error:
        return str(error)

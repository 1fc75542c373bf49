"""Analyses of the cohort as a whole, on the training parts of a sample of its recordings."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from ..analysis.agreement import fc_agreement
from ..analysis.reliability import mode_reliability, timescale_by_lag
from ..analysis.sweep import sweep
from ..data.recording import Recording
from ..models.cohort import Cohort, spread
from ..models.linear.dmd import DMD
from ..models.pca import PCA
from ..report.findings import Overview
from .cache import Cache
from .sample import Sample
from .shared import Shared, long_enough, typical_rank

Found = dict[str, Any]
People = list[list[Recording]]

_FEW, _SOME = 16, 30
_FEWEST_PEOPLE = 4
_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)


def overview(sample: Sample, shared: Shared, cache: Cache) -> Overview:
    """An analysis that the recordings are too few or too short for is left out."""
    steps = [_new_people, _poolings, _dimension, _modes] if shared.connected else [_modes]
    keys = [cache.key(shared.key, sample.key, step.__name__) for step in steps]
    results = cache.results(
        "Surveying the cohort",
        keys,
        lambda at: partial(_as_far_as_possible, steps[at], sample.by_person, shared),
        sample.run,
    )
    return Overview(**{name: value for found in results for name, value in found.items()})


def _as_far_as_possible(step: Callable[..., None], people: People, shared: Shared) -> Found:
    found: Found = {}
    with suppress(ValueError):
        step(people, shared, found)
    return found


def _modes(people: People, shared: Shared, found: Found) -> None:
    # Alternate people make the two halves, so that neither is one site or one group.
    recordings = [each for person in people[::2] + people[1::2] for each in person]
    name, quick = _first_model(shared), _quick_model(shared)
    cohort = shared.cohorts[name] if name and shared.study.pooling != "none" else None
    group = cohort.group if cohort else quick.fit(recordings)
    found.update(model=group, recordings=len(recordings))
    found["mode_sets"] = cohort and cohort.mode_sets.first
    found["modes"] = group.spectrum.to_frame().assign(reliability=float("nan"))
    stand_in = quick if group.estimator.costly else None
    found["modes"] = mode_reliability(group, recordings, estimator=stand_in)
    found["lags"] = timescale_by_lag(group, _one_each(people, _SOME))


def _dimension(people: People, shared: Shared, found: Found) -> None:
    few = _one_each(people, _FEW)
    found["components"] = PCA(rank=1.0).fit(_one_each(people, _SOME))
    most = min(len(found["components"].explained_variance), sum(map(len, few)) // 10)
    found["sweep"] = sweep(DMD(), few, {"rank": [each for each in _RANKS if each <= most]})


def _new_people(people: People, shared: Shared, found: Found) -> None:
    if len(people) < _FEWEST_PEOPLE:
        return
    estimators = {name: each.estimator.estimator for name, each in shared.cohorts.items()}
    longest = max(estimators.values(), key=lambda each: each.history_length)
    some = long_enough(_one_each(people, _SOME), longest)
    found["new_people"] = fc_agreement(
        estimators, some, split="people", train=0.8, seed=shared.study.seed
    )


def _poolings(people: People, shared: Shared, found: Found) -> None:
    if len(people) < 2:
        return
    study, name = shared.study, _first_model(shared)
    estimator: Any = _quick_model(shared)
    amounts = None
    if name and not study.models[name].costly:
        estimator, amounts = study.models[name], shared.cohorts[name].estimator.amounts
    cohorts = {
        each: Cohort(estimator=estimator, pooling=each, amounts=amounts)
        for each in ("none", "full", "partial")
    }
    table = fc_agreement(cohorts, long_enough(_one_each(people, _FEW), estimator), seed=study.seed)
    own = table.query(
        "level == 'person' and part == 'held_out' and source == 'output' and model != 'data'"
    )
    found["poolings"] = pd.DataFrame(own.groupby("model", sort=False)[["r2", "fc"]].mean())
    found["poolings"].attrs.update(model=estimator.name, people=own["participant_id"].nunique())


def _one_each(people: People, most: int) -> list[Recording]:
    return spread([person[0] for person in reversed(people)], most)


def _first_model(shared: Shared) -> str | None:
    return next((name for name in shared.study.dynamic_models if name in shared.cohorts), None)


def _quick_model(shared: Shared) -> DMD:
    return DMD(rank=min(typical_rank(shared.study), shared.layout.n_live))

"""Analyses of the cohort as a whole, on the training parts of a sample of its recordings."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ..analysis.agreement import fc_agreement
from ..analysis.reliability import mode_reliability, timescale_by_lag
from ..analysis.sweep import sweep
from ..models.cohort import Cohort, spread
from ..models.linear.dmd import DMD
from ..models.pca import PCA
from ..report.findings import Overview
from .shared import Sampled, Shared, long_enough, typical_rank
from .workers import on_held_data

_FEW, _SOME = 16, 30
_FEWEST_PEOPLE = 4
_RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)


def overview(sample: list[Sampled], shared: Shared, threads: int) -> Overview:
    """An analysis that the recordings are too few or too short for is left out."""
    study = shared.study
    people = list(dict.fromkeys(each.person for each in sample))
    # Alternate people make the two halves, so that neither is one site or one group.
    side = {person: at % 2 for at, person in enumerate(people)}
    recordings = [each.recording for each in sorted(sample, key=lambda each: side[each.person])]
    one_each = list({each.person: each.recording for each in reversed(sample)}.values())
    few, some = spread(one_each, _FEW), spread(one_each, _SOME)
    name = next((name for name in study.dynamic_models if name in shared.cohorts), None)
    quick = DMD(rank=min(typical_rank(study), shared.layout.n_live))
    found: dict[str, Any] = {}

    def modes() -> None:
        pooled = name and study.pooling != "none"
        group = shared.cohorts[name].group if name and pooled else quick.fit(recordings)
        found.update(model=group, recordings=len(recordings))
        found["mode_sets"] = shared.cohorts[name].mode_sets.first if name and pooled else None
        found["modes"] = group.spectrum.to_frame().assign(reliability=float("nan"))
        stand_in = quick if group.estimator.costly else None
        found["modes"] = mode_reliability(group, recordings, estimator=stand_in)
        found["lags"] = timescale_by_lag(group, some)

    def dimension() -> None:
        found["components"] = PCA(rank=1.0).fit(some)
        most = min(len(found["components"].explained_variance), sum(map(len, few)) // 10)
        found["sweep"] = sweep(DMD(), few, {"rank": [each for each in _RANKS if each <= most]})

    def new_people() -> None:
        estimators = {name: each.estimator.estimator for name, each in shared.cohorts.items()}
        longest = max(estimators.values(), key=lambda each: each.history_length)
        found["new_people"] = fc_agreement(
            estimators, long_enough(some, longest), split="people", train=0.8, seed=study.seed
        )

    def poolings() -> None:
        estimator = study.models[name] if name and not study.models[name].costly else quick
        amounts = (
            shared.cohorts[name].estimator.amounts if name and estimator is not quick else None
        )
        cohorts = {
            each: Cohort(estimator=estimator, pooling=each, amounts=amounts)
            for each in ("none", "full", "partial")
        }
        table = fc_agreement(cohorts, long_enough(few, estimator), seed=study.seed)
        own = table.query(
            "level == 'person' and part == 'held_out' and source == 'output' and model != 'data'"
        )
        found["poolings"] = pd.DataFrame(own.groupby("model", sort=False)[["r2", "fc"]].mean())
        found["poolings"].attrs.update(model=estimator.name, people=own["participant_id"].nunique())

    steps: list[Callable[[], None]] = [modes]
    if shared.connected:
        steps += [
            dimension,
            *[new_people] * (len(people) >= _FEWEST_PEOPLE),
            *[poolings] * (len(people) > 1),
        ]
    costly = any(each.costly for each in study.models.values())
    on_held_data("Surveying the cohort", steps, 1 if costly else threads)
    return Overview(**found)

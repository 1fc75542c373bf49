"""A study from start to finish."""

import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ..analysis.agreement import DATA, GroupMean
from ..atomic import PathLike
from ..io.model_file import model_bytes
from ..io.provenance import input_hashes
from ..listing import listed
from ..models.cohort import spread
from ..report.findings import Findings, Overview
from . import folder, inference, outputs, tables
from .cache import Cache, opened_cache
from .equalizing import equalized
from .fitting import Fitted, fit_scan
from .overview import overview
from .roster import Roster
from .sample import Sample, by_person
from .scan import Scan
from .screening import Screened, screened
from .settings import Study
from .shared import Shared
from .workers import Workers, workers_for

# Fingerprints and connectomes have the square of the channels, so only so many can be held.
_DETAILED_SCANS, _DETAILED_VALUES = 128, np.array([2**19, 2**24])


def run_study(
    study: Study, out: PathLike, *, jobs: int | None = None, scheduler: str | None = None
) -> Findings:
    """Carry out ``study``, and write its tables, models and report to the folder ``out``.

    A recording that cannot be used is excluded with its reason, and the rest go on. Earlier
    results in ``out`` are replaced only once the new ones are complete, and work that an earlier
    run finished there is reused if its inputs, settings and software are unchanged.

    Parameters
    ----------
    jobs
        How many processes share the recordings: -1 is one for each core, and the default as many
        as are worth starting.
    scheduler
        The address of a Dask scheduler, whose workers then share them instead.
    """
    out = Path(out)
    if reserved := sorted(
        tables.RESERVED & set(study.design_columns) - ({study.motion} & {"mean_motion"})
    ):
        raise ValueError(
            f"the results have a column {listed(reserved)} too: rename it in the table"
        )
    folder.check_free(out, "study", outputs.FILES)
    roster = Roster.of(study)
    _check_design([scan for scan in roster.scans if not scan.problem], study)
    hashes = input_hashes(filter(None, [*roster.tables, study.regions]))
    # A user's own lift is code, and nothing tells whether that has changed.
    own_code = any(callable(getattr(each, "lift", None)) for each in study.models.values())
    with (
        workers_for(jobs, scheduler) as workers,
        folder.staged(out, "study") as stage,
        opened_cache(None if own_code else out) as cache,
    ):
        workers = workers.suited_to(_file_sizes(roster))
        cohort = equalized(screened(roster.scans, study, cache, workers), study)
        usable = [each for each in cohort if not each.reason]
        if not usable:
            raise _nothing_usable([(each.scan.path, each.reason) for each in cohort])
        _check_design([each.scan for each in usable], study)
        first = by_person(usable)[0].scan
        models = outputs.ModelFiles(stage, [each.scan for each in usable])
        folder.check_free(out, "study", [*models.names(study.models), *outputs.image_names(first)])
        workers = workers.suited_to(
            [each.counts["samples"] * each.counts["channels"] for each in usable]
        )
        shared, summary = _learned(usable, study, models, cache, workers)
        fitted, group = _fitted(usable, shared, models, cache, workers)
        remaining = iter(fitted)
        results = [(each, None if each.reason else next(remaining)) for each in cohort]
        shared = replace(shared, study=shared.study.replace(files=study.files))
        findings = _findings(results, shared, summary, group, roster)
        hashes |= {path: digest for each in cohort for path, digest in each.hashes.items()}
        outputs.write_images(findings, first, stage)
        outputs.write(findings, hashes, stage, workers)
    return findings


def _learned(
    usable: list[Screened], study: Study, models: outputs.ModelFiles, cache: Cache, workers: Workers
) -> tuple[Shared, Overview]:
    shared = Shared.of(usable, study, cache)
    sample = Sample(usable, shared, cache, workers)
    shared = shared.fitted_to(sample, cache)
    for name in study.models.keys() & shared.cohorts.keys():
        if shared.study.pooling != "none":
            models.write(None, name, model_bytes(shared.cohorts[name].group, sample.hashes))
    return shared, overview(sample, shared, cache)


def _fitted(
    usable: list[Screened],
    shared: Shared,
    models: outputs.ModelFiles,
    cache: Cache,
    workers: Workers,
) -> tuple[list[Fitted], GroupMean]:
    most = int(np.clip(_DETAILED_SCANS, *_DETAILED_VALUES // usable[0].counts["channels"] ** 2))
    chosen = {each.scan.name for each in spread(by_person(usable), most)}
    detailed = [each.scan.name in chosen for each in usable]
    keys = [
        cache.key(shared.key, each.key, each.scan.participant_id, each.scan.limits, in_detail)
        for each, in_detail in zip(usable, detailed, strict=True)
    ]
    results = cache.results(
        "Fitting and scoring",
        keys,
        lambda at: partial(fit_scan, usable[at], shared, detailed[at]),
        workers.each,
    )
    fitted, group = [], GroupMean()
    for each, result in zip(usable, results, strict=True):
        group.add(result.connectomes)
        for name, data in result.model_files.items():
            models.write(each.scan, name, data)
        fitted.append(replace(result, connectomes={}, model_files={}))
    if not any(each.modes for each in fitted):
        raise _nothing_usable(
            [(each.scan.path, fit.problems[0]) for each, fit in zip(usable, fitted, strict=True)]
        )
    return fitted, group


def _findings(
    results: tables.Results, shared: Shared, summary: Overview, group: GroupMean, roster: Roster
) -> Findings:
    study, features = shared.study, tables.features_table(results)
    recordings = tables.recordings_table(results, study)
    wide, tested = inference.by_recording(features, study)
    tests, of_data = _tests(wide, tested, study), features["model"] == DATA
    described = ["file", "participant_id", "fc_strength", "homotopic_fc", *study.design_columns]
    return Findings(
        settings=study,
        recordings=recordings,
        modes=tables.modes_table(results),
        scores=tables.scores_table(results),
        features=features[~of_data].drop(columns="fc_strength").reset_index(drop=True),
        data_features=features.loc[of_data, described].reset_index(drop=True)
        if of_data.any()
        else None,
        null_features=tables.features_table(results, "null_features"),
        kernels=tables.kernels_table(results),
        windows=tables.windows_table(results),
        tests=tests,
        connectivity=tables.connectivity_table(
            results, group.mean(), shared.pairs, summary.new_people
        ),
        group_modes=tables.group_modes_table(summary, shared.regions),
        checks=inference.nuisance_checks(wide, tested, recordings, study),
        identification=inference.identification(results),
        classification=None
        if tests is None
        else inference.classification(results, wide, tested, study),
        overview=summary,
        regions=shared.regions,
        amounts={name: each.estimator.amounts for name, each in shared.cohorts.items()},
        lost_channels=shared.layout.labels(~shared.layout.live),
        equalized=any(each.scan.limits for each, _ in results),
        without_files=roster.without_files,
    )


def _file_sizes(roster: Roster) -> list[int]:
    """A file holds no more values than bytes, unless it is compressed."""
    return [scan.path.stat().st_size if scan.path.is_file() else 0 for scan in roster.scans]


def _nothing_usable(reasons: list[tuple[Path, str]]) -> ValueError:
    first = {reason: path for path, reason in reversed(reasons)}
    common = Counter(reason for _, reason in reasons).most_common(3)
    lines = [
        f"{first[reason]}{f' and {count - 1} more' if count > 1 else ''}: {reason}"
        for reason, count in common
    ]
    return ValueError("\n  ".join([f"none of the {len(reasons)} recordings is usable.", *lines]))


def _check_design(scans: list[Scan], study: Study) -> None:
    """Find out before a long part whether the groups can be compared at all."""
    if study.compares and scans:
        rows = [{"participant_id": scan.participant_id, **scan.design} for scan in scans]
        table = pd.DataFrame(rows).assign(samples=range(len(rows)))
        inference.compared(table, ["samples"], study, permutations=1)


def _tests(wide: pd.DataFrame, features: list[str], study: Study) -> pd.DataFrame | None:
    try:
        return inference.compared(wide, features, study) if study.compares else None
    except ValueError as error:
        warnings.warn(f"after exclusions the groups cannot be compared: {error}", stacklevel=3)
        return None

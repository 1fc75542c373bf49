"""A study from start to finish."""

import re
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from .. import progress
from ..analysis.agreement import DATA, GroupMean
from ..atomic import PathLike
from ..io.delimited import write_table
from ..io.model_file import save
from ..listing import listed
from ..models.cohort import spread
from ..report.findings import Findings, Overview
from ..report.study_page import study_page
from . import folder, inference, tables
from .equalizing import equalized
from .fitting import fit_scan, model_path
from .overview import overview
from .roster import Roster, common_folder
from .screening import Screened, screen, without_odd_ones
from .settings import Study
from .shared import Shared, sampled, to_sample
from .workers import in_processes, worthwhile_jobs

_TABLES = (
    "recordings",
    "modes",
    "scores",
    "features",
    "data_features",
    "kernels",
    "windows",
    "tests",
    "connectivity",
    "group_modes",
    "checks",
    "identification",
    "classification",
)
_LONGEST_STEM = 150
_GROUP = Path("models", "group")
_FINGERPRINT_VALUES = 2**24


def run_study(study: Study, out: PathLike, *, jobs: int | None = None) -> Findings:
    """Carry out ``study``, and write its tables, models and report to the folder ``out``.

    A recording that cannot be used is excluded with its reason, and the rest go on. Earlier
    results in ``out`` are replaced only once the new ones are complete. ``jobs`` processes
    share the recordings: -1 is one for each core, and the default as many as are worth starting.
    """
    out = Path(out)
    if jobs == 0:
        raise ValueError("jobs=0 would do nothing: give 1 or more, or -1 for every core")
    if reserved := sorted(
        tables.RESERVED & set(study.design_columns) - ({study.motion} & {"mean_motion"})
    ):
        raise ValueError(
            f"the results have a column {listed(reserved)} too: rename it in the table"
        )
    folder.check_free(
        out, "study", ["report.html", "study.toml", *(f"{name}.tsv" for name in _TABLES)]
    )
    roster = Roster.of(study)

    scans = [(scan, study) for scan in roster.scans]
    cohort = without_odd_ones(
        list(in_processes("Reading", screen, scans, jobs or worthwhile_jobs(_file_sizes(roster))))
    )
    usable = [each for each in cohort if not each.reason]
    if not usable:
        raise _nothing_usable([(each.scan.path, each.reason) for each in cohort])
    _check_design(usable, study)
    stems = _model_stems(usable)
    folder.check_free(
        out,
        "study",
        (model_path(stem, name).as_posix() for stem in (*stems, _GROUP) for name in study.models),
    )

    cohort = equalized(cohort, study)
    usable = [each for each in cohort if not each.reason]
    jobs = jobs or worthwhile_jobs(
        [each.counts["samples"] * each.counts["channels"] for each in usable]
    )
    shared = Shared.of(usable, study)
    wanted = [(scan, shared, noisy) for scan, noisy in to_sample(usable, shared.study)]
    sample = list(filter(None, in_processes("Sampling", sampled, wanted, jobs)))
    shared = shared.fitted_to(sample, jobs)
    study, summary = shared.study, overview(sample, shared, jobs)
    del sample

    with folder.staged(out, "study") as stage:
        marked = _fingerprinted(usable)
        work = [
            (each.scan, shared, stage / stem, each.scan.name in marked)
            for each, stem in zip(usable, stems, strict=True)
        ]
        fitted, group = [], GroupMean()
        for each in in_processes("Fitting and scoring", fit_scan, work, jobs):
            group.add(each.connectomes)
            fitted.append(replace(each, connectomes={}))
        if not any(each.modes for each in fitted):
            raise _nothing_usable(
                [
                    (each.scan.path, fit.problems[0])
                    for each, fit in zip(usable, fitted, strict=True)
                ]
            )
        remaining = iter(fitted)
        results = [(each, None if each.reason else next(remaining)) for each in cohort]
        findings = _findings(results, shared, summary, group, roster)
        for name in study.models.keys() & shared.cohorts.keys() if study.pooling != "none" else ():
            save(shared.cohorts[name].group, stage / model_path(_GROUP, name))
        _write(findings, stage)
    return findings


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


def _fingerprinted(usable: list[Screened]) -> set[str]:
    """Each fingerprint has the square of the channels, so only so many can be held."""
    ordered = sorted((str(each.scan.participant_id), each.scan.name) for each in usable)
    return {
        name
        for _, name in spread(ordered, _FINGERPRINT_VALUES // usable[0].counts["channels"] ** 2)
    }


def _nothing_usable(reasons: list[tuple[Path, str]]) -> ValueError:
    first = {reason: path for path, reason in reversed(reasons)}
    common = Counter(reason for _, reason in reasons).most_common(3)
    lines = [
        f"{first[reason]}{f' and {count - 1} more' if count > 1 else ''}: {reason}"
        for reason, count in common
    ]
    return ValueError("\n  ".join([f"none of the {len(reasons)} recordings is usable.", *lines]))


def _check_design(usable: list[Screened], study: Study) -> None:
    """Find out before the long part whether the groups can be compared at all."""
    if study.compares:
        rows = [{"participant_id": each.scan.participant_id, **each.scan.design} for each in usable]
        table = pd.DataFrame(rows).assign(samples=range(len(rows)))
        inference.compared(table, ["samples"], study, permutations=1)


def _tests(wide: pd.DataFrame, features: list[str], study: Study) -> pd.DataFrame | None:
    try:
        return inference.compared(wide, features, study) if study.compares else None
    except ValueError as error:
        warnings.warn(f"after exclusions the groups cannot be compared: {error}", stacklevel=3)
        return None


def _model_stems(usable: list[Screened]) -> list[Path]:
    """A distinct, harmless file name for each recording, from its path."""
    shared = common_folder([each.scan.path for each in usable])
    stems, seen = [], Counter([_GROUP.name])
    for each in usable:
        own = each.scan.path.relative_to(shared).with_suffix("").as_posix()
        own += f"_{each.scan.condition or ''}"
        stem = re.sub(r"[^A-Za-z0-9-]+", "_", own).strip("_-")[-_LONGEST_STEM:] or "recording"
        seen[stem.lower()] += 1
        stems.append(
            Path("models", stem if seen[stem.lower()] == 1 else f"{stem}.{seen[stem.lower()]}")
        )
    return stems


def _write(findings: Findings, stage: Path) -> None:
    for name in _TABLES:
        if (table := getattr(findings, name)) is not None:
            write_table(table, stage / f"{name}.tsv")
    (stage / "study.toml").write_text(findings.settings.to_toml(), encoding="utf-8")
    progress.announce("Drawing the report", 0)
    (stage / "report.html").write_text(study_page(findings), encoding="utf-8")
    progress.announce("Drawing the report", 1)

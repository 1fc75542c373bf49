"""A study from start to finish."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from .. import progress
from ..atomic import PathLike
from ..data.recording import listed
from ..io.delimited import write_table
from ..report.findings import Findings
from ..report.study_page import study_page
from . import folder, tables
from .fitting import fit_scan, model_path
from .roster import Roster, common_folder
from .screening import Screened, screen, without_odd_ones
from .settings import Study
from .shared import sample_of, settled_models, shared_modes

_TABLES = ("recordings", "modes", "scores", "features", "kernels", "windows", "tests")
_LONGEST_STEM = 150


def run_study(study: Study, out: PathLike, *, jobs: int = 1) -> Findings:
    """Carry out ``study``, and write its tables, models and report to the folder ``out``.

    A recording that cannot be used is excluded with its reason, and the rest go on. Earlier
    results in ``out`` are replaced only once the new ones are complete. ``jobs`` processes
    share the recordings; -1 uses every core.
    """
    out = Path(out)
    if not jobs:
        raise ValueError("jobs=0 would do nothing: give 1 or more, or -1 for every core")
    if reserved := sorted(tables.RESERVED & set(study.design_columns)):
        raise ValueError(
            f"the results have a column {listed(reserved)} too: rename it in the table"
        )
    folder.check_free(
        out, "study", ["report.html", "study.toml", *(f"{name}.tsv" for name in _TABLES)]
    )
    roster = Roster.of(study)

    cohort = without_odd_ones(
        _each("Reading", screen, [(scan, study) for scan in roster.scans], jobs)
    )
    usable = [each for each in cohort if not each.reason]
    if not usable:
        raise _nothing_usable([(each.scan.path, each.reason) for each in cohort])
    _check_design(usable, study)
    stems = _model_stems(usable)
    folder.check_free(
        out, "study", (model_path(stem, name).as_posix() for stem in stems for name in study.models)
    )

    sample = sample_of(usable, study)
    study = study.replace(models=settled_models(study, [recording for _, recording in sample]))
    modes = shared_modes(sample, study.models)
    del sample

    with folder.staged(out, "study") as stage:
        work = [(each.scan, study, stage / stem) for each, stem in zip(usable, stems, strict=True)]
        fitted = _each("Fitting and scoring", fit_scan, work, jobs)
        if not any(each.features for each in fitted):
            raise _nothing_usable(
                [
                    (each.scan.path, fit.problems[0])
                    for each, fit in zip(usable, fitted, strict=True)
                ]
            )
        remaining = iter(fitted)
        results = [(each, None if each.reason else next(remaining)) for each in cohort]
        features = tables.features_table(results)
        findings = Findings(
            settings=study,
            recordings=tables.recordings_table(results, study),
            modes=tables.modes_table(results),
            scores=tables.scores_table(results),
            features=features,
            null_features=tables.features_table(results, "null_features"),
            kernels=tables.kernels_table(results),
            windows=tables.windows_table(results),
            tests=_tests(features, study),
            shared_modes=modes,
            without_files=roster.without_files,
        )
        _write(findings, stage)
    return findings


def _each(task: str, work: Callable[..., Any], arguments: Sequence[tuple], jobs: int) -> list:
    results = Parallel(jobs, return_as="generator")(delayed(work)(*each) for each in arguments)
    return list(progress.tracked(task, results, len(arguments)))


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
    if study.group:
        rows = [{"participant_id": each.scan.participant_id, **each.scan.design} for each in usable]
        table = pd.DataFrame(rows).assign(samples=range(len(rows)))
        tables.compared(table, ["samples"], study, permutations=1)


def _tests(features: pd.DataFrame, study: Study) -> pd.DataFrame | None:
    try:
        return tables.tests_table(features, study) if study.group else None
    except ValueError as error:
        warnings.warn(f"after exclusions the groups cannot be compared: {error}", stacklevel=3)
        return None


def _model_stems(usable: list[Screened]) -> list[Path]:
    """A distinct, harmless file name for each recording, from its path."""
    shared = common_folder([each.scan.path for each in usable])
    stems, seen = [], Counter[str]()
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

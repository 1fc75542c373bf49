"""The commands on cohorts."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..catalog import ESTIMATORS, estimators_sharing
from ..progress import progress_bars
from ..study.settings import DEFAULT_MODELS, MODEL_DEFAULTS, Study
from .flags import CleaningFlags, ModelNames, ReadingFlags, flags_of, given

if TYPE_CHECKING:
    StudyFlags = Any
    StudyModelFlags = Any
else:
    StudyFlags = flags_of(
        "Study", [Study], skip=["files", "covariates", "reading", "clean", "models"]
    )
    StudyModelFlags = flags_of("Model", ESTIMATORS.values(), skip=Study.model_fields)


def study(
    files: list[Path] | None = None,
    /,
    *,
    out: Path,
    covariate: list[str] | None = None,
    model: ModelNames = None,
    config: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    design: StudyFlags = None,
    reading: ReadingFlags = None,
    cleaning: CleaningFlags = None,
    settings: StudyModelFlags = None,
) -> None:
    """Turn a cohort's recordings into tables and a report.

    Each run is detrended and standardized, and fitted with DMD and Mori-Zwanzig (memory 3),
    unless flags say otherwise. A study that is interrupted goes on when it is run again.

    Parameters
    ----------
    files
        The recordings; not needed if the participants table has a file column. Or the folder
        that fMRIPrep or XCP-D wrote.
    out
        The folder for the results.
    covariate
        A column to adjust the comparison for. May be repeated.
    config
        A study.toml to start from. Flags override it.
    jobs
        How many processes share the recordings; -1 uses every core. By default as many as help.
    scheduler
        The address of a Dask scheduler, such as tcp://node:8786, whose workers share them instead.
    """
    base = dict(Study.from_toml(config)) if config else {}
    earlier = {name: dict(estimator) for name, estimator in base.get("models", {}).items()}
    lists = {"files": files, "covariates": covariate}
    names = model or list(earlier) or DEFAULT_MODELS
    arguments = {
        **base,
        **given(design),
        **{name: values for name, values in lists.items() if values},
        "reading": {**dict(base.get("reading", {})), **given(reading)},
        "clean": {**dict(base.get("clean", {})), **given(cleaning)},
        "models": estimators_sharing(given(settings), names, {**MODEL_DEFAULTS, **earlier}),
    }
    _run(Study(**arguments), out, jobs, scheduler)


def demo(*, out: Path = Path("neurokoop-demo"), seed: int = 0, jobs: int | None = None) -> None:
    """Simulate a cohort with a known difference, write it as ordinary files, and study it.

    Parameters
    ----------
    out
        The folder for the results; the cohort goes in its subfolder data.
    seed
        Draws the cohort.
    jobs
        How many processes share the recordings.
    """
    from ..study.demo import PLANTED, demo_study

    with progress_bars():
        simulated = demo_study(out / "data", seed)
    print(
        textwrap.fill(f"Simulated {len(simulated.files)} people in {out / 'data'}. {PLANTED}", 100)
    )
    _run(simulated, out, jobs)


def _run(settings: Study, out: Path, jobs: int | None, scheduler: str | None = None) -> None:
    from ..report.plain_words import statements
    from ..study.run import run_study

    with progress_bars():
        findings = run_study(settings, out, jobs=jobs, scheduler=scheduler)
    for row in findings.recordings[findings.recordings["reason"] != ""].itertuples():
        verdict = "excluded" if row.status == "excluded" else "used in part"
        print(f"neurokoop: {verdict}: {row.file}: {row.reason}", file=sys.stderr)
    for statement in statements(findings):
        print(f"\n{statement.headline}")
        if statement.detail:
            print(textwrap.fill(statement.detail, 100, initial_indent="  ", subsequent_indent="  "))
    print(f"\nReport: {out / 'report.html'}")

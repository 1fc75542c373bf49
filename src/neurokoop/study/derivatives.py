"""The runs in a folder from fMRIPrep or XCP-D, each with the tables that go with it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..io.bids import BidsFile, files_in, read_json, with_sources
from ..io.formats import sidecar_of
from ..listing import about, listed
from .scan import Denoised, Scan
from .selection import EXTENSIONS, PARCELLATED, one_for_each_run
from .settings import DEFAULT_CONFOUNDS, Study

_DENOISED = ("denoised", "denoisedSmoothed", "interpolated")


@dataclass(frozen=True)
class Derivatives:
    scans: list[Scan]
    datasets: list[Path]
    """The pipeline's folder, then those that it was derived from."""

    @classmethod
    def of(cls, folder: Path, study: Study) -> "Derivatives":
        with about(folder):
            root, folders = _pipeline_in(folder)
            series = [each for files in folders.values() for each in files if _is_series(each)]
            datasets = with_sources(root)
            if any(map(_is_denoised, series)):
                return cls(_xcpd_scans(series, folders, datasets, study), datasets)
            runs = one_for_each_run(series, study)
        return cls([_fmriprep_scan(*run, folders) for run in runs], datasets)


def is_confounds(file: BidsFile | None) -> bool:
    """fMRIPrep's table was ``regressors`` before it was ``timeseries``."""
    return bool(
        file
        and file.entities.get("desc") == "confounds"
        and file.suffix in ("timeseries", "regressors")
    )


def _pipeline_in(folder: Path) -> tuple[Path, dict[Path, list[BidsFile]]]:
    """``folder``, or the only pipeline's below it; and the files in each of its func folders."""
    for patterns in ([""], ["*/", "derivatives/*/"]):
        roots = [root for each in patterns for root in (folder.glob(each) if each else [folder])]
        found = {root: files for root in sorted(roots) if (files := _functional_files(root))}
        if len(found) > 1:
            names = [root.relative_to(folder) for root in found]
            raise ValueError(f"it holds several pipelines' results ({listed(names)}): name one")
        if found:
            return found.popitem()
    raise ValueError(
        "this folder has no series from fMRIPrep or XCP-D in sub-*/func or sub-*/ses-*/func: "
        "name the folder that holds their sub-* folders, or else the recordings themselves"
    )


def _functional_files(root: Path) -> dict[Path, list[BidsFile]]:
    folders = sorted([*root.glob("sub-*/func"), *root.glob("sub-*/ses-*/func")])
    files = {
        folder: [each for each in files_in(folder, "sub-*") if _is_series(each) or _is_table(each)]
        for folder in folders
    }
    return files if any(_is_series(each) for own in files.values() for each in own) else {}


def _is_series(file: BidsFile) -> bool:
    if file.extension in PARCELLATED:
        return file.suffix == "timeseries" and "atlas" in file.entities
    derived = bool(file.entities.keys() & {"space", "desc"})
    return file.suffix == "bold" and file.extension in EXTENSIONS and derived


def _is_table(file: BidsFile) -> bool:
    return file.extension == ".tsv" and (
        is_confounds(file) or file.suffix in ("outliers", "motion")
    )


def _is_denoised(series: BidsFile) -> bool:
    return series.extension in PARCELLATED or series.entities.get("desc") in _DENOISED


def _table(
    series: BidsFile, files: list[BidsFile], wanted: Callable[[BidsFile], bool]
) -> Path | None:
    tables = [
        each
        for each in files
        if _is_table(each) and wanted(each) and each.run == series.run and each.applies_to(series)
    ]
    return max(tables, key=lambda each: (len(each.entities), each.suffix)).path if tables else None


def _person(series: BidsFile) -> str:
    return f"sub-{series.entities['sub']}"


def _fmriprep_scan(series: BidsFile, problem: str, folders: dict[Path, list[BidsFile]]) -> Scan:
    confounds = _table(series, folders[series.path.parent], is_confounds)
    missing = "" if confounds else "its confounds (*_desc-confounds_timeseries.tsv) are missing"
    return Scan(series.path, _person(series), confounds=confounds, problem=problem or missing)


def _xcpd_scans(
    series: list[BidsFile], folders: dict[Path, list[BidsFile]], datasets: list[Path], study: Study
) -> list[Scan]:
    if study.confounds != DEFAULT_CONFOUNDS and study.confounds != ("none",):
        raise ValueError("XCP-D has denoised its series already: leave out --confounds")
    runs = {
        folder: {each.run for each in filter(_is_series, own)} for folder, own in folders.items()
    }
    single = [each for each in series if not _has_parts(each, runs[each.path.parent])]
    # XCP-D writes no outliers when it is told not to censor.
    written = {each.suffix for files in folders.values() for each in files}
    needed = [name for name in ("outliers", "motion") if name in written] or ["motion"]
    scans = []
    for run, problem in one_for_each_run(list(filter(_is_denoised, single)), study):
        beside, inner = folders[run.path.parent], run.path.parent.relative_to(datasets[0])
        earlier = [
            each for dataset in datasets for each in files_in(dataset / inner, "*confounds*")
        ]
        tables = Denoised(
            _table(run, beside, lambda each: each.suffix == "outliers"),
            _table(run, beside, lambda each: each.suffix == "motion"),
            _table(run, earlier, is_confounds),
        )
        if not problem and _is_joined(run):
            problem = "it joins several runs, whose own files are missing"
        elif not problem and (missing := [name for name in needed if not getattr(tables, name)]):
            problem = f"its *_{missing[0]}.tsv is missing, so the frames to censor are unknown"
        scans.append(Scan(run.path, _person(run), problem=problem, denoised=tables))
    return scans


def _has_parts(series: BidsFile, runs: set[tuple]) -> bool:
    """XCP-D names a concatenation as its parts, without the entities in which they differ."""
    own = set(series.run)
    further = {key for run in runs if own < set(run) for key, _ in set(run) - own}
    return bool(further & {"run", "dir"} or (further and _is_joined(series)))


def _is_joined(series: BidsFile) -> bool:
    # Reading the series reports a damaged sidecar, and excludes that run alone.
    with suppress(ValueError, TypeError):
        sources = read_json(sidecar_of(series.path)).get("Sources", [])
        files = filter(None, (BidsFile.parse(Path(each)) for each in sources))
        return len({each.run for each in files if each.suffix == series.suffix and each.run}) > 1
    return False

"""Singling out one series for each run, among all that a pipeline wrote."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ..io.bids import RUN_ENTITIES, BidsFile, entity_named
from ..listing import listed
from .matching import label_key
from .settings import Study

PARCELLATED = (".tsv", ".ptseries.nii")
_VOLUMES, _GRAYORDINATES, _SURFACES = (".nii.gz", ".nii"), (".dtseries.nii",), (".func.gii",)
EXTENSIONS = (*PARCELLATED, *_VOLUMES, *_GRAYORDINATES, *_SURFACES)
"""Of two files with the same series, the earlier is read."""

_ABSENT = "none"
_OWN_SPACES = {_ABSENT, "T1w", "T2w", "anat", "fsnative", "func", "boldref", "individual"}
_UNSMOOTHED = {_ABSENT, "preproc", "denoised"}
_FLAGS = ("task", "space", "atlas")


def one_for_each_run(series: list[BidsFile], study: Study) -> list[tuple[BidsFile, str]]:
    """Each run's series; or one of its others, with the reason why that will not do."""
    wanted = _wanted(study)
    for key in wanted.keys() & RUN_ENTITIES:
        _require(series, key, wanted[key])
    for key in filter(wanted.__contains__, RUN_ENTITIES):
        series = _having(series, key, wanted[key])
    if "task" not in (*wanted, *map(str.casefold, study.design_columns)):
        _check_one(series, "task", ", or compare them with --group task")
    chosen = _readable(series, study)
    for key in (key for key in wanted if key not in RUN_ENTITIES):
        _require(chosen, key, wanted[key])
        chosen = _having(chosen, key, wanted[key])
    chosen = _settled(chosen, study, "space" in wanted)

    candidates = _by_run(chosen)
    lacking = f"this run has no series like {_version(chosen[0])}"
    return [
        (_only(candidates[run]), "") if run in candidates else (others[0], lacking)
        for run, others in _by_run(series).items()
    ]


def _wanted(study: Study) -> dict[str, list[str]]:
    pairs = [
        (entity_named(key), label) for key, _, label in (e.partition("-") for e in study.select)
    ]
    pairs += [("task", each.removeprefix("task-")) for each in study.task]
    if study.space:
        # As in fMRIPrep's --output-spaces MNI152NLin6Asym:res-2.
        space, *details = study.space.removeprefix("space-").replace("_", ":").split(":")
        pairs += [("space", space), *(each.partition("-")[::2] for each in details)]
    wanted: dict[str, list[str]] = {}
    for key, label in pairs:
        wanted.setdefault(key, []).append(label)
    return wanted


def _readable(series: list[BidsFile], study: Study) -> list[BidsFile]:
    """Those of the kind that the atlas or mask is for."""
    if not (image := study.reading.atlas or study.reading.mask):
        return series
    name = Path(image).name.lower()
    kinds: tuple[str, ...] = (
        _GRAYORDINATES if ".dlabel." in name else _SURFACES if ".gii" in name else _VOLUMES
    )
    if fitting := [each for each in series if each.extension in kinds]:
        return fitting
    raise ValueError(
        f"{Path(image).name} is for {kinds[0]} series, and it has only "
        f"{listed(sorted({each.extension for each in series}))}: give an atlas of that kind"
    )


def _settled(series: list[BidsFile], study: Study, space_given: bool) -> list[BidsFile]:
    """Make the choices that have one sound answer, and ask for the others."""
    image = study.reading.atlas or study.reading.mask
    named = Path(image).name.replace(".", "_").split("_") if image else []
    templates = {each.partition("-")[2] for each in named if each.startswith(("space-", "tpl-"))}
    preferences: list[Callable[[BidsFile], bool]] = [
        lambda each: each.extension in PARCELLATED,
        lambda each: _label(each, "space") not in _OWN_SPACES,
        lambda each: _label(each, "space") in templates,
        lambda each: _label(each, "desc") in _UNSMOOTHED,
        lambda each: "echo" not in each.entities,
    ]
    for preferred in preferences:
        series = list(filter(preferred, series)) or series
    _check_one(series, "space")
    _check_one(series, "atlas")
    if not image and all(each.extension in _VOLUMES for each in series):
        raise ValueError(
            "its series are images, which need an atlas (--atlas IMAGE) for their regions, or a "
            "mask (--mask IMAGE) for their voxels"
        )
    space = _label(series[0], "space")
    shared = space not in _OWN_SPACES or series[0].extension in PARCELLATED
    if not (shared or space_given or len(_labels(series, "sub")) == 1):
        raise ValueError(
            f"its series are in each person's own space ({space}), where one atlas or mask does "
            f"not fit everyone: write them in a standard space, or insist with --space {space}"
        )
    return series


def _only(versions: list[BidsFile]) -> BidsFile:
    first = min((each.extension for each in versions), key=EXTENSIONS.index)
    versions = [each for each in versions if each.extension == first]
    for key in sorted({key for each in versions for key in each.entities}):
        _check_one(versions, key)
    return versions[0]


def _check_one(series: list[BidsFile], key: str, otherwise: str = "") -> None:
    if len(labels := _labels(series, key)) > 1:
        flag = f"--{key} {labels[0]}" if key in _FLAGS else f"--select {key}-{labels[0]}"
        raise ValueError(
            f"it has more than one {key} ({listed(labels, 30)}): choose, as with {flag}{otherwise}"
        )


def _require(series: list[BidsFile], key: str, labels: Iterable[str]) -> None:
    for label in labels:
        _having(series, key, [label])


def _having(series: list[BidsFile], key: str, labels: list[str]) -> list[BidsFile]:
    allowed = set(map(label_key, labels))
    if found := [each for each in series if label_key(_label(each, key)) in allowed]:
        return found
    present = _labels(series, key)
    images = ". For images, --atlas is the path of an image" * (key == "atlas")
    raise ValueError(
        f"it has no series with {key} {listed(labels)}"
        + (f": choose from {listed(present, 30)}" if present != [_ABSENT] else images)
    )


def _label(file: BidsFile, key: str) -> str:
    return file.entities.get(key, _ABSENT)


def _labels(series: list[BidsFile], key: str) -> list[str]:
    return sorted({_label(each, key) for each in series})


def _version(file: BidsFile) -> str:
    parts = [part for part in file.path.name.split("_") if part.split("-")[0] not in RUN_ENTITIES]
    return "_".join(["*", *parts])


def _by_run(series: list[BidsFile]) -> dict[tuple, list[BidsFile]]:
    runs: dict[tuple, list[BidsFile]] = {}
    for each in series:
        runs.setdefault(each.run, []).append(each)
    return runs

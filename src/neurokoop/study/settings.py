"""Everything that decides a study's results, and its TOML form."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from ..analysis.features import MODEL_FEATURES, WINDOW_FEATURES
from ..atomic import PathLike
from ..catalog import estimator_kind, estimators_sharing
from ..io.formats import FOLDERS, suffix_of
from ..io.read import Reading
from ..io.text import read_text
from ..models.cohort import Pooling
from ..models.estimator import Estimator
from ..preprocess.clean import Band, Clean
from ..settings import Settings, one_or_more

CONDITION = "condition"
DEFAULT_MODELS = ("dmd", "mori-zwanzig")
MODEL_DEFAULTS = {"mori-zwanzig": {"memory": 3}}
DEFAULT_CONFOUNDS = ("motion", "wm_csf")

# A label such as 1 or 01 is text, however it was typed.
Label = Annotated[str, Field(coerce_numbers_to_str=True)]
Labels = Annotated[tuple[Label, ...], one_or_more]


class Study(Settings):
    """The inputs and settings of a study; ``run_study`` carries it out."""

    files: tuple[Path, ...] = ()
    """The recordings, or one folder from fMRIPrep or XCP-D; by default those in the participants
    table's file column."""
    participants: Path | None = None
    """A table with a row per person, or with a file column and a row per recording."""
    group: str | None = None
    """The column of the participants table whose groups are compared."""
    covariates: Labels = ()
    """Columns to adjust the comparison for."""
    reference: Label | None = None
    """The group that the others are compared with; by default the first in sorted order."""
    blocks: str | None = None
    """A column, such as site, to adjust for and to keep permutations within."""
    predictor: str | None = None
    """A numeric column, such as a clinical score, to test each feature's slope on."""
    session: str | None = None
    """The column that tells a person's visits apart: tests change, and change by group."""
    baseline: Label | None = None
    """The visit that the others are compared with; by default the first in sorted order."""
    motion: str | None = None
    """A column of mean head motion to check each feature against; by default that of any
    framewise_displacement among the confounds."""
    task: Labels = ()
    """For a folder from fMRIPrep or XCP-D: the task or tasks to use, if it has several."""
    space: Label | None = None
    """For such a folder: the space to use, if it has several standard ones."""
    select: Labels = ()
    """For such a folder: further parts that file names must have, such as res-2, ses-01 or
    acq-none for no acq. Of several with one key, any will do."""
    confounds: Annotated[Labels, Field(min_length=1)] = DEFAULT_CONFOUNDS
    """Which of fMRIPrep's confounds to regress out: columns, patterns such as "a_comp_cor_0[0-4]",
    or the sets motion, motion24, wm_csf, high_pass, 36p and none. By default motion and wm_csf."""
    max_displacement_mm: NonNegativeFloat = 0.5
    """Censor frames whose framewise displacement, from fMRIPrep or XCP-D, is over this: by default
    0.5, and 0 censors none."""
    pooling: Pooling | None = None
    """How much people's models share: "none", "full" or "partial". By default "partial"; but
    "none" for a single recording, or with window_s."""
    regions: Path | None = None
    """A table of the channels' MNI centroids, or a NIfTI atlas: draws modes on a brain, and
    pairs homotopic regions."""
    events: Path | None = None
    """A table of events for every recording, with onset and duration in seconds, and trial_type.
    The participants table may instead have an events column."""
    events_as: Literal["conditions", "inputs"] = "conditions"
    """Whether events split each recording into "conditions", which the group "condition"
    compares, or are "inputs" that drive the models."""
    window_s: PositiveFloat | None = None
    """Seconds, above 0: compare the features of track, each the median over such windows."""
    step_s: PositiveFloat | None = None
    """Seconds between those windows, above 0; by default half a window."""
    horizon: PositiveInt = 5
    """How many samples ahead forecasts are scored: 1 or more."""
    train: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """The share of each recording that scored models are fitted to, between 0 and 1."""
    prefiltered: Band | None = None
    """(low, high) in hertz, of a filter applied upstream; by default found in each spectrum."""
    seed: NonNegativeInt = 0
    """For the null's noise and the permutations: 0 or more."""
    reading: Reading = Reading()
    clean: Clean = Clean()
    models: dict[str, Estimator] = Field(
        default_factory=lambda: estimators_sharing({}, DEFAULT_MODELS, MODEL_DEFAULTS), min_length=1
    )
    """At least one estimator, each under its command-line name."""

    @model_validator(mode="before")
    @classmethod
    def _atlas_label_selects(cls, given: Any) -> Any:
        """An atlas with no extension is a label in XCP-D's file names, and not an image to read."""
        reading = given.get("reading") if isinstance(given, dict) else None
        reading = dict(reading) if isinstance(reading, dict | Reading) else {}
        if not isinstance(atlas := reading.get("atlas"), str | os.PathLike) or Path(atlas).suffix:
            return given
        select = given.get("select", ())
        select = [select] if isinstance(select, str) else select
        others = [each for each in select if not str(each).startswith(("atlas-", "seg-"))]
        label = re.sub("^(atlas|seg)-", "", Path(atlas).name)
        return {
            **given,
            "select": [*others, f"atlas-{label}"],
            "reading": reading | {"atlas": None},
        }

    @field_validator("select")
    @classmethod
    def _check_parts(cls, parts: tuple[str, ...]) -> tuple[str, ...]:
        if wrong := [each for each in parts if not re.fullmatch(r"[a-z]+-[^_.]+", each)]:
            raise ValueError(f"select takes parts of file names, such as res-2, not {wrong[0]!r}")
        return parts

    @field_validator("files", "participants", "events", "regions")
    @classmethod
    def _make_absolute(cls, paths: Any) -> Any:
        if isinstance(paths, tuple):
            return tuple(dict.fromkeys(absolute(path) for path in paths))
        return paths and absolute(paths)

    @field_validator("models", mode="before")
    @classmethod
    def _build_estimators(cls, models: Any) -> Any:
        if not isinstance(models, dict):
            return models
        kinds = {name: estimator_kind(name) for name in models}
        return {
            kind.name: kind(**{**MODEL_DEFAULTS.get(kind.name, {}), **dict(models[name])})
            for name, kind in kinds.items()
        }

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not self.files and not self.participants:
            raise ValueError("give the recordings, or a participants table with a file column")
        from_table = [name for name in self.design_columns if name != CONDITION or not self.events]
        if len(self.files) == 1 and not self.files[0].suffix and not self.files[0].exists():
            raise ValueError(f"{self.files[0]}: no such file or folder")
        if from_table and not (self.participants or self.derivatives):
            raise ValueError(f"{from_table[0]!r} needs a participants table (--participants)")
        if (self.task or self.space or self.select) and not self.derivatives:
            raise ValueError(
                "task, space, select and an atlas's label choose among the files in one folder "
                "from fMRIPrep or XCP-D: give that folder alone, or leave them out"
            )
        if self.step_s and not self.window_s:
            raise ValueError("step_s needs window_s (--window-s)")
        if (self.covariates or self.blocks) and not self.compares:
            raise ValueError(
                "covariates and blocks need a group, a predictor or a session (--group)"
            )
        if (self.reference and not self.group) or (self.baseline and not self.session):
            raise ValueError(
                "reference needs a group (--group), and baseline a session (--session)"
            )
        if not self.dynamic_models:
            raise ValueError("a study needs a model with dynamics, such as dmd, beside these")
        return self

    @property
    def derivatives(self) -> Path | None:
        """The folder from fMRIPrep or XCP-D, if that is what ``files`` is."""
        alone = len(self.files) == 1 and suffix_of(self.files[0]) not in FOLDERS
        return self.files[0] if alone and self.files[0].is_dir() else None

    @property
    def compares(self) -> list[str]:
        """The columns that are tested."""
        return [name for name in (self.group, self.predictor, self.session) if name]

    @property
    def design_columns(self) -> list[str]:
        columns = [*self.compares, *self.covariates, self.blocks, self.motion]
        return list(dict.fromkeys(filter(None, columns)))

    @property
    def dynamic_models(self) -> list[str]:
        return [name for name, estimator in self.models.items() if estimator.dynamic]

    @property
    def tested_features(self) -> list[str]:
        return list(WINDOW_FEATURES if self.window_s else MODEL_FEATURES)

    @classmethod
    def from_toml(cls, path: PathLike) -> Self:
        """Paths in the file are relative to the file."""
        path = Path(path)
        try:
            table = tomllib.loads(re.sub("\r\n?", "\n", read_text(path)))
            table.pop("provenance", None)
            for name in {"clean", "models", "prefiltered"} & table.keys():
                table[name] = _swapped(table[name], "none", None)
            if isinstance(files := table.get("files"), list | str):
                files = [files] if isinstance(files, str) else files
                table["files"] = [typed_path(each, path.parent) for each in files]
            for name in {"participants", "events", "regions"} & table.keys():
                table[name] = typed_path(table[name], path.parent)
            for name in {"atlas", "mask", "inputs"} & set(table.get("reading", ())):
                table["reading"][name] = typed_path(table["reading"][name], path.parent)
            return cls(**table)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path}: {error}") from None

    def to_toml(self) -> str:
        """TOML has no null: an absent setting is left out, and ``rank=None`` is ``"none"``."""
        table = self.model_dump(mode="json", exclude_none=True, exclude={"models"})
        table["models"] = {name: each.model_dump(mode="json") for name, each in self.models.items()}
        return tomli_w.dumps(_swapped(table, None, "none"))


def absolute(path: Path) -> Path:
    """Links are kept, since a data manager's targets have no participant in their names."""
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def typed_path(text: Any, folder: Path) -> Path:
    """A path as someone wrote it in a file in ``folder``, perhaps on Windows."""
    path = Path(str(text).replace("\\", "/"))
    return path.expanduser() if path.parts[:1] == ("~",) else folder / path


def _swapped(value: Any, old: Any, new: Any) -> Any:
    if isinstance(value, dict):
        return {name: _swapped(each, old, new) for name, each in value.items()}
    if isinstance(value, list):
        return [_swapped(each, old, new) for each in value]
    return new if value == old else value

"""Everything that decides a study's results, and its TOML form."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from ..analysis.features import MODEL_FEATURES, WINDOW_FEATURES
from ..atomic import PathLike
from ..catalog import estimator_kind, estimators_sharing
from ..io.delimited import read_text
from ..io.read import Reading
from ..models.base import Estimator
from ..preprocess.clean import Band, Clean
from ..settings import Settings

CONDITION = "condition"
DEFAULT_MODELS = ("dmd", "mori-zwanzig")
MODEL_DEFAULTS = {"mori-zwanzig": {"memory": 3}}


class Study(Settings):
    """The inputs and settings of a study; ``run_study`` carries it out."""

    files: tuple[Path, ...] = ()
    """The recordings; by default those in the participants table's file column."""
    participants: Path | None = None
    """A table with a row per person, or with a file column and a row per recording."""
    group: str | None = None
    """The column of the participants table whose groups are compared."""
    covariates: tuple[str, ...] = ()
    """Columns to adjust the comparison for."""
    reference: str | None = None
    """The group that the others are compared with; by default the first in sorted order."""
    blocks: str | None = None
    """A column, such as site, to adjust for and to keep permutations within."""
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

    @field_validator("files", "participants", "events")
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
        if self.group and from_table and not self.participants:
            raise ValueError(f"{from_table[0]!r} needs a participants table (--participants)")
        if self.step_s and not self.window_s:
            raise ValueError("step_s needs window_s (--window-s)")
        if (self.covariates or self.reference or self.blocks) and not self.group:
            raise ValueError("covariates, reference and blocks need a group (--group)")
        return self

    @property
    def design_columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.group, *self.covariates, self.blocks])))

    @property
    def tested_features(self) -> list[str]:
        return list(WINDOW_FEATURES if self.window_s else MODEL_FEATURES)

    @classmethod
    def from_toml(cls, path: PathLike) -> Self:
        """Paths in the file are relative to the file."""
        path = Path(path)
        try:
            table = tomllib.loads(read_text(path))
            for name in {"clean", "models", "prefiltered"} & table.keys():
                table[name] = _swapped(table[name], "none", None)
            if isinstance(files := table.get("files"), list):
                table["files"] = [path.parent / str(each) for each in files]
            for name in {"participants", "events"} & table.keys():
                table[name] = path.parent / str(table[name])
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
    return path.parent.resolve() / path.name


def _swapped(value: Any, old: Any, new: Any) -> Any:
    if isinstance(value, dict):
        return {name: _swapped(each, old, new) for name, each in value.items()}
    if isinstance(value, list):
        return [_swapped(each, old, new) for each in value]
    return new if value == old else value

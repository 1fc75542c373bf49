"""One recording of a study, before it is read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .pattern import Pattern


@dataclass(frozen=True)
class Denoised:
    """The tables that go with a series from XCP-D."""

    outliers: Path | None
    motion: Path | None
    preprocessing: Path | None
    """fMRIPrep's confounds, which alone say which frames are not yet steady."""


@dataclass(frozen=True)
class Scan:
    path: Path
    participant_id: str | None
    design: dict[str, Any] = field(default_factory=dict)
    """The group, covariates and block."""
    confounds: Path | None = None
    censor: Path | None = None
    problem: str = ""
    """Why it cannot be used, if that is known without reading it."""
    events: Path | None = None
    condition: str | None = None
    """The only events whose samples count, if the file is split."""
    limits: tuple[Pattern, ...] = ()
    """Of its counterparts in the other groups, if those differ in censoring or length."""
    denoised: Denoised | None = None
    inputs: Path | None = None

    @property
    def name(self) -> str:
        """In the file column of the results."""
        return str(self.path) if self.condition is None else f"{self.path}#{self.condition}"

    @property
    def files(self) -> list[Path]:
        """Every file that ``load`` opens by name."""
        tables = vars(self.denoised).values() if self.denoised else ()
        named = (self.path, self.confounds, self.censor, self.events, self.inputs, *tables)
        return [each for each in named if each]

"""The samples that a scan stands for, with its confounds, censoring and events."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.recording import Recording
from ..io.events import read_events
from ..io.labelled_table import read_table
from ..preprocess.clean import Clean
from ..preprocess.events import condition_rows, with_inputs
from .pattern import TYPICAL_WINDOW, Pattern, limited
from .roster import Scan
from .settings import Study

_DISPLACEMENT = "framewise_displacement"


class Loaded(NamedTuple):
    """The samples that a scan stands for, uncleaned, and their confounds."""

    recording: Recording
    confounds: Any

    def limited(self, patterns: Sequence[Pattern]) -> "Loaded":
        if not patterns:
            return self
        recording = limited(self.recording, patterns)
        return Loaded(
            recording, None if self.confounds is None else self.confounds[: len(recording)]
        )

    def training_samples(self, train: float) -> int:
        """How many hold that share of the usable windows; censoring may lie mostly at one end."""
        starts = self.recording.windows(TYPICAL_WINDOW)
        if not len(starts) or self.recording.valid.all():
            return max(int(train * len(self.recording) + 1e-9), 1)
        return max(int(starts[int(train * len(starts))]), 1)

    def cleaned(self, clean: Clean) -> Recording:
        with warnings.catch_warnings():
            # Whatever cleaning has to say is also in the recording's notes.
            warnings.simplefilter("ignore", UserWarning)
            return clean.apply(self.recording, self.confounds)


def load(scan: Scan, study: Study) -> Loaded:
    """With its censoring file and its events applied."""
    recording = study.reading.read(scan.path)
    confounds = _companion(scan.confounds, recording) if scan.confounds else None
    if scan.censor:
        keep = _companion(scan.censor, recording)
        if keep.shape[1] != 1 or not np.isin(keep, (0, 1)).all():
            raise ValueError(
                f"{scan.censor} must be one column, of 1 to keep a sample and 0 to censor it"
            )
        recording = recording.replace(valid=recording.valid & (keep[:, 0] == 1))
    if not scan.events:
        return Loaded(recording, confounds)
    events = read_events(scan.events)
    if scan.condition is None:
        return Loaded(with_inputs(recording, events), confounds)
    if (rows := condition_rows(recording, events).get(scan.condition)) is None:
        raise ValueError(f"none of its samples is in the condition {scan.condition}")
    return Loaded(recording.take(rows), None if confounds is None else confounds[rows])


def mean_motion(scan: Scan, study: Study) -> float:
    """From the participants table, or else the confounds' framewise displacement."""
    if study.motion:
        return pd.to_numeric(scan.design[study.motion], errors="coerce")
    confounds = read_table(scan.confounds, time_axis=0) if scan.confounds else None
    if not confounds or _DISPLACEMENT not in (names := confounds.channels or []):
        return np.nan
    return pd.Series(confounds.values[:, names.index(_DISPLACEMENT)]).mean()


def _companion(path: Path, recording: Recording) -> Any:
    """A table with a row for each sample of ``recording``."""
    try:
        values = read_table(path, time_axis=0).values
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if len(values) != len(recording):
        raise ValueError(f"{path} has {len(values)} rows for {len(recording)} samples")
    return values

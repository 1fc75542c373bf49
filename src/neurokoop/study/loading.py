"""The samples that a scan stands for, with its confounds, censoring and events."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.recording import Recording
from ..io.bids import BidsFile
from ..io.events import read_events
from ..io.labelled_table import read_table
from ..listing import listed
from ..preprocess import confounds as nuisance
from ..preprocess.clean import Clean
from ..preprocess.dropouts import without_dropouts
from ..preprocess.events import condition_rows, with_inputs
from .derivatives import is_confounds
from .pattern import TYPICAL_WINDOW, Pattern, limited
from .scan import Denoised, Scan
from .settings import Study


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
        # Whatever cleaning has to say is also in the recording's notes.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return clean.apply(self.recording, self.confounds)


def load(scan: Scan, study: Study) -> Loaded:
    """With its censoring and its events applied."""
    reading = study.reading.replace(time_axis=0) if scan.denoised else study.reading
    reading = reading.replace(inputs=scan.inputs) if scan.inputs else reading
    recording, confounds = without_dropouts(reading.read(scan.path)), None
    if scan.denoised:
        recording = _as_xcpd_left_it(recording, scan.denoised, study)
    if scan.confounds:
        recording, confounds = _with_confounds(recording, scan.confounds, study)
    if scan.censor:
        with _table(scan.censor, recording) as keep:
            if keep.shape[1] != 1 or not np.isin(keep, (0, 1)).all():
                raise ValueError("it must be one column, of 1 to keep a sample and 0 to censor it")
        recording = nuisance.censored(recording, keep.to_numpy()[:, 0] == 0, "by its censor file")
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
    if not (path := (scan.denoised and scan.denoised.motion) or scan.confounds):
        return np.nan
    with _table(path) as table:
        return np.nan if (moved := nuisance.displacement(table)) is None else moved.mean()


def _with_confounds(recording: Recording, path: Path, study: Study) -> tuple[Recording, Any]:
    """Every column of the user's own table; but of fMRIPrep's hundreds, only those chosen."""
    with _table(path, recording) as table:
        origin, columns = nuisance.FROM_TABLE, table
        if is_confounds(BidsFile.parse(path)) or {nuisance.DISPLACEMENT, "std_dvars"} <= {*table}:
            origin, columns = (
                nuisance.FROM_FMRIPREP,
                nuisance.chosen_columns(table, study.confounds),
            )
            recording = nuisance.without_motion(recording, table, study.max_displacement_mm)
            recording = nuisance.without_unsteady(recording, table)
    recording = nuisance.noted(recording, f"{origin}: {listed(list(columns), 40)}")
    return recording, None if columns.empty else nuisance.regressors(columns)


def _as_xcpd_left_it(recording: Recording, tables: Denoised, study: Study) -> Recording:
    """XCP-D drops dummy scans from the series and from its own tables alike."""
    recording = nuisance.noted(recording, nuisance.FROM_XCPD)
    if tables.outliers:
        with _table(tables.outliers) as table:
            # Further columns are random subsets, for connectivity from equal numbers of frames.
            flags = table.get(nuisance.DISPLACEMENT, table.iloc[:, 0])
            if not flags.isin((0, 1)).all():
                raise ValueError("it must hold 1 for an outlier and 0 for any other frame")
            recording = nuisance.without_outliers(recording, flags.to_numpy() == 1)
    if tables.motion:
        with _table(tables.motion, recording) as table:
            recording = nuisance.without_motion(recording, table, study.max_displacement_mm)
    else:
        recording = nuisance.noted(recording, "there is no motion table to censor by")
    if not (path := tables.preprocessing or tables.motion):
        return recording
    with _table(path) as table:
        if len(table) < len(recording):
            raise ValueError(f"it has {len(table)} rows for {len(recording)} samples")
        return nuisance.without_unsteady(recording, table)


@contextmanager
def _table(path: Path, recording: Recording | None = None) -> Iterator[pd.DataFrame]:
    """With a row for each sample of ``recording``. Any complaint about it names the file."""
    try:
        series = read_table(path, time_axis=0)
        if recording is not None and len(series.values) != len(recording):
            raise ValueError(f"it has {len(series.values)} rows for {len(recording)} samples")
        names = series.channels or [f"column {at + 1}" for at in range(series.values.shape[1])]
        yield pd.DataFrame(series.values, columns=names)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None

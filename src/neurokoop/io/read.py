"""From a file to a ``Recording``."""

import math
import os
import zlib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt, field_validator

from ..data.recording import Recording, checked_time_step
from ..numerics.arrays import Floats, Ints
from ..settings import Settings
from . import arrays
from .series import Series
from .zeroed_frames import zeroed_frames

_TEXT = (".csv", ".tsv", ".txt", ".1d", ".netts", ".dat", ".tab", "")
# Times are often rounded when written.
_SAME_STEP, _JITTER = 1e-3, 0.3


class Reading(Settings):
    """What a file does not say of itself."""

    dt: float | None = None
    """Seconds between samples, unless the file has a time column."""
    variable: str | None = None
    """Which array of a .mat file; a nested field by its dotted name."""
    time_axis: Literal[0, 1] | None = None
    """0 if time runs down the rows, 1 if along them. Needed for a bare matrix."""
    run_length: PositiveInt | None = None
    """Samples in each run, if the file holds several end to end."""

    @field_validator("dt")
    @classmethod
    def _check_time_step(cls, dt: float | None) -> float | None:
        return None if dt is None else checked_time_step(dt)

    def read(self, source: Any) -> Recording:
        if not isinstance(source, str | os.PathLike):
            return self._recording(self._from_object(source))
        path = Path(source)
        if not path.is_file():
            kind = IsADirectoryError if path.is_dir() else FileNotFoundError
            raise kind(f"{path}: {'this is a folder' if path.is_dir() else 'no such file'}")
        try:
            return self._recording(self._from_file(path))
        except (ValueError, EOFError, zlib.error) as error:
            raise ValueError(f"{path}: {error}") from None

    def _from_object(self, source: Any) -> Series:
        if isinstance(source, np.ndarray):
            return Series(source)
        import pandas as pd

        from .labelled_table import read_frame

        if not isinstance(source, pd.DataFrame):
            raise ValueError(f"read takes a path or a DataFrame, not {type(source).__name__}")
        return read_frame(source, self.time_axis)

    def _from_file(self, path: Path) -> Series:
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix == ".mat":
            return arrays.read_mat(path, self.variable)
        if suffix == ".npy":
            return arrays.read_npy(path)
        if suffix not in _TEXT:
            known = ", ".join([*_TEXT[:-1], ".npy", ".mat"])
            raise ValueError(f"{suffix} is not a format that neurokoop reads: use one of {known}")
        from .labelled_table import read_table

        return read_table(path, self.time_axis)

    def _recording(self, series: Series) -> Recording:
        values = self._time_first(series)
        dt, run_starts = self.dt, np.zeros(1, np.intp)
        if series.times is not None and len(series.times) > 1:
            dt, run_starts = _time_step_and_runs(series.times, dt)
        if self.run_length:
            if len(values) % self.run_length:
                raise ValueError(
                    f"its {len(values)} samples are not whole runs of {self.run_length}: "
                    "check run_length (--run-length) and time_axis"
                )
            run_starts = np.union1d(run_starts, np.arange(0, len(values), self.run_length))
        recording = Recording(
            values, dt, channels=series.channels, run_starts=run_starts, notes=series.notes
        )
        if not (zeroed := zeroed_frames(recording)).any():
            return recording
        note = f"{zeroed.sum()} frames are zero in every channel, and count as censored"
        return recording.replace(valid=~zeroed, notes=(*recording.notes, note))

    def _time_first(self, series: Series) -> Any:
        values = series.values
        if values.ndim > 2:
            values = values.squeeze()
        if values.ndim > 2:
            raise ValueError(
                f"its array has shape {values.shape}, not two dimensions: in Python, arrange it "
                "as (run, time, channel) for Recording.from_runs"
            )
        if values.ndim < 2:
            return values
        axis = self.time_axis if series.time_axis is None else series.time_axis
        rows, columns = values.shape
        if axis is None and min(rows, columns) > 1:
            raise ValueError(
                f"this {rows} x {columns} matrix could be {rows} samples of {columns} channels "
                f"(time_axis=0, or --time-axis 0) or {columns} samples of {rows} channels "
                "(time_axis=1, or --time-axis 1): say which"
            )
        return values.T if axis == 1 or (axis is None and rows == 1) else values


def read(
    source: Any,
    *,
    dt: float | None = None,
    variable: str | None = None,
    time_axis: Literal[0, 1] | None = None,
    run_length: int | None = None,
) -> Recording:
    """Read delimited text, ``.npy``, ``.mat`` or a DataFrame.

    Nothing is guessed: where a file does not settle its time step or its orientation, the error
    says which argument to give. ``Recording.notes`` lists what was understood along the way.

    Parameters
    ----------
    dt
        Seconds between samples, unless there is a time column.
    variable
        Which array of a ``.mat`` file, if it has several; a nested field by its dotted name.
    time_axis
        0 if time runs down the rows, 1 if along them.
    run_length
        Samples in each run, if there are several end to end.
    """
    return Reading(dt=dt, variable=variable, time_axis=time_axis, run_length=run_length).read(
        source
    )


def _time_step_and_runs(times: Floats, given: float | None) -> tuple[float, Ints]:
    """Where time jumps or starts again, a new run begins."""
    steps = np.diff(times)
    if not np.isfinite(steps).all():
        raise ValueError("its time column has missing values")
    typical = np.sort(steps)[(len(steps) - 1) // 2]
    regular = np.abs(steps - typical) < _JITTER * typical
    if regular.mean() < 0.5 or ((steps >= 0) & (steps < typical) & ~regular).any():
        raise ValueError("its time column is not evenly spaced: resample the series first")
    dt = float(f"{steps[regular].mean():.10g}")
    if given is not None and not math.isclose(given, dt, rel_tol=_SAME_STEP):
        raise ValueError(
            f"dt={given:g} s contradicts its time column, whose step is {dt:g} s: leave dt out, "
            "or call the column 'frame' if it only counts samples"
        )
    return given or dt, np.append(0, np.flatnonzero(~regular) + 1)

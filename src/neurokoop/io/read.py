"""From a file to a ``Recording``."""

import math
import os
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from ..data.channels import channel_numbers
from ..data.recording import MissingTimeStepError, Recording, checked_time_step
from ..data.values import LazyValues
from ..numerics.arrays import Floats, Ints
from ..preprocess.events import driven_by
from ..settings import Settings, one_or_more
from . import formats
from .series import Series
from .zeroed_frames import zeroed_frames

# Times are often rounded when written.
_SAME_STEP, _JITTER = 1e-3, 0.3
_Channels = Annotated[tuple[NonNegativeInt | str, ...], one_or_more, Field(min_length=1)] | None


class Reading(Settings):
    """What a file does not say of itself."""

    dt: float | None = None
    """Seconds between samples, unless the file has a header, a sidecar or a time column."""
    variable: str | None = None
    """Which array, sheet or time series of a file that has several; a nested one by its dotted
    name."""
    time_axis: Literal[0, 1] | None = None
    """0 if time runs down the rows, 1 if along them. Needed for a bare matrix."""
    run_length: PositiveInt | None = None
    """Samples in each run, if the file holds several end to end."""
    channels: _Channels = None
    """The channels to keep, in this order: by name, or by index from 0."""
    atlas: Any = None
    """For an image: a volume or surface of labels, whose regions' means become the channels. For
    a study of XCP-D's folder: the atlas's label in the names of its files."""
    mask: Any = None
    """For a NIfTI image: a volume that is not zero in the voxels to use."""
    inputs: Any = None
    """For DMD with control: a table with a row per sample, and a column for each known input."""
    input_channels: _Channels = None
    """Channels of the file itself that are such inputs, and not part of the state."""
    override_dt: bool = False
    """Whether dt is right even if the file says otherwise."""

    @field_validator("atlas", "mask", "inputs")
    @classmethod
    def _make_absolute(cls, source: Any) -> Any:
        return Path(source).absolute() if isinstance(source, str | os.PathLike) else source

    @field_validator("dt")
    @classmethod
    def _check_time_step(cls, dt: float | None) -> float | None:
        return None if dt is None else checked_time_step(dt)

    @property
    def files(self) -> list[Path]:
        """Those that are read along with every recording."""
        return [each for each in (self.atlas, self.mask, self.inputs) if isinstance(each, Path)]

    def read(self, source: Any) -> Recording:
        if not isinstance(source, str | os.PathLike):
            return self._recording(formats.series_in_object(source, self), None)
        path = Path(source)
        if not (path.is_file() or (path.is_dir() and formats.suffix_of(path) in formats.FOLDERS)):
            kind = IsADirectoryError if path.is_dir() else FileNotFoundError
            raise kind(f"{path}: {'this is a folder' if path.is_dir() else 'no such file'}")
        try:
            series = formats.series_in_file(path, self)
            return self._recording(series, formats.sidecar_time_step(path))
        except MissingTimeStepError as error:
            raise MissingTimeStepError(f"{path}: {error}") from None
        except MemoryError as error:
            raise MemoryError(f"{path}: {error}") from None
        except (ValueError, EOFError, zlib.error) as error:
            raise ValueError(f"{path}: {error}") from None

    def mode_images(self, model: Any, like: Any) -> Any:
        """Those of a model of an image that was read in this way."""
        from .mode_images import mode_images

        return mode_images(model, like, atlas=self.atlas, mask=self.mask, channels=self.channels)

    def _recording(self, series: Series, sidecar: float | None) -> Recording:
        values, stated = self._time_first(series), {"header": series.dt, "sidecar": sidecar}
        run_starts = np.array(series.run_starts, np.intp)
        if series.times is not None and len(series.times) > 1:
            stated["time column"], run_starts = _time_step_and_runs(series.times)
        if self.run_length:
            if len(values) % self.run_length:
                raise ValueError(
                    f"its {len(values)} samples are not whole runs of {self.run_length}: "
                    "check run_length (--run-length) and time_axis"
                )
            run_starts = np.union1d(run_starts, np.arange(0, len(values), self.run_length))
        recording = Recording(
            values,
            self._time_step({source: dt for source, dt in stated.items() if dt}),
            channels=series.channels,
            valid=series.valid,
            run_starts=run_starts,
            positions=series.positions,
            notes=series.notes,
        )
        recording = self._with_inputs(recording)
        if series.valid is not None or not (zeroed := zeroed_frames(recording)).any():
            return recording
        note = f"{zeroed.sum()} frames are zero in every channel, and count as censored"
        return recording.replace(valid=~zeroed, notes=(*recording.notes, note))

    def _with_inputs(self, recording: Recording) -> Recording:
        """And with only the channels that are wanted."""
        names, width = recording.channels, recording.n_channels
        driving = channel_numbers(self.input_channels or (), names, width, "input_channels")
        if driving and self.inputs is not None:
            raise ValueError("give inputs or input_channels, not both")
        if driving:
            own = _selected(recording, driving)
            values = np.concatenate([values for _, values in own.chunks()])
            recording = driven_by(recording, values, own.channels)
        elif self.inputs is not None:
            recording = driven_by(recording, *read_inputs(self.inputs))
        if self.channels:
            kept = channel_numbers(self.channels, names, width, "channels")
        elif driving:
            kept = [at for at in range(width) if at not in driving]
        else:
            return recording
        return _selected(recording, kept)

    def _time_step(self, stated: dict[str, float]) -> float | None:
        if self.override_dt or not stated:
            return self.dt
        first, dt = ("", self.dt) if self.dt else next(iter(stated.items()))
        for source, other in stated.items():
            if not math.isclose(dt, other, rel_tol=_SAME_STEP):
                ours = f"its {first}, with {dt:g} s," if first else f"dt={dt:g} s"
                remedy = "give dt" if first else "leave dt out; or, if the file is wrong, keep it"
                raise ValueError(
                    f"{ours} contradicts its {source}, whose step is {other:g} s: {remedy} and add "
                    "override_dt=True (--override-dt)"
                )
        return dt

    def _time_first(self, series: Series) -> Any:
        values = series.values
        if series.time_axis == 0 and len(values.shape) == 2:
            return values
        if values.ndim > 2:
            values = values.squeeze()
        if values.ndim > 2:
            raise ValueError(
                f"its array has shape {values.shape}, not two dimensions: save its runs end to end "
                "and give run_length (--run-length); or, in Python, arrange it as (run, time, "
                "channel) for Recording.from_runs"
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
                + ", and give dt (--dt) unless a sidecar has it"
                * (not self.dt and not series.dt)
            )
        return values.T if axis == 1 or (axis is None and rows == 1) else values


def read(
    source: Any,
    *,
    dt: float | None = None,
    variable: str | None = None,
    time_axis: Literal[0, 1] | None = None,
    run_length: int | None = None,
    channels: Any = None,
    atlas: Any = None,
    mask: Any = None,
    inputs: Any = None,
    input_channels: Any = None,
    override_dt: bool = False,
) -> Recording:
    """Read a table, an array, an image or an EEG file; or an object of pandas, MNE or nibabel.

    Nothing is guessed: where a file does not settle its time step or its orientation, the error
    says which argument to give. ``Recording.notes`` lists what was understood along the way.

    Parameters
    ----------
    dt
        Seconds between samples, unless there is a header, a sidecar or a time column.
    variable
        Which array, sheet or time series, if there are several; a nested one by its dotted name.
    time_axis
        0 if time runs down the rows, 1 if along them.
    run_length
        Samples in each run, if there are several end to end.
    channels
        Those to keep, in this order: by name, or by index from 0.
    atlas, mask
        For an image: labels whose regions' means become the channels, or the voxels to use.
    inputs, input_channels
        For DMD with control: a table or array with a row per sample, or channels of the source.
    override_dt
        Whether ``dt`` is right even if the file says otherwise.
    """
    options = {name: value for name, value in locals().items() if name != "source"}
    return Reading(**options).read(source)


def read_inputs(source: Any) -> tuple[Floats, tuple[str, ...] | None]:
    """A table or an array with a row per sample, and its columns' names."""
    # Only the rows count, so any step will do.
    table = Reading(dt=1.0, time_axis=0, override_dt=True).read(
        np.asarray(source) if isinstance(source, list) else source
    )
    return table.read(), table.channels


def _selected(recording: Recording, columns: list[int]) -> Recording:
    view = LazyValues((len(recording), len(columns)), lambda rows: recording.read(rows)[:, columns])
    return recording.replace(
        values=view[:] if type(recording.values) is np.ndarray else view,
        channels=recording.channels and [recording.channels[at] for at in columns],
        positions=None if recording.positions is None else recording.positions[columns],
    )


def _time_step_and_runs(times: Floats) -> tuple[float, Ints]:
    """Where time jumps or starts again, a new run begins."""
    steps = np.diff(times)
    if not np.isfinite(steps).all():
        raise ValueError("its time column has missing values")
    typical = np.sort(steps)[(len(steps) - 1) // 2]
    regular = np.abs(steps - typical) < _JITTER * typical
    if regular.mean() < 0.5 or ((steps >= 0) & (steps < typical) & ~regular).any():
        raise ValueError("its time column is not evenly spaced: resample the series first")
    dt = float(f"{steps[regular].mean():.10g}")
    return dt, np.append(0, np.flatnonzero(~regular) + 1)

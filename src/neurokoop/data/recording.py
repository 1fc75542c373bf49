"""A multichannel series, with everything that decides which of its samples count."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..listing import listed
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.spans import Spans
from .channels import checked_names, column_names, matching_columns
from .mapped_pages import make_room_for
from .survey import Survey, survey
from .values import as_table, real_array


class MissingTimeStepError(ValueError):
    """Nothing says how far apart the samples are."""


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Recording:
    """Samples ``(time, channel)``, ``dt`` seconds apart.

    Parameters
    ----------
    values
        Any sliceable array of real numbers, or a DataFrame. It is read in chunks and never
        changed. One dimension is one channel.
    dt
        Seconds between samples.
    channels
        A name for each channel.
    valid
        One bool per sample; ``False`` censors it. A sample that is masked or not finite in a
        live channel is censored too.
    run_starts
        The first sample of each run or trial. No window or filter spans two runs.
    inputs
        ``(time, input)``: known signals that drive the system.
    positions
        ``(channel, coordinate)``.
    cleaning
        The settings of each step, such as ``Clean``, that the values have been through.
    notes
        What was done to the data on the way here, in plain words.

    Examples
    --------
    >>> recording = Recording([1.0, 2.0, float("nan"), 4.0, 3.0, 1.0], dt=2.0)
    >>> recording.windows(2).tolist()
    [0, 3, 4]
    """

    values: Any
    dt: float
    channels: tuple[str, ...] | None
    run_starts: tuple[int, ...]
    inputs: Floats | None
    positions: Floats | None
    cleaning: tuple[Mapping[str, Any], ...]
    notes: tuple[str, ...]
    _allowed: Bools

    def __init__(
        self,
        values: Any,
        dt: float | None = None,
        *,
        channels: Sequence[Any] | None = None,
        valid: ArrayLike | None = None,
        run_starts: Sequence[int] | Ints = (0,),
        inputs: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        cleaning: Sequence[Mapping[str, Any]] = (),
        notes: Sequence[str] = (),
    ) -> None:
        if channels is None:
            channels = column_names(values)
        values = as_table(values)
        samples, width = values.shape
        vars(self).update(
            values=values,
            dt=checked_time_step(dt),
            channels=None if channels is None else checked_names(channels, width),
            run_starts=_checked_run_starts(run_starts, samples),
            inputs=None if inputs is None else _rows_for("inputs", inputs, samples, "sample"),
            positions=None
            if positions is None
            else _rows_for("positions", positions, width, "channel"),
            cleaning=tuple(cleaning),
            notes=tuple(notes),
            _allowed=_checked_validity(valid, samples),
        )

    @classmethod
    def from_runs(cls, runs: Any, dt: float | None = None, **details: Any) -> "Recording":
        """Join trials, runs or trajectories: a list of arrays, or ``(run, time, channel)``."""
        if hasattr(runs, "shape"):
            if len(runs.shape) != 3 or not all(runs.shape):
                raise ValueError(
                    f"runs of shape {runs.shape} are neither (run, time, channel) nor a list"
                )
            count, length, width = runs.shape
            values = np.asanyarray(runs).reshape(-1, width)
            return cls(values, dt, run_starts=np.arange(count) * length, **details)
        runs = list(runs)
        if not runs:
            raise ValueError("there are no runs: give at least one array")
        names = column_names(runs[0])
        tables: list[Floats] = []
        for number, run in enumerate(runs):
            table = real_array(as_table(run))
            width = tables[0].shape[1] if tables else table.shape[1]
            order = matching_columns(
                names, width, column_names(run), table.shape[1], f"run {number}"
            )
            tables.append(table[:, order])
        starts = np.cumsum([0] + [len(table) for table in tables[:-1]])
        return cls(np.concatenate(tables), dt, run_starts=starts, **{"channels": names, **details})

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_channels(self) -> int:
        return int(self.values.shape[1])

    @property
    def n_inputs(self) -> int:
        return 0 if self.inputs is None else self.inputs.shape[1]

    @property
    def valid(self) -> Bools:
        """One bool per sample: whether it counts."""
        return self.survey.valid

    @property
    def dead_channels(self) -> tuple[int, ...]:
        """Indices of the channels that are constant or never finite."""
        return tuple(np.flatnonzero(~self.survey.live).tolist())

    @property
    def runs(self) -> list[slice]:
        stops = (*self.run_starts[1:], len(self))
        return [slice(start, stop) for start, stop in zip(self.run_starts, stops, strict=True)]

    @cached_property
    def survey(self) -> Survey:
        allowed = self._allowed
        if self.inputs is not None:
            allowed = allowed & np.isfinite(self.inputs).all(axis=1)
        return survey(self.chunks, allowed, self.n_channels)

    def windows(self, length: int) -> Ints:
        """The first sample of each usable window: ``length`` valid samples within one run.

        Every fit, loss and score takes its samples from here.
        """
        return self.window_spans(length).numbers()

    def window_spans(self, length: int) -> Spans:
        """``windows``, as spans."""
        if length < 1:
            raise ValueError(f"a window holds at least one sample, not {length}")
        return self._stretches.shortened(min(length - 1, len(self)))

    def reach(self, history: int, most: int) -> Ints:
        """For each sample that ends a usable history, how many of the next ``most`` are usable."""
        spans = self.window_spans(history + 1)
        starts, reach = spans.numbers(), np.zeros(len(self), np.intp)
        left = spans.ends.repeat(spans.ends - spans.begins) - starts
        reach[starts + history - 1] = np.minimum(left, most)
        return reach

    @cached_property
    def _stretches(self) -> Spans:
        """Of valid samples within one run."""
        valid, cuts = self.valid, np.array([*self.run_starts, len(self)])
        if not valid.all():
            cuts = np.union1d(cuts, np.flatnonzero(valid[1:] != valid[:-1]) + 1)
        return Spans(cuts[:-1][valid[cuts[:-1]]], cuts[1:][valid[cuts[:-1]]])

    def stored(self, rows: slice) -> Any:
        """``read``, but in the values' own type where that is plain: arithmetic can convert them
        as it goes."""
        if type(values := self.values[rows]) not in (np.ndarray, np.memmap):
            return real_array(values)
        make_room_for(values)
        return np.asarray(values)

    def read(self, rows: slice = slice(None)) -> Floats:
        """Those samples as float64, masked ones as NaN. May be a view: do not write to it."""
        return np.asarray(self.stored(rows), float)

    @property
    def chunk_length(self) -> int:
        """Samples to read at once: few enough for the cache, and enough for fast products."""
        return max(2**19 // self.n_channels, min(1024, 2**23 // self.n_channels), 1)

    def chunks(self) -> Iterator[tuple[slice, Any]]:
        """Every sample, as ``stored``."""
        for start in range(0, len(self), self.chunk_length):
            rows = slice(start, min(start + self.chunk_length, len(self)))
            yield rows, self.stored(rows)

    def replace(self, **changes: Any) -> "Recording":
        """A recording like this one, with some arguments changed."""
        kept = (
            "values",
            "dt",
            "channels",
            "run_starts",
            "inputs",
            "positions",
            "cleaning",
            "notes",
        )
        arguments = {name: getattr(self, name) for name in kept}
        return Recording(**{**arguments, "valid": self._allowed, **changes})

    def crop(self, start: int, stop: int) -> "Recording":
        """The samples from ``start`` up to ``stop``, with their runs and censoring."""
        start, stop, _ = slice(start, stop).indices(len(self))
        return self.replace(
            values=self.values[start:stop],
            valid=self.valid[start:stop],
            run_starts=[0, *(run - start for run in self.run_starts if start < run < stop)],
            inputs=None if self.inputs is None else self.inputs[start:stop],
        )

    def take(self, rows: Ints) -> "Recording":
        """A copy of the samples with these increasing numbers; a run starts wherever they jump."""
        run = np.searchsorted(self.run_starts, rows, side="right")
        return self.replace(
            values=self.read(slice(rows[0], rows[-1] + 1))[rows - rows[0]],
            valid=self.valid[rows],
            run_starts=np.flatnonzero(np.append(True, (np.diff(rows) > 1) | (np.diff(run) > 0))),
            inputs=None if self.inputs is None else self.inputs[rows],
        )

    def __repr__(self) -> str:
        return (
            f"Recording({len(self)} samples x {self.n_channels} channels, dt={self.dt:g} s, "
            f"runs={len(self.run_starts)}, censored={np.count_nonzero(~self.valid)}, "
            f"dead_channels={len(self.dead_channels)})"
        )


def checked_time_step(dt: Any) -> float:
    if dt is None:
        raise MissingTimeStepError("dt is missing: give the seconds between samples (dt=, or --dt)")
    if np.ndim(dt) or np.asarray(dt).dtype.kind not in "iuf" or not 0 < dt < np.inf:
        raise ValueError(f"dt={dt!r} is not a time step: give the seconds between samples, above 0")
    return float(dt)


def _checked_run_starts(run_starts: Any, samples: int) -> tuple[int, ...]:
    starts = np.atleast_1d(run_starts)
    if starts.ndim != 1 or not (
        (starts % 1 == 0).all()
        and (np.diff(starts) > 0).all()
        and ((starts >= 0) & (starts < samples)).all()
    ):
        raise ValueError(
            f"run_starts must be increasing sample numbers from 0 to {samples - 1}, "
            f"not {listed(starts.tolist())}"
        )
    return (0, *starts[starts > 0].astype(int).tolist())


def _checked_validity(valid: ArrayLike | None, samples: int) -> Bools:
    if valid is None:
        return np.ones(samples, bool)
    flags = np.asarray(valid)
    if flags.shape != (samples,) or (flags.dtype != bool and not np.isin(flags, (0, 1)).all()):
        raise ValueError(
            f"valid must hold one True or False for each of the {samples} samples, "
            f"not {flags.dtype} of shape {flags.shape}"
        )
    return flags.astype(bool)


def _rows_for(name: str, values: ArrayLike, count: int, each: str) -> Floats:
    table = real_array(as_table(values))
    if len(table) != count:
        raise ValueError(f"{name} need a row per {each}: there are {len(table)} for {count}")
    return table

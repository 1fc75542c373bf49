"""The interface of every fitted model."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..data.layout import Layout, as_recordings
from ..data.recording import Recording
from ..data.spectrum import Spectrum
from ..data.values import real_array
from ..data.windows import Windows
from ..numerics.arrays import Floats, Ints
from ..numerics.memory import require_memory
from ..numerics.moments import Moments
from ..numerics.recurrence import eigenmodes
from ..numerics.turn import Turn
from ..settings import checked_count
from .window_fits import WindowFits

# A forecast this many times wider than the data and its own history has left their range.
_RUNAWAY = 30


class UnstableForecastWarning(UserWarning):
    """A forecast has grown far beyond anything in the data."""


@dataclass(frozen=True, eq=False, repr=False)
class Embedding(ABC):
    """Fitted latent coordinates. Subclasses work on live channels, less ``offset``."""

    estimator: Any
    """The settings that made it, with every ``"auto"`` replaced by what was chosen."""
    layout: Layout

    def __post_init__(self) -> None:
        for array in (*self.arrays().values(), self.layout.live, self.layout.mean):
            array.flags.writeable = False

    @property
    def dt(self) -> float:
        return self.layout.dt

    @property
    def channels(self) -> tuple[str, ...] | None:
        return self.layout.channels

    @property
    def dead_channels(self) -> tuple[int, ...]:
        """Indices of the channels that the fit left out."""
        return tuple(np.flatnonzero(~self.layout.live).tolist())

    @property
    def offset(self) -> Floats:
        """What is subtracted from the live channels before anything else."""
        return self.layout.mean[self.layout.live]

    @property
    @abstractmethod
    def latent(self) -> int:
        """The number of latent coordinates."""

    @property
    def delays(self) -> int:
        """How many samples make one latent state."""
        return getattr(self.estimator, "delays", 1)

    def encode(self, x: Any) -> Floats:
        """Latent coordinates ``(..., time, latent)`` of an array or a recording."""
        return self._within_runs(self._encode(self.layout.live_values(x) - self.offset), x)

    def decode(self, z: Any) -> Floats:
        """Channels ``(..., channel)`` from latent coordinates, in the data's units."""
        z = np.atleast_1d(real_array(z))
        if z.shape[-1] != self.latent:
            raise ValueError(f"z has {z.shape[-1]} coordinates and the model has {self.latent}")
        return self.layout.widened(self._decode(z) + self.offset)

    def output(self, recording: Recording) -> Floats:
        """The reconstruction of each sample, ``(time, channel)``; NaN if censored or dead."""
        return self.in_channels_of(recording, self._decode(self.encode(recording)) + self.offset)

    def left_out(self, recording: Recording) -> Floats:
        """What the latent state misses of each sample, ``(time, live)``."""
        return (
            self.layout.live_values(recording) - self.offset - self._decode(self.encode(recording))
        )

    def in_channels_of(self, recording: Recording, values: Floats, dead: Any = np.nan) -> Floats:
        """``(..., live)`` to ``(..., channel)``, in the recording's own order."""
        order, values = self.layout.order_in(recording), self.layout.widened(values, dead)
        return values if isinstance(order, slice) else values[..., np.argsort(order)]

    @property
    def readout_rank(self) -> int:
        """How many leading components of the channels the state sees; 0 if it picks channels."""
        return self.latent

    @abstractmethod
    def turned(self, turn: Turn, layout: Layout) -> Self:
        """This model for data of that ``layout``, which ``turn`` takes into its own channels."""

    def arrays(self) -> dict[str, Any]:
        """Everything fitted, for a model file."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def __repr__(self) -> str:
        return (
            f"<{self.estimator!r} fitted to {self.layout.n_live} of {len(self.layout.live)} "
            f"channels, dt={self.dt:g} s>"
        )

    def _within_runs(self, states: Floats, x: Any) -> Floats:
        """``states``, with NaN where their window would span two of a recording's runs."""
        if isinstance(x, Recording) and self.delays > 1:
            known = np.zeros(len(x), bool)
            known[x.windows(self.delays) + self.delays - 1] = True
            states[~known] = np.nan
        return states

    @abstractmethod
    def _encode(self, x: Floats) -> Floats: ...

    @abstractmethod
    def _decode(self, z: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False, repr=False)
class Model(Embedding):
    """Fitted dynamics."""

    aligned: Floats | None = field(default=None, kw_only=True)
    """For a member of a cohort: its spectrum along the group's modes, packed."""

    @property
    def history_length(self) -> int:
        """How many samples a forecast needs."""
        return int(self.estimator.history_length)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The modes. In a partially pooled cohort they are the group's, in the group's order."""
        return (
            self.own_spectrum if self.aligned is None else Spectrum.unpacked(self.aligned, self.dt)
        )

    @cached_property
    def own_spectrum(self) -> Spectrum:
        values, patterns, power = eigenmodes(*self.linearization)
        return Spectrum.ordered(values, self.layout.widened(patterns.T, dead=0).T, power, self.dt)

    @property
    @abstractmethod
    def linearization(self) -> tuple[Floats, Floats, Floats]:
        """The matrix whose modes make the spectrum, the covariance of the state that it steps,
        and the read-out ``(latent, live)`` of that state's newest part."""

    @abstractmethod
    def own_moments(self, recording: Recording) -> Moments:
        """What a recording says of the dynamics in these coordinates, in a form that pools."""

    @abstractmethod
    def with_moments(self, moments: Moments) -> Self:
        """This model, with the dynamics that ``moments`` give."""

    @property
    def caveats(self) -> list[str]:
        """What to keep in mind when reading this model's spectrum or forecasts."""
        return []

    @property
    def kernel_norms(self) -> Floats:
        """The size of the Markov term and of each memory term; empty if the model has none."""
        return np.empty(0)

    @property
    @abstractmethod
    def spread(self) -> float:
        """The typical distance of a training sample from ``offset``."""

    @abstractmethod
    def continue_windows(self, samples: Floats, starts: Ints, horizon: int) -> Floats:
        """Forecasts ``(start, horizon, live)`` after the histories that begin at ``starts``.

        Both ``samples`` and the result are live channels less ``offset``. Nothing is checked.
        """

    @property
    def n_inputs(self) -> int:
        """How many inputs drive the model."""
        return 0

    def response(self, inputs: Floats) -> Floats:
        """What ``inputs`` ``(start, step, input)`` add to the result of ``continue_windows``."""
        return np.zeros((1, 1, 1))

    @abstractmethod
    def force(self, recording: Recording) -> Floats:
        """Each state less its one-step forecast, ``(time, latent)``; NaN without a window."""

    @abstractmethod
    def driven(self, history: Floats, force: Floats) -> Floats:
        """The paths ``(path, step, live)`` that ``force`` drives from ``history``, without inputs.

        Both ``history`` and the result are live channels less ``offset``.
        """

    def output(self, recording: Recording) -> Floats:
        """The one-step forecast of each sample, ``(time, channel)``; NaN without a window."""
        with np.errstate(invalid="ignore"):
            return recording.read() - self.residuals(recording)

    def window_fit(self, recording: Recording) -> WindowFits:
        """This model of ``recording``, with its modes taken as independent."""
        spectrum = self.spectrum
        power = spectrum.power / (1 + (spectrum.eigenvalues.imag != 0))
        force = power * np.abs(1 - np.abs(spectrum.eigenvalues) ** 2)
        operator = np.diag(spectrum.eigenvalues)[None]
        return self._window_fit(recording, operator, np.diag(force), np.eye(len(force)))

    def _window_fit(
        self, recording: Recording, operators: Any, force: Floats, metric: Floats
    ) -> WindowFits:
        errors = self._one_step_errors(recording)
        known = ~np.isnan(errors[:, 0])
        variance = self.layout.live_values(recording)[known].var(axis=0).sum(keepdims=True)
        error = (errors[known] ** 2).mean(axis=0).sum(keepdims=True)
        eigenvalues, norms = self.spectrum.eigenvalues[None], self.kernel_norms[None]
        return WindowFits(operators[None], force[None], metric, eigenvalues, norms, error, variance)

    def forecast(self, history: Any, horizon: int, inputs: Any = None) -> Floats:
        """The next ``horizon`` samples, ``(..., horizon, channel)``, in the data's units.

        ``history`` is a recording or an array ``(..., time, channel)``; its last
        ``history_length`` samples are used. A model fitted with inputs needs ``inputs``, a row
        per step, of which the first acts on the last known sample. A forecast that runs away
        from the data gives an ``UnstableForecastWarning``, and one that overflows an error.
        """
        horizon = checked_count("horizon", horizon)
        recent = self._recent(history) - self.offset
        batch, length = recent.shape[:-2], self.history_length
        count = int(np.prod(batch))
        require_memory(
            3 * count * horizon * len(self.layout.live),
            f"a forecast of {horizon} steps",
            "lower the horizon",
        )
        samples = recent.reshape(count * length, recent.shape[-1])
        future = self.continue_windows(samples, np.arange(count) * length, horizon)
        usual = max(self.spread, np.abs(samples).max(initial=0))
        if self.n_inputs or inputs is not None:
            planned = self._planned(inputs, batch, horizon)
            # Large inputs may rightly move the state far.
            usual = max(usual, np.abs(self.response(planned.reshape(-1, 1, self.n_inputs))).max())
            with np.errstate(invalid="ignore"):
                future = future + self.response(planned)
        self._flag_runaway(future, usual)
        return self.layout.widened(future + self.offset).reshape(
            *batch, horizon, len(self.layout.live)
        )

    def residuals(self, recording: Recording) -> Floats:
        """Each sample less its one-step forecast, ``(time, channel)``; NaN without a window."""
        return self.in_channels_of(recording, self._one_step_errors(recording))

    def windows_in(self, recording: Recording) -> Windows:
        """The recording's usable histories, each with the sample that follows it."""
        (recording,) = as_recordings(recording)
        self.layout.order_in(recording)
        if recording.n_inputs != self.n_inputs and self.n_inputs:
            raise ValueError(
                f"the model has {self.n_inputs} inputs and the recording has {recording.n_inputs}"
            )
        return Windows.of([recording], self.layout, self.history_length + 1)

    def _one_step_errors(self, recording: Recording) -> Floats:
        windows, length = self.windows_in(recording), self.history_length
        errors = np.full((len(recording), self.layout.n_live), np.nan)
        for rows, samples, starts in windows.placed_blocks(self.offset):
            predicted = self.continue_windows(samples, starts, 1)
            if self.n_inputs and recording.inputs is not None:
                predicted += self.response(recording.inputs[rows][starts + length - 1, None])
            errors[rows][starts + length] = samples[starts + length] - predicted[:, 0]
        return errors

    def _planned(self, inputs: Any, batch: tuple[int, ...], horizon: int) -> Floats:
        """The inputs of a forecast, as ``(start, step, input)``."""
        if not self.n_inputs:
            raise ValueError("the model was fitted without inputs, so a forecast takes none")
        wanted = (horizon, self.n_inputs)
        planned = np.empty(0) if inputs is None else real_array(inputs)
        planned = planned[:, None] if planned.ndim == 1 else planned
        if planned.shape not in (wanted, (*batch, *wanted)) or not np.isfinite(planned).all():
            raise ValueError(
                f"the model was fitted with inputs, so a forecast needs finite inputs= of shape "
                f"{wanted}: a row per step, the first acting on the last known sample"
            )
        return planned.reshape(-1, *wanted)

    def _recent(self, history: Any) -> Floats:
        """The live channels of the samples that a forecast starts from."""
        length = self.history_length
        if isinstance(history, Recording):
            columns = self.layout.live_columns_in(history)
            usable = len(history) - length + 1 in history.window_spans(length).ends[-1:]
            recent = history.read(slice(-length, None))[:, columns]
        else:
            recent = np.atleast_2d(self.layout.live_values(history))[..., -length:, :]
            usable = True
        if recent.shape[-2] < length:
            raise ValueError(
                f"a forecast needs {length} samples of history and there are {recent.shape[-2]}"
            )
        if not (usable and np.isfinite(recent).all()):
            raise ValueError(
                f"a forecast needs the last {length} samples of its history to be valid and in "
                "one run: end the history before the censored samples or the last run"
            )
        return recent

    def _flag_runaway(self, future: Floats, usual: float) -> None:
        reach = np.abs(future).max(axis=(0, 2), initial=0)
        # Beyond this, the first square that anyone takes of the forecast overflows.
        if len(overflow := np.flatnonzero(~(reach < 1e150))):
            raise ValueError(
                f"the model is unstable and its forecast overflows at step {overflow[0] + 1}: "
                "lower the horizon, or fit with a lower rank or more shrinkage"
            )
        if len(runaway := np.flatnonzero(reach > _RUNAWAY * usual)):
            warnings.warn(
                f"the model is unstable: from step {runaway[0] + 1} its forecast is over "
                f"{_RUNAWAY} times the size of the data",
                UnstableForecastWarning,
                stacklevel=3,
            )


def require_shapes(*pairs: tuple[Any, tuple[Any, ...]]) -> None:
    """Each array that is there has its shape. Broadcasting would hide many a wrong one."""
    for array, shape in pairs:
        if array is not None and array.shape != shape:
            raise ValueError(
                f"the model's arrays and settings do not fit together: shape {array.shape} is "
                f"where {shape} belongs"
            )

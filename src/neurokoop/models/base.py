"""The interface of every estimator and every model."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from ..data.layout import Data, Layout, as_recordings
from ..data.recording import Recording, real_array
from ..data.spectrum import Spectrum
from ..data.windows import Windows
from ..numerics.arrays import Floats, Ints, require_memory
from ..progress import tracked
from ..settings import Settings

# A forecast this many times wider than the data and its own history has left their range.
_RUNAWAY = 30


class UnstableForecastWarning(UserWarning):
    """A forecast has grown far beyond anything in the data."""


class Estimator(Settings, ABC):
    """Frozen settings, whose ``fit`` returns a model."""

    name: ClassVar[str]
    """On the command line and in model files."""
    costly: ClassVar[bool] = False
    """Whether a fit takes long enough that analyses should repeat it sparingly."""

    @property
    def history_length(self) -> int:
        """How many samples a forecast needs."""
        return 1

    @abstractmethod
    def fit(self, data: Data) -> Any:
        """Fit one model to a recording, or to a sequence of them pooled."""

    @classmethod
    def fit_many(cls, jobs: Sequence[tuple[Any, Data]]) -> list[Any]:
        """A model for each pair of an estimator of this class and its data.

        It is a loop, unless the class can share the work.
        """
        return [estimator.fit(data) for estimator, data in tracked("Fitting", jobs, len(jobs))]

    def settled_for(self, cohort: Sequence[Recording]) -> Self:
        """These settings with each ``"auto"`` chosen once, for separate fits to a cohort."""
        return self

    @abstractmethod
    def restore(self, layout: Layout, arrays: Mapping[str, Any]) -> "Embedding":
        """The model that gave these ``arrays``."""

    def _usable_windows(self, recordings: list[Recording], layout: Layout, length: int) -> Windows:
        """The windows to fit to: at least as many as each has samples."""
        if any(recording.inputs is not None for recording in recordings):
            raise ValueError(f"{self!r} does not use inputs: give a recording without them")
        windows = Windows.of(recordings, layout, length)
        self._require_windows(windows, max(length, 2), "use a shorter history, or more data")
        return windows

    def _require_windows(self, windows: Windows, needed: int, remedy: str) -> None:
        if len(windows) < needed:
            valid = sum(np.count_nonzero(recording.valid) for recording, _ in windows.parts)
            raise ValueError(
                f"{self!r} needs {needed} usable windows of {windows.length} samples and there "
                f"are {len(windows)}, among {valid} valid samples: {remedy}"
            )


class DirectEstimator(Estimator):
    """An estimator that solves for its model, and so needs no training."""

    def fit(self, data: Data) -> Any:
        """Fit one model to a recording, or to a sequence of them pooled."""
        recordings = as_recordings(data)
        return self._fit(recordings, Layout.shared_by(recordings))

    @abstractmethod
    def _fit(self, recordings: list[Recording], layout: Layout) -> "Embedding": ...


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

    def encode(self, x: Any) -> Floats:
        """Latent coordinates ``(..., time, latent)`` of an array or a recording."""
        return self._encode(self.layout.live_values(x) - self.offset)

    def decode(self, z: Any) -> Floats:
        """Channels ``(..., channel)`` from latent coordinates, in the data's units."""
        z = np.atleast_1d(real_array(z))
        if z.shape[-1] != self.latent:
            raise ValueError(f"z has {z.shape[-1]} coordinates and the model has {self.latent}")
        return self.layout.widened(self._decode(z) + self.offset)

    def arrays(self) -> dict[str, Any]:
        """Everything fitted, for a model file."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def __repr__(self) -> str:
        return (
            f"<{self.estimator!r} fitted to {self.layout.n_live} of {len(self.layout.live)} "
            f"channels, dt={self.dt:g} s>"
        )

    @abstractmethod
    def _encode(self, x: Floats) -> Floats: ...

    @abstractmethod
    def _decode(self, z: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False, repr=False)
class Model(Embedding):
    """Fitted dynamics."""

    @property
    def history_length(self) -> int:
        """How many samples a forecast needs."""
        return int(self.estimator.history_length)

    @property
    @abstractmethod
    def spectrum(self) -> Spectrum: ...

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

    def forecast(self, history: Any, horizon: int) -> Floats:
        """The next ``horizon`` samples, ``(..., horizon, channel)``, in the data's units.

        ``history`` is a recording or an array ``(..., time, channel)``; its last
        ``history_length`` samples are used. A forecast that runs away from the data gives an
        ``UnstableForecastWarning``, and one that overflows gives an error.
        """
        horizon = checked_horizon(horizon)
        recent = self._recent(history) - self.offset
        batch, length = recent.shape[:-2], self.history_length
        count = int(np.prod(batch))
        require_memory(
            3.0 * count * horizon * len(self.layout.live),
            f"a forecast of {horizon} steps",
            "lower the horizon",
        )
        samples = recent.reshape(count * length, recent.shape[-1])
        future = self.continue_windows(samples, np.arange(count) * length, horizon)
        self._flag_runaway(future, max(self.spread, np.abs(samples).max(initial=0)))
        return self.layout.widened(future + self.offset).reshape(
            *batch, horizon, len(self.layout.live)
        )

    def residuals(self, recording: Recording) -> Floats:
        """Each sample less its one-step forecast, ``(time, channel)``; NaN without a window."""
        errors = np.full((len(recording), self.layout.n_live), np.nan)
        length = self.history_length
        order = self.layout.order_in(as_recordings(recording)[0])
        windows = Windows.of([recording], self.layout, length + 1)
        for rows, samples, starts in windows.placed_blocks(self.offset):
            predicted = self.continue_windows(samples, starts, 1)[:, 0]
            errors[rows][starts + length] = samples[starts + length] - predicted
        errors = self.layout.widened(errors, dead=np.nan)
        return errors if isinstance(order, slice) else errors[:, np.argsort(order)]

    def _recent(self, history: Any) -> Floats:
        """The live channels of the samples that a forecast starts from."""
        length = self.history_length
        if isinstance(history, Recording):
            columns = self.layout.live_columns_in(history)
            usable = len(history) - length in history.windows(length)[-1:]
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


def checked_horizon(horizon: Any) -> int:
    if isinstance(horizon, bool) or not isinstance(horizon, Integral) or int(horizon) < 1:
        raise ValueError(f"horizon={horizon!r} must be a whole number of samples, at least 1")
    return int(horizon)

"""A fitted linear recurrence in linear coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...data.layout import Layout
from ...data.recording import Recording
from ...numerics import recurrence
from ...numerics.arrays import Complexes, Floats, Ints, windows_at
from ...numerics.moments import Moments
from ...numerics.turn import Turn
from ..base import Model, require_shapes
from ..coordinates import Coordinates
from ..window_fits import WindowFits

_NEUTRAL, _SUSTAINED_STEPS = 1 + 1e-9, 10_000
_VALUES_PER_BATCH = 2**21


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Model):
    """``z(t + 1) = intercept + sum_k operators[k] @ z(t - k)``, with ``z = encode(x)``."""

    operators: Floats
    """``(order, latent, latent)``: ``operators[k]`` multiplies the state ``k`` samples back."""
    intercept: Floats
    covariance: Floats
    """In the training data, of the stacked state whose modes make the spectrum."""
    encoder: Floats | None = None
    decoder: Floats | None = None
    control: Floats | None = None
    """``(latent, input)``: a step adds ``control @ u(t)``."""

    def __post_init__(self) -> None:
        super().__post_init__()
        size, live = self.latent, self.layout.n_live
        state = self.estimator.regressors * size
        require_shapes(
            (self.intercept, (max(size, 1),)),
            (self.operators, (self.history_length - self.delays + 1, size, size)),
            (self.covariance, (state, state)),
            (self.control, (size, self.n_inputs)),
        )
        self._check_coordinates()
        # Running it once shows whether the rest fit.
        require_shapes((self.readout, (size, live)))
        states = self._encode(np.zeros((self.delays, live)))
        require_shapes((states, (self.delays, size)), (self._decode(states), (self.delays, live)))

    def _check_coordinates(self) -> None:
        """What must hold before they run, lest a damaged file's settings size the work."""
        if (self.encoder is None) != (self.decoder is None):
            raise ValueError("the model's arrays do not fit together: it has half a basis")

    @property
    def latent(self) -> int:
        return len(self.intercept)

    @property
    def rank(self) -> int:
        """The number of coordinates that the fit used."""
        return self.latent

    @property
    def shrink(self) -> float:
        """The shrinkage that the fit used."""
        return float(self.estimator.shrink)

    @property
    def n_inputs(self) -> int:
        return 0 if self.control is None else self.control.shape[-1]

    @property
    def offset(self) -> Floats:
        return super().offset * self.estimator.center

    @cached_property
    def readout(self) -> Floats:
        """``(latent, live)``: the change in the channels for a change in the state."""
        return self.coordinates.decode(np.eye(self.latent))

    @cached_property
    def spread(self) -> float:
        newest = self.covariance[-self.latent :, -self.latent :]
        readout = self.readout
        return float(np.sqrt(np.abs((newest @ readout * readout).sum(axis=0)).max()))

    @property
    def stable(self) -> bool:
        """Whether forecasts stay bounded, however far ahead."""
        return self._radius <= _NEUTRAL

    @cached_property
    def _radius(self) -> float:
        return recurrence.spectral_radius(self.operators)

    @property
    def caveats(self) -> list[str]:
        notes = []
        if not self.stable:
            steps = np.log(2) / np.log(self._radius)
            doubling = f"its fastest-growing part doubles every {steps * self.dt:.3g} s"
            notes.append(
                f"The model is unstable: {doubling}."
                if steps < _SUSTAINED_STEPS
                else f"Some modes are sustained, and so have huge timescales of either sign. "
                f"Forecasts are unstable only in the very long run: {doubling}."
            )
        if self.shrink > 0 and self.latent > 1:
            notes.append(
                f"Shrinkage ({self.shrink:g}) weakens rotation between coordinates, and so lowers "
                "frequencies. For the spectrum alone, use shrink=0."
            )
        if self.history_length == self.layout.n_live == self.latent == 1:
            notes.append("One sample of one channel cannot show a rhythm: use VAR or Hankel DMD.")
        return notes

    @property
    def linearization(self) -> tuple[Floats, Floats, Floats]:
        matrix = self._step_matrix(self.operators)
        return matrix, self.covariance[-len(matrix) :, -len(matrix) :], self.readout

    @property
    def kernel_norms(self) -> Floats:
        """The size of each operator's term in the data: the root mean square of what it adds."""
        newest = self.covariance[-self.latent :, -self.latent :]
        return recurrence.term_sizes(self.operators, newest, self.readout @ self.readout.T)

    def continue_windows(self, samples: Floats, starts: Ints, horizon: int) -> Floats:
        states, order = self._encode(samples), len(self.operators)
        future = np.empty((len(starts), horizon, self.latent))
        step = max(_VALUES_PER_BATCH // ((order + horizon) * self.latent), 1)
        for begin in range(0, len(starts), step):
            history = self._histories(states, starts[begin : begin + step])
            future[begin : begin + step] = self._roll(history, self.intercept, horizon)
        future = self._decoded_paths(future)
        if decay := self.estimator.remainder:
            newest = starts + self.history_length - 1
            rest = samples[newest] - self._decode(states[newest])
            future += rest[:, None] * decay ** np.arange(1, horizon + 1)[:, None]
        return future

    def response(self, inputs: Floats) -> Floats:
        if self.control is None:
            return super().response(inputs)
        at_rest = np.zeros((len(inputs), len(self.operators), self.latent))
        return self._decoded_paths(self._roll(at_rest, inputs @ self.control.T, inputs.shape[1]))

    def force(self, recording: Recording) -> Floats:
        force = np.full((len(recording), self.latent), np.nan)
        for rows, _, history, now in self._steps(recording):
            drive = self._drive(recording, rows - 1)[:, None]
            force[rows] = now - self._roll(history, drive, 1)[:, 0]
        return force

    def driven(self, history: Floats, force: Floats) -> Floats:
        states = self._encode(history)[:, self.delays - 1 :]
        return self._decoded_paths(self._roll(states, self.intercept + force, force.shape[1]))

    def turned(self, turn: Turn, layout: Layout) -> Self:
        encoder = turn.before(np.eye(layout.n_live) if self.encoder is None else self.encoder)
        decoder = turn.inverse(np.eye(layout.n_live) if self.decoder is None else self.decoder)
        return replace(self, layout=layout, encoder=encoder, decoder=decoder)

    def own_moments(self, recording: Recording) -> Moments:
        return self.block_moments(recording, 1)[0]

    def with_moments(self, moments: Moments) -> Self:
        return replace(self, **self.estimator.dynamics_from(moments))

    def window_fit(self, recording: Recording) -> WindowFits:
        force = self.force(recording)
        force = force[~np.isnan(force[:, 0])]
        metric = self.readout @ self.readout.T
        return self._window_fit(recording, self.operators, force.T @ force / len(force), metric)

    def block_moments(self, recording: Recording, count: int) -> list[Moments]:
        """The moments, in this model's coordinates, of ``count`` consecutive blocks of windows."""
        self.windows_in(recording)
        return self.estimator.block_moments(self, recording, count)

    def refitted_eigenvalues(self, moments: Moments) -> Complexes:
        """Those that the same estimator finds from ``moments`` in this model's coordinates."""
        operators = self.estimator.operators_from(moments)
        return np.linalg.eigvals(self._step_matrix(operators)).astype(complex)

    def _step_matrix(self, operators: Floats) -> Floats:
        """The matrix whose modes make the spectrum."""
        regressed = operators[: self.estimator.regressors]
        return recurrence.companion(recurrence.without_trailing_zeros(regressed))

    def _steps(self, recording: Recording) -> Iterator[tuple[Ints, Floats, Floats, Floats]]:
        """In batches, for each sample with a usable history: its row, its live channels less
        ``offset``, the states before it, and its own state."""
        step = max(_VALUES_PER_BATCH // (len(self.operators) * self.latent), 1)
        for rows, samples, starts in self.windows_in(recording).placed_blocks(self.offset):
            states = self._encode(samples)
            for batch in np.split(starts, np.arange(step, len(starts), step)):
                now = batch + self.history_length
                yield rows.start + now, samples[now], self._histories(states, batch), states[now]

    def _drive(self, recording: Recording, rows: Ints) -> Floats:
        """What the step from each of these samples adds, whatever the state."""
        if self.control is None or recording.inputs is None:
            return self.intercept[None]
        return self.intercept + recording.inputs[rows] @ self.control.T

    def _histories(self, states: Floats, starts: Ints) -> Floats:
        return windows_at(states, starts + self.delays - 1, len(self.operators))

    def _roll(self, history: Floats, drive: Floats, horizon: int) -> Floats:
        return self.coordinates.roll(self.operators, drive, history, horizon)

    def _decoded_paths(self, paths: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            flat = self._decode(paths.reshape(-1, self.latent))
        return flat.reshape(*paths.shape[:2], self.layout.n_live)

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.latent, self.encoder, self.decoder)

    def _encode(self, x: Floats) -> Floats:
        return self.coordinates.encode(x)

    def _decode(self, z: Floats) -> Floats:
        return self.coordinates.decode(z)

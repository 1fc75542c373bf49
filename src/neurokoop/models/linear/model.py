"""A fitted linear recurrence in linear coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.spectrum import Spectrum
from ...numerics import recurrence
from ...numerics.arrays import Floats, Ints, windows_at
from ..base import Model
from ..coordinates import Coordinates

_NEUTRAL = 1 + 1e-9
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

    def __post_init__(self) -> None:
        super().__post_init__()
        size, live = len(self.intercept), self.layout.n_live
        identity = np.broadcast_to(0, (size, size))
        encoder = identity if self.encoder is None else self.encoder
        decoder = identity if self.decoder is None else self.decoder
        state = self.estimator.regressors * size
        if (self.operators.shape, self.covariance.shape, encoder.shape, decoder.shape) != (
            (self.history_length, size, size),
            (state, state),
            (live, size),
            (size, live),
        ):
            raise ValueError("the model's arrays do not fit together")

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
    def offset(self) -> Floats:
        return super().offset * self.estimator.center

    @cached_property
    def spread(self) -> float:
        newest = self.covariance[-self.latent :, -self.latent :]
        readout = self._readout
        return float(np.sqrt(np.abs((newest @ readout * readout).sum(axis=0)).max()))

    @cached_property
    def stable(self) -> bool:
        """Whether forecasts stay bounded, however far ahead."""
        return recurrence.spectral_radius(self.operators) <= _NEUTRAL

    @property
    def caveats(self) -> list[str]:
        unstable = "The model is unstable: its forecasts grow without bound."
        shrunk = (
            f"Shrinkage ({self.shrink:g}) weakens rotation between coordinates, and so lowers "
            "frequencies. For the spectrum alone, use shrink=0."
        )
        return [unstable] * (not self.stable) + [shrunk] * (self.shrink > 0)

    @cached_property
    def spectrum(self) -> Spectrum:
        operators = recurrence.without_trailing_zeros(self.operators[: self.estimator.regressors])
        state = slice(-len(operators) * self.latent, None)
        values, patterns, power = recurrence.eigenmodes(
            recurrence.companion(operators), self.covariance[state, state], self._readout
        )
        return Spectrum.ordered(values, self.layout.widened(patterns.T, dead=0).T, power, self.dt)

    @property
    def kernel_norms(self) -> Floats:
        """The size of each operator's term in the data: the root mean square of what it adds."""
        newest = self.covariance[-self.latent :, -self.latent :]
        metric = self._readout @ self._readout.T
        squares = (metric @ self.operators * (self.operators @ newest)).sum(axis=(1, 2))
        return np.sqrt(np.maximum(squares, 0))

    def continue_windows(self, samples: Floats, starts: Ints, horizon: int) -> Floats:
        states, order = self._encode(samples), self.history_length
        future = np.empty((len(starts), horizon, self.latent))
        step = max(_VALUES_PER_BATCH // ((order + horizon) * self.latent), 1)
        for begin in range(0, len(starts), step):
            history = windows_at(states, starts[begin : begin + step], order)
            future[begin : begin + step] = recurrence.roll(
                self.operators, self.intercept, history, horizon
            )
        with np.errstate(over="ignore", invalid="ignore"):
            flat = self._decode(future.reshape(-1, self.latent))
        future = flat.reshape(len(starts), horizon, self.layout.n_live)
        if decay := self.estimator.remainder:
            rest = self._coordinates.remainder(samples[starts + order - 1])
            future += rest[:, None] * decay ** np.arange(1, horizon + 1)[:, None]
        return future

    @property
    def _coordinates(self) -> Coordinates:
        return Coordinates(self.latent, self.encoder, self.decoder)

    @property
    def _readout(self) -> Floats:
        return np.eye(self.latent) if self.decoder is None else self.decoder

    def _encode(self, x: Floats) -> Floats:
        return self._coordinates.encode(x)

    def _decode(self, z: Floats) -> Floats:
        return self._coordinates.decode(z)

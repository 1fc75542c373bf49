"""Fitted networks. They run on NumPy, so using or loading one needs no JAX."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..data.layout import Layout
from ..data.recording import Recording
from ..models.base import Embedding, Model, require_shapes
from ..numerics.arrays import Complexes, Floats, Ints, windows_at
from ..numerics.blocks import block_eigenvalues, block_matrix
from ..numerics.least_squares import solve_normal_equations
from ..numerics.moments import Moments
from ..numerics.turn import Turn
from .network import Network
from .record import STAGES
from .series import Scaling

if TYPE_CHECKING:
    import pandas as pd

_SAMPLES_PER_BATCH = 4096
_SAMPLED_JACOBIANS = 512


@dataclass(frozen=True, eq=False, repr=False)
class NetworkEmbedding(Embedding):
    """An encoder and a decoder."""

    scaling: Scaling
    weights: Mapping[str, Floats]
    training_log: Floats
    states: Floats
    """Latent histories ``(window, memory + 1, latent)`` drawn evenly from the training data."""

    @classmethod
    def from_arrays(cls, estimator: Any, layout: Layout, arrays: Mapping[str, Any]) -> Self:
        def under(prefix: str) -> dict[str, Any]:
            return {
                name.removeprefix(prefix): array
                for name, array in arrays.items()
                if name.startswith(prefix)
            }

        scaling, weights = Scaling(**under("scaling/")), under("weights/")
        plain = {name: array for name, array in arrays.items() if "/" not in name}
        model = cls(estimator, layout, scaling, weights, **plain)
        model._check()
        return model

    def _check(self) -> None:
        """Shapes first, lest a damaged file's settings size the work; then it runs once."""
        scaling, log, order = self.scaling, self.training_log, self.network.memory + 1
        live, size, inputs = self.layout.n_live, len(scaling.from_targets), len(scaling.input_shift)
        require_shapes(
            (scaling.to_targets, (live, size)),
            (scaling.from_targets, (max(size, 1), live)),
            (scaling.to_inputs, (self.delays * size, inputs)),
            (scaling.input_shift, (max(inputs, 1),)),
            (self.states, (max(len(self.states), 1), order, self.latent)),
            (log, (max(len(log), 1), 4)),
            (self.weights.get("own_covariance"), (self.latent, self.latent)),
        )
        if not np.isin(log[:, 0], range(len(STAGES))).all():
            raise ValueError("the model's training log has an unknown stage")
        states = self._encode(np.zeros((self.delays, live)))
        require_shapes((self._decode(states), (self.delays, live)))
        if self.estimator.dynamic:
            stacked = self.states[:1].reshape(1, -1)
            require_shapes((self._apply(self.network.advance, stacked), stacked.shape))

    def arrays(self) -> dict[str, Any]:
        return {
            **super().arrays(),
            **{f"scaling/{name}": array for name, array in vars(self.scaling).items()},
            **{f"weights/{name}": array for name, array in self.weights.items()},
        }

    @cached_property
    def network(self) -> Network:
        return self.estimator.network

    @property
    def latent(self) -> int:
        return self.network.latent

    @property
    def history(self) -> "pd.DataFrame":
        """A row per check in training: ``stage``, ``step`` within it, training ``loss``, and
        ``held_out_error``, the mean squared forecast error as a share of the variance."""
        import pandas as pd

        log = np.where(self.training_log < 0, np.nan, self.training_log)
        return pd.DataFrame(
            {
                "stage": [STAGES[int(stage)] for stage in log[:, 0]],
                "step": log[:, 1].astype(int),
                "loss": log[:, 2],
                "held_out_error": log[:, 3],
            }
        )

    def turned(self, turn: Turn, layout: Layout) -> Self:
        inward, outward = (
            turn.before(self.scaling.to_targets),
            turn.inverse(self.scaling.from_targets),
        )
        scaling = replace(self.scaling, to_targets=inward, from_targets=outward)
        return replace(self, layout=layout, scaling=scaling)

    def _encode(self, x: Floats) -> Floats:
        inputs = self.scaling.inputs(np.atleast_2d(x) @ self.scaling.to_targets)
        states = self._apply(self.network.encode, inputs * self.weights["input_gain"].T)
        states[np.isnan(inputs[..., 0])] = np.nan
        return states.reshape(*x.shape[:-1], self.latent)

    def _decode(self, z: Floats) -> Floats:
        return self._apply(self.network.decode, z) @ self.scaling.from_targets

    def _apply(self, part: Any, values: Floats) -> Floats:
        """Run a part of the network on ``(..., feature)``, in batches that fit the cache."""
        flat = values.reshape(-1, values.shape[-1])
        batches = np.array_split(flat, max(len(flat) // _SAMPLES_PER_BATCH, 1))
        with np.errstate(over="ignore", invalid="ignore"):
            results = np.concatenate([part(self.weights, batch.T) for batch in batches], axis=-1)
        return np.moveaxis(results, -1, 0).reshape(*values.shape[:-1], *results.shape[:-1])


@dataclass(frozen=True, eq=False, repr=False)
class NetworkModel(NetworkEmbedding, Model):
    """An encoder, a step in the latent space, and a decoder."""

    @cached_property
    def spread(self) -> float:
        return float(np.abs(self._decode(self.states[:, -1])).max())

    @cached_property
    def linearization(self) -> tuple[Floats, Floats, Floats]:
        covariance = np.atleast_2d(np.cov(self.states[:, -1].T, bias=True))
        covariance = self.weights.get("own_covariance", covariance)
        return self._typical_step(), covariance, self._mean_jacobian(self._decode)

    def force(self, recording: Recording) -> Floats:
        lasts, history, following = self._steps(recording)
        force = np.full((len(recording), self.latent), np.nan)
        force[lasts + 1] = following - self._advanced(history)[:, -self.latent :]
        return force

    def driven(self, history: Floats, force: Floats) -> Floats:
        stacked = self._encode(history)[:, self.delays - 1 :].reshape(len(history), -1)
        path = np.empty(force.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            for step in range(force.shape[1]):
                stacked = self.network.advance(self.weights, stacked.T).T
                stacked[:, -self.latent :] += force[:, step]
                path[:, step] = stacked[:, -self.latent :]
            return self._decode(path)

    def own_moments(self, recording: Recording) -> Moments:
        """Of each state, and what the network's step from it leaves unexplained."""
        _, history, following = self._steps(recording)
        shared = {name: each for name, each in self.weights.items() if not name.startswith("own_")}
        left = following - replace(self, weights=shared)._advanced(history)[:, -self.latent :]
        pairs = np.stack([history[:, -self.latent :], left], axis=1)
        products = np.tensordot(pairs[:, :1], pairs, (0, 0)) / len(pairs)
        return Moments(len(pairs), pairs.mean(axis=0), products)

    def with_moments(self, moments: Moments) -> Self:
        (products,), (mean, left) = moments.covariance(), moments.means
        step = solve_normal_equations(products[:, 0], products[:, 1])[0].T
        own = {"own_step": step, "own_drift": (left - step @ mean)[:, None]}
        return replace(self, weights={**self.weights, **own, "own_covariance": products[:, 0]})

    def _steps(self, recording: Recording) -> tuple[Ints, Floats, Floats]:
        """For each usable history: its last sample, its stacked states, and the next state."""
        lasts = self.windows_in(recording).starts + self.history_length - 1
        states, order = self.encode(recording), self.network.memory + 1
        history = windows_at(states, lasts + 1 - order, order)
        return lasts, history.reshape(len(lasts), order * self.latent), states[lasts + 1]

    def _advanced(self, stacked: Floats) -> Floats:
        return self._apply(self.network.advance, stacked)

    def continue_windows(self, samples: Floats, starts: Ints, horizon: int) -> Floats:
        order = self.network.memory + 1
        history = windows_at(self._encode(samples), starts + self.history_length - order, order)

        def roll(weights: Any, stacked: Floats) -> Floats:
            path = []
            for _ in range(horizon):
                stacked = self.network.advance(weights, stacked)
                path.append(stacked[-self.latent :])
            return np.stack(path)

        path = self._apply(roll, history.reshape(len(starts), order * self.latent))
        with np.errstate(over="ignore", invalid="ignore"):
            return self._decode(path)

    def _typical_step(self) -> Floats:
        return self._mean_jacobian(lambda z: self._apply(self.network.markov_step, z)).T

    def _mean_jacobian(self, function: Any) -> Floats:
        """``(latent, output)``, by central differences over the training states."""
        states = self.states[:: max(len(self.states) // _SAMPLED_JACOBIANS, 1), -1]
        nudges = 1e-4 * np.eye(self.latent)
        slopes = [(function(states + nudge) - function(states - nudge)).mean(0) for nudge in nudges]
        return np.array(slopes) / 2e-4


@dataclass(frozen=True, eq=False, repr=False)
class KoopmanModel(NetworkModel):
    """Latent coordinates in which the dynamics are linear, or linear along each orbit."""

    def rates(self, x: Any) -> Complexes:
        """Complex ``mu + i omega`` per second at each state, ``(..., time, latent)``.

        Real rates come first, then pairs, as the coordinates of ``encode`` do. ``mu`` at a
        point depends on how the encoder happens to scale the radius: only its value at a fixed
        point, or its mean over a closed orbit, belongs to the system. Pointwise ``omega`` does,
        unless the rates see the whole state.
        """
        states = self.encode(x)
        if self.network.dynamics == "matrix":
            return np.where(np.isnan(states), np.nan, self.spectrum.rates)
        exponents, real = self._exponents(states), self.network.real
        if "own_step" in self.weights:
            with np.errstate(invalid="ignore"):
                own = block_eigenvalues(self.weights["own_step"], real)
                exponents = np.log(np.exp(exponents) + own)
        exponents = exponents[..., self.network.block_of]
        exponents.imag[..., real::2] = np.abs(exponents.imag[..., real::2])
        exponents.imag[..., real + 1 :: 2] = -exponents.imag[..., real::2]
        return np.where(np.isnan(states), np.nan, exponents / self.dt)

    def eigenfunctions(self, x: Any) -> Complexes:
        """Their values at each state, ``(..., time, latent)``, in the order of ``rates``."""
        states, real = self.encode(x), self.network.real
        if self.network.dynamics == "matrix":
            values, vectors = np.linalg.eig(self._typical_step())
            order = np.abs(self.spectrum.eigenvalues[:, None] - values).argmin(axis=1)
            return states @ np.linalg.pinv(vectors.astype(complex))[order].T
        turn = np.where(self._typical_exponents.imag[real:] < 0, -1j, 1j)
        values = states.astype(complex)
        values[..., real::2] += turn * states[..., real + 1 :: 2]
        values[..., real + 1 :: 2] = values[..., real::2].conj()
        return values

    @property
    def caveats(self) -> list[str]:
        notes = []
        if self.network.dynamics == "spectral":
            notes.append(
                "These are medians of rates that vary with the state. A growth rate belongs to "
                "the system only at a fixed point or averaged over a closed orbit."
            )
            if self.estimator.rates_see_state:
                notes.append("The rates see the whole state, so the same holds for frequencies.")
        errors = self.history["held_out_error"]
        if not errors.min() < 0.98 * errors[0]:
            notes.append("Training did not beat the linear start on held-out data, so this is it.")
        return notes

    @cached_property
    def kernel_norms(self) -> Floats:
        """The size in the training states of the Markov term, and of all the memory together."""
        stacked = self.states.reshape(len(self.states), -1)
        terms = [self._apply(self.network.markov_step, self.states[:, -1])]
        if self.network.memory:
            terms.append(self._apply(self.network.memory_term, stacked))
        readout = self._mean_jacobian(self._decode)
        return np.array([np.sqrt((term @ readout).var(axis=0).sum()) for term in terms])

    @cached_property
    def _typical_exponents(self) -> Complexes:
        exponents = self._exponents(self.states[:, -1])
        return np.median(exponents.real, axis=0) + 1j * np.median(exponents.imag, axis=0)

    def _exponents(self, states: Floats) -> Complexes:
        """The logarithm of each block's eigenvalue, ``(..., block)``."""
        both = self._apply(self.network.exponents, states)
        both[..., : self.network.real, 1] = np.pi * (self.weights["signs"][:, 0] < 0)
        return both[..., 0] + 1j * both[..., 1]

    def _typical_step(self) -> Floats:
        weights, own = self.weights, self.weights.get("own_step", 0.0)
        if self.network.dynamics == "matrix":
            return own + weights["operator"] + weights["step_scale"] * weights["step.skip"]
        return own + block_matrix(np.exp(self._typical_exponents), self.network.real)

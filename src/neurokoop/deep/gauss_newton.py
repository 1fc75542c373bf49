"""The second-order finish: Levenberg-Marquardt steps with geodesic acceleration.

Each step fits a fresh set of windows, drawn with a bias toward those that are forecast worst
and weighted to undo only half of it. A window is scored at one random horizon, which keeps the
Jacobian small and its rows nearly independent.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.blas import dgemv, dsyr2k, dsyrk

from ..numerics.arrays import Floats
from .loss import Samples, rollout, whitening
from .network import Array, Network, Weights

_ROWS_PER_WEIGHT = 3
_POOL = 32768
_JUDGES = 2048
_CHUNK_VALUES = 2**20
_MANY_TRIALS, _FIRSTS_EVERY = 50, 8
_TRIES = 6
_PROBE = 0.1
# Curvature left from earlier steps protects rare states that this step did not draw.
_CURVATURE_KEPT = 0.6


class Probes(NamedTuple):
    """Windows, each cut down to its history and one later sample."""

    inputs: Array
    """``(window, memory + 2, input)``."""
    targets: Array
    """``(window, 2, target)``: at the origin, and at the later sample."""
    ahead: Array
    weight: Array


class Finisher:
    """Takes rounds of steps for one model."""

    def __init__(
        self,
        network: Network,
        weights: tuple[Weights, Weights],
        samples: Samples,
        emphasis: Floats,
        horizon: int,
    ) -> None:
        learned, fixed = weights
        self._network, self._samples = network, samples
        self._given = {
            "fixed": jax.device_put(fixed),
            "emphasis": emphasis,
            "network": network,
            "horizon": horizon,
        }
        flat, self._unravel = _flatten(learned)
        rows = (samples.targets.shape[1] * (1 + bool(horizon))) + network.latent * bool(horizon)
        self._chunk = int(np.clip(_CHUNK_VALUES // (rows * len(flat)), 8, 256))
        self._count = self._chunk * math.ceil(_ROWS_PER_WEIGHT * len(flat) / rows / self._chunk)
        # Kept between steps: fresh memory of this size costs as much as filling it.
        self._jacobian = np.empty((self._count * rows, len(flat) + network.latent**2))

    def round(
        self, learned: Weights, damping: float, steps: int, random: np.random.Generator
    ) -> tuple[Weights, float, float]:
        """The new weights, the next damping and the loss."""
        flat = _flatten(learned)[0]
        pool = self._pool(random)
        units = self._units(flat, _part(pool, slice(_JUDGES)))
        parts = [_part(pool, slice(at, at + _JUDGES)) for at in range(0, _POOL, _JUDGES)]
        errors = np.concatenate(
            [(self._residuals(flat, units, each) ** 2).sum(1) for each in parts]
        )
        chance = np.sqrt(errors)
        chance = chance / (chance.sum() or 1) + 0.25 / len(chance)
        chance /= chance.sum()
        self._reference, self._past = parts[0], 0.0
        for _ in range(steps):
            fitted, judged = (
                _draw(pool, chance, count, random) for count in (self._count, _JUDGES)
            )
            flat, damping, loss = self._step(flat, damping, fitted, judged)
        return self._unravel(flat), damping, loss

    def _step(
        self, flat: Floats, damping: float, fitted: Probes, judged: Probes
    ) -> tuple[Floats, float, float]:
        residuals, jacobian, slopes = self._linearise(flat, fitted)
        size = len(flat)

        def pulled_back(rows: Floats) -> Floats:
            product = dgemv(1.0, jacobian.T, rows)
            return product[:size] + product[size:] @ slopes

        def loss(flat: Floats) -> float:
            units = self._units(flat, self._reference)
            return (
                sum((self._residuals(flat, units, each) ** 2).sum() for each in (fitted, judged))
                / 2
            )

        whole = dsyrk(1.0, jacobian.T)
        # With the units' own change: (A + B S)'(A + B S), of which the upper triangle is kept.
        corner = np.triu(whole[size:, size:]) - np.diag(whole.diagonal()[size:]) / 2
        mixed = whole[:size, size:] + slopes.T @ corner
        curvature = dsyr2k(1.0, mixed, slopes.T, beta=1.0, c=whole[:size, :size])
        curvature += _CURVATURE_KEPT * self._past
        self._past = curvature
        gradient, before = pulled_back(residuals), loss(flat)
        for _ in range(_TRIES):
            damped = curvature.copy(order="F")
            damped[np.diag_indices(size)] += damping
            try:
                factor = cho_factor(damped, overwrite_a=True, check_finite=False)
            except np.linalg.LinAlgError:
                damping *= 10
                continue
            move = -cho_solve(factor, gradient, check_finite=False)
            # Follow the valley's bend, from the second derivative along the move.
            nudged = flat + _PROBE * move
            probed = self._residuals(nudged, self._units(nudged, self._reference), fitted).ravel()
            linear = dgemv(1.0, jacobian.T, np.append(move, slopes @ move), trans=1)
            bend = 2 / _PROBE * ((probed - residuals) / _PROBE - linear)
            move -= 0.5 * cho_solve(factor, pulled_back(bend), check_finite=False)
            if (after := loss(flat + move)) < before:
                return flat + move, damping / 1.5, after
            damping *= 3
        return flat, damping, before

    def _linearise(self, flat: Floats, probes: Probes) -> tuple[Floats, Floats, Floats]:
        """Residuals; their Jacobian in the weights and then the units; the units' in the weights.

        The units must move with the weights, or shrinking the state would look like progress.
        """
        learned = jax.device_put(self._unravel(flat))
        units, slopes = _units_and_slopes(
            learned, self._given["fixed"], self._reference, self._network
        )
        chunks = [slice(at, at + self._chunk) for at in range(0, self._count, self._chunk)]
        residuals = []
        for chunk, rows in zip(chunks, np.split(self._jacobian, len(chunks)), strict=True):
            values, rows[...] = _linearised(learned, units, _part(probes, chunk), **self._given)
            residuals.append(np.ravel(np.asarray(values)))
        return np.concatenate(residuals), self._jacobian, np.asarray(slopes)

    def _units(self, flat: Floats, probes: Probes) -> Array:
        return _units(self._unravel(flat), self._given["fixed"], probes, self._network)

    def _residuals(self, flat: Floats, units: Array, probes: Probes) -> Floats:
        values = _residuals(self._unravel(flat), units, probes, **self._given)
        return np.nan_to_num(values, nan=1e3, posinf=1e3, neginf=-1e3)

    def _pool(self, random: np.random.Generator) -> Probes:
        samples, memory = self._samples, self._network.memory
        chosen = random.integers(samples.count, size=_POOL)
        # Transients pass quickly, so the states that trials start in are the rarest in the data.
        firsts = np.flatnonzero(np.diff(samples.origins[: samples.count], prepend=-2) > 1)
        if len(firsts) >= _MANY_TRIALS:
            chosen[::_FIRSTS_EVERY] = random.choice(firsts, _POOL // _FIRSTS_EVERY)
        origins, reach = samples.origins[chosen], samples.reach[chosen]
        ahead = np.ceil(random.random(_POOL) * reach).astype(int)
        rows = np.column_stack([origins[:, None] + np.arange(-memory, 1), origins + ahead])
        weight = np.maximum(reach, 1) / np.maximum(reach, 1).sum()
        return Probes(samples.inputs[rows], samples.targets[rows[:, -2:]], ahead, weight)


def _part(probes: Probes, chosen: Any) -> Probes:
    return Probes(*(each[chosen] for each in probes))


def _draw(pool: Probes, chance: Floats, count: int, random: np.random.Generator) -> Probes:
    places = (np.arange(count) + random.random(count)) / count
    chosen = np.minimum(np.searchsorted(chance.cumsum(), places), len(chance) - 1)
    drawn = _part(pool, chosen)
    bias = len(chance) * chance[chosen]
    return drawn._replace(weight=drawn.weight * len(chance) / count / np.sqrt(bias))


def _flatten(learned: Weights) -> tuple[Floats, Any]:
    """In JAX's own order of keys, which is that of the Jacobian's columns."""
    names = sorted(learned)
    ends = np.cumsum([learned[name].size for name in names])

    def unravel(flat: Floats) -> Weights:
        parts = zip(names, np.split(flat, ends[:-1]), strict=True)
        return {name: part.reshape(learned[name].shape) for name, part in parts}

    return np.concatenate([np.ravel(learned[name]) for name in names]), unravel


@partial(jax.jit, static_argnames=("network", "horizon"))
def _residuals(
    learned: Weights,
    units: Array,
    probes: Probes,
    *,
    fixed: Weights,
    emphasis: Array,
    network: Network,
    horizon: int,
) -> Array:
    """``(window, residual)``, whose squares sum to an estimate of the loss."""
    weights, (count, length, _) = {**fixed, **learned}, probes.inputs.shape
    states = network.encode(weights, probes.inputs.T.reshape(-1, length * count))
    states = states.reshape(-1, length, count)
    roots = jnp.sqrt(emphasis)
    parts = [roots[0] * (network.decode(weights, states[:, -2]) - probes.targets[:, 0].T)]
    if horizon:
        rolled = rollout(network, weights, states[:, :-1], horizon)
        rolled = jnp.take_along_axis(rolled, probes.ahead[None, None] - 1, axis=1)[:, 0]
        parts.append(roots[1] * units @ (rolled - states[:, -1]))
        parts.append(roots[2] * (network.decode(weights, rolled) - probes.targets[:, 1].T))
    return (jnp.concat(parts) * jnp.sqrt(probes.weight)).T


@partial(jax.jit, static_argnames=("network", "horizon"))
def _linearised(
    learned: Weights, units: Array, probes: Probes, *, network: Network, horizon: int, **given: Any
) -> tuple[Array, Array]:
    def one_window(learned: Weights, units: Array, probe: Probes) -> tuple[Array, Array]:
        alone = jax.tree.map(lambda x: x[None], probe)
        residuals = _residuals(learned, units, alone, network=network, horizon=horizon, **given)[0]
        return residuals, residuals

    differentiate = jax.vmap(jax.jacrev(one_window, (0, 1), has_aux=True), (None, None, 0))
    jacobians, residuals = differentiate(learned, units, probes)
    return residuals, _columns(jacobians, residuals.size)


@partial(jax.jit, static_argnames="network")
def _units(learned: Weights, fixed: Weights, probes: Probes, network: Network) -> Array:
    weights = {**fixed, **learned}
    return whitening(weights, network.encode(weights, probes.inputs[:, -1].T))


@partial(jax.jit, static_argnames="network")
def _units_and_slopes(
    learned: Weights, fixed: Weights, probes: Probes, network: Network
) -> tuple[Array, Array]:
    slopes = jax.jacrev(_units)(learned, fixed, probes, network)
    return _units(learned, fixed, probes, network), _columns(slopes, network.latent**2)


def _columns(tree: Any, rows: int) -> Array:
    return jnp.concat([leaf.reshape(rows, -1) for leaf in jax.tree.leaves(tree)], axis=1)

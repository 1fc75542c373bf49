"""The second-order finish: Levenberg-Marquardt steps with geodesic acceleration.

Each step fits a fresh set of windows, drawn with a bias toward those that are forecast worst
and weighted to undo it. A window is scored at one random horizon, which keeps the Jacobian
small and its rows nearly independent.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..numerics.arrays import Floats
from .loss import Samples, rollout, whitening
from .network import Array, Network, Weights

import os

ENV = lambda k, d: float(os.environ.get(k, d))
_ROWS_PER_WEIGHT = ENV("ROWS", 4)
_POOL = int(ENV("POOL", 6))
_TRIES = 6
_PROBE = 0.1


class Probes(NamedTuple):
    """Windows, each cut down to its history and one later sample."""

    inputs: Array
    """``(window, memory + 2, input)``."""
    targets: Array
    """``(window, 2, target)``: at the origin, and at the later sample."""
    ahead: Array
    weight: Array


class Finisher:
    """Takes steps for one model."""

    def __init__(
        self, network: Network, fixed: Weights, samples: Samples, emphasis: Floats, horizon: int
    ) -> None:
        self._fixed, self._samples, self._emphasis = fixed, samples, emphasis
        self._static = {"network": network, "horizon": horizon}
        self._network = network

    def step(
        self, learned: Weights, damping: float, random: np.random.Generator
    ) -> tuple[Weights, float, float]:
        """The new weights, the next damping and the loss."""
        from scipy.linalg import cho_factor, cho_solve
        from scipy.linalg.blas import dsyrk, dgemv

        flat, unravel = _flatten(learned)
        rows = 2 * self._samples.targets.shape[1] + self._network.latent
        count = max(int(_ROWS_PER_WEIGHT * len(flat) / rows), 64)
        pool = self._pool(_POOL * count, random)
        errors = (self._residuals(learned, pool) ** 2).sum(axis=1)
        chance = errors ** ENV("POW", 0.5)
        chance = chance / (chance.sum() or 1) + 0.25 / len(chance)
        chance /= chance.sum()
        fitted, judged = (self._draw(pool, chance, count, random) for _ in range(2))

        residuals, jacobian = _linearised(
            learned, self._fixed, fitted, self._emphasis, **self._static
        )
        residuals, transposed = np.asarray(residuals).ravel(), np.asarray(jacobian).T
        curvature = dsyrk(1.0, transposed)
        gradient = dgemv(1.0, transposed, residuals)
        before = (self._residuals(learned, judged) ** 2).sum() + residuals @ residuals
        for _ in range(_TRIES):
            damped = curvature.copy(order="F")
            damped[np.diag_indices(len(flat))] += damping
            try:
                factor = cho_factor(damped, overwrite_a=True, check_finite=False)
            except np.linalg.LinAlgError:
                damping *= 10
                continue
            move = -cho_solve(factor, gradient, check_finite=False)
            # Follow the valley's bend, from the second derivative along the move.
            probed = self._residuals(unravel(flat + _PROBE * move), fitted).ravel()
            linear = dgemv(1.0, transposed, move, trans=1)
            bend = 2 / _PROBE * ((probed - residuals) / _PROBE - linear)
            move -= 0.5 * cho_solve(factor, dgemv(1.0, transposed, bend), check_finite=False)
            moved = unravel(flat + move)
            after = sum((self._residuals(moved, each) ** 2).sum() for each in (fitted, judged))
            if after < before:
                return moved, damping / ENV("DOWN", 1.5), after / 2
            damping *= ENV("UP", 3)
        return learned, damping, before / 2

    def _residuals(self, learned: Weights, probes: Probes) -> Floats:
        values = _all_residuals(learned, self._fixed, probes, self._emphasis, **self._static)
        return np.nan_to_num(values, nan=1e3, posinf=1e3, neginf=-1e3)

    def _pool(self, count: int, random: np.random.Generator) -> Probes:
        samples, memory = self._samples, self._network.memory
        chosen = random.integers(samples.count, size=count)
        origins, reach = samples.origins[chosen], samples.reach[chosen]
        ahead = np.ceil(random.random(count) * reach).astype(int)
        rows = np.column_stack([origins[:, None] + np.arange(-memory, 1), origins + ahead])
        weight = np.maximum(reach, 1) / np.maximum(reach, 1).sum()
        return Probes(samples.inputs[rows], samples.targets[rows[:, -2:]], ahead, weight)

    def _draw(
        self, pool: Probes, chance: Floats, count: int, random: np.random.Generator
    ) -> Probes:
        places = (np.arange(count) + random.random()) / count
        chosen = np.minimum(np.searchsorted(chance.cumsum(), places), len(chance) - 1)
        drawn = Probes(*(each[chosen] for each in pool))
        return drawn._replace(weight=drawn.weight / (count * chance[chosen]))


def _flatten(learned: Weights) -> tuple[Floats, Any]:
    """In JAX's own order of keys, which is that of the Jacobian's columns."""
    names = sorted(learned)
    ends = np.cumsum([learned[name].size for name in names])

    def unravel(flat: Floats) -> Weights:
        parts = zip(names, np.split(flat, ends[:-1]), strict=True)
        return {name: part.reshape(learned[name].shape) for name, part in parts}

    return np.concatenate([np.ravel(learned[name]) for name in names]), unravel


def _residuals(
    network: Network, weights: Weights, units: Array, probes: Probes, emphasis: Array, horizon: int
) -> Array:
    """``(window, residual)``, whose squares sum to an estimate of the loss."""
    count, length, _ = probes.inputs.shape
    states = network.encode(weights, probes.inputs.T.reshape(-1, length * count))
    states = states.reshape(-1, length, count)
    roots = jnp.sqrt(emphasis)
    parts = [roots[0] * (network.decode(weights, states[:, -2]) - probes.targets[:, 0].T)]
    if horizon:
        rolled = rollout(network, weights, states[:, :-1], horizon)
        rolled = jnp.where(jnp.arange(1, horizon + 1)[:, None] == probes.ahead, rolled, 0).sum(1)
        parts.append(roots[1] * units @ (rolled - states[:, -1]))
        parts.append(roots[2] * (network.decode(weights, rolled) - probes.targets[:, 1].T))
    return (jnp.concat(parts) * jnp.sqrt(probes.weight)).T


def _units(network: Network, weights: Weights, probes: Probes) -> Array:
    return whitening(weights, network.encode(weights, probes.inputs[:, -1].T))


@partial(jax.jit, static_argnames=("network", "horizon"))
def _all_residuals(
    learned: Weights,
    fixed: Weights,
    probes: Probes,
    emphasis: Array,
    *,
    network: Network,
    horizon: int,
) -> Array:
    weights = {**fixed, **learned}
    return _residuals(network, weights, _units(network, weights, probes), probes, emphasis, horizon)


@partial(jax.jit, static_argnames=("network", "horizon"))
def _linearised(
    learned: Weights,
    fixed: Weights,
    probes: Probes,
    emphasis: Array,
    *,
    network: Network,
    horizon: int,
) -> tuple[Array, Array]:
    """The residuals, and their Jacobian ``(residual, weight)``."""

    def one_window(learned: Weights, units: Array, probe: Probes) -> tuple[Array, Array]:
        alone = jax.tree.map(lambda x: x[None], probe)
        residuals = _residuals(network, {**fixed, **learned}, units, alone, emphasis, horizon)[0]
        return residuals, residuals

    def units_of(learned: Weights) -> Array:
        return _units(network, {**fixed, **learned}, probes)

    def columns(tree: Weights) -> Array:
        parts = [tree[name].reshape(-1, learned[name].size) for name in sorted(learned)]
        return jnp.concat(parts, axis=1)

    differentiate = jax.vmap(jax.jacrev(one_window, (0, 1), has_aux=True), (None, None, 0))
    (direct, through_units), residuals = differentiate(learned, units_of(learned), probes)
    # The units depend on the weights too, or shrinking the state would look like progress.
    indirect = through_units.reshape(residuals.size, -1) @ columns(jax.jacrev(units_of)(learned))
    return residuals, columns(direct) + indirect

"""What training lowers, and the forecast error that decides when it stops."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from .network import Array, Network, Weights

_RIDGE = 1e-5
# Far beyond any whitened state: holding a runaway here keeps its gradients finite.
_LIMIT = 1e3


class Samples(NamedTuple):
    """One model's data, with the windows of one side of its split."""

    inputs: Array
    targets: Array
    origins: Array
    """The last known sample of each window."""
    reach: Array
    """How many samples ahead each window is usable."""
    count: Array
    """Of the origins; any after that are padding."""
    unexplained: Array
    """The share of variance that the targets leave out."""


class Batch(NamedTuple):
    inputs: Array
    """``(input, memory + 1 + horizon, window)``."""
    targets: Array
    """``(target, 1 + horizon, window)``."""
    usable: Array
    """``(horizon, window)``."""


def batch_at(samples: Samples, chosen: Array, memory: int, horizon: int) -> Batch:
    origins, reach = samples.origins[chosen], samples.reach[chosen]
    rows = origins + jnp.minimum(jnp.arange(-memory, horizon + 1)[:, None], reach)
    return Batch(
        jnp.moveaxis(samples.inputs[rows], -1, 0),
        jnp.moveaxis(samples.targets[rows[memory:]], -1, 0),
        jnp.arange(horizon)[:, None] < reach,
    )


def over_time(part: Array, weights: Weights, values: Array) -> Array:
    """Apply the encoder or decoder to ``(feature, time, window)`` as one product."""
    return part(weights, values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


def rollout(network: Network, weights: Weights, history: Array, horizon: int) -> Array:
    """From ``(latent, memory + 1, window)`` to ``(latent, horizon, window)``, in one loop."""

    def step(stacked: Array, _: None) -> tuple[Array, Array]:
        stacked = jnp.clip(network.advance(weights, stacked), -_LIMIT, _LIMIT)
        return stacked, stacked[-network.latent :]

    stacked = history.swapaxes(0, 1).reshape(-1, history.shape[-1])
    return jax.lax.scan(step, stacked, length=horizon)[1].swapaxes(0, 1)


def whitening(weights: Weights, states: Array) -> Array:
    """Linearity is measured in these units, so shrinking or folding the state gains nothing."""
    states = states.reshape(len(states), -1)
    states = states - states.mean(axis=1, keepdims=True)
    covariance = states @ states.T / states.shape[1]
    floor = _RIDGE * jnp.trace(covariance) + 1e-20 + (1 - weights["active"][:, 0])
    factor = jnp.linalg.cholesky(covariance + jnp.diag(floor))
    identity = jnp.eye(len(states), dtype=states.dtype)
    whitened = jax.scipy.linalg.solve_triangular(factor, identity, lower=True)
    return whitened * (weights["active"].T / jnp.sqrt(weights["active"].sum()))


def loss(network: Network, weights: Weights, batch: Batch, emphasis: Array) -> Array:
    """Reconstruction, linearity and prediction, as shares of variance, weighted by ``emphasis``."""
    horizon, known = len(batch.usable), network.memory + 1
    states = over_time(network.encode, weights, batch.inputs)
    ahead = states[:, known - 1 : known]
    if horizon:
        rolled = rollout(network, weights, states[:, :known], horizon)
        ahead = jnp.concat([ahead, rolled], axis=1)
    misses = ((over_time(network.decode, weights, ahead) - batch.targets) ** 2).sum(axis=0)
    total = emphasis[0] * misses[0].mean()
    if not horizon:
        return total
    drift = jnp.tensordot(whitening(weights, states), rolled - states[:, known:], 1)
    later = emphasis[1] * (drift**2).sum(axis=0) + emphasis[2] * misses[1:]
    return total + jnp.where(batch.usable, later, 0).sum() / batch.usable.sum()


def forecast_errors(network: Network, weights: Weights, samples: Samples, horizon: int) -> Array:
    """Over all of ``samples``, as shares of variance: the mean to ``horizon``, and one step ahead.

    Without a horizon both are the error of reconstruction.
    """
    chosen = jnp.arange(len(samples.origins))
    batch = batch_at(samples, chosen, network.memory, horizon)
    states = over_time(network.encode, weights, batch.inputs[:, : network.memory + 1])
    targets, usable = batch.targets, (chosen < samples.count)[None]
    if horizon:
        states, targets = rollout(network, weights, states, horizon), targets[:, 1:]
        usable &= batch.usable
    # Summed by a product: XLA would fuse the decoder into a plain sum, and run fifty times slower.
    scale = weights["output_scale"][:, :, None]
    misses = ((over_time(network.decode, weights, states) - targets) / scale) ** 2
    misses = jnp.tensordot(scale.ravel() ** 2, misses, 1)
    misses = jnp.where(usable, misses, 0)
    errors = jnp.stack([misses.sum() / usable.sum(), misses[0].sum() / usable[0].sum()])
    return errors + samples.unexplained

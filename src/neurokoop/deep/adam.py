"""First-order training of many models at once."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from .loss import Samples, batch_at, loss
from .network import Array, Network, Weights

_OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99, eps=1e-10))


class Control(NamedTuple):
    """What may differ between the models of a batch without compiling again."""

    key: Array
    learning_rate: Array
    emphasis: Array
    free: Weights
    """For each learned weight, 1 where it may change."""


def initial_moments(learned: Weights) -> Any:
    return _OPTIMIZER.init(single(learned))


def single(tree: Any) -> Any:
    """Single precision is twice as fast, and far finer than Adam's own noise."""
    return jax.tree.map(lambda x: x.astype("float32") if x.dtype == "float64" else x, tree)


@partial(jax.jit, static_argnames=("network", "horizon", "windows"))
def run_steps(
    learned: Weights,
    moments: Any,
    fixed: Weights,
    samples: Samples,
    control: Control,
    steps: Array,
    *,
    network: Network,
    horizon: int,
    windows: int,
) -> tuple[Weights, Any, Array]:
    """``steps`` steps for each model along the leading axis; also their mean losses."""

    def train(
        learned: Weights, moments: Any, fixed: Weights, samples: Samples, control: Control
    ) -> Any:
        learned, fixed, control = single((learned, fixed, control))

        def step(number: Array, carry: Any) -> Any:
            learned, moments, total = carry
            key = jax.random.fold_in(control.key, number)
            chosen = jax.random.randint(key, (windows,), 0, samples.count)
            batch = single(batch_at(samples, chosen, network.memory, horizon))
            value, gradient = jax.value_and_grad(
                lambda learned: loss(network, {**fixed, **learned}, batch, control.emphasis)
            )(learned)
            gradient = jax.tree.map(lambda x: jnp.where(jnp.isfinite(x), x, 0), gradient)
            direction, moments = _OPTIMIZER.update(gradient, moments)
            rate = control.learning_rate
            learned = {
                name: weight - rate * control.free[name] * direction[name]
                for name, weight in learned.items()
            }
            return learned, moments, total + value

        learned, moments, total = jax.lax.fori_loop(
            0, steps, step, (learned, moments, jnp.float32(0))
        )
        return learned, moments, total / steps

    return over_models(train, learned, moments, fixed, samples, control)


def over_models(work: Any, *arguments: Any) -> Any:
    """``vmap``; but one model runs without the extra axis, which would slow its products."""
    if len(jax.tree.leaves(arguments)[0]) > 1:
        return jax.vmap(work)(*arguments)
    return jax.tree.map(lambda x: x[None], work(*jax.tree.map(lambda x: x[0], arguments)))

"""Untrained weights: the linear start, beside hidden layers whose output is still zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..numerics.arrays import Floats, unit_if_zero
from .linear_start import LinearStart
from .network import Network
from .series import Series

_MEMORY_WIDTH = 16


@dataclass(frozen=True)
class Widths:
    """The hidden layers of each part."""

    encoder: Sequence[int]
    decoder: Sequence[int]
    step: Sequence[int] = ()
    step_sees_state: bool = True
    """If not, each block has a network of its own, which sees that block alone."""
    encoder_per_block: bool = False
    residual: bool = True


def initial_weights(
    series: Series, start: LinearStart, network: Network, widths: Widths, seed: int
) -> dict[str, Floats]:
    random, latent = np.random.default_rng(seed), network.latent
    rows = series.targets.windows(1)
    scale = unit_if_zero(series.targets.values[rows].std(axis=0))[:, None]
    weights = {
        **start.fixed,
        "active": np.ones((latent, 1)),
        "output_scale": scale,
        "input_gain": series.input_gain[:, None],
    }

    def add(name: str, skip: Floats, bias: Floats, hidden: Sequence[int], fresh: Floats) -> None:
        """``fresh`` marks the outputs that start at random instead of from ``skip``."""
        *stack, outputs, inputs = skip.shape
        if widths.residual or not hidden:
            weights[f"{name}.skip"] = skip
        weights[f"{name}.bias"] = bias
        sizes = [inputs, *hidden]
        for depth, (before, after) in enumerate(pairwise(sizes)):
            fan = (series.input_gain**2).sum() if (name, depth) == ("encoder", 0) else before
            weights[f"{name}.{depth}.weight"] = random.normal(0, fan**-0.5, (*stack, after, before))
            weights[f"{name}.{depth}.bias"] = random.normal(0, 0.5, (*stack, after, 1))
        if hidden:
            noise = random.normal(0, sizes[-1] ** -0.5, (*stack, outputs, sizes[-1]))
            weights[f"{name}.out"] = noise * np.maximum(fresh, not widths.residual)

    encoder = [start.encoder / series.input_gain, start.shift[:, None], start.spare[:, None] * 1.0]
    if widths.encoder_per_block:
        block = network.block_of
        ends = np.searchsorted(block, np.arange(network.blocks), "right") - 1
        encoder = [each[np.c_[np.searchsorted(block, block[ends]), ends]] for each in encoder]
    add("encoder", encoder[0], encoder[1], widths.encoder, encoder[2])
    bias = (start.centre - start.decoder @ start.shift)[:, None]
    add("decoder", start.decoder / scale, bias / scale, widths.decoder, np.zeros(1))

    if network.dynamics == "spectral":
        shape = (2 * network.blocks, latent) if widths.step_sees_state else (network.blocks, 2, 1)
    else:
        shape = (latent, latent)
    if network.dynamics != "none":
        add("step", np.zeros(shape), np.zeros((*shape[:-1], 1)), widths.step, np.zeros(1))
    if network.dynamics == "spectral":
        # Rates that are linear in the state would grow without limit outside the data.
        weights.pop("step.skip", None)
    if network.dynamics == "matrix":
        del weights["step.bias"]
    if network.memory:
        past = network.memory * latent
        weights |= {
            "remembering": np.ones(()),
            "memory.skip": np.zeros((latent, past)),
        }
        if widths.step:
            weights |= {
                "memory.0.weight": random.normal(
                    0, (past + latent) ** -0.5, (_MEMORY_WIDTH, past + latent)
                ),
                "memory.0.bias": random.normal(0, 0.5, (_MEMORY_WIDTH, 1)),
                "memory.in": random.normal(0, past**-0.5, (_MEMORY_WIDTH, past)),
                "memory.out": np.zeros((latent, _MEMORY_WIDTH)),
            }
    return weights

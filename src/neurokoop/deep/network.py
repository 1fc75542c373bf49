"""The networks, as functions of their weights.

They run on JAX arrays in training and on NumPy arrays afterwards, so a fitted model needs no
compiling. Arrays here are ``(feature, sample)``: with few features, only samples vectorise.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Array = Any
Weights = Mapping[str, Array]
Activation = Literal["tanh", "relu", "silu", "linear"]
Dynamics = Literal["spectral", "matrix", "network", "none"]

# Stacks of matrices with so few columns are faster as sums, which fuse with their neighbours.
_NARROW = 2


@dataclass(frozen=True)
class Network:
    """What the weights alone do not say.

    With ``"spectral"`` dynamics the latent state is ``real`` single coordinates and then pairs.
    Each of those is a block.
    """

    dynamics: Dynamics
    latent: int
    real: int = 0
    memory: int = 0
    activation: Activation = "tanh"

    @property
    def blocks(self) -> int:
        return (self.latent + self.real) // 2

    @property
    def block_of(self) -> np.ndarray:
        """The block of each coordinate."""
        return np.append(np.arange(self.real), np.repeat(np.arange(self.real, self.blocks), 2))

    def encode(self, weights: Weights, inputs: Array) -> Array:
        states = self._layers(weights, "encoder", inputs)
        if states.ndim == 3:
            # An encoder for each block; a real one uses the first of its two outputs.
            pairs = states[self.real :].reshape(self.latent - self.real, inputs.shape[-1])
            states = _xp(states).concat([states[: self.real, 0], pairs])
        return states * weights["active"]

    def decode(self, weights: Weights, states: Array) -> Array:
        return self._layers(weights, "decoder", states) * weights["output_scale"]

    def exponents(self, weights: Weights, states: Array) -> Array:
        """Each block's growth and angle over one sample: ``(block, 2, sample)``."""
        xp, count = _xp(states), states.shape[-1]
        if weights["step.bias"].ndim == 3:
            pairs = states[self.real :].reshape(self.blocks - self.real, 2, count)
            radii = pairs[:, 0] ** 2 + pairs[:, 1] ** 2
            states = xp.concat([states[: self.real], radii / 2 - 1])[:, None]
        change = self._layers(weights, "step", states)
        change = change.reshape(self.blocks, 2, change.shape[-1]) * weights["step_scale"]
        return xp.broadcast_to(weights["exponents"] + change, (self.blocks, 2, count))

    def markov_step(self, weights: Weights, states: Array) -> Array:
        """A member of a cohort adds a linear step of their own to the group's."""
        stepped = self._shared_step(weights, states)
        if "own_step" not in weights:
            return stepped
        return stepped + weights["own_step"] @ states + weights["own_drift"]

    def _shared_step(self, weights: Weights, states: Array) -> Array:
        xp = _xp(states)
        if self.dynamics != "spectral":
            change = self._layers(weights, "step", states) * weights["step_scale"]
            if self.dynamics == "network":
                change = change + weights["intercept"]
            return _product(weights["operator"], states) + change
        exponents, real = self.exponents(weights, states), self.real
        growth, angle = xp.exp(exponents[:, 0]), exponents[real:, 1]
        x, y = states[real::2], states[real + 1 :: 2]
        cos, sin = growth[real:] * xp.cos(angle), growth[real:] * xp.sin(angle)
        pairs = xp.stack([cos * x - sin * y, sin * x + cos * y], axis=1)
        singles = states[:real] * growth[:real] * weights["signs"]
        return xp.concat([singles, pairs.reshape(self.latent - real, states.shape[-1])])

    def memory_term(self, weights: Weights, history: Array) -> Array:
        """From the stacked states, oldest first. What is learned acts only on the part of the
        past that the present does not tell, and so leaves the Markov term its meaning."""
        unresolved = weights["unresolved"] @ history + weights["unresolved_shift"]
        learned = weights["memory.skip"] @ unresolved
        if "memory.0.weight" in weights:
            seen = _xp(history).concat([history[-self.latent :], unresolved])
            gains = self._activate(weights["memory.0.weight"] @ seen + weights["memory.0.bias"])
            learned = learned + weights["memory.out"] @ (
                gains * (weights["memory.in"] @ unresolved)
            )
        start = weights["kernel"] @ history + weights["intercept"]
        return (start + learned * weights["step_scale"]) * weights["remembering"]

    def advance(self, weights: Weights, history: Array) -> Array:
        """The stacked states ``((memory + 1) * latent, sample)``, one sample later."""
        states = self.markov_step(weights, history[-self.latent :])
        if not self.memory:
            return states
        states = states + self.memory_term(weights, history)
        return _xp(history).concat([history[self.latent :], states])

    def _layers(self, weights: Weights, name: str, x: Array) -> Array:
        """A linear path beside a nonlinear one; either may be absent. Weights with a leading
        axis are a stack of separate networks."""
        out = weights.get(f"{name}.bias", 0.0)
        if f"{name}.skip" in weights:
            out = out + _product(weights[f"{name}.skip"], x)
        depth = 0
        while (layer := f"{name}.{depth}.weight") in weights:
            x = self._activate(_product(weights[layer], x) + weights[f"{name}.{depth}.bias"])
            depth += 1
        return out + _product(weights[f"{name}.out"], x) if depth else out

    def _activate(self, x: Array) -> Array:
        xp = _xp(x)
        if self.activation == "relu":
            return xp.where(x > 0, x, 0)
        if self.activation == "silu":
            return x * (1 + xp.tanh(x / 2)) / 2
        return xp.tanh(x) if self.activation == "tanh" else x


def is_learned(name: str) -> bool:
    """Layers are named with a dot. The rest are fixed by the linear start."""
    return "." in name


def _xp(array: Array) -> Any:
    return array.__array_namespace__()


def _product(matrix: Array, x: Array) -> Array:
    if isinstance(x, np.ndarray) or matrix.ndim == 2 or matrix.shape[-1] > _NARROW:
        return matrix @ x
    return sum(matrix[..., j, None] * x[..., None, j, :] for j in range(matrix.shape[-1]))

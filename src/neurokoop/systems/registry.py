"""The systems by name."""

from typing import Any

import numpy as np

from ..data.recording import Recording
from ..numerics.memory import require_memory
from . import deterministic, stochastic
from .base import System
from .hopf_network import HopfNetwork

SYSTEMS: dict[str, type[System]] = {
    "harmonic": deterministic.Harmonic,
    "oscillators": deterministic.Oscillators,
    "slow-manifold": deterministic.SlowManifold,
    "hopf": deterministic.Hopf,
    "pendulum": deterministic.Pendulum,
    "fluid-flow": deterministic.FluidFlow,
    "lorenz": deterministic.Lorenz,
    "ornstein-uhlenbeck": stochastic.OrnsteinUhlenbeck,
    "hidden-oscillator": stochastic.HiddenOscillator,
    "hopf-network": HopfNetwork,
}


def simulate(
    name: str, *, trajectories: int = 1, steps: int, seed: int | None = None, **parameters: Any
) -> Recording:
    """``trajectories`` runs of ``steps`` samples each, of the system ``SYSTEMS[name]``.

    ``seed`` draws the starts and the noise. The system itself, its map to channels included,
    depends on ``parameters`` alone, so another seed gives held-out data.

    Examples
    --------
    >>> simulate("pendulum", trajectories=3, steps=51, seed=0)
    Recording(153 samples x 2 channels, dt=0.02 s, runs=3, censored=0, dead_channels=0)
    """
    if name not in SYSTEMS:
        raise ValueError(f"there is no system {name!r}; choose from {', '.join(SYSTEMS)}")
    system = SYSTEMS[name](**parameters)
    if not all(
        isinstance(count, int | np.integer) and count > 0 for count in (trajectories, steps)
    ):
        raise ValueError(f"trajectories={trajectories} and steps={steps} must be counts above 0")
    require_memory(
        4 * int(trajectories) * int(steps) * system.width,
        f"simulating {trajectories} x {steps} steps",
        "ask for fewer",
    )
    random = np.random.default_rng(seed)
    with np.errstate(over="ignore", invalid="ignore"):
        runs = system.sample(trajectories, steps, random)
    if not np.isfinite(runs).all():
        raise ValueError(f"{system!r} diverges: change its parameters, or take fewer steps")
    if system.sensor_noise:
        runs = runs + system.sensor_noise * runs.std() * random.standard_normal(runs.shape)
    return Recording.from_runs(runs, system.dt, **system.details())

"""Koopman autoencoders beside PyTorch and dlkoopman: a training step, and the time to an error.

Usage: ``python benchmarks/networks.py steps|errors DLKOOPMAN_PYTHON``.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import torch
from timing import header, row, side_by_side
from torch_peer import TorchKoopman

import neurokoop as nk
from neurokoop import progress
from neurokoop.deep import adam
from neurokoop.deep.loss import batch_at, loss
from neurokoop.deep.training import stacked, stacked_samples
from neurokoop.systems import simulate

STEPS = 50  # As in a round of training.
THESIS = {"activation": "relu", "auxiliary": "state", "residual": False, "finish": 0}
SLOW = simulate("slow-manifold", trajectories=5000, steps=51, seed=0)
HELD_OUT = simulate("slow-manifold", trajectories=1000, steps=31, seed=1).values.reshape(-1, 31, 2)


def tasks():
    """The thesis's networks."""
    slow = {"latent": 2, "real": 2, "hidden": (30, 30, 30), "horizon": 30, "batch_size": 256}
    fmri = {"latent": 12, "hidden": 256, "auxiliary_hidden": 300, "horizon": 500}
    scans = simulate("hopf-network", trajectories=12, steps=896, seed=0, regions=234)
    yield "slow manifold", {**slow, "auxiliary_hidden": (10, 10, 10)}, SLOW
    yield "slow manifold, matrix", {**slow, "operator": "matrix"}, SLOW
    hopf = {
        "latent": 4,
        "hidden": (50, 50),
        "auxiliary_hidden": 125,
        "horizon": 50,
        "batch_size": 256,
    }
    yield "Hopf", hopf, simulate("hopf", trajectories=2000, steps=101, seed=0)
    yield "one fMRI subject", {**fmri, "batch_size": 1}, scans
    yield "pooled fMRI, batch 16", {**fmri, "batch_size": 16}, scans


def our_steps(problem):
    """``STEPS`` steps through the function that training calls, and the loss of 64 windows."""
    schedule, samples = problem.schedule, stacked_samples([problem], [problem.training])
    free = dict.fromkeys(problem.learned, 1.0)
    control = adam.Control(np.zeros(2, "uint32"), 1e-3, problem.emphasis, free)
    state = (problem.learned, adam.initial_moments(problem.learned), problem.fixed)
    arguments = (*(stacked([each]) for each in state), samples, stacked([control]), STEPS)
    static = {"network": schedule.network, "horizon": schedule.horizon, "windows": schedule.windows}
    batch = batch_at(jax.tree.map(lambda x: x[0], samples), np.arange(64), 0, schedule.horizon)
    value = loss(schedule.network, {**problem.fixed, **problem.learned}, batch, problem.emphasis)
    return lambda: jax.device_get(adam.run_steps(*arguments, **static)), float(value)


def dlkoopman(seconds):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            Path(folder, "data"), training=SLOW.values.reshape(-1, 51, 2)[:, :31], held_out=HELD_OUT
        )
        script = Path(__file__).resolve().with_name("dlkoopman_peer.py")
        command = [Path(sys.argv[2]).absolute(), script, "data.npz", str(seconds)]
        return json.loads(
            subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
        )


def compare_steps():
    header("task", "peer", "ours (ms a step)", "peer (ms a step)", "ratio")
    for name, settings, data in tasks():
        problem = nk.KoopmanAutoencoder(**THESIS, **settings).prepare([data])[2]
        peer = TorchKoopman(problem)
        with jax.enable_x64(True):
            ours, value = our_steps(problem)
            np.testing.assert_allclose(peer.loss(torch.arange(64)).item(), value, rtol=2e-3)
            ours(), peer.step()
            fast, slow = side_by_side(ours, peer.step, rounds=3, seconds=1)
        peers = {"PyTorch": slow} | (
            {"dlkoopman": dlkoopman(6)["step"]} if "matrix" in name else {}
        )
        for label, slow in peers.items():
            row(
                name,
                label,
                f"{fast / STEPS * 1e3:.1f}",
                f"{slow * 1e3:.1f}",
                f"{slow * STEPS / fast:.1f}x",
            )


def our_checks(operator):
    """Default training, compiling included: when each check was made, and its error."""
    times, start = [], time.perf_counter()
    with progress.listening(lambda *_: times.append(time.perf_counter() - start)):
        model = nk.KoopmanAutoencoder(latent=2, real=2, operator=operator).fit(SLOW)
    errors = model.history["held_out_error"].to_numpy()
    # Put the training's own checks on the scale of the benchmark's held-out error.
    final = np.mean((model.forecast(HELD_OUT[:, :1], 30) - HELD_OUT[:, 1:]) ** 2)
    return list(zip(times[1:], errors[1:] * final / errors.min(), strict=False))


def torch_checks(seconds):
    """The thesis's network, with our scaling and a decaying learning rate."""
    problem = nk.KoopmanAutoencoder(**THESIS, **next(tasks())[1]).prepare([SLOW])[2]
    peer, scaling = TorchKoopman(problem), problem.series.scaling
    mean = SLOW.values.mean(axis=0)
    inputs = (
        scaling.inputs((HELD_OUT[:, 0] - mean) @ scaling.to_targets) * problem.series.input_gain
    )
    checks, spent = [], 0.0
    while spent < seconds:
        start = time.perf_counter()
        peer.optimizer.param_groups[0]["lr"] = 3e-3 * 0.01 ** (spent / seconds)
        for _ in range(100):
            peer.step()
        spent += time.perf_counter() - start
        forecast = peer.forecast(inputs, 30) @ scaling.from_targets + mean
        checks.append((spent, np.mean((forecast - HELD_OUT[:, 1:]) ** 2)))
    return checks


def compare_errors():
    """The peer gets ten times as long as our whole fit; then we are timed to its best error."""
    header(
        "slow manifold",
        "peer",
        "our error",
        "our seconds",
        "peer's error",
        "peer's seconds",
        "ours to that",
        "ratio",
    )
    for operator, name, train in (
        ("spectral", "PyTorch", torch_checks),
        ("matrix", "dlkoopman", lambda seconds: dlkoopman(seconds)["checks"]),
    ):
        ours = our_checks(operator)
        slow, error = min(train(10 * ours[-1][0]), key=lambda check: check[1])
        fast = next(seconds for seconds, reached in ours if reached <= error)
        best = min(reached for _, reached in ours)
        row(
            operator,
            name,
            f"{best:.1e}",
            f"{ours[-1][0]:.0f}",
            f"{error:.1e}",
            f"{slow:.0f}",
            f"{fast:.0f}",
            f"{slow / fast:.0f}x",
        )


if __name__ == "__main__":
    {"steps": compare_steps, "errors": compare_errors}[sys.argv[1]]()

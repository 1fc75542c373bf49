"""On a CUDA GPU: a step beside PyTorch's CUDA graphs, batches, and agreement with the CPU."""

import os

# JAX would otherwise take most of the card's memory, and leave PyTorch little.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import numpy as np
import torch
from networks import STEPS, THESIS, our_steps, tasks
from timing import header, row, side_by_side
from torch_peer import TorchKoopman

import neurokoop as nk
from neurokoop.systems import simulate

SUBJECTS = 123


def graphed(peer):
    warming = torch.cuda.Stream()
    with torch.cuda.stream(warming):
        for _ in range(3):
            peer.step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        peer.step()
    return lambda: (graph.replay(), torch.cuda.synchronize())


def compare_steps():
    header("task", "ours (ms a step)", "PyTorch with a CUDA graph", "ratio")
    for name, settings, data in tasks():
        problem = nk.KoopmanAutoencoder(**THESIS, **settings).prepare([data])[2]
        with torch.device("cuda"):
            peer = graphed(kept := TorchKoopman(problem))
        ours = our_steps(problem)[0]
        ours()
        fast, slow = side_by_side(ours, peer, rounds=3, seconds=0.5)
        row(name, f"{fast / STEPS * 1e3:.2f}", f"{slow * 1e3:.2f}", f"{slow * STEPS / fast:.1f}x")
        del kept


def compare_batches():
    settings = next(each for name, each, _ in tasks() if name == "one fMRI subject")
    scan = simulate("hopf-network", steps=896, seed=0, regions=234)
    problem = nk.KoopmanAutoencoder(**THESIS, **settings).prepare([scan])[2]
    jobs = [our_steps(problem, copies)[0] for copies in (1, SUBJECTS)]
    for job in jobs:
        job()
    one, all_at_once = side_by_side(*jobs, rounds=3, seconds=0.5)
    print(f"\n{SUBJECTS} subjects in a batch: {SUBJECTS * one / all_at_once:.0f}x one by one")


def compare_results():
    training, held_out = (
        simulate("slow-manifold", trajectories=500, steps=51, seed=n) for n in (0, 1)
    )
    starts, forecasts = held_out.values.reshape(-1, 51, 2)[:, :1], []
    for device in ("gpu", "cpu"):
        with jax.default_device(jax.devices(device)[0]):
            model = nk.KoopmanAutoencoder(latent=2, real=2, steps=300, finish=40).fit(training)
        forecasts.append(model.forecast(starts, 30))
        print(f"{device}: rates at the origin {model.rates(np.zeros(2)).real.round(5)}")
    print(
        f"Their 30-step forecasts differ by at most {np.abs(forecasts[0] - forecasts[1]).max():.1e}"
    )


if __name__ == "__main__":
    compare_results()
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        compare_batches()
        compare_steps()

"""
A pendulum
==========

A frequency that falls with energy (Lusch, Kutz and Brunton 2018).

It trains a network for about two minutes, and needs no data.
"""

import matplotlib.pyplot as plt
import numpy as np
from beside import forecast_mse, save, show
from scipy.special import ellipk

import neurokoop as nk

training = nk.systems.simulate("pendulum", trajectories=5000, steps=51, seed=0)
held_out = nk.systems.simulate("pendulum", trajectories=1000, steps=51, seed=1)
model = nk.KoopmanAutoencoder(latent=2).fit(training)

angle, velocity = held_out.values.T
energy = velocity**2 / 2 - np.cos(angle)
misses = np.abs(model.rates(held_out)[:, 0].imag * 2 * ellipk((energy + 1) / 2) / np.pi - 1)
show(
    "Pendulum",
    [
        ("30-step error", f"{forecast_mse(model, held_out, 30):.1e}", "2.9e-05"),
        ("error of frequency, 99th percentile", f"{np.quantile(misses, 0.99):.2%}", "not given"),
    ],
    source="Lusch et al.",
)

figure, axes = plt.subplots(1, 3, figsize=(14, 4), layout="constrained")
nk.plot.latent_trajectories(model, held_out, ax=axes[0])
nk.plot.eigenfunction(model, held_out, part="phase", ax=axes[1])
nk.plot.eigenvalue_field(model, held_out, ax=axes[2])
save(figure, __file__)

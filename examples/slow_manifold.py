"""
A slow manifold
===============

A nonlinear system with two exact eigenfunctions (thesis, section 3.2).

It trains a network for about half a minute, and needs no data.
"""

import matplotlib.pyplot as plt
import numpy as np
from beside import forecast_mse, save, show

import neurokoop as nk

training = nk.systems.simulate("slow-manifold", trajectories=5000, steps=51, seed=0)
held_out = nk.systems.simulate("slow-manifold", trajectories=1000, steps=51, seed=1)
model = nk.KoopmanAutoencoder(latent=2, real=2).fit(training)

rates = model.rates(np.zeros((1, 2)))[0].real
fast, slow = np.argsort(rates)
x1, x2 = held_out.values.T
likeness = abs(np.corrcoef(model.encode(held_out)[:, fast], x2 - x1**2 / 0.9)[0, 1])
show(
    "Slow manifold, rates -0.05 and -1",
    [
        ("slow rate at the origin", f"{rates[slow]:.5f}", "clustered about -0.05"),
        ("fast rate at the origin", f"{rates[fast]:.5f}", "clustered about -1"),
        ("correlation with x2 - x1^2 / 0.9", f"{likeness:.5f}", "the parabola is flattened"),
        ("30-step error", f"{forecast_mse(model, held_out, 30):.1e}", "not given"),
    ],
)

figure, axes = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
nk.plot.eigenfunction(model, held_out, slow, ax=axes[0, 0])
nk.plot.eigenfunction(model, held_out, fast, ax=axes[0, 1])
nk.plot.latent_trajectories(model, held_out, coordinates=(slow, fast), ax=axes[1, 0])
nk.plot.training(model, ax=axes[1, 1])
save(figure, __file__)

"""
One oscillator in 100 channels
==============================

A Koopman autoencoder finds its frequency (thesis, section 3.1.a).
"""

import matplotlib.pyplot as plt
import numpy as np
from beside import forecast_mse, show

import neurokoop as nk

training = nk.systems.simulate("harmonic", trajectories=300, steps=101, seed=0)
held_out = nk.systems.simulate("harmonic", trajectories=100, steps=101, seed=1)

# The thesis's network. The system is linear, so the start is exact and nothing is left to train.
model = nk.KoopmanAutoencoder(
    latent=2,
    hidden=(32, 16),
    activation="relu",
    auxiliary="state",
    auxiliary_hidden=(200,),
    horizon=50,
).fit(training)

rates = model.rates(held_out)[:, 0]
show(
    "Harmonic oscillator, omega = 2",
    [
        ("mu, largest over held-out states", f"{np.abs(rates.real).max():.1e}", "close to 0"),
        ("omega, mean", f"{rates.imag.mean():.6f}", "close to 2"),
        ("50-step error", f"{forecast_mse(model, held_out, 50):.1e}", "not given"),
    ],
)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
nk.plot.latent_trajectories(model, held_out, ax=left)
nk.plot.eigenvalue_field(model, held_out, ax=right)
plt.show()

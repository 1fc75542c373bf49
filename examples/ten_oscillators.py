"""
Ten oscillators
===============

They are mixed into 100 channels, and found by a linear network with a free matrix (thesis, section
3.1.b).
"""

import matplotlib.pyplot as plt
import numpy as np
from beside import show

import neurokoop as nk

omega = np.linspace(1, 5.5, 10)
training = nk.systems.simulate("oscillators", trajectories=300, steps=101, seed=0, omega=omega)
model = nk.KoopmanAutoencoder(latent=20, operator="matrix", hidden=()).fit(training)

misses = np.abs(model.spectrum.rates[:, None] - 1j * omega).min(axis=0)
show(
    "Ten oscillators",
    [
        ("frequencies found to 0.001", f"{(misses < 1e-3).sum()} of 10", "9 of 10"),
        ("largest error of a rate", f"{misses.max():.1e}", "not given"),
    ],
)

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
modes = model.spectrum.to_frame()
ax.vlines(omega, 0, 1.1 * modes["power"].max(), color="lightgrey", label="true")
ax.plot(2 * np.pi * modes["frequency_hz"], modes["power"], "o", label="found")
ax.set(xlabel="omega (rad/s)", ylabel="power")
figure.legend(loc="outside upper right", ncols=2, frameon=False)
plt.show()

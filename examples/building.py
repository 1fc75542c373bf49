"""
A building in the wind
======================

Nothing in neurokoop is particular to brains. Three floors on springs sway in gusts that nobody
measured, and a noisy sensor on each gives its position. The masses and springs fix each mode's
frequency, damping and shape, so the answer is known.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.signal import lsim

import neurokoop as nk

DT, SAMPLES, DAMPING = 0.04, 45_000, 0.02
stiffness = 400 * np.array([[2, -1, 0], [-1, 2, -1], [0, -1, 1]])  # For each unit of mass.
squares, shapes = np.linalg.eigh(stiffness)
omega = np.sqrt(squares)
friction = shapes * (2 * DAMPING * omega) @ shapes.T

random, zero, one = np.random.default_rng(0), np.zeros((3, 3)), np.eye(3)
motion = np.block([[zero, one], [-stiffness, -friction]])
building = (motion, np.vstack([zero, one]), np.hstack([one, zero]), zero)
sway = lsim(building, random.standard_normal((SAMPLES, 3)), np.arange(SAMPLES) * DT)[1]
recording = nk.Recording(sway + 0.05 * sway.std() * random.standard_normal(sway.shape), DT)

# %%
# Positions are only half of the state, so plain DMD cannot see the oscillation. A model with a
# history can. The damping ratio is a mode's rate of decay over its natural frequency.

spectrum = nk.VAR(lags=20, shrink=0).fit(recording).spectrum
modes = spectrum.to_frame().head(3).sort_values("frequency_hz")
rates = modes["growth_rate"] + 2j * np.pi * modes["frequency_hz"]
table = pd.DataFrame(
    {
        "frequency_hz": modes["frequency_hz"],
        "true frequency_hz": omega * np.sqrt(1 - DAMPING**2) / (2 * np.pi),
        "damping": -modes["growth_rate"] / np.abs(rates),
        "true damping": DAMPING,
    }
)
print(table.round(3).to_string(index=False))

figure, axes = plt.subplots(1, 3, figsize=(8, 4), sharex=True, sharey=True, layout="constrained")
for ax, (row, hertz), shape in zip(axes, modes["frequency_hz"].items(), shapes.T, strict=True):
    found = spectrum.pattern(row).real
    ax.plot([0, *shape * np.sign(shape @ found)], range(4), color="grey", label="true")
    ax.plot(found, range(1, 4), "o", label="found")
    ax.set(title=f"{hertz:.2f} Hz", xlabel="sway", yticks=range(4))
axes[0].set_ylabel("floor")
axes[0].legend(frameon=False)
plt.show()

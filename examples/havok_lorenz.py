"""
Chaos as a forced linear system
===============================

HAVOK on Lorenz's x alone: bursts of forcing come before its switches (Brunton et al. 2017).
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import find_peaks

import neurokoop as nk

x = nk.systems.simulate("lorenz", steps=200_000, seed=0, dt=0.001).values[:, 0]
recording = nk.Recording(x, dt=0.001)
model = nk.HAVOK(delays=100, rank=15).fit(recording)
forcing, generator = np.nan_to_num(model.forcing(recording)), model.generator

peaks = find_peaks(np.abs(x), height=10)[0]
switches = np.diff(np.sign(x[peaks])) != 0
bursts = np.array([np.abs(forcing[peak : peak + 150]).max() for peak in peaks[:-1]])
print(
    f"Of {len(switches)} turns, {switches.sum()} end in a switch of lobes. The forcing at the peak "
    f"tells which with an AUC of {(bursts[switches, None] > bursts[~switches]).mean():.3f}."
)
symmetric = np.linalg.norm(generator + generator.T) / 2 / np.linalg.norm(generator)
print(f"The matrix is skew-symmetric but for {symmetric:.2%} of its norm.")

figure, axes = plt.subplot_mosaic("xxm;ffm", figsize=(13, 4.5), layout="constrained")
shown = recording.crop(0, 40_000)
axes["x"].plot(np.arange(len(shown)) * shown.dt, shown.values, color="black", linewidth=0.8)
axes["x"].set(ylabel="x")
nk.plot.forcing(model, shown, ax=axes["f"]).sharex(axes["x"])
image = axes["m"].imshow(generator, cmap="RdBu_r")
figure.colorbar(image, label="per second")
axes["m"].set_title("the continuous-time matrix")
plt.show()

"""
Rhythms under heavy noise
=========================

Two rhythms under as much noise as signal, found by NLSA.
"""

import matplotlib.pyplot as plt
import numpy as np

import neurokoop as nk

HERTZ, DT = np.array([6.3, 50.5]), 0.004
random = np.random.default_rng(0)
phases = 2 * np.pi * np.arange(10_000)[:, None, None] * DT * HERTZ
signal = np.cos(phases + random.uniform(0, 2 * np.pi, (8, 2))) @ [1, 0.6]
recording = nk.Recording(signal + signal.std() * random.standard_normal(signal.shape), DT)

model = nk.NLSA(delays=50).fit(recording)
modes = nk.mode_intervals(model, recording)
print(modes[["frequency_hz", "frequency_low_hz", "frequency_high_hz", "power"]].head(4))
print(f"The true frequencies are {HERTZ[0]} and {HERTZ[1]} Hz.")

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
left.stem(modes["frequency_hz"], modes["power"], basefmt=" ")
left.set(xlabel="frequency (Hz)", ylabel="power", title="modes")
nk.plot.forecast(nk.forecast_interval(model, recording, 40), recording, ax=right)
right.set_title("a forecast of the first channel, with its 90% interval")
plt.show()

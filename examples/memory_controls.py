"""
When memory helps
=================

The paper's Ornstein-Uhlenbeck figure over many draws, beside a process that has memory.
An argument sets the number of draws. The manual's results are of 300.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import neurokoop as nk

STEPS, AHEAD = 180, 20
DRAWS = int(sys.argv[1]) if len(sys.argv) > 1 else 40
ESTIMATORS = {
    "no memory (DMD)": nk.MoriZwanzig(0),
    "memory 18, textbook": nk.MoriZwanzig(18, rank=None, shrink=0),
    "memory 18, default": nk.MoriZwanzig(18),
}

figure, axes = plt.subplots(2, 4, figsize=(13, 6.5), layout="constrained")
for system, (one, by_step, kernel, parts) in zip(
    ("ornstein-uhlenbeck", "hidden-oscillator"), axes, strict=True
):
    draws = [nk.systems.simulate(system, steps=STEPS + AHEAD, seed=seed) for seed in range(DRAWS)]
    truths = np.array([each.values[STEPS:, 0] for each in draws])
    trainings = [each.crop(0, STEPS) for each in draws]
    one.plot(np.arange(-40, AHEAD) + 1, draws[0].values[-40 - AHEAD :], color="black", linewidth=1)
    errors = {}
    for name, estimator in ESTIMATORS.items():
        forecasts = np.array(
            [estimator.fit(each).forecast(each, AHEAD)[:, 0] for each in trainings]
        )
        errors[name] = (forecasts - truths) ** 2
        one.plot(np.arange(AHEAD) + 1, forecasts[0])
        by_step.plot(np.arange(AHEAD) + 1, errors[name].mean(axis=0), label=name)
    one.set(title=f"{system}: one draw", xlabel="steps ahead")
    by_step.set(title=f"mean of {DRAWS} draws", xlabel="steps ahead", ylabel="squared error")

    markov, *others = (each.mean(axis=1) for each in errors.values())
    for name, own in zip(list(ESTIMATORS)[1:], others, strict=True):
        print(
            f"{system}, {name}: {own.mean() / markov.mean():.2f} of DMD's error, and better in "
            f"{np.mean(own < markov):.0%} of draws"
        )
    model = ESTIMATORS["memory 18, textbook"].fit(trainings[0])
    nk.plot.memory_kernel(nk.memory_kernel(model, trainings[0]), ax=kernel).set_title("its kernel")
    nk.plot.memory_parts(model, trainings[0], ax=parts).set_title("its parts")
axes[0, 1].legend(frameon=False)
print("An Ornstein-Uhlenbeck process has no memory: a draw that memory wins, it wins by chance.")
plt.show()

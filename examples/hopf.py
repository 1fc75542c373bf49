"""
Both sides of a Hopf bifurcation
================================

One model for two regimes (thesis, section 3.3). One state cannot tell them apart, so the encoder
sees two samples. Each rate sees only its own radius, so that the frequencies can be read.

It trains a network for some minutes, and needs no data.
"""

import matplotlib.pyplot as plt
import numpy as np
from beside import forecast_mse, save, show

import neurokoop as nk

regimes = {"a": (-0.05, 2.1), "omega": (2.0, 1.0)}
training = nk.systems.simulate("hopf", trajectories=10_000, steps=101, seed=0, **regimes)
held_out = nk.systems.simulate("hopf", trajectories=2000, steps=101, seed=1, **regimes)
model = nk.KoopmanAutoencoder(latent=4, delays=2, auxiliary="radius").fit(training)


def pair_and_rate(recording):
    """The pair that carries a trajectory, and its mean rate along it."""
    pair = 2 * np.nanmean(np.abs(model.eigenfunctions(recording)), axis=0)[::2].argmax()
    return pair, np.nanmean(model.rates(recording)[:, pair])


cycle = nk.systems.simulate("hopf", steps=158, seed=2, radius=(2.1**0.5, 2.1**0.5))
spiral = nk.systems.simulate("hopf", steps=80, seed=2, a=-0.05, omega=2, radius=(0.1, 0.1))
(outer, on_cycle), (inner, near_origin) = pair_and_rate(cycle), pair_and_rate(spiral)
share = forecast_mse(model, held_out, 50) / held_out.values.var()
show(
    "Hopf oscillator: (a, omega) = (2.1, 1) and (-0.05, 2)",
    [
        ("on the cycle, mean mu", f"{on_cycle.real:.4f}", "approaches 0"),
        ("on the cycle, omega", f"{on_cycle.imag:.4f}", "close to 1"),
        (
            "spiral at radius 0.1 (a - R^2 = -0.06), mu",
            f"{near_origin.real:.4f}",
            "approaches -0.05",
        ),
        ("spiral, omega", f"{near_origin.imag:.4f}", "close to 2"),
        ("50-step error, as a share of variance", f"{share:.1e}", "not given"),
    ],
)

figure, axes = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
for row, pair, a, omega in zip(axes, (outer, inner), (2.1, -0.05), (1, 2), strict=True):
    regime = nk.systems.simulate("hopf", trajectories=300, steps=101, seed=3, a=a, omega=omega)
    nk.plot.latent_trajectories(model, regime, coordinates=(pair, pair + 1), ax=row[0])
    nk.plot.eigenvalue_field(model, regime, pair, part="growth", ax=row[1])
    row[0].set_title(f"a = {a}")
save(figure, __file__)

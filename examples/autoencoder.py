"""
A plain autoencoder
===================

It finds one oscillator in 100 channels (thesis, section 1.2.b).

The script trains a network, and needs no data.
"""

import matplotlib.pyplot as plt
import numpy as np
from beside import save, show

import neurokoop as nk

training = nk.systems.simulate("harmonic", trajectories=300, steps=101, seed=0)
held_out = nk.systems.simulate("harmonic", trajectories=100, steps=101, seed=1)

network = nk.Autoencoder(latent=2, hidden=(60, 30), decoder_hidden=(), activation="relu")
models = {
    "from the linear start": network.fit(training),
    "from random weights": network.replace(residual=False).fit(training),
}
errors = {
    name: np.mean((model.decode(model.encode(held_out)) - held_out.values) ** 2)
    for name, model in models.items()
}
show(
    "Held-out error of reconstruction, encoder 60, 30, 2 and a linear decoder",
    [(name, f"{error:.1e}", "near 0 on a linear axis") for name, error in errors.items()],
)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
nk.plot.latent_trajectories(models["from random weights"], held_out, ax=left)
nk.plot.training(models["from random weights"], ax=right)
save(figure, __file__)

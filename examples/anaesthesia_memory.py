"""
Memory under anaesthesia
========================

The paper's forecast table and kernel eigenvalues, on real EEG.

It needs the EEG of ten surgical patients (Ma 2017, figshare 5589841), as
``anaesthesia_eeg/case*.mat`` in ``$NEUROKOOP_DATA``.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anaesthesia_data import DT, STATES, patients, segments
from beside import save

import neurokoop as nk

STEPS, AHEAD, MEMORY = 728, 13, 10
SPECTROGRAM = nk.Spectrogram(window_s=2, step_s=12 * DT, band=(0.5, 48))
SECONDS = 2 + (STEPS + AHEAD - 1) * 12 * DT
ESTIMATORS = {
    "DMD": nk.DMD(),
    "DMD, its modes alone": nk.DMD(remainder=0),
    "textbook DMD": nk.DMD(rank=None),
    "Mori-Zwanzig": nk.MoriZwanzig(MEMORY),
    "textbook Mori-Zwanzig": nk.MoriZwanzig(MEMORY, rank=None, shrink=0),
    "autoregression per frequency": nk.VAR(MEMORY + 1, rank="channels", shrink=1, fade=0),
}


def errors(spectra):
    """One forecast from the end of the training steps, as in the paper."""
    training, truth = spectra.crop(0, STEPS), spectra.values[STEPS:]
    forecasts = {
        "training mean": training.values.mean(axis=0),
        "persistence": training.values[-1],
        **{name: each.fit(training).forecast(training, AHEAD) for name, each in ESTIMATORS.items()},
    }
    return {name: np.mean((each - truth) ** 2) for name, each in forecasts.items()}


spectra = {state: [] for state in STATES}
for _, eeg, bis in patients():
    for state, found in spectra.items():
        found += [SPECTROGRAM.apply(each) for each in segments(eeg, bis, state, SECONDS, most=4)]
noise = np.random.default_rng(0).standard_normal((20, round(SECONDS / DT)))
spectra["white noise"] = [SPECTROGRAM.apply(nk.Recording(each, DT)) for each in noise]
spectra = {state: [each for each in found if each.valid.all()] for state, found in spectra.items()}

table = pd.DataFrame(
    {state: pd.DataFrame(map(errors, found)).median() for state, found in spectra.items()}
)
for rival in ("textbook DMD", "DMD, its modes alone", "DMD"):
    ratio = table.loc[f"Mori-Zwanzig / {rival}"] = table.loc["Mori-Zwanzig"] / table.loc[rival]
table.loc["segments"] = [len(found) for found in spectra.values()]
print(f"Median MSE over {AHEAD} steps, of the natural log of power\n{table.round(3)}")
print("The paper, awake and anaesthetised: DMD 3.140 and 0.620, Mori-Zwanzig 0.101 and 0.011.")
print(
    f"Memory takes {1 - ratio['awake']:.0%} off DMD's error awake, "
    f"{1 - ratio['anaesthetised']:.0%} anaesthetised, and {1 - ratio['white noise']:.0%} on white "
    "noise, where it can come only from the overlap of the spectrogram's windows."
)

figure, axes = plt.subplots(1, 3, figsize=(13, 4), sharey=True, layout="constrained")
for ax, (state, found) in zip(axes, spectra.items(), strict=True):
    estimator = nk.MoriZwanzig(MEMORY, rank=8, shrink=0)
    kernels = pd.concat(nk.memory_kernel(estimator.fit(each), each, draws=19) for each in found)
    moduli = kernels.filter(regex="lag|eigenvalue").abs().groupby("lag").median().reset_index()
    nk.plot.kernel_eigenvalues(moduli, ax=ax).set_title(f"{state}: median of {len(found)} segments")
save(figure, __file__)

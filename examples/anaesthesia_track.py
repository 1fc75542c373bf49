"""
Awake or anaesthetised?
=======================

Tracked features against band powers, leaving one patient out.

It needs the EEG of ten surgical patients (Ma 2017, figshare 5589841), as
``anaesthesia_eeg/case*.mat`` in ``$NEUROKOOP_DATA``.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anaesthesia_data import BIS_DT, DT, lasting, patients
from beside import save
from scipy.signal import welch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neurokoop as nk

WINDOW_S = 10
EDGES = (0.5, 4, 8, 13, 30, 47)


def labelled_windows(name, eeg, bis):
    table = nk.track(nk.VAR(lags=20), eeg, window_s=WINDOW_S, step_s=WINDOW_S)
    awake, under = (lasting(bis, state, 2)[::2] for state in ("awake", "anaesthetised"))
    count = min(len(table), len(awake))
    table = (
        table[:count].assign(awake=awake[:count], patient=name)[(awake | under)[:count]].dropna()
    )
    windows = eeg.values[: count * round(WINDOW_S / DT)].reshape(count, -1)[table.index]
    hertz, power = welch(windows, 1 / DT, nperseg=250)
    for band in range(5):
        within = (EDGES[band] <= hertz) & (hertz < EDGES[band + 1])
        table[f"welch_{band}"] = np.log(power[:, within].sum(axis=1))
    return table


def auc(table, features):
    classifier = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky"))
    held_out = {"groups": table["patient"], "cv": LeaveOneGroupOut(), "method": "decision_function"}
    scores = cross_val_predict(classifier, table[features], table["awake"], **held_out)
    return roc_auc_score(table["awake"], scores)


everyone = list(patients())
table = pd.concat(labelled_windows(*each) for each in everyone)
powers = list(table.filter(like="welch"))
tracked = list(table.drop(columns=["time_s", "awake", "patient", *powers]))
sets = {
    "five band powers (Welch)": powers,
    "track's features": tracked,
    "without the model's band powers": [each for each in tracked if "power" not in each],
    "without its self-couplings": [each for each in tracked if "coupling" not in each],
    "instability and dominant frequency": tracked[:2],
}
print(f"AUC on {len(table)} windows of {len(everyone)} patients")
for name, features in sets.items():
    print(f"{name:38}{auc(table, features):.3f}")
random, names = np.random.default_rng(0), table["patient"].unique()
halves = [table[table["patient"].isin(random.permutation(names)[:6])] for _ in range(20)]
gains = np.array([auc(each, tracked) - auc(each, powers) for each in halves])
print(f"In {np.sum(gains >= 0)} of 20 sets of six patients track does at least as well.")

name, eeg, bis = everyone[0]
features = nk.track(nk.VAR(lags=20), eeg, window_s=WINDOW_S)
figure, axes = plt.subplots(3, figsize=(10, 6), sharex=True, layout="constrained")
axes[0].plot(np.arange(len(bis)) * BIS_DT / 60, np.where(bis < 0, np.nan, bis), color="black")
axes[0].set(title=name, ylabel="BIS")
nk.plot.tracked(features, "instability", ax=axes[1]).label_outer()
nk.plot.tracked(features, "self_coupling_0", ax=axes[2])
save(figure, __file__)

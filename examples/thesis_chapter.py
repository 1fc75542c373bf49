"""
The thesis's fMRI analyses
==========================

Its chapter 4, on two recordings of its own cohort and on 80 children at rest. The thesis's figures
are for its whole cohort of 123, or for one of them, so ours are like them in kind only.

It trains many networks, and needs two folders in ``$NEUROKOOP_DATA``. ``stroke/`` has
``data_stroke.mat`` (Idesis et al. 2023) and ``schaefer200_centroids.csv``. ``adhd/`` has
``sub-*/timeseries_aal.csv`` and ``phenotypic_training.csv`` (Schirmer et al. 2021).
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from beside import DATA, save, show

import neurokoop as nk

warnings.filterwarnings("ignore", "channels that are dead")
CLEAN = nk.Clean(band=(0.008, 0.08))
MODELS = {
    "PCA": nk.PCA(rank=12),
    "autoencoder": nk.Autoencoder(latent=12),
    "Koopman": nk.KoopmanAutoencoder(latent=12),
}


def agreement(table, model, part, level="person", source="output"):
    rows = table[
        (table[["model", "part", "level", "source"]] == [model, part, level, source]).all(axis=1)
    ]
    return f"{rows['fc'].mean():.3f}"


reading = {"dt": 2, "time_axis": 1, "run_length": 128}
raw = {
    name: nk.read(DATA / "stroke/data_stroke.mat", variable=f"example_data_{name}", **reading)
    for name in ("control", "stroke")
}
stroke = {name: CLEAN.apply(each) for name, each in raw.items()}
regions = nk.regions_by_channel(
    nk.read_regions(DATA / "stroke/schaefer200_centroids.csv"), None, 235
)
pairs = nk.homotopic_pairs(regions[list("xyz")])

alone = nk.fc_agreement(MODELS, raw, train=700 / 896, clean=CLEAN)
show(
    "FC agreement, each person alone: 700 frames, then 196",
    [
        ("autoencoder, training", agreement(alone, "autoencoder", "training"), "0.985"),
        ("autoencoder, held out", agreement(alone, "autoencoder", "held_out"), "0.421"),
        ("the data's own two parts", agreement(alone, "data", "held_out"), "0.563"),
        ("Koopman, training", agreement(alone, "Koopman", "training"), "0.932"),
        ("PCA, training: no dynamics are needed", agreement(alone, "PCA", "training"), "0.979"),
        (
            "Koopman driven by noise, held out",
            agreement(alone, "Koopman", "held_out", source="simulation"),
            "not given",
        ),
    ],
)

rows, gaps = [], {}
for name, estimator in MODELS.items():
    for pooling in ("full", "partial"):
        table = nk.fc_agreement(
            {name: nk.Cohort(estimator, pooling)}, stroke, train=0.98, pairs=pairs
        )
        own = table.query("level == 'person' and part == 'training'")
        for (model, source), both in own.groupby(["model", "source"]):
            label = "the data" if model == "data" else f"{name}, {pooling}, {source}"
            gaps[label] = both["homotopic_fc"].to_numpy()
said = {"the data": "clear", "autoencoder, full, output": "kept", "Koopman, full, output": "lost"}
for label, (control, patient) in gaps.items():
    share = (control - patient) / -np.diff(gaps["the data"]).item()
    rows.append((label, f"{control:.2f} {patient:.2f} {share:4.0%}", said.get(label, "")))
show("Homotopic FC of the control and the patient, and the share of their gap", rows)

control, components = stroke["control"], nk.PCA(rank=0.95).fit(list(stroke.values()))
steps = {"12": nk.DMD(rank=12), "network": nk.NeuralFlow(rank=12)}
scores = nk.evaluate(steps, raw["control"], horizon=1, clean=CLEAN).set_index("model")
latent = nk.Recording(
    nk.PCA(rank=12).fit(control).encode(control), 2, run_starts=control.run_starts
)
within = nk.evaluate({"step": nk.DMD(rank=None)}, latent, horizon=1, prefiltered=CLEAN.band).iloc[0]
show(
    "Principal components",
    [
        ("components for 95% of the variance", components.latent, "178"),
        ("R² of a linear step on 12, within them", f"{within['r2']:.3f}", "0.834"),
        ("the same for filtered white noise", f"{within['r2_null']:.3f}", "not given"),
        ("R² of that step, in the regions", f"{scores['r2']['12']:.3f}", "not given"),
        ("R² of a network on 12, in the regions", f"{scores['r2']['network']:.3f}", "did not work"),
    ],
)

children = {
    path.parent.name: nk.Clean().apply(nk.read(path, dt=2.5, time_axis=1))
    for path in sorted(DATA.glob("adhd/sub-*/timeseries_aal.csv"))
}
pooled = nk.fc_agreement(MODELS, children, split="people", train=0.8)
show(
    "FC agreement of one model for 80% of the children",
    [
        (
            "autoencoder, group, training",
            agreement(pooled, "autoencoder", "training", "group"),
            "0.919",
        ),
        (
            "autoencoder, group, new people",
            agreement(pooled, "autoencoder", "held_out", "group"),
            "0.910",
        ),
        ("Koopman, group, training", agreement(pooled, "Koopman", "training", "group"), "0.809"),
        ("Koopman, group, new people", agreement(pooled, "Koopman", "held_out", "group"), "0.789"),
        ("autoencoder, by person", agreement(pooled, "autoencoder", "training"), "0.712"),
    ],
)
cohorts = {each: nk.Cohort(nk.DMD(rank=12), each) for each in ("none", "full", "partial")}
poolings = nk.fc_agreement({**cohorts, "Koopman, partial": nk.Cohort(MODELS["Koopman"])}, children)
held_out = poolings.query(
    "level == 'person' and part == 'held_out' and source == 'output' and model != 'data'"
)
print("\nPooling, with the last 30% of each scan held out")
print(held_out.groupby("model")[["r2", "fc"]].mean().round(3))

models = nk.Cohort(MODELS["Koopman"]).fit(children)
diagnosis = pd.read_csv(DATA / "adhd/phenotypic_training.csv").set_index("Subj")["DX"]
modes = pd.concat(
    models.modes_of(models.unshrunk(models[name], each)).assign(
        participant_id=name, DX=diagnosis[name]
    )
    for name, each in children.items()
)
by_mode = modes.pivot(index=["participant_id", "DX"], columns="mode", values="growth_rate")
tests = nk.compare(by_mode.reset_index(), group="DX", features=list(by_mode))
show(
    "Eigenvalues by group",
    [
        ("independent values", len(by_mode), "168,000"),
        ("least corrected p over the modes", f"{tests['p_corrected'].min():.2f}", "below 0.001"),
    ],
)

sweep = nk.sweep(MODELS["Koopman"], list(stroke.values()), {"latent": [2, 6, 12, 24, 48]}, seeds=2)
layout = "brain brain brain networks;sweep variance rates fc"
figure, axes = plt.subplot_mosaic(
    [row.split() for row in layout.split(";")], figsize=(16, 7), layout="constrained"
)
group = nk.Cohort(nk.DMD(rank=12)).fit(stroke).group
nk.plot.networks(group.spectrum, 0, regions["network"], ax=axes["networks"])
nk.plot.elbow(sweep, ax=axes["sweep"]).set_title("latent size (the thesis finds 12)")
nk.plot.explained_variance(components, ax=axes["variance"])
nk.plot.distributions(modes, "growth_rate", by="DX", ax=axes["rates"]).set_title(
    "the children's modes"
)
nk.plot.fc_agreement(poolings, ax=axes["fc"]).set_title("the children's held-out FC")
nk.plot.brain_mode(group.spectrum, 0, regions, ax=axes["brain"])
save(figure, __file__)

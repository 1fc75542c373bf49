"""What the examples share: our figures beside the source's, and where data and plots are."""

import os
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("NEUROKOOP_DATA", Path(__file__).parents[2] / "shared" / "data"))


def show(title, rows, source="thesis"):
    print(f"\n{title}\n{'':44}{'neurokoop':>16}   {source}")
    for name, ours, theirs in rows:
        print(f"{name:44}{ours:>16}   {theirs}")


def forecast_mse(model, recording, horizon):
    """From the start of each trajectory."""
    runs = recording.values.reshape(len(recording.runs), -1, recording.n_channels)
    known = model.history_length
    return np.mean((model.forecast(runs[:, :known], horizon) - runs[:, known:][:, :horizon]) ** 2)


def save(figure, script):
    path = Path(script).parent / "figures" / f"{Path(script).stem}.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=120)
    print(f"Wrote {path}")

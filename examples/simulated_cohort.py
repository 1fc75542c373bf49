"""
A cohort of the thesis's size
=============================

96 patients with planted lesions and 27 controls, each 896 frames of 234 regions.

It takes about a minute, and needs no data. Arguments after the script's name go to the study, such
as ``--model koopman-autoencoder --latent 12``.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import neurokoop as nk

OUT = Path(__file__).parent / "figures" / "simulated_cohort"
GROUPS = ["control"] * 27 + ["patient"] * 96


def write_cohort(folder):
    random = np.random.default_rng(0)
    people = pd.DataFrame({"participant_id": [f"sub-{at:03}" for at in range(len(GROUPS))]})
    people["group"], people["file"] = GROUPS, people["participant_id"] + ".npy"
    for seed, person in people.iterrows():
        recording = nk.systems.simulate(
            "hopf-network",
            trajectories=7,
            steps=128,
            seed=seed,
            regions=234,
            modules=7,
            a=random.normal(-0.02, 0.003),
            lesion=random.uniform(0.2, 1) * (person["group"] == "patient"),
            lesion_extent=random.uniform(0.1, 0.5),
        )
        np.save(folder / person["file"], recording.values)
    people.to_csv(folder / "participants.csv", index=False)
    regions = pd.DataFrame(recording.positions, columns=list("xyz"))
    regions["network"] = [f"module {name.split('_')[1]}" for name in recording.channels]
    regions.to_csv(folder / "regions.csv", index=False)


def timed(command):
    """Seconds, and the most gigabytes that the command's processes held together."""
    start, peak, process = time.perf_counter(), 0, psutil.Popen(command)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1e9


with tempfile.TemporaryDirectory() as name:
    write_cohort(folder := Path(name))
    command = [sys.executable, "-m", "neurokoop", "study", "--out", OUT, "--group", "group"]
    command += ["--participants", folder / "participants.csv", "--regions", folder / "regions.csv"]
    command += ["--dt", "2", "--time-axis", "0", "--run-length", "128", "--band", "0.008", "0.08"]
    seconds, gigabytes = timed(command + sys.argv[1:])
print(f"The study took {seconds:.0f} s and {gigabytes:.2f} GB.")

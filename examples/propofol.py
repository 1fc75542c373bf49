"""
Awake against sedated
=====================

A study within eight people (OpenNeuro ds003171, in Shen's 268 regions).

It needs ``propofol_fmri/`` in ``$NEUROKOOP_DATA``: a ``.npy`` file for each scan, as parcellated
in github.com/MianzhiHu/Propofol, and ``shen268_coords.csv``.
"""

import tempfile
from pathlib import Path

import pandas as pd
from beside import DATA

import neurokoop as nk

OUT = Path(__file__).parent / "figures" / "propofol"
files = sorted((DATA / "propofol_fmri").glob("*.npy"))
scans = pd.DataFrame(
    {
        "participant_id": [path.name.split("_")[0] for path in files],
        "state": ["awake" if "rest_01" in path.name else "sedated" for path in files],
        "file": [path.resolve() for path in files],
    }
)
with tempfile.TemporaryDirectory() as folder:
    scans.to_csv(table := Path(folder) / "scans.csv", index=False)
    study = nk.Study(
        participants=table,
        group="state",
        regions=DATA / "propofol_fmri" / "shen268_coords.csv",
        reading={"dt": 2, "time_axis": 1},
    )
    findings = nk.run_study(study, OUT)

columns = ["feature", "effect", "effect_size", "p", "p_corrected", "n"]
print(findings.tests[columns].round(3).to_string(index=False))
print(findings.classification.round(3).to_string(index=False))
print(f"{findings.recordings['censored'].sum()} zeroed frames were censored.")
print(f"{len(findings.lost_channels)} regions are dead in some scan.")
print(f"Report: {OUT / 'report.html'}")

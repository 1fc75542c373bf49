"""A simulated cohort with a known difference, written as ordinary files."""

from pathlib import Path

import numpy as np
import pandas as pd

from .. import progress
from ..io.delimited import write_table
from ..io.read import Reading
from ..models.linear.dmd import DMD
from ..models.linear.mori_zwanzig import MoriZwanzig
from ..models.linear.var import VAR
from ..systems import simulate
from . import folder
from .settings import Study

PLANTED = (
    "Patients were given a lesion that damps the left hemisphere and weakens its links "
    "to the right, so their timescales should be shorter and their forecasts poorer."
)
_PEOPLE_PER_GROUP, _FRAMES, _DT = 20, 300, 2.0


def demo_study(data: Path, seed: int = 0) -> Study:
    """Write the cohort to the folder ``data``, and give the study that compares its groups."""
    random = np.random.default_rng(seed)
    groups = ["control", "patient"] * _PEOPLE_PER_GROUP
    people = pd.DataFrame(
        {
            "participant_id": [f"sub-{number:02}" for number in range(1, len(groups) + 1)],
            "group": groups,
            "age": random.integers(45, 80, len(groups)),
        }
    )
    names = [f"{person}_timeseries.tsv" for person in people["participant_id"]]
    with folder.staged(data, "demo") as stage:
        write_table(people, stage / "participants.tsv")
        for name, group in progress.tracked(
            "Simulating", zip(names, groups, strict=True), len(names)
        ):
            recording = simulate(
                "hopf-network",
                steps=_FRAMES,
                seed=int(random.integers(2**32)),
                dt=_DT,
                a=random.normal(-0.02, 0.003),
                lesion=random.uniform(0.6, 1) * (group == "patient"),
                lesion_extent=1.0,
            )
            write_table(
                pd.DataFrame(recording.values.round(5), columns=recording.channels), stage / name
            )
    return Study(
        files=tuple(data / name for name in names),
        participants=data / "participants.tsv",
        group="group",
        covariates=("age",),
        reading=Reading(dt=_DT),
        # One sample of a Hopf network's real part hides its rotation, which takes VAR to see.
        models={"var": VAR(lags=3, shrink=0), "dmd": DMD(), "mori-zwanzig": MoriZwanzig(memory=3)},
        seed=seed,
    )

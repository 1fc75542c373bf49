"""The command that writes simulated systems."""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from cyclopts import Parameter

from .. import systems
from ..atomic import replacing
from ..io.delimited import write_table
from .flags import parsed


def simulate(
    name: Annotated[str, Parameter(help=f"One of: {', '.join(systems.SYSTEMS)}.")],
    /,
    *,
    out: Path,
    steps: int = 1000,
    trajectories: int = 1,
    seed: int = 0,
    **parameters: Annotated[str, Parameter(allow_leading_hyphen=True)],
) -> None:
    """Write a simulated system to a file.

    Parameters
    ----------
    out
        A .tsv or .csv table, whose time column starts again with each trajectory; or a .npy
        array of (time, channel).
    steps
        Samples in each trajectory.
    trajectories
        How many, each from its own start.
    seed
        Draws the starts and the noise.
    parameters
        The system's own, such as --dt 0.02 or --omega 1,2.5.
    """
    if out.suffix not in (".tsv", ".csv", ".txt", ".npy"):
        raise ValueError(f"{out}: give --out a name that ends in .tsv, .csv, .txt or .npy")
    own = {key.replace("-", "_"): parsed(value) for key, value in parameters.items()}
    recording = systems.simulate(name, trajectories=trajectories, steps=steps, seed=seed, **own)
    how = ""
    if out.suffix == ".npy":
        with replacing(out) as temporary:
            np.save(temporary, recording.values)
        how = f"; read it with --dt {recording.dt:g} --time-axis 0 --run-length {steps}"
    else:
        names = recording.channels or [f"x{number + 1}" for number in range(recording.n_channels)]
        table = pd.DataFrame(recording.values, columns=names)
        table.insert(0, "time_s", np.tile(np.arange(steps) * recording.dt, trajectories).round(12))
        write_table(table, out)
    print(f"Wrote {recording!r} to {out}{how}")

"""Many people, and a recording larger than the memory that its fit takes.

Usage: scale.py [people | recording] [FOLDER]. It writes up to 8 GB there, or in a temporary one.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import command, header, row, series

FRAMES, REGIONS = 896, 234


def cohort(folder, people):
    """The arguments of a study of that many people."""
    names = [f"sub-{number:04}.npy" for number in range(people)]
    for seed, name in enumerate(names):
        if not (folder / name).exists():
            np.save(folder / name, series(FRAMES, REGIONS, seed).astype("float32"))
    table = pd.DataFrame({"participant_id": names, "file": names})
    table.assign(group=table.index % 2).to_csv(path := folder / f"{people}.csv", index=False)
    return ["study", "--participants", path, "--group", "group", "--dt", 2, "--time-axis", 0]


def people(folder):
    header("people", "jobs", "seconds", "largest process (GB)", "all processes (GB)")
    for count, jobs in ((123, 2), (1230, 2), (1230, 1)):
        with tempfile.TemporaryDirectory(dir=folder) as out:
            run = command(*cohort(folder, count), "--jobs", jobs, "--out", out)
        row(
            count,
            jobs,
            f"{run.seconds:.0f}",
            f"{run.largest / 1e9:.2f}",
            f"{run.together / 1e9:.2f}",
        )


def recording(folder):
    header("8 GB of", "model", "seconds", "memory (GB)")
    for samples, channels, dtype, time_axis in (
        (15_625_000, 64, "float64", 0),
        (62_500_000, 32, "float32", 1),
    ):
        piece = series(samples // 1000, channels).astype(dtype)
        shape, path = (samples, channels)[:: -1 if time_axis else 1], folder / "long.npy"
        values = np.lib.format.open_memmap(path, "w+", dtype, shape)
        for start in range(0, samples, len(piece)):
            (values.T if time_axis else values)[start : start + len(piece)] = piece
        del values
        for model in (["dmd"], ["var", "--lags", 4, "--rank", 16]):
            run = command("fit", path, "--dt", 0.001, "--time-axis", time_axis, "--model", *model)
            name = f"{shape[0]:,} x {shape[1]:,} {dtype}"
            row(name, " ".join(map(str, model)), f"{run.seconds:.0f}", f"{run.largest / 1e9:.2f}")
        path.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (people, recording):
            if part.__name__ in (sys.argv[1:2] or [part.__name__]):
                part(Path(sys.argv[2] if sys.argv[2:] else scratch))

import numpy as np
import pandas as pd
import pytest

import neurokoop as nk

ELECTRODES = ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "P3", "P4", "O1", "O2"]


def table(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def test_recovery_over_visits_with_a_score_motion_and_scalp_maps(run, tmp_path):
    rows, random = [], np.random.default_rng(0)
    for number in range(16):
        for visit in (1, 2):
            patient = number % 2
            recording = nk.systems.simulate(
                "hopf-network", steps=400, seed=2 * number + visit, regions=10, modules=1,
                lesion=patient * (visit == 1), lesion_extent=1,
            )  # fmt: skip
            names = ELECTRODES[::2] + ELECTRODES[1::2]
            frame = pd.DataFrame(recording.values, columns=names)
            frame.sample(frac=1, axis=1, random_state=number).to_csv(
                tmp_path / f"{number}_{visit}.csv", index=False
            )
            rows.append((number, f"{number}_{visit}.csv", "cp"[patient], visit, *random.random(2)))
    columns = ["participant_id", "file", "group", "visit", "score", "mean_motion"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "scans.csv", index=False)
    design = "--group group --session visit --predictor score --motion mean_motion"
    design += " --dt 2 --model dmd pca --rank 4"
    status, out, _ = run(
        "study",
        "--participants",
        tmp_path / "scans.csv",
        *design.split(),
        "--out",
        tmp_path / "out",
    )
    assert status == 0
    assert "changes differently between groups" in " ".join(out.split())
    tests = table(tmp_path / "out", "tests").set_index(["feature", "kind"])
    assert tests["p_corrected"]["data.homotopic_fc", "change"] < 0.01
    assert tests["p_corrected"]["data.homotopic_fc", "slope"] > 0.05
    assert tests["n"].eq(16).all()
    assert set(table(tmp_path / "out", "checks")["against"]) == {"motion"}
    group = nk.load(tmp_path / "out" / "models" / "group_dmd.zip")
    assert np.allclose(
        nk.load(tmp_path / "out" / "models" / "3_1_dmd.zip").spectrum.modes, group.spectrum.modes
    )
    assert np.allclose(
        table(tmp_path / "out", "group_modes")["power"], group.spectrum.to_frame()["power"]
    )
    assert set(table(tmp_path / "out", "connectivity")["split"]) == {"time", "people"}


@pytest.mark.parametrize("pooling", ["none", "full"])
def test_the_other_poolings_run(pooling, run, tmp_path):
    for seed in range(4):
        np.save(
            tmp_path / f"{seed}.npy",
            nk.systems.simulate("hopf-network", steps=150, seed=seed, regions=8).values,
        )
    options = [
        "--dt",
        2,
        "--time-axis",
        0,
        "--pooling",
        pooling,
        "--rank",
        4,
        "--out",
        tmp_path / "out",
    ]
    assert run("study", *tmp_path.glob("*.npy"), *options)[0] == 0
    distinct = table(tmp_path / "out", "features").query("model == 'dmd'")["timescale_s"].nunique()
    assert distinct == {"none": 4, "full": 1}[pooling]


def test_the_propofol_study_is_paired_censored_and_pooled(real_data, run, tmp_path):
    files = sorted((real_data / "propofol_fmri").glob("*.npy"))
    people = {
        "participant_id": [path.name[:4] for path in files],
        "file": files,
        "state": ["awake" if "rest_01" in path.name else "sedated" for path in files],
    }
    pd.DataFrame(people).to_csv(tmp_path / "scans.csv", index=False)
    options = [
        "--dt",
        2,
        "--time-axis",
        1,
        "--regions",
        real_data / "propofol_fmri" / "shen268_coords.csv",
    ]
    status, out, _ = run(
        "study",
        "--participants",
        tmp_path / "scans.csv",
        "--group",
        "state",
        *options,
        "--out",
        tmp_path / "out",
    )
    assert status == 0
    assert table(tmp_path / "out", "tests")["n"].eq(8).all()
    recordings, arrays = table(tmp_path / "out", "recordings"), [np.load(path) for path in files]
    assert recordings["censored"].tolist() == [
        (np.nan_to_num(each) == 0).all(axis=0).sum() for each in arrays
    ]
    dead = np.any([~(np.nan_to_num(each).std(axis=1) > 0) for each in arrays], axis=0)
    assert nk.load(tmp_path / "out" / "models" / "group_dmd.zip").dead_channels == tuple(
        np.flatnonzero(dead)
    )
    assert f"leave out {dead.sum()} channels" in out

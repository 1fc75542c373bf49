import numpy as np
import pandas as pd
import pytest
from known import DT, mixed, states
from numpy.testing import assert_allclose

import neurokoop as nk
from neurokoop.analysis.sweep import elbow_of

VALUES = mixed(states(600, noise=0.3), 12) + 0.3 * np.random.default_rng(1).standard_normal(
    (600, 12)
)
RECORDING = nk.Recording(VALUES, DT)


def test_a_row_is_what_a_single_fit_scores():
    table = nk.sweep(nk.VAR(2, shrink=0), RECORDING, {"rank": [2, 4], "lags": [1, 2]}, horizon=3)
    assert table[["rank", "lags"]].to_numpy().tolist() == [[2, 1], [2, 2], [4, 1], [4, 2]]
    scores = nk.evaluate({"var": nk.VAR(2, rank=4, shrink=0)}, RECORDING, horizon=3, null_draws=0)
    assert table["mse"][3] == pytest.approx(scores.query("model == 'var'")["mse"].mean())


def test_an_embedding_is_scored_by_reconstruction_and_the_elbow_is_the_true_size():
    table = nk.sweep(nk.PCA(), RECORDING, {"rank": range(1, 12)})
    assert_allclose(table["mse"], table["reconstruction_mse"])
    assert elbow_of(table[:9], "rank") == 4


def test_the_command_sweeps_networks_over_seeds(run, tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    flags = ["--grid", "latent=2,4", "--seeds", 2, "--steps", 50, "--finish", 0, "--hidden", 8]
    status, _, _ = run(
        "sweep", tmp_path / "x.npy", "--dt", DT, "--time-axis", 0, *flags, "--out", tmp_path
    )
    table = pd.read_csv(tmp_path / "sweep.tsv", sep="\t")
    assert (status, table["latent"].tolist(), table["seed"].tolist()) == (
        0,
        [2, 2, 4, 4],
        [0, 1, 0, 1],
    )
    assert table["mse"][2:].max() < table["mse"][:2].min()
    assert (tmp_path / "elbow.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("grid", "message"), [({"rank": 3}, "list of values"), ({"latent": [2]}, "no setting")]
)
def test_mistakes_are_explained(grid, message):
    with pytest.raises(ValueError, match=message):
        nk.sweep(nk.DMD(), RECORDING, grid)

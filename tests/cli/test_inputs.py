"""DMD with control, from tables."""

import numpy as np
import pandas as pd
import pytest
from known import STEP
from numpy.testing import assert_allclose

import neurokoop as nk

CONTROL = np.arange(8.0).reshape(4, 2)
OPTIONS = ["--dt", 1, "--model", "dmd", "--rank", "none"]


@pytest.fixture
def driven(tmp_path):
    """The whole path, of which the files hold the first 100 samples."""
    inputs, path = np.random.default_rng(0).standard_normal((105, 2)), np.zeros((105, 4))
    for t in range(104):
        path[t + 1] = STEP @ path[t] + CONTROL @ inputs[t]
    table = pd.DataFrame(np.hstack([path, inputs]), columns=[*"abcd", "light", "tone"])
    table.iloc[:100].to_csv(tmp_path / "both.csv", index=False)
    table.iloc[:100, :4].to_csv(tmp_path / "state.csv", index=False)
    table.iloc[:100, 4:].to_csv(tmp_path / "inputs.csv", index=False)
    return table


@pytest.mark.parametrize("rows", [slice(None), slice(99, 104)])
def test_a_table_of_inputs_drives_the_fit_and_the_forecast(rows, driven, tmp_path, run):
    state, model, out = (tmp_path / name for name in ("state.csv", "m.zip", "out.csv"))
    assert run("fit", state, "--inputs", tmp_path / "inputs.csv", *OPTIONS, "--out", model)[0] == 0
    assert_allclose(nk.load(model).control, CONTROL, atol=1e-8)
    driven.iloc[rows][["tone", "light"]].to_csv(planned := tmp_path / "planned.csv", index=False)
    assert run("forecast", model, state, "--horizon", 5, "--inputs", planned, "--out", out)[0] == 0
    assert_allclose(pd.read_csv(out).iloc[:, 1:], driven.iloc[100:, :4], atol=1e-7)
    assert (
        "give 9, of which" in run("forecast", model, state, "--horizon", 9, "--inputs", planned)[2]
    )
    assert "--inputs" in run("forecast", model, state, "--horizon", 5)[2]


def test_inputs_may_be_columns_of_the_recordings_own_table(driven, tmp_path):
    recording = nk.read(tmp_path / "both.csv", dt=1, input_channels=["light", "tone"])
    assert recording.channels == tuple("abcd")
    assert_allclose(recording.inputs, driven.iloc[:100, 4:])
    with pytest.raises(ValueError, match="105 for 100"):
        nk.read(tmp_path / "state.csv", dt=1, inputs=driven[["light"]])


def test_inspect_says_what_it_understood_and_what_it_still_needs(driven, tmp_path, run):
    status, out, err = run("inspect", tmp_path / "both.csv", "--input-channels", "tone")
    lines = dict(map(str.strip, line.split(":", 1)) for line in out.splitlines())
    assert (lines["samples"], lines["inputs"], lines["time step"]) == (
        "100",
        "tone",
        "still needed",
    )
    assert (status, "--dt" in err) == (2, True)

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from known import noisy
from numpy.testing import assert_allclose

import neurokoop as nk

READING = ["--dt", 2, "--time-axis", 0]


@pytest.fixture
def file(tmp_path):
    values = np.c_[noisy(), np.zeros(400)]
    values[[5, 6]] = 0
    np.save(tmp_path / "x.npy", values)
    return tmp_path / "x.npy"


def test_inspect_says_what_was_read(run, file):
    status, out, _ = run("inspect", file, *READING, "--run-length", 100)
    lines = {
        label: text.strip() for label, _, text in (line.partition(":") for line in out.splitlines())
    }
    assert status == 0
    assert lines["samples"] == "400"
    assert lines["runs"] == "4 (of 100 samples)"
    assert lines["censored samples"] == "2"
    assert lines["dead channels"] == "1 (counting from 0: 4)"


def test_a_forecast_cleans_as_the_fit_did(run, file, tmp_path):
    model, table = tmp_path / "new" / "model.zip", tmp_path / "future.tsv"
    flags = ["--model", "var", "--lags", 2, "--rank", "none", "--shrink", 0, "--band", 0.01, 0.1]
    status, out, _ = run("fit", file, *READING, *flags, "--out", model)
    assert (status, "frequency_hz" in out) == (0, True)
    assert run("forecast", model, file, "--time-axis", 0, "--horizon", 7, "--out", table)[0] == 0
    cleaned = nk.Clean((0.01, 0.1)).apply(nk.read(file, dt=2, time_axis=0))
    expected = nk.VAR(2, rank=None, shrink=0).fit(cleaned).forecast(cleaned, 7)
    assert_allclose(nk.read(table).values, expected, atol=1e-12)


def test_evaluate_gives_pythons_table(run, file, tmp_path):
    flags = ["--model", "dmd", "var", "--lags", 2, "--rank", 3, "--horizon", 2]
    assert run("evaluate", file, *READING, *flags, "--out", tmp_path / "scores.csv")[0] == 0
    estimators = {"dmd": nk.DMD(rank=3), "var": nk.VAR(2, rank=3)}
    expected = nk.evaluate(estimators, nk.read(file, dt=2, time_axis=0), horizon=2)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scores.csv"), expected)


def test_a_simulated_file_reads_back_with_no_flags(run, tmp_path):
    flags = ["--steps", 30, "--trajectories", 4, "--seed", 3, "--a", "-0.05,2.1", "--omega", "2,1"]
    assert run("simulate", "hopf", *flags, "--out", tmp_path / "hopf.tsv")[0] == 0
    expected = nk.systems.simulate(
        "hopf", trajectories=4, steps=30, seed=3, a=(-0.05, 2.1), omega=(2, 1)
    )
    recording = nk.read(tmp_path / "hopf.tsv")
    assert (recording.dt, recording.run_starts) == (expected.dt, expected.run_starts)
    assert_allclose(recording.values, expected.values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "absent.csv"], "absent.csv: no such file"),
        (["inspect", "FILE", "--time-axis", 0], "x.npy: dt is missing"),
        (["inspect", "FILE", "--dt", 2], "--time-axis"),
        (["inspect", "FILE", "--dt", -1], "not a time step"),
        (["fit", "FILE", *READING], "--model"),
        (["fit", "FILE", *READING, "--model", "var"], "lags is required"),
        (["fit", "FILE", *READING, "--model", "dmd", "--rank", 9], "x.npy: rank=9"),
        (["fit", "FILE", *READING, "--model", "dmd", "--lags", 2], "it belongs to var"),
        (["fit", "FILE", *READING, "--model", "dmd", "--out", "FILE"], "is an input"),
        (["forecast", "FILE", "FILE", "--horizon", 1], "not a neurokoop model"),
        (["evaluate", "FILE", *READING, "--horizon", 500], "lower the horizon"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(run, file, arguments, message):
    before = file.read_bytes()
    status, _, err = run(*(file if each == "FILE" else each for each in arguments))
    assert status == 2
    assert message in err
    assert file.read_bytes() == before


def test_an_autoencoder_is_fitted_to_the_stroke_recording(run, real_data, tmp_path):
    status, _, _ = run(
        *(
            "fit",
            real_data / "stroke" / "data_stroke.mat",
            "--variable",
            "example_data_stroke",
            "--dt",
            2,
        ),
        *("--time-axis", 1, "--run-length", 128, "--band", 0.008, 0.08),
        *("--model", "koopman-autoencoder", "--latent", 12, "--out", tmp_path / "model.zip"),
    )
    assert status == 0
    assert nk.load(tmp_path / "model.zip").spectrum.modes.shape == (235, 12)


def test_heavy_libraries_load_only_when_used():
    code = (
        "import sys, neurokoop; neurokoop.DMD(); neurokoop.KoopmanAutoencoder(latent=2);"
        "neurokoop.load;"
        "print([name for name in ('jax', 'matplotlib', 'pandas', 'scipy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"

import numpy as np
import pandas as pd
import pytest
from known import noisy
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import neurokoop as nk

READ = ["--dt", 0.01, "--time-axis", 0]


def rhythm(hertz, samples, seed):
    poles = [1, -1.9 * np.cos(2 * np.pi * hertz * 0.01), 0.95**2]
    return lfilter([1], poles, np.random.default_rng(seed).standard_normal(samples))


@pytest.fixture
def sleeper(tmp_path):
    """A minute at 20 Hz, then one at 3 Hz."""

    def write(name="eeg.npy", seed=0):
        np.save(tmp_path / name, np.r_[rhythm(20, 6000, seed), rhythm(3, 6000, 99 + seed)])
        return tmp_path / name

    (tmp_path / "events.tsv").write_text(
        "onset\tduration\ttrial_type\n0\t60\tawake\n60\t60\t<b>asleep\n"
    )
    return write


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("dmd --noise sensor", nk.DMD(noise="sensor")),
        ("edmd --lift polynomial:2", nk.EDMD(nk.Polynomial(2))),
        ("edmd --lift radial:9 --rank 6", nk.EDMD(nk.RadialBasis(9), 6)),
        ("hankel-dmd --delays 4", nk.HankelDMD(4)),
        ("havok --delays 4 --rank 5", nk.HAVOK(4, 5)),
        ("nlsa --delays 4 --modes 6 --neighbors 30", nk.NLSA(4, 6, 30)),
        ("mori-zwanzig --memory auto --resolved 0 2", nk.MoriZwanzig("auto", resolved=(0, 2))),
    ],
    ids=str,
)
def test_each_model_is_fitted_saved_and_forecast(flags, estimator, run, tmp_path):
    data, model, table = (tmp_path / name for name in ("x.npy", "m.zip", "f.tsv"))
    np.save(data, noisy())
    status, out, _ = run(
        "fit", data, *READ, "--model", *flags.split(), "--level", 0.9, "--out", model
    )
    assert (status, "timescale_high_s" in out) == (0, True)
    assert (
        run("forecast", model, data, *READ, "--horizon", 3, "--level", 0.9, "--out", table)[0] == 0
    )
    found = pd.read_csv(table, sep="\t")
    expected = estimator.fit(nk.Recording(noisy(), 0.01)).forecast(noisy(), 3)
    assert_allclose(found[list("0123")], expected, atol=1e-9)
    assert (found["0_low"] < found["0"]).all() and (found["0"] < found["0_high"]).all()


def test_events_give_a_model_and_scores_for_each_condition(sleeper, run, tmp_path):
    shared = [sleeper(), *READ, "--model", "var", "--lags", 2, "--events", tmp_path / "events.tsv"]
    assert run("fit", *shared, "--out", tmp_path / "m.zip")[0] == 0
    for name, hertz in [("m_awake.zip", 20), ("m__b_asleep.zip", 3)]:
        modes = nk.load(tmp_path / name).spectrum.to_frame()
        assert modes["frequency_hz"][0] == pytest.approx(hertz, rel=0.05)
    assert run("evaluate", *shared, "--horizon", 1, "--out", tmp_path / "s.tsv")[0] == 0
    assert set(pd.read_csv(tmp_path / "s.tsv", sep="\t")["condition"]) == {"awake", "<b>asleep"}


def test_events_drive_a_model_and_its_forecast(run, tmp_path):
    data, model, events, table = (tmp_path / name for name in ("x.npy", "m.zip", "e.csv", "f.csv"))
    inputs = np.arange(110) % 13 == 11
    pd.DataFrame({"onset": np.flatnonzero(inputs) * 0.01}).to_csv(events, index=False)
    truth = 4 + lfilter([0, 2], [1, -0.8], inputs)
    np.save(data, truth[:100])
    as_inputs = ["--events", events, "--events-as", "inputs"]
    assert run("fit", data, *READ, "--model", "dmd", *as_inputs, "--out", model)[0] == 0
    status, _, error = run("forecast", model, data, "--horizon", 10)
    assert (status, "--events" in error) == (2, True)
    assert run("forecast", model, data, "--horizon", 10, "--events", events, "--out", table)[0] == 0
    assert_allclose(pd.read_csv(table)["0"], truth[100:], atol=1e-8)


def test_a_forecast_repeats_resampling_and_the_spectrogram(sleeper, run, tmp_path):
    data, model, table = sleeper(), tmp_path / "m.zip", tmp_path / "f.csv"
    steps = ["--resample-hz", 50, "--notch-hz", 45, "--spectrogram", 1, 0.2, 2, 6]
    assert run("fit", data, *READ, "--model", "dmd", *steps, "--out", model)[0] == 0
    assert run("forecast", model, data, "--horizon", 2, "--out", table)[0] == 0
    found = pd.read_csv(table)
    assert list(found) == ["time_s", "2 Hz", "3 Hz", "4 Hz", "5 Hz", "6 Hz"]
    assert_allclose(found["time_s"], [119.7, 119.9])


def test_track_writes_a_table_and_a_report(sleeper, run, tmp_path):
    dose = pd.DataFrame({"time_s": np.arange(120), "<i>dose": np.arange(120) // 60, "note": "x"})
    dose.to_csv(tmp_path / "dose.csv", index=False)
    extras = ["--overlay", tmp_path / "dose.csv", "--events", tmp_path / "events.tsv"]
    model = ["--model", "var", "--lags", 4, "--window-s", 8]
    assert run("track", sleeper(), *READ, *model, *extras, "--out", tmp_path / "out")[0] == 0
    table = pd.read_csv(tmp_path / "out" / "track.tsv", sep="\t")
    assert table.loc[table["condition"].isna(), "time_s"].tolist() == [60]
    medians = table.groupby("condition")["dominant_frequency_hz"].median()
    assert_allclose(medians[["awake", "<b>asleep"]], [20, 3], rtol=0.1)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "follows &lt;i&gt;dose" in page
    assert "<i>" not in page and "<b>" not in page


def test_a_study_compares_windows_between_conditions_within_people(sleeper, run, tmp_path):
    files = [sleeper(f"sub-{seed}.npy", seed) for seed in range(8)]
    design = ["--events", tmp_path / "events.tsv", "--group", "condition", "--reference", "awake"]
    model = ["--model", "var", "--lags", 4, "--window-s", 10]
    assert run("study", *files, *READ, *design, *model, "--out", tmp_path / "a")[0] == 0
    tests = pd.read_csv(tmp_path / "a" / "tests.tsv", sep="\t").set_index("feature")
    row = tests.loc["var.dominant_frequency_hz"]
    assert (row["effect"], row["n"]) == (pytest.approx(-17, abs=0.5), 8)
    assert row["p_corrected"] < 0.05
    assert len(pd.read_csv(tmp_path / "a" / "windows.tsv", sep="\t")) == 8 * 2 * 11
    assert run("study", "--config", tmp_path / "a" / "study.toml", "--out", tmp_path / "b")[0] == 0
    assert (tmp_path / "a" / "tests.tsv").read_text() == (tmp_path / "b" / "tests.tsv").read_text()

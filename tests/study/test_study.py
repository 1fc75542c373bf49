import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import neurokoop as nk

TABLES = ["recordings", "modes", "scores", "features", "kernels", "tests"]


def table(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t", dtype={"participant_id": str})


@pytest.fixture
def cohort(tmp_path):
    """Twelve people in two groups, of whom the second is slower; and the command's arguments."""
    (data := tmp_path / "data").mkdir()
    rows = ["ID;Group;Age"]
    for number in range(1, 13):
        noise = np.random.default_rng(number).standard_normal((150, 4))
        values = signal.lfilter([1], [1, -0.8 if number % 2 else -0.4], noise, axis=0)
        pd.DataFrame(values, columns=list("abcd")).to_csv(
            data / f"sub-{number:02}.csv", index=False
        )
        group = ("fast", "slow")[number % 2]
        rows.append(f" {number} ;{group.upper() if number > 10 else group} ;{20 + number % 5},5")
    (data / "people.csv").write_text("\n".join([*rows, "99;fast;30"]), encoding="utf-16")

    def arguments(out="out"):
        files = sorted(data.glob("sub-*"))
        design = ["--participants", data / "people.csv", "--group", "group", "--covariate", "Age"]
        return ["study", *files, "--dt", 1, *design, "--out", tmp_path / out]

    return data, arguments


def test_a_study_finds_the_difference_and_its_settings_repeat_it(cohort, run, tmp_path):
    status, out, _ = run(*cohort[1](), "--rank", "none")
    assert status == 0
    assert "timescale is longer in slow than in fast" in out
    first = tmp_path / "out"
    assert table(first, "tests")["n"].eq(12).all()
    model = nk.load(first / "models" / "sub-03_dmd.zip")
    modes = table(first, "modes").query("participant_id == '3' and model == 'dmd'")
    np.testing.assert_allclose(modes["timescale_s"], model.spectrum.to_frame()["timescale_s"])

    assert (
        run("study", "--config", first / "study.toml", "--out", tmp_path / "again", "--jobs", 2)[0]
        == 0
    )
    for name in TABLES:
        pd.testing.assert_frame_equal(
            table(tmp_path / "again", name), table(first, name), rtol=1e-8
        )


def test_bad_recordings_are_excluded_with_their_reasons(cohort, run, tmp_path):
    data, arguments = cohort
    text = (data / "sub-05.csv").read_text()
    (data / "sub-01.csv").write_text("")
    (data / "sub-02.csv").write_text(text[:-40])
    pd.read_csv(data / "sub-03.csv").iloc[:, :3].to_csv(data / "sub-03.csv", index=False)
    (data / "sub-50.csv").write_text(text)
    gappy = pd.read_csv(data / "sub-04.csv")
    gappy.iloc[::4] = np.nan
    gappy.to_csv(data / "sub-04.csv", index=False, na_rep="n/a")

    status, _, err = run(*arguments())
    recordings = table(tmp_path / "out", "recordings")
    assert (status, len(recordings), err.count("excluded:")) == (0, 13, 4)
    assert recordings["status"].tolist() == ["excluded"] * 3 + ["ok"] * 9 + ["excluded"]
    causes = ["empty", "truncated", "missing d", "left out of mori-zwanzig", "no participant"]
    for reason, cause in zip(recordings["reason"].dropna(), causes, strict=True):
        assert cause in reason
    people = table(tmp_path / "out", "tests").set_index("feature")["n"]
    assert (people["dmd.timescale_s"], people["mori-zwanzig.skill_above_null"]) == (9, 8)


def test_only_our_own_files_are_replaced_and_a_failure_loses_nothing(cohort, run, tmp_path):
    data, arguments = cohort
    (out := tmp_path / "out").mkdir()
    (out / "modes.tsv").write_text("mine")
    status, _, err = run(*arguments())
    assert (status, (out / "modes.tsv").read_text()) == (2, "mine")
    assert "did not write" in err

    (out / "modes.tsv").rename(out / "notes.txt")
    assert run(*arguments())[0] == 0

    def results():
        return {path: path.read_bytes() for path in out.glob("**/*.*") if "cache" not in str(path)}

    before = results()
    assert run(*arguments(), "--memory", 140)[0] == 0
    assert run(*arguments())[0] == 0
    assert run(*arguments(), "--rank", 50)[0] == 2
    assert results() == before

    assert run("study", data / "sub-01.csv", "--dt", 1, "--model", "dmd", "--out", out)[0] == 0
    assert [path.name for path in (out / "models").iterdir()] == ["sub-01_dmd.zip"]
    assert not (out / "tests.tsv").exists()
    assert (out / "notes.txt").read_text() == "mine"


def test_a_file_column_pairs_recordings_and_brings_censoring(cohort, run, tmp_path):
    data, _ = cohort
    np.savetxt(data / "censor.1D", np.arange(150) % 30 > 0, "%d")
    np.savetxt(data / "confounds.txt", np.random.default_rng(0).standard_normal((150, 2)))
    rows = {
        "participant_id": [f"p{number // 2}" for number in range(12)],
        "file": [f"sub-{number:02}.csv" for number in range(1, 13)],
        "state": ["=slow", "fast"] * 6,
        "censor": ["censor.1D"] + [None] * 11,
        "confounds": "confounds.txt",
    }
    pd.DataFrame(rows).to_csv(data / "scans.tsv", sep="\t", index=False)
    options = ["--participants", data / "scans.tsv", "--group", "state", "--dt", 1]
    assert run("study", *options, "--out", tmp_path / "out")[0] == 0
    recordings, tests = (table(tmp_path / "out", name) for name in ("recordings", "tests"))
    assert recordings["censored"].tolist() == [5] + [0] * 11
    assert recordings["state"][0] == "'=slow"
    assert tests["n"].eq(6).all()
    assert tests.set_index("feature")["p"]["dmd.timescale_s"] == 2 / 2**6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--covariate", "Height"], "no column 'Height'"),
        (["--band", 0.1, 0.9], "Nyquist"),
        (["--latent", 3], "latent is not a setting of dmd or mori-zwanzig"),
        (["--reference", "medium"], "not a value"),
        (["--model", "magic"], "no model 'magic'"),
    ],
)
def test_mistakes_stop_the_study_before_it_writes(cohort, run, tmp_path, change, message):
    status, _, err = run(*cohort[1](), *change)
    assert status == 2
    assert message in err
    assert not (tmp_path / "out").exists()


def test_a_cohort_of_filtered_noise_shows_no_skill_above_the_null(tmp_path):
    random = np.random.default_rng(0)
    mixing = np.vstack([0.6 * random.standard_normal((4, 60)), np.eye(60)])
    keep = np.abs(np.fft.rfftfreq(156, 2.5) - 0.055)[:, None] < 0.045
    for number in range(40):
        spectrum = np.fft.rfft(random.standard_normal((156, 64)) @ mixing, axis=0)
        np.save(tmp_path / f"{number}.npy", np.fft.irfft(spectrum * keep, axis=0).round(5))
    study = nk.Study(files=sorted(tmp_path.glob("*.npy")), reading={"dt": 2.5, "time_axis": 0})
    skill = nk.run_study(study, tmp_path / "out").features.groupby("model")["skill_above_null"]
    assert (skill.mean().abs() < 3 * skill.sem()).all()


def test_the_demo_finds_what_it_planted(run, tmp_path):
    status, out, _ = run("demo", "--out", tmp_path / "demo")
    assert "The models disagree on memory" in out
    assert status == 0
    assert "timescale is shorter in patient than in control" in out
    shutil.copy(tmp_path / "demo" / "data" / "sub-01_timeseries.tsv", tmp_path / "x.tsv")
    assert nk.read(tmp_path / "x.tsv", dt=2).values.shape == (300, 40)


def test_the_adhd_cohort_owes_most_of_its_skill_to_its_filter(real_data, run, tmp_path):
    folder = real_data / "adhd"
    status, out, _ = run(
        *("study", *folder.glob("sub-*/timeseries_aal.csv"), "--dt", 2.5, "--time-axis", 1),
        *(
            "--participants",
            folder / "phenotypic_training.csv",
            "--group",
            "DX",
            "--covariate",
            "Age",
        ),
        *("--out", tmp_path),
    )
    assert status == 0
    assert "The upstream filter alone explains" in out
    assert table(tmp_path, "tests")["n"].eq(80).all()
    first = table(tmp_path, "scores").query("horizon == 1 and model == 'dmd'")
    assert 0.7 < first["r2_null"].mean() / first["r2"].mean() < 1

"""Groups that differ only in how much data they have must not differ in their features."""

import numpy as np
import pandas as pd
import pytest

import neurokoop as nk
from neurokoop.report.findings import Overview
from neurokoop.study import run


@pytest.fixture
def study_of(tmp_path, monkeypatch):
    """The tests of a simulated cohort, without the time that its report would take."""
    monkeypatch.setattr(run, "overview", lambda *_: Overview())
    monkeypatch.setattr(run.outputs, "write", lambda *_: None)

    def study_of(kind, seed, people=(24, 12), frames=300, ruined=0, **settings):
        random, rows = np.random.default_rng(seed), []
        shape = {"trajectories": sum(people), "steps": frames, "regions": 24, "seed": seed}
        scans = nk.systems.simulate("hopf-network", **shape).values.reshape(-1, frames, 24)
        if kind == "lesion":
            hurt = nk.systems.simulate("hopf-network", lesion=0.7, **shape).values
            scans = np.r_[hurt.reshape(scans.shape)[: people[0]], scans[people[0] :]]
        for number, scan in enumerate(scans):
            patient, scan = number < people[0], scan.copy()
            if kind == "length" and patient:
                scan = scan[: random.integers(frames // 3, frames // 2)]
            if kind == "length" and number < ruined:
                scan = scan[:18]
            if kind == "censoring":
                scan[
                    random.random(frames) < random.uniform(0.5, 1) * (0.3 if patient else 0.02)
                ] = np.nan
            np.save(tmp_path / f"{number}.npy", scan)
            rows.append((number, f"{number}.npy", "patient" if patient else "control"))
        table = pd.DataFrame(rows, columns=["participant_id", "file", "group"])
        table.to_csv(tmp_path / "people.csv", index=False)
        study = nk.Study(
            participants=tmp_path / "people.csv",
            group="group",
            reading={"dt": 2, "time_axis": 0},
            models={"dmd": nk.DMD(rank=8), "mori-zwanzig": nk.MoriZwanzig(3, rank=8, shrink=0)},
            **settings,
        )
        return nk.run_study(study, tmp_path / "out", jobs=1)

    return study_of


@pytest.mark.parametrize("kind", ["length", "censoring"])
def test_equalizing_removes_a_difference_that_is_otherwise_found(kind, study_of, monkeypatch):
    band = {"clean": {"band": (0.008, 0.08)}, "pooling": "none"}
    findings = study_of(kind, 0, **band)
    assert findings.equalized
    assert findings.tests["p_corrected"].min() > 0.05
    kept = findings.recordings.groupby("group")["compared_samples"].mean()
    assert kept["control"] == pytest.approx(kept["patient"], rel=0.03)
    monkeypatch.setattr(run, "equalized", lambda cohort, _: cohort)
    assert study_of(kind, 0, **band).tests["p_corrected"].min() < 0.05


def test_a_recording_too_short_to_fit_takes_no_other_with_it(study_of):
    recordings = study_of("length", 0, people=(6, 6), ruined=2).recordings
    assert recordings["status"].tolist() == ["excluded"] * 2 + ["ok"] * 10


def test_a_lesion_is_found_and_nothing_is_equalized_needlessly(study_of):
    findings = study_of("lesion", 0)
    assert not findings.equalized
    assert findings.tests["p_corrected"].min() < 0.01
    assert findings.classification.set_index("features")["p"]["tested features"] < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["none", "length", "censoring"])
def test_false_alarms_stay_at_five_percent(kind, study_of):
    tests = [study_of(kind, seed).tests for seed in range(100)]
    plain = np.mean([(each["p"] < 0.05).mean() for each in tests])
    family = np.mean([each["p_corrected"].min() < 0.05 for each in tests])
    print(f"{kind}: p {plain:.3f}, corrected {family:.3f}")
    # Two standard errors of a hundred cohorts.
    assert plain < 0.07
    assert family < 0.094

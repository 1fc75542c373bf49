"""Participants tables and study.toml, as people type them."""

import pytest

import neurokoop as nk
from neurokoop.study.roster import Roster


def roster_of(tmp_path, text, people=(1, 7, 10, 11, 12), **settings):
    (table := tmp_path / "people.csv").write_text(text)
    files = [tmp_path / f"sub-{each}.csv" for each in people]
    return Roster.of(nk.Study(files=files, participants=table, group="dx", **settings))


def test_everyone_is_matched_or_listed_with_the_reason(tmp_path):
    rows = ["DX,Participant-ID,age", ",,years", " ADHD ,sub-001,9", "adhd,007 ,8.5", "ADHD,10.0,7"]
    roster = roster_of(tmp_path, "\n".join([*rows, "n/a,11,6", "TD,100,5"]), covariates="age")
    *usable, unlabelled, unknown = roster.scans
    assert [(each.participant_id, *each.design.values(), each.problem) for each in usable] == [
        ("sub-001", "ADHD", 9, ""),
        ("007", "ADHD", 8.5, ""),
        ("10.0", "ADHD", 7, ""),
    ]
    assert "has no dx" in unlabelled.problem
    assert "names no participant" in unknown.problem
    assert roster.without_files == ["100"]


@pytest.mark.parametrize("role", ["predictor", "motion"])
def test_a_word_where_a_number_is_needed_is_named(tmp_path, role):
    with pytest.raises(ValueError, match=r"people\.csv: 'about 3' in row 2 of column score"):
        roster_of(tmp_path, "id,dx,score\n1,a,2\n7,b,about 3", **{role: "score"})


def test_study_toml_takes_single_values_numbers_for_labels_and_windows_paths(tmp_path):
    lines = ["files = 'data\\a.csv'", "participants = 'p.csv'", "group = 'dx'", "reference = 0"]
    (path := tmp_path / "study.toml").write_text("\r".join([*lines, "covariates = 'age'"]))
    study = nk.Study.from_toml(path)
    assert study.files == (tmp_path / "data" / "a.csv",)
    assert (study.reference, study.covariates) == ("0", ("age",))

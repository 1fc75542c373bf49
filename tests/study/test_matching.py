from pathlib import Path

import pytest

from neurokoop.study.matching import people_named, person_key

IDS = ["1", "sub-10", "007", "02CB", "NDAR_A1", "NDAR_A1_b", "2"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("sub-1/func/sub-1_run-2.csv", ["1"]),
        ("sub-10_ses-1.csv", ["sub-10"]),
        ("sub-100_run-1.csv", []),
        ("sub-7.csv", ["007"]),
        ("0007/run-1.csv", ["007"]),
        ("case7.mat", ["007"]),
        ("02CB_rest.npy", ["02CB"]),
        ("NDAR_A1_b.csv", ["NDAR_A1_b"]),
        ("ndar-a1.csv", ["NDAR_A1"]),
        ("1_2.csv", ["1", "2"]),
        ("nobody.csv", []),
    ],
)
def test_an_id_must_be_a_whole_part_of_the_path(path, expected):
    folder = Path("/data/2/study")
    people = {person_key(name): name for name in IDS}
    assert [people[key] for key in people_named(folder / path, folder, people)] == expected

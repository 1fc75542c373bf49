import numpy as np
import pandas as pd
import pytest

from neurokoop.io.regions import read_regions
from neurokoop.io.text_table import as_numbers_or_labels, read_text_table

AGES = ["8.5", "9", "10.25", "11", "12.5", "13", "14", "15"]


def column(tmp_path, cells, separator=","):
    path = tmp_path / "people.csv"
    pd.DataFrame({"id": list("abcdefgh"), "x": cells}).to_csv(path, sep=separator, index=False)
    table = read_text_table(path)
    return as_numbers_or_labels(table["x"], table.attrs["decimal"])


def test_measurements_are_numbers_and_codes_are_labels(tmp_path):
    assert column(tmp_path, AGES).tolist() == list(map(float, AGES))
    commas = [each.replace(".", ",") for each in AGES]
    assert column(tmp_path, commas, ";").tolist() == list(map(float, AGES))
    assert column(tmp_path, list("1212331A")).tolist() == list("1212331A")


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["about 8", *AGES[1:]], "'about 8' in row 1"), (["1,635"] * 8, "thousands")],
)
def test_measurements_never_turn_into_labels_unseen(tmp_path, cells, message):
    with pytest.raises(ValueError, match=message):
        column(tmp_path, cells)


def test_a_row_of_totals_is_not_a_region(tmp_path):
    (path := tmp_path / "x.csv").write_text("name,x,y,z\na,1,2,3\nb,-4,5,6\nTotal,-3,7,9\n")
    np.testing.assert_array_equal(read_regions(path)[list("xyz")], [[1, 2, 3], [-4, 5, 6]])

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from neurokoop import read

X = np.random.default_rng(0).standard_normal((12, 5)).round(4)
NAMES = ("Précentral L", "b", "c", "d", "e")
FRAME = pd.DataFrame(X, columns=NAMES)
CSV = FRAME.to_csv(index=False)


def written(tmp_path, content, name="x.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


NAMED = {
    "plain": CSV,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "padded": CSV.replace(",", " , "),
    "bom and crlf": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows-1252": CSV.encode("cp1252"),
    "title and comments": f"Regional signals\n# made by hand\n\n{CSV}\n,,,,\n",
    "padded title": f"Regional signals,,,,\n{CSV}",
    "trailing separator": CSV.replace("\n", ",\n"),
    "code fence": f"```csv\n{CSV}```\n",
    "wrapped name": CSV.replace("Précentral L", '"Précentral\r\nL"'),
    "remarks": FRAME.assign(Remarks=["moved", *[""] * 11]).to_csv(index=False),
    "counted row names": FRAME.rename("t{}".format).to_csv(),
    "names down the side, R's along the top": FRAME.rename("V{}".format).T.to_csv(),
    "totals": pd.concat([FRAME, FRAME.sum().to_frame("Total").T]).to_csv(),
    "index": FRAME.to_csv(),
    "row names from R": FRAME.to_csv(index_label=False),
    "names down the side": FRAME.T.to_csv(header=False),
    "names down the side, frames along the top": FRAME.T.to_csv(),
}


@pytest.mark.parametrize("content", NAMED.values(), ids=NAMED)
def test_tables_as_people_save_them(tmp_path, content):
    recording = read(written(tmp_path, content), dt=2)
    assert_array_equal(recording.values, X)
    assert recording.channels == NAMES


@pytest.mark.parametrize("labels", [range(5), range(1, 6), [2001, 2002, 2101, 2102, 2111]])
def test_region_numbers_are_not_data(tmp_path, labels):
    path = written(tmp_path, pd.DataFrame(X, columns=labels).to_csv(index=False))
    assert_array_equal(read(path, dt=2).values, X)


def test_a_bare_matrix_needs_its_time_axis_unless_its_format_has_one(tmp_path):
    text = pd.DataFrame(X).to_csv(index=False, header=False, sep=" ")
    with pytest.raises(ValueError, match=r"12 samples of 5 channels.* 5 samples of 12 channels"):
        read(written(tmp_path, text), dt=1)
    assert_array_equal(read(written(tmp_path, text), dt=1, time_axis=1).values, X.T)
    assert_array_equal(read(written(tmp_path, text, "x.1D"), dt=1).values, X)
    assert_array_equal(read(written(tmp_path, text, "x.netts"), dt=1).values, X.T)
    assert_array_equal(
        read(written(tmp_path, gzip.compress(text.encode()), "x.1D.gz"), dt=1).values, X
    )


def test_a_plain_head_does_not_hide_an_odd_end(tmp_path):
    long = np.tile(X, (40, 1))
    text = pd.DataFrame(long, columns=NAMES).to_csv(index=False)
    for ending in ("", "\n\n", "# done\n", "Exported by hand\n", ",,,,\n"):
        assert_array_equal(read(written(tmp_path, text + ending), dt=2).values, long)
    with pytest.raises(ValueError, match=r"differ in length.*line 481"):
        read(written(tmp_path, text + "1,2,3,4,5,6,7\n"), dt=2)
    with pytest.raises(ValueError, match="'oops' in row 481"):
        read(written(tmp_path, text + "1,oops,3,4,5\n"), dt=2)
    with pytest.raises(ValueError, match="truncated"):
        read(written(tmp_path, text + "1,2"), dt=2)


def test_names_on_both_sides_need_the_time_axis(tmp_path):
    path = written(tmp_path, FRAME.set_axis(list("mnopqrstuvwx")).to_csv())
    with pytest.raises(ValueError, match="names both along its top and down its side"):
        read(path, dt=1)
    assert_array_equal(read(path, dt=1, time_axis=0).values, X)
    assert_array_equal(read(path, dt=1, time_axis=1).values, X.T)


def test_a_channel_called_total_is_kept_unless_it_is_one(tmp_path):
    text = FRAME.rename(columns={"e": "Total"}).T.to_csv(header=False)
    assert_array_equal(read(written(tmp_path, text), dt=1).values, X)


def test_a_time_column_gives_the_step_and_the_runs(tmp_path):
    frame = FRAME.copy()
    frame.insert(0, "Time (s)", np.r_[0:5, 9:13, 0:3] * 0.72)
    for source in (
        written(tmp_path, frame.to_csv(index=False)),
        frame,
        frame.set_index("Time (s)"),
    ):
        recording = read(source)
        assert (recording.dt, recording.run_starts, recording.channels) == (0.72, (0, 5, 9), NAMES)
        with pytest.raises(ValueError, match=r"dt=2 s contradicts .* 0\.72 s"):
            read(source, dt=2)


@pytest.mark.parametrize("missing", ["n/a", "NaN", "#DIV/0!"])
def test_missing_cells_censor_their_samples(tmp_path, missing):
    frame = FRAME.copy()
    frame.iloc[3, 1] = frame.iloc[7] = np.nan
    recording = read(written(tmp_path, frame.to_csv(index=False, na_rep=missing)), dt=1)
    assert np.flatnonzero(~recording.valid).tolist() == [3, 7]


def test_empty_rows_within_the_numbers_are_missing_samples(tmp_path):
    frame = FRAME.copy()
    frame.iloc[[4, 5]] = np.nan
    recording = read(written(tmp_path, frame.to_csv(index=False)), dt=1)
    assert np.flatnonzero(~recording.valid).tolist() == [4, 5]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "x.csv", "empty"),
        ("a,b\n", "x.csv", "no numbers"),
        (CSV[:-20], "x.csv", "truncated"),
        (CSV + "1,2,3,4,5,6,7\n", "x.csv", "differ in length"),
        (CSV.replace(str(X[3, 1]), "oops"), "x.csv", "'oops' in row 4 of column b"),
        (CSV[:99] + "\0" * 30 + CSV[129:], "x.csv", "NUL"),
        ("a,b\n1.5 mV,2\n2.5 mV,3\n", "x.csv", "'1.5 mV' in row 1 of column a"),
        ("1.5,oops,2.5\n1,2,3\n3,1,2\n", "x.csv", "'oops' in row 1"),
        ('a,b\n"2,580",7\n"1,351",9\n', "x.csv", "'2,580' .* thousands"),
        ("a;b\n2.580;7\n351;9\n", "x.csv", "'2.580' .* thousands"),
        (b"not gzip", "x.csv.gz", "damaged"),
        (b"\x93NUMPY\x01", "x.npy", "damaged"),
        (b"not MATLAB" * 30, "x.mat", "damaged"),
        (b"\x1f\x8b\x08\x00", "x.csv.gz", "ended"),
        (b"", "x.docx", "not a format"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, content, name, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(written(tmp_path, content, name), dt=1, time_axis=0)


def test_a_pickled_array_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(ValueError, match="not an array of numbers"):
        read(tmp_path / "x.npy", dt=1)


def test_matlab_variables(tmp_path):
    savemat(tmp_path / "one.mat", {"tc": X.T, "tr": 2.0, "name": "text"})
    assert_array_equal(read(tmp_path / "one.mat", dt=1, time_axis=1).values, X)
    savemat(tmp_path / "two.mat", {"a": X[:4], "scan": {"tc": X}})
    with pytest.raises(ValueError, match=r"a \(4 x 5\), scan.tc \(12 x 5\)"):
        read(tmp_path / "two.mat", dt=1, time_axis=0)
    recording = read(tmp_path / "two.mat", dt=1, time_axis=0, variable="scan.tc", run_length=4)
    assert recording.run_starts == (0, 4, 8)
    with pytest.raises(ValueError, match="not whole runs of 5"):
        read(tmp_path / "two.mat", dt=1, time_axis=0, variable="scan.tc", run_length=5)


def test_zeroed_frames_are_censored_only_in_continuous_data(tmp_path):
    random = np.random.default_rng(0)
    kinds = {
        "bold": (np.c_[random.standard_normal((200, 6)), np.full(200, np.nan)], 2),
        "counts": (random.poisson(6, (200, 6)), 0),
        "sparse": (random.random((200, 6)) * (random.random((200, 6)) < 0.3), 0),
        "one coarse channel": (random.integers(-9, 9, (200, 1)), 0),
    }
    for values, censored in kinds.values():
        values[[10, 11], :6] = 0
        np.save(tmp_path / "x.npy", values)
        recording = read(tmp_path / "x.npy", dt=1, time_axis=0)
        assert np.count_nonzero(~recording.valid) == censored
        assert bool(recording.notes) == bool(censored)

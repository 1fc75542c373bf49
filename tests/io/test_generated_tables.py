"""Any table in any dialect reads to its clean values; anything else is refused cleanly."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from neurokoop import read
from neurokoop.io.text_table import read_text_table

NAMES = ("Précentral_L", "7Networks_LH_Vis_1", "Fp1", "Insula R", "9-46d", "CSF")
PIECES = (
    *',;\t |"\n\n\n#-.e',
    "1",
    "25",
    "3.5",
    "1,234",
    "inf",
    "n/a",
    "time",
    "Total",
    "roi",
    "é",
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@settings(max_examples=150)
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(5, 40), st.integers(2, len(NAMES))),
    scale=st.sampled_from([1e-6, 1, 1e4]),
    layout=st.sampled_from(["header", "index", "time", "side", "bare"]),
    separator=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(".,"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    above=st.sampled_from(["", "\n", "# made by hand\n", "Signals\n\n"]),
    packed=st.booleans(),
)
def test_any_dialect_gives_the_clean_values(
    folder, seed, shape, scale, layout, separator, decimal, newline, encoding, above, packed
):
    values = scale * np.random.default_rng(seed).standard_normal(shape)
    frame = pd.DataFrame(values, columns=NAMES[: shape[1]])
    table, options = {
        "header": (frame, {"index": False}),
        "index": (frame, {}),
        "time": (frame.set_axis(frame.index * 0.5), {"index_label": "time"}),
        "side": (frame.T, {"header": False}),
        "bare": (frame, {"header": False, "index": False}),
    }[layout]
    text = above + table.to_csv(sep=separator, decimal=decimal, lineterminator="\n", **options)
    data = text.replace("\n", newline).encode(encoding)
    path = folder / ("x.csv.gz" if packed else "x.csv")
    path.write_bytes(gzip.compress(data) if packed else data)
    recording = read(path, dt=0.5, time_axis=0 if layout == "bare" else None)
    assert_allclose(recording.values, values, rtol=1e-11)
    assert recording.channels == (None if layout == "bare" else tuple(frame))


@settings(max_examples=200)
@given(text=st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_read_or_is_refused_by_name(folder, text):
    (path := folder / "any.csv").write_text(text, "utf-8")
    for reader in (read_text_table, lambda path: read(path, dt=1, time_axis=0)):
        try:
            reader(path)
        except ValueError as error:
            assert "any.csv" in str(error)

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import noisy
from numpy.testing import assert_allclose

import neurokoop as nk
from neurokoop import Recording


@given(
    valid=st.lists(st.booleans(), min_size=2, max_size=40),
    runs=st.sets(st.integers(0, 39)),
    length=st.integers(1, 6),
)
def test_windows_are_the_valid_ones_within_a_run(valid, runs, length):
    count = len(valid)
    runs = sorted({0} | {run for run in runs if run < count})
    recording = Recording(np.arange(count), 1, valid=valid, run_starts=runs)
    expected = [
        start
        for start in range(count - length + 1)
        if all(valid[start : start + length]) and not any(start < r < start + length for r in runs)
    ]
    assert recording.windows(length).tolist() == expected


def test_a_dead_channel_neither_censors_nor_wakes_in_censored_samples():
    values = np.c_[np.arange(30.0), np.full(30, 5.0), np.full(30, 2.0), np.zeros(30)]
    values[3, 1] = np.nan
    values[7] = [np.nan, 5, 99, 0]
    values[20, 3] = 1
    recording = Recording(values, 1)
    assert np.flatnonzero(~recording.valid).tolist() == [7]
    assert recording.dead_channels == (1, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "dt is missing"),
        ({"dt": 0}, "not a time step"),
        ({"dt": -2.0}, "not a time step"),
        ({"dt": np.nan}, "not a time step"),
        ({"dt": "2"}, "not a time step"),
        ({"dt": 1, "values": np.ones(5, complex)}, "complex"),
        ({"dt": 1, "values": np.ones((2, 3, 4))}, "from_runs"),
        ({"dt": 1, "values": np.ones((0, 3))}, "empty"),
        ({"dt": 1, "values": pd.DataFrame({"a": ["x", "y"]})}, "real numbers"),
        ({"dt": 1, "channels": ["a"]}, "1 channel names for 2"),
        ({"dt": 1, "channels": ["a", "a"]}, "repeat: a"),
        ({"dt": 1, "valid": [0, 2, 4, 5, 3]}, "True or False"),
        ({"dt": 1, "run_starts": [0, 9]}, "from 0 to 4"),
        ({"dt": 1, "inputs": np.ones(4)}, "4 for 5"),
    ],
)
def test_bad_arguments_say_what_is_wrong(arguments, message):
    with pytest.raises(ValueError, match=message):
        Recording(**{"values": np.ones((5, 2)), **arguments})


def test_runs_are_matched_by_name():
    frame = pd.DataFrame(noisy(10, channels=2), columns=["a", "b"])
    recording = Recording.from_runs([frame, frame[["b", "a"]]], 1)
    assert (recording.channels, recording.run_starts) == (("a", "b"), (0, 10))
    assert_allclose(recording.values[:10], recording.values[10:])


def test_values_are_read_in_chunks():
    class Slices:
        def __init__(self, values):
            self.values, self.shape, self.dtype, self.longest = (
                values,
                values.shape,
                values.dtype,
                0,
            )

        def __getitem__(self, rows):
            self.longest = max(self.longest, len(self.values[rows]))
            return self.values[rows]

    values = np.random.default_rng(0).standard_normal((40_000, 64)).astype("float32")
    values[::1000] = np.nan
    source = Slices(values)
    model = nk.VAR(2, rank=None, shrink=0).fit(Recording(source, 1))
    assert source.longest < 10_000
    design = np.c_[values[1:-1], values[:-2], np.ones(len(values) - 2), values[2:]].astype(float)
    design = design[np.isfinite(design).all(axis=1)]
    solved = np.linalg.lstsq(design[:, :129], design[:, 129:])[0]
    assert_allclose(np.hstack(list(model.operators)), solved[:128].T, atol=1e-10)

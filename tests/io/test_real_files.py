"""Every public recording gives what its own library gives. test_formats has the structured ones."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import loadmat

from neurokoop import read
from neurokoop.io.regions import read_regions
from neurokoop.io.text_table import read_text_table


def from_hdf5(path, variable):
    with h5py.File(path) as file:
        return file[variable][()].T


@pytest.mark.parametrize(
    ("pattern", "variable", "channel_by_time"),
    [
        ("adhd/sub-*/*.csv", None, lambda path, _: np.loadtxt(path, delimiter=",")),
        ("formats/*.netts", None, lambda path, _: np.loadtxt(path)),
        ("propofol_fmri/*.npy", None, lambda path, _: np.load(path)),
        ("hcp/*/*/*.mat", None, lambda path, _: loadmat(path)["tc"]),
        ("stroke/*.mat", "example_data_control", from_hdf5),
        ("stroke/*.mat", "example_data_stroke", from_hdf5),
        ("anaesthesia_eeg/*.mat", "EEG", lambda *where: from_hdf5(*where).reshape(1, -1)),
        ("anaesthesia_eeg/*.mat", "bis", lambda *where: from_hdf5(*where).reshape(1, -1)),
    ],
)
def test_series(real_data, pattern, variable, channel_by_time):
    paths = sorted(real_data.glob(pattern))
    assert paths
    for path in paths:
        recording = read(path, dt=2, time_axis=1, variable=variable)
        values = channel_by_time(path, variable).T
        assert_array_equal(recording.values, values, str(path))
        if path.suffix in (".netts", ".npy"):
            assert_array_equal(recording.valid, np.nan_to_num(values).any(axis=1))


@pytest.mark.parametrize("pattern", ["adhd/aal_*", "stroke/schaefer*", "propofol_fmri/shen*"])
def test_regions(real_data, pattern):
    (path,) = real_data.glob(pattern)
    assert_array_equal(read_regions(path)[list("xyz")], pd.read_csv(path).iloc[:, -3:])


def test_participants(real_data):
    path = real_data / "adhd" / "phenotypic_training.csv"
    pd.testing.assert_frame_equal(read_text_table(path), pd.read_csv(path, dtype=str))

"""Recordings that are too long or too wide to be held."""

import h5py
import numpy as np
import psutil
import pytest
from known import assert_same_values, noisy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import neurokoop as nk
from neurokoop.data import spill
from neurokoop.io import arrays
from neurokoop.models import coordinates
from neurokoop.numerics import image_basis


def test_a_mapped_recording_does_not_stay_in_memory(tmp_path):
    values = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", float, (2**21, 16))
    values.reshape(-1, 2**15, 16)[:] = noisy(2**15, channels=16)
    del values
    recording = nk.Recording(np.load(tmp_path / "x.npy", mmap_mode="r"), 1)
    assert nk.DMD(rank=4).fit(recording).rank == 4
    (mapped,) = (each for each in psutil.Process().memory_maps() if str(tmp_path) in each.path)
    assert mapped.rss < mapped.size / 2


def test_changes_to_a_copy_on_write_map_survive_a_fit(tmp_path, monkeypatch):
    monkeypatch.setattr("neurokoop.data.mapped_pages._MOST_BYTES", 1)
    np.save(tmp_path / "x.npy", noisy())
    values = np.load(tmp_path / "x.npy", mmap_mode="c")
    values *= 2
    nk.DMD().fit(nk.Recording(values, 1))
    assert_array_equal(values, 2 * noisy())


@pytest.mark.parametrize("time_axis", [0, 1])
def test_a_large_hdf5_array_stays_on_disk(time_axis, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "LOADED_BYTES", 100)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = noisy().T if time_axis else noisy()
    recording = nk.read(tmp_path / "x.h5", dt=1, time_axis=time_axis)
    assert not isinstance(recording.values, np.ndarray)
    assert_array_equal(recording.read(slice(7, 90)), noisy()[7:90])


def test_pooled_files_that_are_spilled_give_the_same_model(tmp_path, monkeypatch, run):
    monkeypatch.setattr(spill, "_HELD_BYTES", 0)
    series = [noisy(200 + seed, seed).astype(kind) for seed, kind in enumerate("dfd")]
    for seed, values in enumerate(series):
        np.save(tmp_path / f"{seed}.npy", values.T)
    options = ["--dt", 1, "--time-axis", 1, "--model", "var", "--lags", 2, "--out", tmp_path / "m"]
    assert run("fit", *sorted(tmp_path.glob("*.npy")), *options)[0] == 0
    expected = nk.VAR(2).fit([nk.Recording(each, 1) for each in series])
    assert_allclose(nk.load(tmp_path / "m").operators, expected.operators, atol=1e-10)


@pytest.mark.parametrize("held", [2**29, 0])
@pytest.mark.parametrize(
    ("sources", "noise", "unit", "dtype"),
    [(4, 1, 1, "f"), (2, 1, 1, "f"), (9, 1, 1e-13, "d"), (4, 1, 1e-25, "d"), (3, 0, 1, "d")],
)
def test_dmd_of_an_image_is_that_in_its_exact_components(
    sources, noise, unit, dtype, held, monkeypatch
):
    monkeypatch.setattr(coordinates, "_IMAGE_VALUES", 0)
    monkeypatch.setattr(image_basis, "_HELD_BYTES", held)
    monkeypatch.setattr(image_basis, "_BLOCK_BYTES", 2**20)
    random = np.random.default_rng(0)
    courses = lfilter([1], [1, -0.8], random.standard_normal((400, sources)), axis=0)
    values = courses @ random.standard_normal((sources, 3000))
    values = (unit * (1000 * noise + values + noise * random.standard_normal(values.shape))).astype(
        dtype
    )
    values[50], values[:, 7] = np.nan, 0
    model = nk.DMD(rank=4).fit(nk.Recording(values, 1))

    starts = np.setdiff1d(np.arange(399), [49, 50])
    now, later = (each - each.mean(axis=0) for each in values.astype(float)[[starts, starts + 1]])
    _, strengths, axes = np.linalg.svd(now, full_matrices=False)
    axes = axes[:4][strengths[:4] > 1e-9 * strengths[0]].T
    step = np.linalg.lstsq(now @ axes, later @ axes)[0]
    assert_same_values(model.spectrum.eigenvalues, np.linalg.eigvals(step), atol=1e-5)

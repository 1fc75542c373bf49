"""Each format gives what its own library gives."""

import json
import zipfile
from datetime import UTC, datetime

import mne
import nibabel
import numpy as np
import pandas as pd
import pymatreader
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat, savemat

import neurokoop as nk
from neurokoop.io import electrophysiology

X = np.random.default_rng(0).standard_normal((40, 3))


def test_arrays_are_the_only_one_or_are_named(tmp_path):
    import h5py

    np.savez_compressed(tmp_path / "one.npz", bold=X, tr=2.0, names=["a", "b"])
    savemat(tmp_path / "cells.mat", {"scan": {"runs": np.array([X, X[:9]], object)}})
    with h5py.File(tmp_path / "two.h5", "w") as file:
        file["scan/bold"], file["motion"] = X, X[:, 0]
    for name, variable in [
        ("one.npz", None),
        ("two.h5", "scan.bold"),
        ("two.h5", "/scan/bold"),
        ("cells.mat", "scan.runs.1"),
    ]:
        assert_array_equal(nk.read(tmp_path / name, dt=2, time_axis=0, variable=variable).values, X)
    with pytest.raises(ValueError, match=r"motion \(40\), scan.bold \(40 x 3\)"):
        nk.read(tmp_path / "two.h5", dt=2, time_axis=0)


def test_an_archive_that_claims_a_huge_array_is_refused_at_once(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**4)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(MemoryError, match="GB"):
        nk.read(tmp_path / "x.npz", dt=1, time_axis=0)


@pytest.mark.parametrize(
    "suffix",
    [".npz", ".h5", ".xlsx", ".edf", ".fif", ".nii", ".nii.gz", ".gii", ".nwb", ".vhdr", ".set"],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_file_is_named(suffix, tmp_path):
    (path := tmp_path / f"broken{suffix}").write_bytes(np.random.default_rng(0).bytes(900))
    with pytest.raises(ValueError, match=r"broken.*damaged"):
        nk.read(path, dt=1)


def test_a_workbook_reads_as_its_table(tmp_path):
    frame = pd.DataFrame(X, columns=list("abc")).mask(lambda t: t == X[5, 1])
    with pd.ExcelWriter(tmp_path / "x.xlsx") as book:
        frame.rename_axis("time").reset_index().to_excel(
            book, sheet_name="bold", index=False, startrow=2, startcol=1
        )
        book.sheets["bold"]["B1"] = "Resting state"
        book.book.create_sheet("empty")
    recording = nk.read(tmp_path / "x.xlsx")
    assert (recording.dt, recording.channels) == (1, ("a", "b", "c"))
    assert_allclose(recording.values, frame, rtol=1e-14)
    assert_allclose(
        nk.read(tmp_path / "x.xlsx", channels=["c", 0]).values, X[:, [2, 0]], rtol=1e-14
    )
    with pytest.raises(ValueError, match="channels names z"):
        nk.read(tmp_path / "x.xlsx", channels="z")


def raw_with_marks():
    kinds = {"Cz": "eeg", "Pz": "eeg", "heart": "ecg", "STI": "stim", "ref": "ref_meg", "Oz": "eeg"}
    values = 1e-5 * np.random.default_rng(0).standard_normal((6, 1000))
    raw = mne.io.RawArray(
        values,
        mne.create_info(list(kinds), 100, list(kinds.values())),
        first_samp=250,
        verbose=False,
    )
    raw.info["bads"] = ["Pz"]
    return raw.set_annotations(
        mne.Annotations([1, 3, 6], [0.5, 1, 0], ["bad_blink", "tone", "EDGE boundary"])
    )


@pytest.mark.parametrize("how", ["object", "file", "unloaded"])
def test_mne_gives_brain_channels_with_their_marks(how, tmp_path, monkeypatch):
    source = raw = raw_with_marks()
    if how != "object":
        raw.save(source := tmp_path / "x_raw.fif", fmt="double", verbose=False)
    if how == "unloaded":
        monkeypatch.setattr(electrophysiology, "LOADED_BYTES", 0)
    recording = nk.read(source)
    assert (recording.channels, recording.dead_channels, recording.run_starts) == (
        ("Cz", "Pz", "Oz"),
        (1,),
        (0, 600),
    )
    expected = raw.get_data(["Cz", "Oz"], reject_by_annotation="NaN", verbose=False).T
    assert_array_equal(recording.valid, np.isfinite(expected[:, 0]))
    assert_allclose(recording.read()[recording.valid][:, [0, 2]], expected[recording.valid])
    plain = nk.Recording(expected, 0.01, run_starts=[0, 600])
    assert_allclose(
        *(nk.VAR(2, rank=None, shrink=0).fit(each).operators for each in (recording, plain))
    )


def test_epochs_are_runs():
    epochs = mne.make_fixed_length_epochs(
        raw_with_marks().set_annotations(None), 2, preload=True, verbose=False
    )
    recording = nk.read(epochs, channels="Oz")
    assert recording.run_starts == (0, 200, 400, 600, 800)
    assert_allclose(recording.values[:, 0], epochs.get_data("Oz").ravel())


def test_the_gaps_of_a_discontinuous_edf_start_runs(tmp_path):
    import edfio

    labels = ["EEG Fpz-Cz", "SaO2 finger", "ECG", "Temp rectal", "EEG T3"]
    signals = [
        edfio.EdfSignal(np.random.default_rng(0).standard_normal(400), 100, label=each)
        for each in labels
    ]
    data = edfio.Edf(signals, annotations=[edfio.EdfAnnotation(3.25, 0.5, "BAD move")]).to_bytes()
    # The last two records start five seconds late.
    for old, new in [
        (b"EDF+C", b"EDF+D"),
        (b"+2\x14", b"+7\x14"),
        (b"+3\x14", b"+8\x14"),
        (b"+3.25", b"+8.25"),
    ]:
        data = data.replace(old, new)
    (tmp_path / "x.edf").write_bytes(data)
    recording = nk.read(tmp_path / "x.edf")
    assert (recording.channels, recording.run_starts) == (("Fpz-Cz", "T3"), (0, 200))
    assert_array_equal(np.flatnonzero(~recording.valid), np.arange(325, 375))


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("test_NO.vhdr", []),
        ("test_bdf_stim_channel.bdf", ["Status"]),
        ("test_raw_2021.set", []),
        ("test_utf8_annotations.edf", ["ECG"]),
    ],
)
def test_real_eeg_files(name, left_out, real_data):
    raw = mne.io.read_raw(real_data / "formats" / name, verbose="error").drop_channels(left_out)
    recording = nk.read(real_data / "formats" / name)
    assert recording.dt == 1 / raw.info["sfreq"]
    assert_array_equal(recording.values, raw.get_data().T)


def test_real_matlab_structures(real_data):
    path = real_data / "formats" / "ROI_Subject001_Condition000.mat"
    conn, saved = nk.read(path, dt=2), loadmat(path, simplify_cells=True)
    assert conn.channels == tuple(saved["names"][3:])
    assert_array_equal(conn.values, np.column_stack(saved["data"][3:]))
    path = real_data / "formats" / "epoched_v7.mat"
    trials, saved = nk.read(path), loadmat(path, simplify_cells=True)["data"]
    assert (trials.dt, trials.run_starts, trials.channels) == (
        1 / 400,
        (0, 8, 16),
        tuple(saved["label"]),
    )
    assert_array_equal(trials.values, np.hstack(saved["trial"]).T)
    (path,) = (real_data / "formats").glob("Mary*")
    rates = nk.read(path, variable="spike_rates.2", dt=5, time_axis=1)
    assert_array_equal(rates.values, pymatreader.read_mat(path)["spike_rates"][1].T)


@pytest.fixture
def scan(tmp_path):
    """2 mm voxels, 800 ms apart, and an atlas of 1 mm whose region 7 lies outside them."""
    image = nibabel.Nifti1Image(
        100 + np.random.default_rng(0).standard_normal((6, 5, 4, 30)), np.diag([2, 2, 2, 1])
    )
    image.header.set_xyzt_units("mm", "msec")
    image.header.set_zooms((2, 2, 2, 800))
    labels = np.zeros((20, 10, 8), np.int16)
    labels[:4], labels[6:12], labels[16:] = 3, 10, 7
    image.to_filename(tmp_path / "bold.nii.gz")
    nibabel.Nifti1Image(labels, np.eye(4)).to_filename(tmp_path / "atlas.nii")
    return image, tmp_path / "bold.nii.gz", tmp_path / "atlas.nii"


@pytest.mark.filterwarnings("ignore")
def test_an_atlas_gives_nilearns_means_and_keeps_missing_regions(scan):
    from nilearn.maskers import NiftiLabelsMasker, NiftiMasker

    image, path, atlas = scan
    for source in (image, path):
        recording = nk.read(source, atlas=atlas)
        assert (recording.dt, recording.channels, recording.dead_channels) == (
            0.8,
            ("3", "7", "10"),
            (1,),
        )
        assert_allclose(
            recording.values[:, [0, 2]], NiftiLabelsMasker(atlas).fit_transform(image), rtol=1e-6
        )
    mask = nibabel.Nifti1Image((image.get_fdata()[..., 0] > 100).astype("uint8"), image.affine)
    assert_allclose(
        nk.read(path, mask=mask).values, NiftiMasker(mask).fit_transform(image), rtol=1e-6
    )
    with pytest.raises(ValueError, match="--atlas"):
        nk.read(path)


def test_a_time_step_that_contradicts_the_file_is_an_error(scan, run):
    _, path, atlas = scan
    with pytest.raises(ValueError, match=r"dt=2 s contradicts its header, whose step is 0\.8 s"):
        nk.read(path, atlas=atlas, dt=2)
    path.with_name("bold.json").write_text(json.dumps({"RepetitionTime": 1.5}))
    with pytest.raises(ValueError, match=r"header, with 0\.8 s, contradicts its sidecar.*1\.5 s"):
        nk.read(path, atlas=atlas)
    status, out, _ = run(
        "inspect", path, "--atlas", atlas, "--dt", 1.5, "--override-dt", "--channels", 10, 3
    )
    assert (status, "1.5 s" in out, "(10, 3)" in out) == (0, True, True)


def test_a_study_of_images_repeats_and_knows_where_its_regions_are(scan, tmp_path):
    image, _, atlas = scan
    for number in range(2):
        values = np.random.default_rng(number).standard_normal((6, 5, 4, 120))
        nibabel.Nifti1Image(values, image.affine, image.header).to_filename(
            tmp_path / f"sub-{number}.nii"
        )
    study = nk.Study(
        files=list(tmp_path.glob("sub-*")), reading={"atlas": atlas}, models={"dmd": {}}
    )
    findings = nk.run_study(study, tmp_path / "out")
    assert findings.regions["x"].tolist() == [1.5, 17.5, 8.5]
    assert nk.Study.from_toml(tmp_path / "out" / "study.toml").reading == study.reading


def test_cifti_and_gifti_by_vertex_and_by_region(tmp_path):
    from nibabel import cifti2, gifti

    vertices, labels = (
        cifti2.BrainModelAxis.from_mask(np.ones(3), "CortexLeft"),
        np.array([1, 3, 1]),
    )
    nibabel.Cifti2Image(X, (cifti2.SeriesAxis(0, 0.72, 40), vertices)).to_filename(
        tmp_path / "x.dtseries.nii"
    )
    table = {key: (name, (0, 0, 0, 0)) for key, name in enumerate(["???", "V1", "V2", "MT"])}
    axes = cifti2.LabelAxis(["atlas"], table), vertices
    nibabel.Cifti2Image(labels[None] * 1.0, axes).to_filename(tmp_path / "a.dlabel.nii")
    dense = nk.read(tmp_path / "x.dtseries.nii")
    assert dense.dt == 0.72
    assert_array_equal(dense.values, X)
    regions = nk.read(tmp_path / "x.dtseries.nii", atlas=tmp_path / "a.dlabel.nii")
    assert (regions.channels, regions.dead_channels) == (("V1", "V2", "MT"), (1,))
    assert_allclose(regions.values[:, 0], X[:, ::2].mean(axis=1))

    gifti.GiftiImage(
        darrays=[gifti.GiftiDataArray(each) for each in X.astype("float32")]
    ).to_filename(tmp_path / "s.func.gii")
    (tmp_path / "s.json").write_text('{"RepetitionTime": 2}')
    parcels = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(labels.astype("int32"))])
    surface = nk.read(tmp_path / "s.func.gii", atlas=parcels)
    assert surface.dt == 2
    assert_allclose(surface.values, regions.values[:, [0, 2]], atol=1e-6)


def test_nwb_is_in_its_units(tmp_path):
    import pynwb

    file = pynwb.NWBFile("a session", "id", datetime(2020, 1, 1, tzinfo=UTC))
    file.add_acquisition(
        pynwb.TimeSeries(name="lfp", data=X, unit="V", rate=500.0, conversion=1e-6)
    )
    times = np.r_[:20, 50:70] * 0.1
    file.add_acquisition(pynwb.TimeSeries(name="dff", data=X, unit="1", timestamps=times))
    with pynwb.NWBHDF5IO(tmp_path / "x.nwb", "w") as io:
        io.write(file)
    lfp, dff = (nk.read(tmp_path / "x.nwb", variable=name) for name in ("lfp", "dff"))
    assert (lfp.dt, dff.dt, dff.run_starts) == (0.002, 0.1, (0, 20))
    assert_allclose(lfp.values, X * 1e-6)
    with pytest.raises(ValueError, match="several"):
        nk.read(tmp_path / "x.nwb")

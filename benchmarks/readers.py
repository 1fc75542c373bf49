"""Every reader. Each goes through its format's own library, so that library's call is its floor."""

import tempfile
from functools import cache, partial
from pathlib import Path

import h5py
import mne
import nibabel
import numpy as np
import pandas as pd
import scipy.io
from estimators import size
from jobs import Job
from nilearn.maskers import NiftiLabelsMasker, NiftiMasker
from timing import series

import neurokoop as nk

mne.set_log_level("error")


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


def path_of(name):
    return Path(_scratch().name) / name


def job(name, path, library, peers=(), **options):
    return Job(f"read, {name}", lambda: nk.read(path, **options).valid, dict(peers), library)


def table(x, suffix):
    frame, path = pd.DataFrame(x.round(6)).add_prefix("c"), path_of(f"x.{suffix}")
    if suffix == "xlsx":
        frame.to_excel(path, index=False)
        library = partial(pd.read_excel, path)
    else:
        frame.to_csv(path, index=False)
        library = partial(pd.read_csv, path)
    return job(f".{suffix}, {size(x)}", path, library, dt=2)


def array(x, suffix):
    path = path_of(f"x.{suffix}")

    def write_hdf5():
        with h5py.File(path, "w") as file:
            file["x"] = x

    write, library = {
        "npy": (lambda: np.save(path, x), lambda: np.load(path)),
        "npz": (lambda: np.savez(path, x=x), lambda: np.load(path)["x"]),
        "h5": (write_hdf5, lambda: h5py.File(path)["x"][()]),
        "mat": (lambda: scipy.io.savemat(path, {"x": x}), lambda: scipy.io.loadmat(path)),
    }[suffix]
    write()
    return job(f".{suffix}, {size(x)}", path, library, dt=2, time_axis=0)


def eeg(x, suffix):
    raw = mne.io.RawArray(1e-6 * x.T, mne.create_info(x.shape[1], 250, "eeg"))
    (raw.save if suffix == "fif" else raw.export)(path := path_of(f"x_raw.{suffix}"))
    return job(f".{suffix}, {size(x)}", path, lambda: mne.io.read_raw(path).get_data())


def volumes(suffix, option):
    shape, path = (48, 56, 48), path_of(f"bold.{suffix}")
    random = np.random.default_rng(0)
    image = nibabel.Nifti1Image(random.integers(900, 1100, (*shape, 200)).astype("f"), np.eye(4))
    image.to_filename(path)
    labels = np.zeros(shape, "int16")
    labels[8:40, 8:48, 8:40] = np.kron(np.arange(1, 81).reshape(4, 5, 4), np.ones((8, 8, 8)))
    labels = labels if option == "atlas" else labels.clip(0, 1)
    nibabel.Nifti1Image(labels, np.eye(4)).to_filename(regions := path_of("regions.nii"))
    masker = NiftiLabelsMasker if option == "atlas" else NiftiMasker
    return job(
        f".{suffix} with {option}, 48 x 56 x 48 x 200",
        path,
        lambda: np.array(nibabel.load(path).dataobj),
        {"nilearn": lambda: masker(regions, standardize=None).fit_transform(path)},
        dt=2,
        **{option: regions},
    )


def surface(x, suffix):
    x, path = x.astype("f"), path_of(f"x.{suffix}")
    if suffix.endswith("gii"):
        nibabel.GiftiImage(darrays=list(map(nibabel.gifti.GiftiDataArray, x))).to_filename(path)
        return job(f".{suffix}, {size(x)}", path, lambda: nibabel.load(path).agg_data(), dt=2)
    vertices = nibabel.cifti2.BrainModelAxis.from_mask(np.ones(x.shape[1]), "CortexLeft")
    nibabel.Cifti2Image(x, (nibabel.cifti2.SeriesAxis(0, 2, len(x)), vertices)).to_filename(path)
    return job(f".{suffix}, {size(x)}", path, lambda: np.array(nibabel.load(path).dataobj))


def nwb(x):
    import pynwb

    file = pynwb.NWBFile("a", "b", pd.Timestamp(0, tz="UTC").to_pydatetime())
    file.add_acquisition(pynwb.TimeSeries(name="x", data=x, unit="V", rate=250.0))
    with pynwb.NWBHDF5IO(path := path_of("x.nwb"), "w") as written:
        written.write(file)

    def library():
        with pynwb.NWBHDF5IO(path) as opened:
            return opened.read().acquisition["x"].get_data_in_units()

    return job(f".nwb, {size(x)}", path, library)


def jobs():
    child, scan, long = series(160, 110), series(900, 230), series(100_000, 48)
    yield from (partial(table, x, "csv") for x in (child, scan, long))
    yield partial(table, child, "xlsx")
    yield from (partial(array, long, suffix) for suffix in ("npy", "npz", "h5", "mat"))
    yield from (partial(eeg, long, suffix) for suffix in ("fif", "edf"))
    yield partial(volumes, "nii", "atlas")
    yield partial(volumes, "nii", "mask")
    yield partial(volumes, "nii.gz", "atlas")
    yield from (
        partial(surface, series(200, 30_000), each) for each in ("dtseries.nii", "func.gii")
    )
    yield partial(nwb, long)

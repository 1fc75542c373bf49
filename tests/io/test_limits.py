"""What cannot fit is refused with its size, before it is allocated."""

import gzip
import subprocess
import sys
import zipfile

import h5py
import nibabel
import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

import neurokoop as nk
from neurokoop.numerics import limits

HUGE = (10**6, 10**5)


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: (2**28, "here"))


def hdf5(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("scan/x", HUGE, float, chunks=(100, 100))


def old_matlab(path):
    savemat(path, {"x": np.ones((3, 7))})
    shapes = (np.array(each, np.int32).tobytes() for each in ((3, 7), HUGE))
    path.write_bytes(path.read_bytes().replace(*shapes))


def image(path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000, 9))
    path.write_bytes(gzip.compress(header.binaryblock + bytes(99)))


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD99999"] = 1
    book.save(path)


def packed_sheet(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**26))


FILES = {
    "x.h5": hdf5,
    "new.mat": hdf5,
    "old.mat": old_matlab,
    "x.nii.gz": image,
    "far.xlsx": far_cell,
    "packed.xlsx": packed_sheet,
    "x.csv.gz": lambda path: path.write_bytes(gzip.compress(b"1,2\n" * 2**18) * 2000),
    "ragged.csv": lambda path: path.write_text("1," * 10**4 + "\n1,2" * 10**5),
}


@pytest.mark.parametrize("name", FILES)
def test_files_that_claim_or_unpack_to_too_much(name, tmp_path, little_memory):
    FILES[name](tmp_path / name)
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ GB"):
        nk.read(tmp_path / name, dt=1, time_axis=0)


def test_an_array_that_claims_more_than_it_holds(tmp_path):
    with (path := tmp_path / "x.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": HUGE}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match="800,000,000,000 bytes, and holds 0"):
        nk.read(path, dt=1, time_axis=0)


@pytest.mark.parametrize(
    "job",
    [
        lambda x: nk.DMD(2).fit(x).forecast(x, 10**400),
        lambda x: nk.VAR(9000).fit(x),
        lambda x: nk.HankelDMD(5000).fit(x),
        lambda x: nk.EDMD(nk.Polynomial(10**400)).fit(x),
        lambda x: nk.EDMD(nk.RadialBasis(20000)).fit(x),
        lambda x: nk.Autoencoder(20000).fit(x),
        lambda x: nk.Autoencoder(2, hidden=10**400).fit(x),
        lambda x: nk.Autoencoder(2, batch_size=10**9).fit(x),
        lambda x: nk.systems.simulate("lorenz", steps=10**400),
        lambda x: nk.systems.simulate("hopf-network", steps=9, regions=10**5),
    ],
)
def test_oversized_requests(job, little_memory):
    with pytest.raises(MemoryError, match=r"needs .* GB of memory and 0\.3 GB are free here"):
        job(nk.Recording(np.random.default_rng(0).standard_normal((40000, 4)), 1))


@pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")
@pytest.mark.parametrize("kind", ["-v", "-d"])
def test_a_limit_on_the_process_counts(kind, tmp_path):
    command = [sys.executable, "-m", "neurokoop", "simulate", "lorenz", "--steps", "30000000"]
    limited = ["sh", "-c", f'ulimit {kind} 2000000; OPENBLAS_NUM_THREADS=1 exec "$@"', "sh"]
    done = subprocess.run(
        [*limited, *command, "--out", tmp_path / "x.npy"], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "needs 2.9 GB" in done.stderr


@pytest.mark.parametrize(
    ("membership", "folder", "limit_file", "counts"),
    [
        ("0::/job/step", "job", "memory.max", "anon 300\nfile 600"),
        ("0::/unseen", "", "memory.max", "anon 200\nshmem 100"),
        ("1:cpu:/\n4:memory:/job", "memory/job", "memory.limit_in_bytes", "total_rss 300"),
    ],
)
def test_a_control_group_counts(membership, folder, limit_file, counts, tmp_path, monkeypatch):
    files = {"own": membership, "job/step/memory.max": "max"}
    files |= {f"./{folder}/{limit_file}": "1000\n", f"./{folder}/memory.stat": counts}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    assert limits.free_memory() == (700, "under this job's or container's limit")

"""A study that is disturbed, or shared out, gives the files of a plain one."""

import errno
import hashlib
import json
import shutil
import subprocess
import sys
import time
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from scipy import signal

import neurokoop as nk
from neurokoop.progress import listening
from neurokoop.study import fitting, run, screening
from neurokoop.study.folder import staged
from neurokoop.study.packing import packed, unpacked

PEOPLE = 10


def write_scan(path, seed):
    noise = np.random.default_rng(seed).standard_normal((120, 4))
    values = signal.lfilter([1], [1, -0.8 if seed % 2 else -0.4], noise, axis=0)
    pd.DataFrame(values, columns=list("abcd")).to_csv(path, index=False)


def results(folder):
    paths = [path for path in folder.rglob("*.*") if ".neurokoop-cache" not in path.parts]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def cached(folder):
    """Which version of which finished results the cache holds."""
    paths = (folder / ".neurokoop-cache").glob("[0-9a-f]" * 64 + ".result")
    return {(path.name, path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A study, and its folder after an undisturbed run in one process."""
    data = tmp_path_factory.mktemp("data")
    for number in range(PEOPLE):
        write_scan(data / f"sub-{number}.csv", number)
    people = {"participant_id": range(PEOPLE), "group": list("ab") * (PEOPLE // 2)}
    pd.DataFrame({**people, "age": np.arange(PEOPLE) % 3}).to_csv(data / "people.csv", index=False)
    study = nk.Study(
        files=sorted(data.glob("sub-*")),
        participants=data / "people.csv",
        group="group",
        reading={"dt": 1},
    )
    (data / "asked.toml").write_text(study.to_toml())
    nk.run_study(study, data / "out", jobs=1)
    return study, data / "out"


@pytest.fixture
def work(monkeypatch):
    """The names of the files that are read, and of those that are fitted."""
    done = {"read": [], "fitted": []}

    def load(scan, study, original=screening.load):
        done["read"].append(scan.path.name)
        return original(scan, study)

    def fit_scan(screened, *others):
        done["fitted"].append(screened.scan.path.name)
        return fitting.fit_scan(screened, *others)

    monkeypatch.setattr(screening, "load", load)
    monkeypatch.setattr(run, "fit_scan", fit_scan)
    return done


def test_a_killed_study_keeps_its_work_and_leaves_no_process(plain, tmp_path):
    study, expected = plain
    command = [
        "study",
        "--config",
        expected.parent / "asked.toml",
        "--out",
        tmp_path,
        "--jobs",
        "2",
    ]
    process = psutil.Popen([sys.executable, "-m", "neurokoop", *command], stderr=subprocess.DEVNULL)
    while len(cached(tmp_path)) < len(cached(expected)) - PEOPLE // 2:
        assert process.poll() is None
        time.sleep(0.01)
    workers = [each for each in process.children() if "LokyProcess" in " ".join(each.cmdline())]
    process.kill()
    process.wait()
    assert len(workers) == 2
    assert all(each.status() == "zombie" for each in psutil.wait_procs(workers, timeout=3)[1])
    finished = cached(tmp_path)
    assert not (tmp_path / "report.html").exists()

    nk.run_study(study, tmp_path, jobs=1)
    assert results(tmp_path) == results(expected)
    assert finished <= cached(tmp_path)


def test_a_study_goes_on_each_time_its_disk_has_filled(plain, tmp_path, monkeypatch, work):
    study, expected = plain
    room, write = [0], Path.write_bytes

    def write_bytes(path, data):
        room[0] -= ".neurokoop-cache" in path.parts
        write(path, data if room[0] >= 0 else data[: len(data) // 2])
        if room[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    for room[0] in (7, 15, 8, 6):
        with pytest.raises(OSError, match="No space"):
            nk.run_study(study, tmp_path, jobs=1)
        assert not results(tmp_path)
    monkeypatch.setattr(Path, "write_bytes", write)
    nk.run_study(study, tmp_path, jobs=1)
    assert results(tmp_path) == results(expected)
    # Only what was in hand at each failure is done twice.
    assert len(work["read"]) + len(work["fitted"]) <= 2 * PEOPLE + 4


def test_other_tests_and_damaged_results_redo_nothing_else(plain, tmp_path, work):
    study, expected = plain
    shutil.copytree(expected, tmp_path, dirs_exist_ok=True)
    newest = max((tmp_path / ".neurokoop-cache").iterdir(), key=lambda path: path.stat().st_mtime)
    newest.write_bytes(newest.read_bytes()[:-1] + b"?")
    findings = nk.run_study(study.replace(covariates=["age"]), tmp_path, jobs=1)
    assert work == {"read": ["sub-9.csv"], "fitted": ["sub-9.csv"]}
    assert "age" in findings.features
    assert results(tmp_path)[Path("modes.tsv")] == results(expected)[Path("modes.tsv")]


def test_changed_contents_and_settings_are_never_reused(tmp_path, work):
    files = [tmp_path / f"{name}.csv" for name in "abc"]
    for seed, path in enumerate(files):
        write_scan(path, seed)
    models = {"dmd": {"rank": 2}}
    study = nk.Study(files=files, reading={"dt": 1}, models=models, pooling="none")
    before = nk.run_study(study, tmp_path / "out").features["timescale_s"]
    files[0].touch()
    write_scan(files[1], 4)
    after = nk.run_study(study, tmp_path / "out").features["timescale_s"]
    assert work["fitted"] == ["a.csv", "b.csv", "c.csv", "b.csv"]
    assert (before == after).tolist() == [True, False, True]
    slower = nk.run_study(study.replace(reading={"dt": 2}), tmp_path / "out")
    np.testing.assert_allclose(slower.features["timescale_s"], 2 * after)
    assert not list((tmp_path / "out").rglob("*samples*"))


def test_dask_gives_the_same_files_though_it_loses_a_worker(plain, tmp_path):
    study, expected = plain
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        victims = [next(iter(client.run(lambda: psutil.Process().pid).values()))]

        def kill_one(task, done):
            if task == "Fitting and scoring" and done > 0.15 and victims:
                psutil.Process(victims.pop()).kill()

        with listening(kill_one):
            nk.run_study(study, tmp_path, scheduler=cluster.scheduler_address)
    assert not victims
    assert results(tmp_path) == results(expected)


def test_the_folder_and_its_models_say_what_they_were_made_from(plain):
    study, out = plain
    hashes = {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in study.files}
    provenance = tomllib.loads((out / "study.toml").read_text())["provenance"]
    assert provenance["versions"]["numpy"] == np.__version__
    assert provenance["sha256"].keys() == {str(each) for each in (*hashes, study.participants)}
    assert all(provenance["sha256"][str(path)] == digest for path, digest in hashes.items())
    for stem, files in (("sub-3", study.files[3:4]), ("group", study.files)):
        manifest = json.loads(zipfile.ZipFile(out / f"models/{stem}_dmd.zip").read("manifest.json"))
        assert manifest["inputs"] == [{"name": each.name, "sha256": hashes[each]} for each in files]


def test_two_studies_cannot_write_to_one_folder(plain, tmp_path):
    with staged(tmp_path, "study"), pytest.raises(FileExistsError, match="another neurokoop"):
        nk.run_study(plain[0], tmp_path)


def test_a_cached_result_can_name_only_our_own_records():
    model = nk.VAR(2).fit(nk.systems.simulate("hopf-network", steps=100, seed=0))
    again = unpacked(data := packed(model))
    assert again.estimator == model.estimator
    np.testing.assert_array_equal(again.spectrum.modes, model.spectrum.modes)
    with pytest.raises(ValueError, match="cannot be unpacked"):
        unpacked(data.replace(b"neurokoop.data.layout", b"elsewhere.data.layout"))

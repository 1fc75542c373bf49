"""The manual's snippets run, each page's in order, and print what the page says that they do."""

import ast
import glob
import inspect
import json
import re
import shlex
import shutil
from functools import reduce
from pathlib import Path

import matplotlib.pyplot as plt
import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import neurokoop
from neurokoop.catalog import ESTIMATORS
from neurokoop.cli.app import app, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))

# These install, build, start servers or need a cluster, so they are only parsed or compiled.
OTHER_PROGRAMS = ("pip", "make", "dask")
NEEDS_A_CLUSTER = ("--scheduler", "SLURMCluster")
# Training in full takes minutes, and each size of network is compiled anew.
SHORTENED = {
    "trajectories=5000": "trajectories=60",
    "KoopmanAutoencoder(latent=2)": "KoopmanAutoencoder(latent=2, horizon=2, steps=20, finish=0)",
    '"latent": [2, 4, 6]}, seeds=3': '"latent": [2]}, seeds=1',
}


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\S*)[^\n]*\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def scan(seed, frames=120):
    return neurokoop.systems.simulate("hopf-network", steps=frames, seed=seed, regions=8, modules=2)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content.to_csv(path, sep="," if path.suffix == ".csv" else "\t", index=False)
    elif isinstance(content, dict):
        path.write_text(json.dumps(content))
    elif ".nii" in path.suffixes:
        image = nibabel.Nifti1Image(content, np.eye(4))
        image.header.set_xyzt_units("mm", "sec")
        if content.ndim == 4:
            image.header.set_zooms((1, 1, 1, 2))
        nibabel.save(image, path)
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        np.savetxt(path, content, delimiter=",")


def table_of(recording):
    return pd.DataFrame(recording.values, columns=recording.channels)


def image_of(recording):
    return 100 + recording.values.T.reshape(2, 2, 2, -1)


def write_cohorts(folder, random):
    ids = [f"sub-{number:02}" for number in range(1, 9)]
    people = pd.DataFrame({"participant_id": ids})
    ages, groups = random.uniform(8, 12, 8), ["Control", "ADHD"] * 4
    write(folder / "participants.csv", people.assign(DX=groups, Age=ages))
    measured = {"age": ages, "sex": list("FFMMFFMM"), "timescale_s": random.uniform(4, 6, 8)}
    write(folder / "timescales.csv", people.assign(diagnosis=groups, **measured))
    write(folder / "centroids.csv", pd.DataFrame(scan(0).positions, columns=list("xyz")))
    for seed, person in enumerate(ids):
        write(folder / "data" / person / "timeseries.csv", scan(seed).values.T)

    states = pd.DataFrame({"state": ["awake", "sedated"]})
    scans = people[:4].merge(states, how="cross")
    scans["file"] = "scans/" + scans["participant_id"] + "_" + scans["state"] + ".npy"
    write(folder / "scans.csv", scans)
    for seed, file in enumerate(scans["file"]):
        write(folder / file, scan(seed).values.T)

    motion = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    names = [*motion, "white_matter", "csf", "std_dvars"]
    for pipeline in ("fmriprep", "xcp_d"):
        root = folder / "derivatives" / pipeline
        write(root / "participants.tsv", people[:6].assign(diagnosis=groups[:6]))
        for seed, person in enumerate(ids[:6]):
            confounds = pd.DataFrame(random.standard_normal((120, len(names))), columns=names)
            confounds["framewise_displacement"] = random.uniform(0, 0.3, 120)
            files = {
                "fmriprep": {
                    "desc-confounds_timeseries.tsv": confounds,
                    "space-MNI152NLin6Asym_desc-preproc_bold.nii.gz": image_of(scan(seed)),
                    "space-MNI152NLin6Asym_desc-preproc_bold.json": {"RepetitionTime": 2},
                },
                "xcp_d": {
                    "motion.tsv": confounds,
                    "seg-4S156Parcels_stat-mean_timeseries.tsv": table_of(scan(seed)),
                    "seg-4S156Parcels_stat-mean_timeseries.json": {"RepetitionTime": 2},
                },
            }
            for ending, content in files[pipeline].items():
                write(root / person / "func" / f"{person}_task-rest_{ending}", content)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Small simulated files, under the names that the pages use."""
    folder, random = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    write_cohorts(folder, random)
    one = scan(0, frames=256)
    write(folder / "scan.tsv", table_of(one))
    savemat(folder / "scan.mat", {"bold": one.values.T})
    write(folder / "bold.nii.gz", image_of(one))
    write(folder / "mask.nii", np.ones((2, 2, 2), np.int16))
    write(folder / "schaefer.nii.gz", np.arange(1, 9, dtype=np.int16).reshape(2, 2, 2))
    eeg = neurokoop.systems.simulate("hidden-oscillator", steps=15_000, seed=0).values.T
    bis = np.r_[-1, np.linspace(95, 40, 23)]
    savemat(folder / "case1.mat", {"EEG": 20 * eeg / eeg.std(), "bis": bis})
    return folder


def run_shell(text):
    for line in text.replace("\\\n", " ").splitlines():
        if not (words := shlex.split(line, comments=True)):
            continue
        program, *arguments = words
        if program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        if program in OTHER_PROGRAMS:
            continue
        assert program == "neurokoop"
        arguments = [name for word in arguments for name in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        if any(sign in arguments for sign in NEEDS_A_CLUSTER):
            app.parse_args(arguments, exit_on_error=False)
        else:
            assert main(arguments) == 0, line


def run_python(text, page, names):
    for long, short in SHORTENED.items():
        text = text.replace(long, short)
    code = compile(text, f"a snippet of {page.name}", "exec")
    if not any(sign in text for sign in NEEDS_A_CLUSTER):
        exec(code, names)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_snippets_run(page, files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    names, printed = {"__name__": "snippet"}, ""
    for language, text in blocks(page):
        if language == "python":
            run_python(text, page, names)
        elif language == "sh":
            run_shell(text)
        elif language == "text":
            assert printed.split() == text.split(), printed
        else:
            assert language == "none" or language.startswith("{"), "this block would not be run"
        printed, errors = capsys.readouterr()
        assert "neurokoop: excluded" not in errors
    plt.close("all")


def test_only_snippets_that_exist_are_shortened():
    text = (ROOT / "docs" / "networks.md").read_text()
    assert all(long in text for long in SHORTENED)


def test_the_reference_has_every_public_name():
    listed = re.findall(r":: neurokoop\.([\w.]+)", (ROOT / "docs" / "api.md").read_text())
    public = {*neurokoop.__all__, *(f"systems.{name}" for name in neurokoop.systems.__all__)}
    assert public - set(listed) == {"systems"}


def test_every_model_is_among_the_choices():
    text = (ROOT / "docs" / "choosing.md").read_text()
    assert [name for name in ESTIMATORS if f"`{name}`" not in text] == []


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text()))
    assert {page.name for page in PAGES[1:]} - linked == {"index.md", "changelog.md"}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_examples_call_what_exists(example):
    """Building the manual runs the quick ones. This is all that can be asked of the long ones."""
    for node in ast.walk(ast.parse(example.read_text())):
        if isinstance(node, ast.Call) and re.fullmatch(r"nk\.[\w.]+", ast.unparse(node.func)):
            called = reduce(getattr, ast.unparse(node.func).split(".")[1:], neurokoop)
            named = {each.arg: None for each in node.keywords if each.arg}
            if hasattr(called, "model_fields"):
                assert set(named) <= set(called.model_fields)
            else:
                inspect.signature(called).bind_partial(*node.args, **named)

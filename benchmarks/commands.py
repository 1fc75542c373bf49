"""Every command, from a new Python to its exit. The floor starts Python and imports NumPy."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
from jobs import Job
from readers import path_of
from timing import command, series

import neurokoop as nk
from neurokoop.report.study_page import study_page

PYDMD = "import numpy, pydmd; print(pydmd.DMD(12).fit(numpy.load({!r}).T).eigs)"


def python(code):
    return partial(command, program=("-c", code))


def job(name, *arguments, peers=(), program=("-m", "neurokoop")):
    runs = []

    def ours():
        shutil.rmtree(path_of("out"), ignore_errors=True)
        runs.append(command(*arguments, program=program))

    return Job(name, ours, dict(peers), python("import numpy"), lambda: runs[-1].together / 1e6)


def saved(name, x):
    np.save(path := path_of(name), x)
    return path, "--dt", 2, "--time-axis", 0


def cohort(people):
    names = [saved(f"sub-{seed}.npy", series(160, 110, seed))[0].name for seed in range(people)]
    table = pd.DataFrame({"participant_id": names, "file": names})
    table.assign(group=table.index % 2).to_csv(path := path_of("people.csv"), index=False)
    return path


def report():
    study = nk.Study(participants=cohort(40), group="group", reading={"dt": 2, "time_axis": 0})
    findings = nk.run_study(study, path_of("report"))
    return Job("The report of 40 people, in Python", lambda: study_page(findings))


def jobs():
    scan, long = saved("scan.npy", series(900, 230)), saved("long.npy", series(200_000, 48))
    model, out = path_of("model.zip"), ("--out", path_of("out"))
    nk.save(nk.DMD(12).fit(nk.Recording(np.load(scan[0]), 2)), model)
    importing = {"PyDMD": python("from pydmd import DMD")}
    yield partial(job, "--help", "--help")
    yield partial(job, "import DMD", peers=importing, program=("-c", "from neurokoop import DMD"))
    yield partial(job, "inspect, 900 x 230", "inspect", *scan)
    for name, file in (("900 x 230", scan), ("200,000 x 48", long)):
        peers = {"PyDMD": python(PYDMD.format(str(file[0])))}
        fit = "fit", *file, "--model", "dmd"
        yield partial(job, f"fit dmd --rank 12, {name}", *fit, "--rank", 12, peers=peers)
        yield partial(job, f"fit dmd, {name}", *fit)
        yield partial(job, f"evaluate dmd, {name}", "evaluate", *file, "--horizon", 5)
    yield partial(job, "forecast, 900 x 230", "forecast", model, *scan, "--horizon", 10)
    eeg = *saved("eeg.npy", series(450_000, 1))[:1], "--dt", 0.004, "--window-s", 10
    yield partial(
        job, "track var, 450,000 x 1", "track", *eeg, "--model", "var", "--lags", 20, *out
    )
    yield partial(
        job, "sweep dmd, 900 x 230", "sweep", *scan, "--model", "dmd", "--grid", "rank=4,8,16", *out
    )
    yield partial(
        job, "simulate lorenz", "simulate", "lorenz", "--steps", 10_000, "--out", path_of("s.csv")
    )
    design = "--participants", cohort(80), "--group", "group", *scan[1:]
    yield partial(job, "study, 80 of 160 x 110", "study", *design, *out)
    yield partial(job, "demo", "demo", *out)
    yield report

"""Folders laid out as fMRIPrep and XCP-D lay them out."""

import json
import shutil
from pathlib import Path

import nibabel
import nilearn.interfaces.fmriprep as peer
import numpy as np
import pandas as pd
import pytest
from scipy import signal

import neurokoop as nk
from neurokoop.io.formats import files_of
from neurokoop.study.loading import load, mean_motion
from neurokoop.study.roster import Roster

MNI, OTHER = "MNI152NLin2009cAsym", "MNI152NLin6Asym"
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
FD, FRAMES, MOVED = "framewise_displacement", 120, [20, 21, 70]
PARCELS = ["LH_a", "LH_b", "RH_a", "RH_b"]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content.to_csv(path, sep="\t", index=False, na_rep="n/a")
    elif isinstance(content, np.ndarray):
        nibabel.save(nibabel.Nifti1Image(content, np.eye(4)), path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def named(root, stem, ending):
    folders = [part for part in stem.split("_") if part.startswith(("sub-", "ses-"))]
    return root.joinpath(*folders, "func", f"{stem}_{ending}")


def activity(stem, frames=FRAMES):
    noise = np.random.default_rng(list(stem.encode())).standard_normal((frames, 4))
    return signal.lfilter([1], [1, -0.6], noise, axis=0)


def confounds_of(stem):
    names = [*MOTION, "white_matter", "csf", "global_signal", "a_comp_cor_00", "std_dvars"]
    random = np.random.default_rng([1, *stem.encode()])
    table = pd.DataFrame(random.standard_normal((FRAMES, len(names))), columns=names)
    table["trans_x_derivative1"] = table["trans_x"].diff()
    table[FD] = 0.1
    table.loc[[0, 5, *MOVED], FD] = [np.nan, 0.5, 0.6, 0.6, 2]
    return table.assign(non_steady_state_outlier00=(table.index == 0) * 1)


def fmriprep_run(root, stem, versions=(f"space-{MNI}_desc-preproc",)):
    table = confounds_of(stem)
    values = 100 + activity(stem) + 3 * table[["trans_x", "csf", "rot_z", "csf"]].to_numpy()
    write(named(root, stem, "desc-confounds_timeseries.tsv"), table)
    for version in versions:
        write(named(root, stem, f"{version}_bold.json"), {"RepetitionTime": 2})
        write(named(root, stem, f"{version}_bold.nii.gz"), values.T.reshape(2, 2, 1, -1))
    return values, table


def xcpd_run(root, stem, removed=True, key="seg", atlases=("4S156Parcels",)):
    outliers = np.isin(np.arange(FRAMES), MOVED)
    values = pd.DataFrame(activity(stem), columns=PARCELS)
    write(named(root, stem, "outliers.tsv"), pd.DataFrame({FD: outliers * 1, "exact_9": 1}))
    write(named(root, stem, "motion.tsv"), pd.DataFrame({"rot_x": 0.01, FD: 0.1 + 0.3 * outliers}))
    write(named(root, stem, f"space-{MNI}_res-2_desc-denoised_bold.json"), {"RepetitionTime": 0.8})
    write(named(root, stem, f"space-{MNI}_res-2_desc-denoised_bold.nii.gz"), "")
    for atlas in atlases:
        ending = f"space-{MNI}_{key}-{atlas}_stat-mean_timeseries"
        write(named(root, stem, f"{ending}.json"), {"SamplingFrequency": "TR"})
        write(named(root, stem, f"{ending}.tsv"), values[~outliers] if removed else values)
    return values.to_numpy()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "dataset" / "derivatives" / "pipeline"


@pytest.fixture
def atlas(tmp_path):
    return write(tmp_path / "atlas.nii.gz", np.arange(1, 5, dtype=np.int16).reshape(2, 2, 1))


def scans_of(folder, atlas=None, **settings):
    study = nk.Study(files=[folder], reading={"atlas": atlas}, **settings)
    return Roster.of(study).scans, study


def only(folder, atlas=None, **settings):
    (scan,), study = scans_of(folder, atlas, **settings)
    assert not scan.problem
    return load(scan, study)


def censored(loaded):
    return np.flatnonzero(~loaded.recording.valid).tolist()


def test_fmriprep_is_regressed_and_censored_as_by_hand(root, atlas):
    values, table = fmriprep_run(root, "sub-01_task-rest")
    cleaned = only(root, atlas).cleaned(nk.Clean(standardize=False))
    kept = np.setdiff1d(np.arange(FRAMES), [0, *MOVED])
    design = np.c_[np.ones(FRAMES), np.arange(FRAMES), table[[*MOTION, "white_matter", "csf"]]][
        kept
    ]
    expected = values[kept] - design @ np.linalg.lstsq(design, values[kept])[0]
    assert (cleaned.dt, np.flatnonzero(cleaned.valid).tolist()) == (2, kept.tolist())
    np.testing.assert_allclose(cleaned.values[kept], expected, atol=1e-9)
    assert "3 frames are censored for displacement over 0.5 mm" in cleaned.notes
    assert censored(only(root, atlas, max_displacement_mm=1)) == [0, 70]
    assert censored(only(root, atlas, max_displacement_mm=0)) == [0]
    assert only(root, atlas, confounds="none").confounds is None
    assert only(root, atlas, confounds=["a_comp_cor_0[0-4]", "csf"]).confounds.shape[1] == 2


@pytest.mark.parametrize(
    "name",
    [
        "test-v21_desc-confounds_timeseries",
        "test_desc-confounds_regressors",
        "no_nonsteady_desc-confounds_regressors",
    ],
)
def test_real_confounds_are_chosen_as_nilearn_chooses_them(root, atlas, name):
    stem, ending = "sub-01_task-rest", name.partition("_desc")[2]
    image = named(root, stem, f"space-{MNI}_desc-preproc_bold.nii.gz")
    write(image, activity(stem, 30).T.reshape(2, 2, 1, -1))
    write(root / "task-rest_bold.json", {"RepetitionTime": 2})
    real = Path(peer.__file__).with_name("data") / f"{name}.tsv"
    shutil.copy(real, named(root, stem, f"desc{ending}.tsv"))
    write(named(root, stem, f"desc{ending}.json"), {})
    limit = pd.read_csv(real, sep="\t")[FD].quantile(0.7)
    expected, kept = peer.load_confounds(
        str(image),
        ("motion", "wm_csf", "high_pass", "scrub"),
        scrub=0,
        fd_threshold=limit,
        std_dvars_threshold=np.inf,
        demean=False,
    )
    sets = ["motion24", "wm_csf", "high_pass"]
    loaded = only(root, atlas, confounds=sets, max_displacement_mm=limit)
    np.testing.assert_allclose(np.sort(loaded.confounds), np.sort(expected.to_numpy()))
    np.testing.assert_array_equal(np.flatnonzero(loaded.recording.valid), kept)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda table: table[:-1], "119 rows for 120 samples"),
        (lambda table: table.drop(columns="csf"), "no values of csf"),
        (lambda table: table.assign(rot_x=np.nan), "no values of rot_x"),
        (lambda table: table.drop(columns=FD), "--max-displacement-mm 0"),
    ],
)
def test_confounds_that_do_not_fit_are_refused_by_name(root, atlas, spoil, reason):
    _, table = fmriprep_run(root, "sub-01_task-rest")
    write(named(root, "sub-01_task-rest", "desc-confounds_timeseries.tsv"), spoil(table))
    with pytest.raises(ValueError, match=f"confounds_timeseries.tsv: .*{reason}"):
        only(root, atlas)


def test_a_run_that_lacks_its_confounds_or_the_space_is_listed(root, atlas):
    for stem in ("sub-1_task-rest", "sub-1_task-rest_run-2", "sub-10_task-rest"):
        fmriprep_run(root, stem)
    fmriprep_run(root, "sub-2_task-rest", ["space-T1w_desc-preproc"])
    named(root, "sub-1_task-rest_run-2", "desc-confounds_timeseries.tsv").unlink()
    problems = {
        each.path.name.partition("_space")[0]: each.problem for each in scans_of(root, atlas)[0]
    }
    assert "confounds" in problems.pop("sub-1_task-rest_run-2")
    assert MNI in problems.pop("sub-2_task-rest")
    assert problems == {"sub-1_task-rest": "", "sub-10_task-rest": ""}


def test_a_participants_table_may_name_a_whole_table_of_fmripreps(tmp_path):
    table = confounds_of("any").drop(columns="non_steady_state_outlier00")
    write(tmp_path / "series.tsv", pd.DataFrame(activity("any"), columns=PARCELS))
    people = write(tmp_path / "people.csv", "id,file,confounds\n1,series.tsv,nuisance.tsv")
    study = nk.Study(participants=people, reading={"dt": 2})
    (scan,) = Roster.of(study).scans
    write(tmp_path / "nuisance.tsv", table)
    assert (censored(load(scan, study)), load(scan, study).confounds.shape[1]) == (MOVED, 8)
    assert mean_motion(scan, study) == pytest.approx(table[FD].mean())
    write(tmp_path / "nuisance.tsv", table[["csf", "trans_x_derivative1", FD]])
    assert load(scan, study).confounds.shape[1] == 3
    assert load(scan, study).cleaned(study.clean).valid.all()


def test_one_series_is_singled_out_where_that_needs_no_guess(root, atlas):
    stem, wanted = "sub-01_task-rest", f"space-{MNI}_desc-preproc"
    others = ["space-T1w_desc-preproc", "desc-preproc", "echo-1_desc-preproc"]
    fmriprep_run(root, stem, [wanted, *others, f"space-{MNI}_desc-smoothAROMAnonaggr"])
    dense = write(named(root, stem, "space-fsLR_den-91k_bold.dtseries.nii"), "")
    left = write(named(root, stem, "hemi-L_space-fsaverage5_bold.func.gii"), "")
    write(named(root, stem, "hemi-R_space-fsaverage5_bold.func.gii"), "")

    def chosen(*arguments, **settings):
        return [each.path for each in scans_of(*arguments, **settings)[0]]

    volume = named(root, stem, f"{wanted}_bold.nii.gz")
    assert chosen(root, atlas) == chosen(root.parent, atlas) == chosen(root.parents[1], atlas)
    assert chosen(root, atlas) == [volume]
    assert chosen(root, "parcels.dlabel.nii") == chosen(root, space="fslr") == [dense]
    assert chosen(root, "left.label.gii", select="hemi-L") == [left]
    fmriprep_run(root, stem, [f"space-{OTHER}_res-{res}_desc-preproc" for res in (1, 2)])
    assert chosen(root, f"tpl-{MNI}_dseg.nii.gz") == [volume]
    assert "res-2" in chosen(root, atlas, space=f"{OTHER}:res-02")[0].name
    for arguments, settings, message in [
        ([atlas], {}, f"{MNI}, {OTHER}.*--space"),
        ([atlas], {"space": OTHER}, "1, 2.*--select res-1"),
        (["left.label.gii"], {}, "--select hemi-L"),
        ([], {"space": MNI}, "--atlas IMAGE"),
        (["Schaefer100"], {}, "path of an image"),
        ([atlas], {"task": "motor"}, "no series with task motor: choose from rest"),
    ]:
        with pytest.raises(ValueError, match=message):
            chosen(root, *arguments, **settings)


def test_one_atlas_is_not_laid_on_peoples_own_spaces_unasked(root, atlas):
    for person in (1, 2):
        fmriprep_run(root, f"sub-{person}_task-rest", ["space-T1w_desc-preproc"])
    with pytest.raises(ValueError, match="own space"):
        scans_of(root, atlas)
    assert len(scans_of(root, atlas, space="T1w")[0]) == 2


def test_a_folder_of_something_else_is_refused(root):
    write(named(root.parents[1], "sub-01_task-rest", "bold.nii.gz"), "")
    with pytest.raises(ValueError, match="no series from fMRIPrep or XCP-D"):
        scans_of(root.parents[1])
    with pytest.raises(ValueError, match="no such file or folder"):
        scans_of(root, group="group")
    xcpd_run(root, "sub-01_task-rest")
    fmriprep_run(root.with_name("other"), "sub-01_task-rest")
    with pytest.raises(ValueError, match=r"several pipelines' results \(other, pipeline\)"):
        scans_of(root.parent)


def test_the_nearest_sidecar_gives_the_time_step_and_counts_as_an_input(root, atlas):
    fmriprep_run(root, stem := "sub-01_ses-a_task-rest")
    image = named(root, stem, f"space-{MNI}_desc-preproc_bold.nii.gz")
    write(image.with_name(image.name.replace("nii.gz", "json")), {"SkullStripped": False})
    write(root / "task-motor_bold.json", {"RepetitionTime": 9})
    places = [root.parents[1] / "task-rest", root / "task-rest", root / "sub-01/sub-01_task-rest"]
    for dt, place in enumerate(places, 1):
        sidecar = write(Path(f"{place}_bold.json"), {"RepetitionTime": dt})
        assert only(root, atlas).recording.dt == dt
        assert sidecar in files_of(image)


@pytest.mark.parametrize(("removed", "key"), [(True, "seg"), (False, "atlas")])
def test_xcpd_outliers_keep_their_places_and_nothing_is_regressed(root, removed, key):
    values = xcpd_run(root, "sub-01_task-rest", removed, key, ["4S156Parcels", "Gordon"])
    with pytest.raises(ValueError, match=r"4S156Parcels, Gordon.*--atlas"):
        scans_of(root)
    with pytest.raises(ValueError, match="denoised its series already"):
        scans_of(root, "Gordon", confounds="36p")
    recording, confounds = loaded = only(root, "Gordon")
    assert (censored(loaded), confounds, recording.dt) == (MOVED, None, 0.8)
    np.testing.assert_allclose(recording.values[recording.valid], np.delete(values, MOVED, 0))
    assert not {19, 69} & set(recording.windows(2))


def test_xcpd_without_censoring_is_censored_by_its_motion_and_fmripreps_flags(root):
    xcpd_run(root, stem := "sub-01_task-rest", removed=False)
    named(root, stem, "outliers.tsv").unlink()
    filtered = np.where(np.arange(FRAMES) == 50, 0.7, 0.1)
    write(named(root, stem, "motion.tsv"), pd.DataFrame({FD: 0.9, f"{FD}_filtered": filtered}))
    assert censored(only(root)) == [50]
    # Of three unsteady frames, two were dropped as dummy scans.
    flags = pd.DataFrame(np.eye(FRAMES + 2, 3)).add_prefix("non_steady_state_outlier0")
    write(named(root.with_name("earlier"), stem, "desc-confounds_timeseries.tsv"), flags)
    write(root / "dataset_description.json", {"DatasetLinks": {"preprocessed": "../earlier"}})
    assert censored(only(root)) == [0, 50]
    assert len(scans_of(root)[0][0].files) == 3


def test_xcpd_runs_count_once_and_need_their_outliers(root):
    parts = [f"sub-01_task-rest_dir-{way}_run-1" for way in ("AP", "PA")]
    for stem in (*parts, "sub-01_task-rest", "sub-02_task-rest", "sub-03_task-rest"):
        xcpd_run(root, stem)
    xcpd_run(root, "sub-04_task-rest")
    named(root, "sub-02_task-rest", "outliers.tsv").unlink()
    write(named(root, "sub-03_task-rest", "outliers.tsv"), pd.DataFrame({FD: [0] * FRAMES}))
    sources = [f"bids::func/sub-04_task-rest_run-{run}_seg-x_timeseries.tsv" for run in (1, 2)]
    write(next(root.glob("sub-04/func/*timeseries.json")), {"Sources": sources})
    (*sound, lacking, mismatched, joined), study = scans_of(root)
    assert [(each.path.name[: len(parts[0])], each.problem) for each in sound] == [
        (stem, "") for stem in parts
    ]
    assert "outliers.tsv is missing" in lacking.problem
    assert "joins several runs" in joined.problem
    with pytest.raises(ValueError, match=r"outliers\.tsv: it keeps 120 of 120 frames.* has 117"):
        load(mismatched, study)


def test_a_parcel_without_coverage_is_dead_in_a_table_and_in_cifti(root):
    values = np.delete(xcpd_run(root, "sub-01_task-rest"), MOVED, 0)
    values[:, 1] = np.nan
    table = write(next(root.rglob("*timeseries.tsv")), pd.DataFrame(values, columns=PARCELS))
    axes = nibabel.cifti2
    places = [axes.BrainModelAxis.from_surface([at], 4, "CortexLeft") for at in range(4)]
    parcels = axes.ParcelsAxis.from_brain_models(list(zip(PARCELS, places, strict=True)))
    name = table.name.replace("_stat", "_den-91k_stat").replace(".tsv", ".ptseries.nii")
    image = nibabel.Cifti2Image(values, (axes.SeriesAxis(0, 0.8, len(values)), parcels))
    image.to_filename(table.with_name(name))
    first = only(root)
    table.unlink()
    for each in (first, only(root)):
        assert (each.recording.dead_channels, censored(each)) == ((1,), MOVED)
        assert each.recording.channels == tuple(PARCELS)


def test_the_design_comes_from_names_sessions_and_participants(root, tmp_path):
    for stem in ("sub-01_ses-a", "sub-01_ses-b", "sub-02_ses-a", "sub-03_ses-a"):
        for task in ("rest", "motor"):
            xcpd_run(root, f"{stem}_task-{task}")
    raw = root.parents[1]

    def designs(**settings):
        return [
            each.problem or list(each.design.values()) for each in scans_of(root, **settings)[0]
        ]

    with pytest.raises(ValueError, match=r"motor, rest.*--task"):
        designs()
    with pytest.raises(ValueError, match="--participants"):
        designs(task="rest", group="dx")
    assert designs(group="task", select="sub-2") == [["motor"], ["rest"]]
    write(raw / "participants.tsv", "participant_id\tdx\tage\n1\tA\t1\nsub-02\tB\t1\nsub-09\tB\t1")
    write(raw / "sub-01/sub-01_sessions.tsv", "session_id\tage\nses-b\t31\nses-a\t30")
    write(raw / "sub-02/sub-02_sessions.tsv", "session_id\tage\nses-a\t40")
    *known, unknown = designs(task="rest", group="dx", session="session", covariates="age")
    assert known == [["a", 30, "A"], ["b", 31, "A"], ["a", 40, "B"]]
    assert "no participant" in unknown
    assert designs(task="rest") == [[]] * 4
    assert Roster.of(scans_of(root, task="rest")[1]).without_files == ["sub-09"]

    own = write(tmp_path / "own.csv", "id,session,dx\n1,a,X\n1,ses-b,Y\n2,b,X\n3,,Z")
    first, second, absent, last = designs(task="rest", group="dx", participants=own)
    assert (first, second, last) == (["X"], ["Y"], ["Z"])
    assert "no row for session a" in absent
    root = root.rename(tmp_path / "elsewhere")
    write(root / "dataset_description.json", {"DatasetLinks": {"raw": str(raw)}})
    assert designs(task="rest", group="dx")[:3] == [["A"], ["A"], ["B"]]


def test_an_atlas_label_survives_study_toml_and_can_be_replaced(root, tmp_path):
    xcpd_run(root, "sub-01_task-rest", atlases=["Gordon", "Tian"])
    study = scans_of(root, Path("Gordon"), max_displacement_mm=0, task="rest")[1]
    assert nk.Study.from_toml(write(tmp_path / "study.toml", study.to_toml())) == study
    assert "Tian" in Roster.of(study.replace(reading={"atlas": "Tian"})).scans[0].path.name


def test_a_whole_study_of_a_folder_and_its_repeat(root, atlas, run, tmp_path):
    for person in range(6):
        for number in (1, 2):
            fmriprep_run(root, f"sub-{person}_task-rest_run-{number}")
    fmriprep_run(root, "sub-0_task-motor")
    named(root, "sub-5_task-rest_run-2", "desc-confounds_timeseries.tsv").unlink()
    people = {"participant_id": [f"sub-{each}" for each in range(6)], "dx": ["a", "b"] * 3}
    write(root.parents[1] / "participants.tsv", pd.DataFrame(people))
    first, again = tmp_path / "first", tmp_path / "again"
    options = ["--task", "rest", "--atlas", atlas, "--group", "dx", "--model", "dmd", "--rank", 3]
    status, _, errors = run("study", root, *options, "--out", first)
    assert status == 0
    assert "sub-5_task-rest_run-2" in errors
    recordings = pd.read_csv(first / "recordings.tsv", sep="\t")
    assert recordings["participant_id"].tolist() == np.repeat(people["participant_id"], 2).tolist()
    assert recordings["status"].tolist() == ["ok"] * 11 + ["excluded"]
    assert recordings["censored"][:11].eq(4).all()
    assert "rot_z, white_matter, csf" in recordings["notes"][0]
    assert pd.read_csv(first / "tests.tsv", sep="\t")["n"].eq(6).all()
    assert "white_matter and csf were regressed out" in (first / "report.html").read_text()
    assert run("study", "--config", first / "study.toml", "--out", again)[0] == 0
    assert (again / "tests.tsv").read_text() == (first / "tests.tsv").read_text()

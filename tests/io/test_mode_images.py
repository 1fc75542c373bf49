import nibabel
import numpy as np
import pytest
from known import noisy
from nibabel import cifti2, gifti
from numpy.testing import assert_allclose

import neurokoop as nk

AFFINE = np.diag([2.0, 3, 2, 1])
LABELS = np.array([0, 5, 5, 2, 9, 0, 2, 9, 11, 11, 0, 5]).reshape(2, 3, 2)


def volumes(path, seed=0):
    image = nibabel.Nifti1Image(noisy(150, seed, 12).T.reshape(2, 3, 2, -1), AFFINE)
    image.header.set_xyzt_units("mm", "sec")
    image.to_filename(path)
    return path


def patterns(model):
    return model.spectrum.modes[:, model.spectrum.distinct]


def joined(folder, stem):
    real, imaginary = (
        nibabel.load(folder / f"{stem}_{part}.nii.gz") for part in ("real", "imaginary")
    )
    assert_allclose(real.affine, AFFINE)
    return real.get_fdata() + 1j * imaginary.get_fdata()


def test_fit_writes_each_voxels_weight_where_the_voxel_was(tmp_path, run):
    nibabel.Nifti1Image(np.uint8(LABELS > 0), AFFINE).to_filename(tmp_path / "mask.nii")
    options = ["--mask", tmp_path / "mask.nii", "--model", "dmd", "--out", tmp_path / "m.zip"]
    assert run("fit", volumes(tmp_path / "bold.nii.gz"), *options)[0] == 0
    modes = joined(tmp_path, "m_modes")
    assert_allclose(modes[LABELS > 0], patterns(nk.load(tmp_path / "m.zip")), atol=1e-6)
    assert not modes[LABELS == 0].any()


def test_a_study_paints_the_groups_modes_on_its_regions(tmp_path):
    nibabel.Nifti1Image(np.int16(LABELS), AFFINE).to_filename(tmp_path / "atlas.nii")
    files = [volumes(tmp_path / f"sub-{seed}.nii", seed) for seed in range(2)]
    reading = {"atlas": tmp_path / "atlas.nii", "channels": ["9", "2"]}
    nk.run_study(nk.Study(files=files, reading=reading, models={"dmd": {}}), tmp_path / "out")
    modes = joined(tmp_path / "out", "group_modes")
    expected = patterns(nk.load(tmp_path / "out/models/group_dmd.zip"))
    for label, row in zip((9, 2), expected, strict=True):
        assert_allclose(modes[label == LABELS], [row, row], atol=1e-6)
    assert not modes[LABELS == 5].any()


@pytest.mark.parametrize("extension", ["dscalar.nii", "pscalar.nii", "func.gii"])
def test_surfaces_get_a_map_for_each_mode(extension, tmp_path):
    values = noisy(channels=5).astype("float32")
    places = cifti2.BrainModelAxis.from_mask(np.ones(5), "CortexLeft")
    if extension == "pscalar.nii":
        places = cifti2.ParcelsAxis.from_brain_models([(f"p{at}", places[[at]]) for at in range(5)])
    image = nibabel.Cifti2Image(values, (cifti2.SeriesAxis(0, 2, len(values)), places))
    if extension == "func.gii":
        image = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(each) for each in values])
    model = nk.DMD(rank=4).fit(nk.read(image, dt=2))
    real, _ = nk.mode_images(model, image).save(tmp_path / "m")
    assert real.name == f"m_real.{extension}"
    saved = nibabel.load(real)
    maps = saved.agg_data() if extension == "func.gii" else saved.get_fdata()
    assert_allclose(maps, patterns(model).real.T, atol=1e-6)
    with pytest.raises(ValueError, match="channels"):
        nk.mode_images(model, image, channels=[0, 1])

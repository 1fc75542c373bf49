"""Files in every released format still open, and give what they gave. Never rewrite them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import neurokoop as nk

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.zip")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_model_file_gives_its_recorded_output(path):
    recorded = json.loads((path.parent / "expected.json").read_text())
    model, history, expected = nk.load(path), np.array(recorded["history"]), recorded[path.stem]
    assert_allclose(model.decode(model.encode(history))[-1], expected["decoded"], atol=1e-9)
    if isinstance(model, nk.Model):
        inputs = np.ones((2, model.n_inputs)) if model.n_inputs else None
        assert_allclose(model.forecast(history, 2, inputs), expected["forecast"], atol=1e-9)
        assert_allclose(
            model.spectrum.to_frame()["frequency_hz"], expected["frequency_hz"], atol=1e-7
        )


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("*/study")), ids=lambda p: p.parent.name)
def test_a_study_folder_is_repeated_in_place(folder, run, tmp_path):
    out = shutil.copytree(folder, tmp_path / "study")
    for name in ("a", "b"):
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(0).standard_normal((120, 3)))
    settings = nk.Study.from_toml(out / "study.toml")
    assert run("study", "--config", out / "study.toml", "--out", out)[0] == 0
    repeated = nk.Study.from_toml(out / "study.toml")
    assert repeated.replace(pooling=settings.pooling) == settings

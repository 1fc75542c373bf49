import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known import DT, noisy

import neurokoop as nk

RELEASED = sorted((Path(__file__).parent / "released").glob("*/*.zip"))
MODEL = nk.VAR(2, rank=3, shrink=0).fit(nk.Recording(noisy(), DT))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.zip"
    nk.save(MODEL, path)
    return path


def altered(saved, name, content, folder=None):
    path = (folder or saved.parent) / "altered.zip"
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.namelist():
            new.writestr(member, content(old.read(member)) if member == name else old.read(member))
    return path


def npy(array):
    np.save(stream := io.BytesIO(), array, allow_pickle=True)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "manifest.json",
            lambda old: json.dumps({**json.loads(old), "format": 99}),
            "newer version",
        ),
        (
            "manifest.json",
            lambda old: json.dumps({**json.loads(old), "model": "os.system"}),
            "no model",
        ),
        ("manifest.json", lambda old: "[]", "not a neurokoop model"),
        ("manifest.json", lambda old: "[" * 10**5, "not a neurokoop model"),
        (
            "manifest.json",
            lambda old: old.replace(b'"remainder": 0.0', b'"remainder": "auto"'),
            "auto",
        ),
        (
            "manifest.json",
            lambda old: old.replace(b'"cleaning": []', b'"cleaning": [{"dt": []}]'),
            "damaged",
        ),
        ("operators.npy", lambda old: npy(np.zeros(2**21)), "unpack to 16,7"),
        ("intercept.npy", lambda old: npy(np.zeros((10**9, 0))), "is empty"),
        ("operators.npy", lambda old: npy(np.array([{}])), "not numbers"),
        ("operators.npy", lambda old: npy(np.ones((2, 4, 4))), "do not fit together"),
        ("operators.npy", lambda old: npy(np.full((2, 3, 3), np.nan)), "not finite"),
        (
            "operators.npy",
            lambda old: old.replace(b"(2, 3, 3), }         ", b"(2, 3, 3000000000), }"),
            "claims",
        ),
    ],
)
def test_foreign_and_damaged_files_are_refused(saved, name, content, message):
    with pytest.raises(ValueError, match=message):
        nk.load(altered(saved, name, content))


@settings(max_examples=150)
@given(place=st.floats(0, 0.999), byte=st.integers(0, 255), cut=st.booleans())
def test_a_corrupted_file_is_refused_or_gives_the_same_model(saved, place, byte, cut):
    data = bytearray(saved.read_bytes())
    data[int(place * len(data))] = byte
    path = saved.with_name("corrupted.zip")
    path.write_bytes(data[: int(place * len(data))] if cut else data)
    try:
        model = nk.load(path)
    except (ValueError, OSError, MemoryError):
        return
    np.testing.assert_allclose(model.forecast(noisy(), 2), MODEL.forecast(noisy(), 2))


def test_damage_to_the_directory_cannot_hide_an_array(saved):
    data = saved.read_bytes()
    for place in range(data.rindex(b"covariance.npy") - 46, len(data)):
        for flip in (1, 128):
            path = saved.with_name("flipped.zip")
            path.write_bytes(data[:place] + bytes([data[place] ^ flip]) + data[place + 1 :])
            try:
                model = nk.load(path)
            except ValueError:
                continue
            np.testing.assert_equal(model.arrays(), MODEL.arrays())


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_huge_settings_are_refused_or_change_nothing(path, tmp_path):
    model, manifest = nk.load(path), json.loads(zipfile.Path(path, "manifest.json").read_text())
    history = np.random.default_rng(0).standard_normal((40, len(model.layout.live)))
    for name, value in manifest["settings"].items():
        if isinstance(value, dict):
            value = {key: 10**9 if key == "degree" else each for key, each in value.items()}
        settings = {**manifest["settings"], name: 10**9 if type(value) is int else value}
        text = json.dumps({**manifest, "settings": settings})
        try:
            loaded = nk.load(altered(path, "manifest.json", lambda _, text=text: text, tmp_path))
        except ValueError:
            continue
        np.testing.assert_equal(outputs(loaded, history), outputs(model, history), name)


def outputs(model, history):
    if not isinstance(model, nk.Model):
        return model.decode(model.encode(history))
    inputs = np.ones((2, model.n_inputs)) if model.n_inputs else None
    return model.forecast(history, 2, inputs), model.spectrum.eigenvalues


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "model.zip"
    path.write_bytes(b"earlier")

    def full_disk(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        nk.save(MODEL, path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]

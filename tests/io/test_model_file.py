import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known import DT, noisy

import neurokoop as nk

MODEL = nk.VAR(2, rank=3, shrink=0).fit(nk.Recording(noisy(), DT))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.zip"
    nk.save(MODEL, path)
    return path


def altered(saved, name, content):
    path = saved.with_name("altered.zip")
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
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


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "model.zip"
    path.write_bytes(b"earlier")

    def full_disk(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        nk.save(MODEL, path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]

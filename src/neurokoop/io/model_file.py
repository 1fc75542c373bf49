"""A model as one ZIP archive: a JSON manifest and ``.npy`` arrays. Nothing in it is ever run."""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import PathLike, replacing
from ..catalog import estimator_kind
from ..data.layout import Layout
from ..data.recording import checked_time_step
from ..models.base import Embedding
from ..models.lifts import OWN_FUNCTION
from ..numerics.arrays import require_memory
from .provenance import input_hashes, versions

FORMAT = 1
_KIND = "neurokoop model"
_MANIFEST = "manifest.json"
_LARGEST_MANIFEST = 2**26
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, SyntaxError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


class _RefusalError(Exception):
    """A sound file that cannot be opened as asked."""


def save(model: Embedding, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
    """Write ``model`` to ``path``. An earlier file there survives unless the new one is whole.

    The file records the versions of the software, and the name and SHA-256 of each of the
    ``inputs``: the files that the model was fitted to.
    """
    if not isinstance(model, Embedding):
        raise ValueError(f"save takes a fitted model and then a path, not {model!r}")
    hashes = input_hashes([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    with replacing(path) as temporary:
        temporary.write_bytes(model_bytes(model, hashes))


def model_bytes(model: Embedding, hashes: Mapping[Path, str]) -> bytes:
    """Folders are left out of the inputs' names, since a model is passed on and they may tell."""
    layout = model.layout
    manifest = {
        "kind": _KIND,
        "format": FORMAT,
        "neurokoop": versions()["neurokoop"],
        "model": model.estimator.name,
        "settings": model.estimator.model_dump(mode="json"),
        "dt": layout.dt,
        "channels": layout.channels,
        "cleaning": layout.cleaning,
        "versions": versions(),
        "inputs": [{"name": path.name, "sha256": each} for path, each in hashes.items()],
    }
    arrays = {"live": layout.live, "mean": layout.mean, **model.arrays()}
    with zipfile.ZipFile(written := io.BytesIO(), "w") as archive:
        # Members carry no date, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=2))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return written.getvalue()


def load(path: PathLike, *, lift: Callable[..., Any] | None = None) -> Any:
    """The model that ``save`` wrote to ``path``.

    A user's own lift is code, so a file does not hold it: give it again as ``lift``.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            return _model_in(archive, path, lift)
    except _RefusalError as error:
        raise ValueError(f"{path} {error}") from None
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not a neurokoop model: {error}") from None


def _model_in(archive: zipfile.ZipFile, path: PathLike, lift: Any) -> Embedding:
    if archive.getinfo(_MANIFEST).file_size > _LARGEST_MANIFEST:
        raise ValueError("its manifest is too large")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["kind"] != _KIND:
        raise ValueError("its manifest is another program's")
    if manifest["format"] > FORMAT:
        raise _RefusalError(
            f"has model format {manifest['format']} and this neurokoop reads up to {FORMAT}: "
            "it is from a newer version, so upgrade"
        )
    settings = manifest["settings"]
    if (settings.get("lift") == OWN_FUNCTION) != (lift is not None):
        raise _RefusalError(
            "was fitted with your own lift, which a file cannot hold: use load(path, lift=...)"
            if lift is None
            else "was not fitted with a function as its lift: leave lift out"
        )
    members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
    require_memory(
        sum(each.file_size for each in members) / 8, f"loading {path}", "use a larger machine"
    )
    arrays = {each.filename.removesuffix(".npy"): _array(archive, each) for each in members}
    live, mean, channels = arrays.pop("live"), arrays.pop("mean"), manifest["channels"]
    if live.dtype != bool or not live.shape == mean.shape == (len(channels or live),):
        raise ValueError("its channels do not fit together")
    if not all(np.isfinite(array).all() for array in (mean[live], *arrays.values())):
        raise ValueError("it holds values that are not finite")
    layout = Layout(
        checked_time_step(manifest["dt"]),
        channels and tuple(map(str, channels)),
        live,
        mean,
        tuple(dict(step) for step in manifest["cleaning"]),
    )
    kind = estimator_kind(manifest["model"])
    if lift is None:
        return kind(**settings).restore(layout, arrays)
    try:
        return kind(**{**settings, "lift": lift}).restore(layout, arrays)
    except ValueError as error:
        raise _RefusalError(f"was fitted with another lift than this one: {error}") from None


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    """NumPy allocates whatever a header claims, so the claim is checked first."""
    with archive.open(member) as stream:
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind not in "biuf":
            raise ValueError(f"{member.filename} holds {dtype}, not numbers")
        if (claimed := math.prod(shape) * dtype.itemsize) != member.file_size - stream.tell():
            raise ValueError(
                f"{member.filename} claims {claimed:,} bytes and holds {member.file_size:,}"
            )
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)

"""A model as one ZIP archive: a JSON manifest and ``.npy`` arrays. Nothing in it is ever run."""

import io
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import PathLike, replacing
from ..catalog import estimator_kind
from ..data.layout import Layout
from ..data.recording import checked_time_step
from ..data.spectrum import Spectrum
from ..models.base import Embedding
from ..models.lifts import OWN_FUNCTION
from ..numerics.memory import require_memory
from ..preprocess.steps import source_time_step, steps_of
from .npy import Claim
from .provenance import input_hashes, versions

FORMAT = 1
_KIND = "neurokoop model"
_MANIFEST = "manifest.json"
_LARGEST_MANIFEST, _MOST_MEMBERS = 2**23, 1000
_MOST_COMPRESSION = 10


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
    arrays = {"live": layout.live, "mean": layout.mean, **model.arrays()}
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
        "shapes": _shapes(arrays),
    }
    text = json.dumps(manifest, indent=2)
    if len(text) > _LARGEST_MANIFEST or len(arrays) >= _MOST_MEMBERS:
        raise ValueError(
            f"a model file holds {_LARGEST_MANIFEST:,} bytes of names and {_MOST_MEMBERS:,} "
            f"members, and this needs {len(text):,} and {len(arrays) + 1:,}: leave the channels "
            "unnamed, or use fewer layers"
        )
    with zipfile.ZipFile(written := io.BytesIO(), "w") as archive:
        # Members carry no date, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return written.getvalue()


def load(path: PathLike, *, lift: Callable[..., Any] | None = None) -> Any:
    """The model that ``save`` wrote to ``path``.

    A user's own lift is code, so a file does not hold it: give it again as ``lift``.
    """
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive, np.errstate(all="ignore"):
                _check_members(archive, os.fstat(file.fileno()).st_size)
                return _model_in(archive, lift)
        except _RefusalError as error:
            raise ValueError(f"{path} {error}") from None
        except MemoryError as error:
            raise MemoryError(f"{path}: {error}") from None
        # Damage surfaces as a dozen kinds of error, from ZIP, JSON, NumPy and the models.
        except Exception as error:
            raise ValueError(
                f"{path} is damaged, or is not a neurokoop model ({error}): copy or fit it again"
            ) from None


def _check_members(archive: zipfile.ZipFile, size: int) -> None:
    """Keeps the work of loading in proportion to the ``size`` of the file."""
    members = archive.infolist()
    if len(members) > _MOST_MEMBERS:
        raise ValueError(f"it has {len(members):,} members, and a model up to {_MOST_MEMBERS:,}")
    for member in members:
        # A comment of the wrong length hides the members after it.
        if member.comment or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{member.filename} is not stored as in a model file")
        # Opening it compares the two records of its name.
        archive.open(member).close()
    unpacked = sum(each.file_size for each in members)
    if unpacked > max(_MOST_COMPRESSION * size, _LARGEST_MANIFEST):
        raise ValueError(f"its {size:,} bytes claim to unpack to {unpacked:,}")
    # The arrays, and room to check them.
    require_memory(unpacked / 4, "loading it", "use a larger machine")


def _model_in(archive: zipfile.ZipFile, lift: Any) -> Embedding:
    if (length := archive.getinfo(_MANIFEST).file_size) > _LARGEST_MANIFEST:
        raise ValueError(f"its manifest has {length:,} bytes, over {_LARGEST_MANIFEST:,}")
    with archive.open(_MANIFEST) as stream:
        manifest = json.loads(stream.read(length))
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
    arrays = {each.filename.removesuffix(".npy"): _array(archive, each) for each in members}
    if manifest.get("shapes", _shapes(arrays)) != _shapes(arrays):
        raise ValueError("its arrays and its manifest do not fit together")
    layout = _layout(manifest, arrays.pop("live"), arrays.pop("mean"))
    if not all(each.dtype.kind == "f" and np.isfinite(each).all() for each in arrays.values()):
        raise ValueError("it holds values that are not finite real numbers")
    if "aligned" in arrays and len(Spectrum.unpacked(arrays["aligned"], layout.dt).modes) != len(
        layout.live
    ):
        raise ValueError("its modes and its channels do not fit together")
    kind = estimator_kind(manifest["model"])
    if lift is None:
        return kind(**settings).restore(layout, arrays)
    try:
        return kind(**{**settings, "lift": lift}).restore(layout, arrays)
    except ValueError as error:
        raise _RefusalError(f"was fitted with another lift than this one: {error}") from None


def _layout(manifest: Mapping[str, Any], live: Any, mean: Any) -> Layout:
    channels = manifest["channels"]
    if not (channels is None or (isinstance(channels, list) and len(channels) == len(live))):
        raise ValueError("its channels and their names do not fit together")
    if live.dtype != bool or live.ndim != 1 or live.shape != mean.shape or not live.any():
        raise ValueError("its channels do not fit together")
    if mean.dtype.kind != "f" or not np.isfinite(mean[live]).all():
        raise ValueError("it holds means that are not finite real numbers")
    dt, cleaning = checked_time_step(manifest["dt"]), tuple(map(dict, manifest["cleaning"]))
    # A forecast repeats this cleaning, so it must be one that can be repeated.
    steps_of(cleaning)
    checked_time_step(source_time_step(cleaning, dt))
    return Layout(dt, None if channels is None else tuple(map(str, channels)), live, mean, cleaning)


def _shapes(arrays: Mapping[str, Any]) -> dict[str, list[int]]:
    return {name: list(array.shape) for name, array in arrays.items()}


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    with archive.open(member) as stream:
        claim = Claim.read(stream)
        claim.check(member.filename, member.file_size - stream.tell())
        # An empty array holds no bytes, however long its other axes.
        if math.prod(filter(None, claim.shape)) > member.file_size:
            raise ValueError(f"{member.filename} claims shape {claim.shape} and is empty")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)

"""MATLAB files: plain arrays, CONN's exports and FieldTrip's structures."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..numerics.memory import require_memory
from .arrays import is_series
from .series import Series, as_format, chosen

_CONN_TISSUES = ("Grey Matter", "White Matter", "CSF")
_CELLS = "#refs#"


def read_mat(path: Path, variable: str | None) -> Series:
    from pymatreader import read_mat

    with as_format("a MATLAB file"):
        sizes = _claimed_sizes(path)
        top = (variable or "").strip("/").replace("/", ".").partition(".")[0]
        wanted = [top] if top in sizes else None
        count = sizes[top] + sizes.get(_CELLS, 0) if wanted else sum(sizes.values())
        require_memory(count, f"reading its {count:,} numbers", "save the series alone, as .npy")
        contents = read_mat(path, wanted)
    if variable is None and {"names", "data", "xyz"} <= contents.keys():
        with as_format("a CONN export"):
            return _conn(contents)
    found = dict(_candidates(contents))
    structures = {name: each for name, each in found.items() if isinstance(each, _FieldTrip)}
    picked = chosen(structures if structures and variable is None else found, variable)
    if not isinstance(picked, _FieldTrip):
        return Series(picked)
    with as_format("FieldTrip's raw data"):
        return picked.series()


def _claimed_sizes(path: Path) -> dict[str, int]:
    """How many numbers each variable has. Before version 7.3, nested ones are not declared."""
    import h5py
    from scipy.io import whosmat

    if not h5py.is_hdf5(path):
        try:
            declared = whosmat(str(path))
        except TypeError:
            # SciPy cannot list a file that holds one of MATLAB's objects, though it reads the rest.
            return {}
        return {name: math.prod(shape) * (kind != "sparse") for name, shape, kind in declared}
    sizes: dict[str, int] = {}

    def visit(name: str, item: Any) -> None:
        top = name.partition("/")[0]
        sizes[top] = sizes.get(top, 0) + math.prod(getattr(item, "shape", None) or [0])

    with h5py.File(path, "r") as file:
        file.visititems(visit)
    return sizes


def _candidates(contents: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Fields by dotted name, and cells by their number from 1, as in MATLAB."""
    if isinstance(contents, np.ndarray) and is_series(contents.shape, contents.dtype):
        yield name, contents
    elif isinstance(contents, Mapping | list):
        if isinstance(contents, Mapping) and {"trial", "time", "label"} <= contents.keys():
            yield name, _FieldTrip(contents)
        items = contents.items() if isinstance(contents, Mapping) else enumerate(contents, 1)
        for key, value in items:
            yield from _candidates(value, f"{name}.{key}" if name else str(key))


def _conn(contents: Mapping[str, Any]) -> Series:
    """Regions have one series and a place; tissues and covariates are there as confounds."""
    entries = zip(contents["names"], contents["data"], contents["xyz"], strict=False)
    regions = [
        (name, series, place)
        for name, series, place in entries
        if name not in _CONN_TISSUES
        and np.ndim(series) == 1
        and np.size(place) == 3
        and np.isfinite(place).all()
    ]
    names, columns, places = zip(*regions, strict=True)
    sessions = np.ravel(contents.get("data_sessions", 1)).astype(int)
    return Series(
        np.column_stack(columns),
        time_axis=0,
        channels=names,
        notes=(f"{len(contents['names']) - len(names)} of CONN's entries are confounds, not data",),
        run_starts=np.flatnonzero(np.diff(sessions, prepend=-1)),
        positions=np.array(places, float),
    )


@dataclass(frozen=True)
class _FieldTrip:
    fields: Mapping[str, Any]

    @property
    def labels(self) -> list[str]:
        return np.atleast_1d(self.fields["label"]).tolist()

    @property
    def shape(self) -> tuple[str, ...]:
        return (f"FieldTrip data of {len(self.labels)} channels",)

    def series(self) -> Series:
        """Trials are runs. The reader unwraps a single cell, and squeezes a single channel."""
        trials, times = (self.fields[name] for name in ("trial", "time"))
        if not isinstance(trials, list):
            trials = list(trials) if np.ndim(trials) == 3 else [trials]
        runs = [np.reshape(each, (len(self.labels), -1)).T for each in trials]
        first = times[0] if isinstance(times, list) else times
        rate = self.fields.get("fsample") or 1 / np.diff(first).mean()
        starts = np.cumsum([0, *map(len, runs[:-1])])
        return Series(np.concatenate(runs), 0, self.labels, dt=1 / float(rate), run_starts=starts)

"""EEG, MEG and intracranial recordings: whatever MNE reads, and its objects."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ..data.values import LazyValues
from ..listing import listed
from ..numerics.arrays import Floats, Ints
from .series import LOADED_BYTES, Series, as_format

SUFFIXES = (
    ".edf",
    ".bdf",
    ".gdf",
    ".vhdr",
    ".set",
    ".fif",
    ".cnt",
    ".mff",
    ".ds",
    ".sqd",
    ".con",
    ".nxe",
    ".snirf",
)
SPLIT = (".vhdr", ".set", ".fif")
"""Recordings that may go on in other files."""

_BRAIN = {"eeg", "mag", "grad", "seeg", "ecog", "dbs", "csd", "hbo", "hbr"}
# MNE takes a type from an EDF label only if a name follows it, and knows fewer of them.
_OTHER_EDF_LABEL = re.compile(
    r"(e[ck]g|[hv]?eog|emg|erg|mcg|ep|resp|temp|s[ap]o2|pleth|light|sound|event|trigger|marker)(?![a-z])",
    re.IGNORECASE,
)
_BOUNDARY = re.compile(r"(bad |edge )?boundary$|new segment", re.IGNORECASE)


def read_with_mne(path: Path) -> Series:
    import mne

    european = path.suffix.lower() in (".edf", ".bdf")
    with as_format("a recording that MNE reads"), mne.use_log_level("error"):
        if re.search(r"[-_]epo\.fif", path.name):
            data = mne.read_epochs(path)
        else:
            data = mne.io.read_raw(
                path, **{"infer_types": True, "encoding": "latin1"} if european else {}
            )
        records = _record_onsets(path) if european else None
        if records is not None:
            _close_gaps(data, mne.read_annotations(path, encoding="latin1"), records)
    others = [name for name in data.ch_names if european and _OTHER_EDF_LABEL.match(name)]
    return from_mne(data, others)


def parts_of(path: Path) -> list[Path]:
    """The files that hold its samples and markers; none if it cannot be opened."""
    import mne

    try:
        with as_format("a recording"):
            parts = [Path(each) for each in mne.io.read_raw(path, verbose="error").filenames]
    except (ValueError, OSError):
        return []
    return [*parts, *(each.with_suffix(".vmrk") for each in (path, *parts))]


def from_mne(data: Any, others: Any = ()) -> Series:
    """The brain channels of a Raw, Epochs or Evoked. Epochs are runs, and bad channels are dead."""
    if not hasattr(data, "get_channel_types"):
        raise ValueError(f"MNE's {type(data).__name__} is not a Raw, Epochs or Evoked")
    kinds = dict(zip(data.ch_names, data.get_channel_types(), strict=True))
    names = [name for name, kind in kinds.items() if kind in _BRAIN and name not in others]
    if not names:
        raise ValueError(f"it has no brain channel, only {listed(sorted(set(kinds.values())))}")
    left_out = [name for name in kinds if name not in names]
    picks, dt = [data.ch_names.index(name) for name in names], 1 / data.info["sfreq"]
    notes = (f"channels that are not of the brain are left out: {listed(left_out)}",) * bool(
        left_out
    )
    dead = np.where(np.isin(names, data.info["bads"]), np.nan, 0)
    if not hasattr(data, "first_time"):
        epochs = data.get_data(picks).reshape(-1, len(names), len(data.times))
        values, starts = (
            epochs.transpose(0, 2, 1).reshape(-1, len(names)),
            np.arange(len(epochs)) * len(data.times),
        )
        return Series(values + dead, 0, names, None, notes, dt, starts, np.ones(len(values), bool))
    valid, runs = np.ones(data.n_times, bool), {0}
    for mark in data.annotations:
        onset = (mark["onset"] - data.first_time) / dt
        first, stop = (
            int(np.clip(round(each), 0, len(valid)))
            for each in (onset, onset + mark["duration"] / dt)
        )
        if _BOUNDARY.match(mark["description"]):
            runs.add(first % len(valid))
        elif mark["description"].lower().startswith("bad"):
            valid[first : max(stop, first + 1)] = False

    def read(rows: slice) -> Floats:
        start, stop, _ = rows.indices(data.n_times)
        return np.add(data.get_data(picks, start, stop, verbose="error").T, dead, order="C")

    samples = LazyValues((int(data.n_times), len(picks)), read)
    with as_format("a whole recording"):
        loaded = samples if 8 * len(valid) * len(names) > LOADED_BYTES else samples[:]
    return Series(loaded, 0, names, None, notes, dt, sorted(runs), valid)


def _record_onsets(path: Path) -> tuple[Floats, float] | None:
    """For EDF+D: when each data record starts, and how long one lasts. MNE joins them unseen.

    The specification puts that time first in each record's first annotation signal.
    """
    with path.open("rb") as file:
        fixed = file.read(256)
        if fixed[192:197] not in (b"EDF+D", b"BDF+D"):
            return None
        count, width = int(fixed[252:256]), 2 + fixed.startswith(b"\xff")
        signals = file.read(256 * count)
    labels = np.frombuffer(signals, "S16", count)
    ends = np.frombuffer(signals, "S8", count, offset=216 * count).astype(int).cumsum() * width
    at = next(at for at, label in enumerate(labels) if label[4:15] == b"Annotations")
    body = np.memmap(path, np.uint8, "r", offset=256 * (count + 1))
    notes = body[: len(body) // ends[-1] * ends[-1]].reshape(-1, ends[-1])[
        :, np.append(0, ends)[at] : ends[at]
    ]
    onsets = np.array([float(each.tobytes().partition(b"\x14")[0]) for each in notes])
    return onsets - onsets[0], float(fixed[244:252])


def _close_gaps(raw: Any, marks: Any, records: tuple[Floats, float]) -> None:
    """Move annotations from the clock to the joined samples, and add a boundary at each gap."""
    onsets, duration = records

    def joined(seconds: Floats) -> Floats:
        record: Ints = np.maximum(np.searchsorted(onsets, seconds, side="right") - 1, 0)
        return record * duration + np.minimum(seconds - onsets[record], duration)

    begin, end = joined(marks.onset), joined(marks.onset + marks.duration)
    gaps = np.flatnonzero(np.diff(onsets) > duration + 0.5 / raw.info["sfreq"]) + 1
    moved = type(marks)(begin, end - begin, marks.description)
    raw.set_annotations(
        moved.append(gaps * duration, np.zeros(len(gaps)), ["boundary"] * len(gaps))
    )

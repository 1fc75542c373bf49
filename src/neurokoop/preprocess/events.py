"""A table of events, as conditions to fit apart or as inputs that drive a model.

The table is a DataFrame with BIDS's columns: ``onset`` and ``duration`` in seconds from the first
sample, ``trial_type``, and perhaps ``modulation``, the size of an input.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..data.recording import Recording
from ..listing import listed
from ..numerics.arrays import Floats, Ints

_NO_DURATION = "no event lasts a sample: give them a duration, or use them as inputs"


def conditions(recording: Recording, events: Any) -> dict[str, Recording]:
    """For each ``trial_type``, the samples during its events, each stretch a run of its own."""
    return {name: recording.take(rows) for name, rows in condition_rows(recording, events).items()}


def condition_rows(recording: Recording, events: Any) -> dict[str, Ints]:
    during: dict[str, np.ndarray] = {}
    for name, first, stop, _ in _spans(events, recording.dt, len(recording)):
        during.setdefault(name, np.zeros(len(recording), bool))[first:stop] = True
    found = {name: np.flatnonzero(during[name]) for name in sorted(during) if during[name].any()}
    if not found:
        raise ValueError(_NO_DURATION)
    return found


def lasting_labels(events: Any) -> list[str]:
    """The conditions that a table could give."""
    lasting = events.reindex(columns=["duration"])["duration"] > 0
    if not lasting.any():
        raise ValueError(_NO_DURATION)
    return sorted(set(_labels(events[lasting])))


def with_inputs(recording: Recording, events: Any, names: Sequence[str] | None = None) -> Recording:
    """``recording`` with an input for each ``trial_type``: those ``names``, or all in sorted order.

    An input is ``modulation``, or 1, during its events and 0 otherwise. An event with no duration
    lasts one sample.
    """
    names = sorted(set(_labels(events))) if names is None else list(names)
    return driven_by(recording, input_table(events, names, recording.dt, len(recording)), names)


def driven_by(recording: Recording, inputs: Floats, names: Sequence[str] | None) -> Recording:
    """``recording`` with these inputs, whose names a model of it then remembers."""
    if recording.n_inputs:
        raise ValueError("it has inputs already: give them as a table or as events, not both")
    steps = [{"step": "inputs", "names": list(names)}] if names else []
    return recording.replace(inputs=inputs, cleaning=(*recording.cleaning, *steps))


def input_table(events: Any, names: Sequence[str], dt: float, samples: int) -> Floats:
    """``(sample, input)``."""
    if unknown := sorted(set(_labels(events)) - set(names)):
        raise ValueError(f"the events include {listed(unknown)}; the inputs are {listed(names)}")
    inputs = np.zeros((samples, len(names)))
    for name, first, stop, size in _spans(events, dt, samples):
        inputs[first : max(stop, first + 1), list(names).index(name)] += size
    return inputs


def _labels(events: Any) -> list[str]:
    if "onset" not in getattr(events, "columns", ()):
        raise ValueError("the events must be a table with an onset column: see read_events")
    return (
        list(map(str, events["trial_type"])) if "trial_type" in events else ["event"] * len(events)
    )


def _spans(events: Any, dt: float, samples: int) -> Iterator[tuple[str, int, int, float]]:
    """The label, samples and size of each event that reaches into the recording."""
    labels, table = _labels(events), events.reindex(columns=["onset", "duration", "modulation"])
    onsets, durations, sizes = table.fillna({"duration": 0, "modulation": 1}).to_numpy(float).T
    if not (np.isfinite(onsets + durations + sizes) & (durations >= 0)).all():
        raise ValueError("every event needs an onset, and a duration that is not negative")
    firsts, stops = np.ceil(np.array([onsets, onsets + durations]) / dt - 1e-6)
    within = (firsts < samples) & (np.maximum(stops, firsts + 1) > 0)
    if not within.any():
        raise ValueError(
            f"none of the {len(labels)} events falls in the recording's {samples * dt:g} s: "
            "onsets are in seconds from its first sample"
        )
    for at in np.flatnonzero(within):
        yield labels[at], int(max(firsts[at], 0)), int(min(stops[at], samples)), sizes[at]

"""How well models keep the data's functional connectivity (FC)."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..data.layout import Layout, as_recordings
from ..data.recording import Recording
from ..models.base import Embedding, Model
from ..models.cohort import Cohort
from ..models.estimator import Estimator
from ..numerics.arrays import Floats, Ints, unit_if_zero, windows_at
from ..preprocess.clean import Clean
from ..progress import tracked
from .connectivity import connectivity
from .evaluate import split as split_in_time
from .homotopic import homotopic_connectivity

DATA = "data"
PARTS = ("training", "held_out")
CONNECTED = range(3, 1001)
"""Numbers of channels whose connectivity is compared unasked."""
COLUMNS = ("model", "source", "part", "fc", "lagged_fc", "lead_lag", "homotopic_fc", "r2")

Connectomes = dict[tuple[str, str, str], Any]
"""By model, kind and part. The kinds are ``output``, ``simulation``, ``lagged`` and ``r2``."""

_PATHS, _SETTLING, _STEPS = 20, 30, 125


def fc_agreement(
    estimators: Mapping[str, Estimator | Cohort],
    recordings: Mapping[Any, Recording],
    *,
    split: Literal["time", "people"] = "time",
    train: float = 0.7,
    clean: Clean | None = None,
    pairs: Any = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The correlation between the data's FC and each model's, by person and for the group.

    Parameters
    ----------
    estimators
        By name: a ``Cohort``, or an estimator to fit to each person alone.
    split
        ``"time"`` holds out the end of every recording. ``"people"`` holds out whole people, and
        fits one model to all the others.
    clean
        Applied to each side of the split separately.
    pairs
        From ``homotopic_pairs``, for the column ``homotopic_fc``.

    Returns
    -------
    A row per ``participant_id``, ``model``, ``source`` and ``part`` (``training`` or
    ``held_out``). Where ``level`` is ``group``, the FCs were averaged over people first. The
    source ``output`` is a reconstruction, or for a model with dynamics its one-step forecasts,
    with their ``r2``; a high ``fc`` there needs no dynamics. ``simulation`` is the model driven by
    noise, which also has ``lagged_fc``, one sample apart, and ``lead_lag``, for the antisymmetric
    part of that. The model ``data`` compares the held-out data with the training data.
    """
    if not isinstance(recordings, Mapping) or split not in ("time", "people") or DATA in estimators:
        raise ValueError(
            'fc_agreement takes a recording for each name, split="time" or "people", and '
            f"estimators with other names than {DATA!r}"
        )
    layout = Layout.shared_by(as_recordings(list(recordings.values())))
    people = {name: layout.conformed(each) for name, each in recordings.items()}
    cohorts = {
        name: each if isinstance(each, Cohort) else Cohort(estimator=each, pooling="none")
        for name, each in estimators.items()
    }
    if split == "time":
        parts = {
            name: dict(zip(PARTS, split_in_time(each, train, clean), strict=True))
            for name, each in people.items()
        }
    else:
        parts = _split_people(people, train, clean, seed)
        cohorts = {name: each.replace(pooling="full") for name, each in cohorts.items()}
    training = {name: own["training"] for name, own in parts.items() if "training" in own}
    fitted = {name: each.fit(training) for name, each in cohorts.items()}
    group, rows = GroupMean(), []
    for person, own in tracked("Comparing connectivity", parts.items(), len(parts)):
        models = {
            name: each[person] if split == "time" else each.group for name, each in fitted.items()
        }
        group.add(found := connectomes(models, own, seed))
        rows += [
            {"participant_id": person, "level": "person", **row}
            for row in agreement_rows(found, pairs)
        ]
    rows += [{"level": "group", **row} for row in agreement_rows(group.mean(), pairs)]
    return pd.DataFrame(rows, columns=["participant_id", "level", *COLUMNS])


def connectomes(
    models: Mapping[str, Embedding], parts: Mapping[str, Recording], seed: int
) -> Connectomes:
    """Those of one person's data, and of their models. Noise is drawn from the first part."""
    found: Connectomes = {}
    for part, recording in parts.items():
        found[DATA, "output", part] = connectivity(recording)
        found[DATA, "lagged", part] = connectivity(recording, lag=1)
    for name, model in models.items():
        simulated = None
        if isinstance(model, Model):
            simulated = simulated_connectivity(model, next(iter(parts.values())), seed)
        for part, recording in parts.items():
            if len(recording.window_spans(getattr(model, "history_length", 0) + 1)) < 3:
                continue
            output = model.output(recording)
            found[name, "output", part] = connectivity(recording.replace(values=output))
            found[name, "r2", part] = _r2(model, recording, output)
            if simulated:
                found[name, "simulation", part], found[name, "lagged", part] = simulated
    return found


def simulated_connectivity(
    model: Model, recording: Recording, seed: int
) -> tuple[Floats, Floats] | None:
    """FC, and FC one sample apart, of the model driven by its shuffled force; none if it runs away.

    What the state leaves out counts as noise that is independent in each channel and sample.
    """
    random, starts = np.random.default_rng(seed), model.windows_in(recording).starts
    if len(starts) < 2:
        return None
    rows, length = starts + model.history_length, model.history_length
    samples = model.layout.live_values(recording) - model.offset
    force = model.force(recording)[random.choice(rows, (_PATHS, _SETTLING + _STEPS))]
    paths = model.driven(windows_at(samples, random.choice(starts, _PATHS), length), force)[
        :, _SETTLING:
    ]
    if not np.abs(paths).max() < 100 * np.nanmax(np.abs(samples)):
        return None
    # Time first, so that a step back is a shift by whole rows.
    flat = paths.transpose(1, 0, 2).astype(np.float32, order="C").reshape(-1, paths.shape[2])
    flat = (flat - flat.mean(axis=0)) / (unit := np.float32(np.nanmax(np.abs(samples))))
    plain, lagged = (
        flat.T @ flat / len(flat),
        flat[_PATHS:].T @ flat[:-_PATHS] / (len(flat) - _PATHS),
    )
    sizes = unit_if_zero(
        np.sqrt(plain.diagonal() + (model.left_out(recording)[rows] / unit).var(axis=0))
    )
    plain, lagged = (each / sizes / sizes[:, None] for each in (plain, lagged))
    plain, lagged = (
        model.in_channels_of(recording, model.in_channels_of(recording, each).T).T
        for each in (plain, lagged)
    )
    return plain, lagged


def agreement_rows(found: Connectomes, pairs: Ints | None) -> list[dict[str, Any]]:
    rows = []
    for (model, source, part), matrix in found.items():
        if source not in ("output", "simulation"):
            continue
        row = {"model": model, "source": source, "part": part, "r2": found.get((model, "r2", part))}
        # The data's own row compares its two parts.
        against = "training" if model == DATA else part
        if (DATA, "output", against) in found and (model, part) != (DATA, "training"):
            row["fc"] = agreement(matrix, found[DATA, "output", against])
            if source == "simulation" or model == DATA:
                ours, theirs = found[model, "lagged", part], found[DATA, "lagged", against]
                row["lagged_fc"] = agreement(ours, theirs, symmetric=False)
                row["lead_lag"] = agreement(ours - ours.T, theirs - theirs.T)
                row["r2"] = None
        if pairs is not None:
            row["homotopic_fc"] = homotopic_connectivity(matrix, np.asarray(pairs))
        rows.append({name: np.nan if value is None else value for name, value in row.items()})
    return rows


def agreement(one: Floats, other: Floats, symmetric: bool = True) -> float:
    """The correlation between two matrices, over the entries off the diagonal that both have."""
    both = np.array([each.take(off_diagonal(len(each), symmetric)) for each in (one, other)], float)
    if not (known := np.isfinite(both[0] + both[1])).all():
        both = np.compress(known, both, axis=1)
    if both.shape[1] < 3:
        return np.nan
    both -= both.mean(axis=1, keepdims=True)
    (first, cross), (_, second) = both @ both.T
    return float(cross / np.sqrt(first * second)) if first * second > 0 else np.nan


@lru_cache(maxsize=4)
def off_diagonal(size: int, above_only: bool) -> Ints:
    return np.flatnonzero(~(np.tri if above_only else np.eye)(size, dtype=bool))


class GroupMean:
    """The mean of many people's connectomes, each entry over those who have it."""

    def __init__(self) -> None:
        self._sums: Connectomes = {}
        self._counts: Any = Counter()

    def add(self, found: Connectomes) -> None:
        for key, values in found.items():
            known = np.isfinite(values := np.asarray(values, float))
            self._sums[key] = self._sums.get(key, np.float64(0)) + np.where(known, values, 0)
            self._counts[key] = self._counts[key] + known

    def mean(self) -> Connectomes:
        with np.errstate(invalid="ignore"):
            return {key: total / self._counts[key] for key, total in self._sums.items()}


def _r2(model: Embedding, recording: Recording, output: Floats) -> float:
    columns = model.layout.live_columns_in(recording)
    known = np.isfinite(output[:, columns][:, 0])
    truth = recording.read()[known][:, columns]
    errors, about_mean = (
        truth - output[known][:, columns],
        truth - model.layout.mean[model.layout.live],
    )
    return float(1 - np.vdot(errors, errors) / np.vdot(about_mean, about_mean))


def _split_people(
    people: Mapping[Any, Recording], train: float, clean: Clean | None, seed: int
) -> dict[Any, dict[str, Recording]]:
    count = round(train * len(people))
    if not 0 < count < len(people):
        raise ValueError(f"train={train} must leave some of the {len(people)} people on each side")
    places = np.random.default_rng(seed).permutation(len(people))
    return {
        name: {PARTS[int(place >= count)]: clean.apply(each) if clean else each}
        for place, (name, each) in zip(places, people.items(), strict=True)
    }

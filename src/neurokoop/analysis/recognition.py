"""Telling people, and groups, from their fingerprints."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ..data.layout import Layout, as_recordings
from ..data.recording import Recording
from ..data.values import real_array
from ..models.base import Model
from ..models.cohort import Cohort
from ..numerics.arrays import Floats, Ints, unit_if_zero
from ..numerics.memory import require_memory
from ..numerics.permutation import checked_permutations, shuffles
from .agreement import off_diagonal
from .connectivity import connectivity
from .reliability import halves

Fingerprints = Mapping[str, Any]

_FOLDS = 10


def fingerprints(model: Model, recording: Recording) -> dict[str, Floats]:
    """Vectors that stand for one person: their model's ``operator``, which only a pooled cohort
    can compare; that operator seen through its ``read-out``, from channel to channel; and the
    recording's plain ``FC``."""
    step, _, readout = model.linearization
    operator = step[-model.latent :, -model.latent :]
    between = readout.T @ operator @ np.linalg.pinv(readout).T
    between = model.in_channels_of(recording, model.in_channels_of(recording, between).T)
    found = {
        "operator": step[-model.latent :].ravel() if model.aligned is not None else None,
        "operator and read-out": between.ravel(),
        "FC": connectivity(recording).take(off_diagonal(recording.n_channels, True)),
    }
    return {name: each.astype(np.float32) for name, each in found.items() if each is not None}


def identify(cohort: Cohort, recordings: Mapping[Any, Recording]) -> pd.DataFrame:
    """How often each half of a recording picks out the other from among everyone's.

    A row per ``fingerprint``: ``accuracy``, the mean over both directions; ``chance``; ``p``,
    against guessing; and ``n``.
    """
    if not isinstance(cohort, Cohort) or len(recordings) < 2:
        raise ValueError("identify takes a Cohort, and a recording for each of two or more names")
    layout = Layout.shared_by(as_recordings(list(recordings.values())))
    parts = {name: halves(layout.conformed(each)) for name, each in recordings.items()}
    models = cohort.fit({name: first for name, (first, _) in parts.items()})
    return identified(
        [fingerprints(models[name], first) for name, (first, _) in parts.items()],
        [fingerprints(models.adapt(second), second) for _, second in parts.values()],
    )


def identified(firsts: Sequence[Fingerprints], seconds: Sequence[Fingerprints]) -> pd.DataFrame:
    count, rows = len(firsts), []
    for name in firsts[0]:
        both = _known_columns(np.array([each[name] for each in (*firsts, *seconds)]))
        # What everyone shares says nothing of who is who.
        both -= both.mean(axis=0)
        both /= unit_if_zero(np.linalg.norm(both, axis=1))[:, None]
        likeness = both[:count] @ both[count:].T
        hits = np.mean([(likeness.argmax(axis) == np.arange(count)).sum() for axis in (0, 1)])
        p = bdtrc(int(hits) - 1, count, 1 / count)
        rows.append(
            {"fingerprint": name, "accuracy": hits / count, "chance": 1 / count, "p": p, "n": count}
        )
    return pd.DataFrame(rows)


def classify(
    features: Mapping[str, Any],
    groups: Any,
    people: Any = None,
    *,
    covariates: Any = None,
    permutations: int = 999,
    seed: int = 0,
) -> pd.DataFrame:
    """How well ridge regression tells the groups of people that it has not seen.

    Parameters
    ----------
    features
        By name, arrays ``(recording, feature)``, such as ``fingerprints``. Each column is
        standardized; one with a missing value is left out.
    groups, people
        A label for each recording. All of a person's recordings are held out together, in ten
        folds. Labels are permuted between people or, if they vary within people, within them.
    covariates
        Numbers ``(recording, covariate)`` to regress out of the features first.

    Returns
    -------
    A row per set of ``features``: ``auc``, the mean over groups of each against the rest; its
    permutation ``p``; and ``n``, the number of people.
    """
    labels, levels = pd.factorize(np.asarray(groups, object), sort=True)
    person = (
        np.arange(len(labels)) if people is None else pd.factorize(np.asarray(people, object))[0]
    )
    if len(person) != len(labels) or any(len(each) != len(labels) for each in features.values()):
        raise ValueError(f"features and people need a row for each of the {len(labels)} labels")
    if min(labels.min(), person.min()) < 0 or len(levels) < 2 or np.bincount(labels).min() < 2:
        raise ValueError("classify needs two or more groups of two or more, and no missing label")
    random = np.random.default_rng(seed)
    arranged = _arrangements(labels, person, checked_permutations(permutations), random)
    fold = random.permutation(person.max() + 1)[person] % _FOLDS
    nuisance = np.column_stack(
        [np.ones(len(labels)), *([] if covariates is None else [real_array(covariates)])]
    )
    adjust = np.eye(len(labels)) - nuisance @ np.linalg.pinv(nuisance)
    rows = []
    for name, values in features.items():
        values = _known_columns(np.reshape(values, (len(labels), -1)))
        values = values - values.mean(axis=0)
        values /= unit_if_zero(values.std(axis=0))
        predict = _held_out_predictor(adjust @ (values @ values.T) @ adjust, fold)
        aucs = np.mean([_auc(predict, arranged == level) for level in range(len(levels))], axis=0)
        p = np.mean(aucs >= aucs[0] - 1e-12)
        rows.append({"features": name, "auc": aucs[0], "p": p, "n": person.max() + 1})
    return pd.DataFrame(rows)


def _known_columns(values: Floats) -> Floats:
    return np.compress(np.isfinite(values).all(axis=0), values, axis=1)


def _arrangements(labels: Ints, person: Ints, count: int, random: np.random.Generator) -> Ints:
    """``(recording, draw)``, with the labels as they are first."""
    require_memory(5.0 * count * len(labels), f"{count} permutations", "ask for fewer")
    of_person = np.zeros(person.max() + 1, np.intp)
    of_person[person] = labels
    if (of_person[person] == labels).all():
        drawn = random.permuted(np.tile(of_person, (count, 1)), axis=1).T[person]
    else:
        drawn = labels[shuffles(random.random((count, len(labels))), person)]
    return np.column_stack([labels, drawn])


def _held_out_predictor(kernel: Floats, fold: Ints) -> Floats:
    """The matrix from labels to held-out scores. Ridge is linear in them, so permuting is free."""
    predictor, ridge = np.zeros_like(kernel), kernel.diagonal().mean() or 1.0
    for number in np.unique(fold):
        test, training = fold == number, fold != number
        centering = np.eye(training.sum()) - 1 / training.sum()
        about_mean = (
            kernel[:, training] - kernel[np.ix_(training, training)].mean(axis=0)
        ) @ centering
        # The intercept is left out: it would score a fold by the labels that it lacks.
        solved = np.linalg.solve(about_mean[training] + ridge * np.eye(len(centering)), centering)
        predictor[np.ix_(test, training)] = about_mean[test] @ solved
    return predictor


def _auc(predictor: Floats, members: np.ndarray) -> Floats:
    from scipy.stats import rankdata

    ranks, inside = rankdata(predictor @ members, axis=0), members.sum(axis=0)
    return ((ranks * members).sum(axis=0) - inside * (inside + 1) / 2) / (
        inside * (len(members) - inside)
    )

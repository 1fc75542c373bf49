"""All that a study computes from one recording."""

import warnings
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import progress
from ..analysis.evaluate import evaluate, history_needed, split
from ..analysis.features import WINDOW_FEATURES, model_features
from ..analysis.null import noise_like
from ..analysis.prefilter import find_prefilter
from ..analysis.track import track
from ..data.recording import Recording
from ..io.model_file import save
from ..models.base import Estimator, Model
from ..preprocess.clean import Band
from .roster import Scan
from .screening import Loaded, load
from .settings import Study

_FEWEST_WINDOWS, _WINDOWS_PER_COORDINATE = 20, 2


@dataclass
class Fitted:
    """Small summaries of one recording's models, by model name."""

    modes: dict[str, pd.DataFrame] = field(default_factory=dict)
    features: dict[str, dict[str, float]] = field(default_factory=dict)
    kernels: dict[str, Any] = field(default_factory=dict)
    windows: dict[str, pd.DataFrame] = field(default_factory=dict)
    null_features: dict[str, dict[str, float]] = field(default_factory=dict)
    null_kernels: dict[str, Any] = field(default_factory=dict)
    scores: pd.DataFrame | None = None
    prefiltered: Band | None = None
    problems: list[str] = field(default_factory=list)


def fit_scan(scan: Scan, study: Study, stem: Path) -> Fitted:
    """Fit, summarise and score every model; save each as ``<stem>_<model>.zip``."""
    loaded, fitted = load(scan, study), Fitted()
    raw, recording = loaded.recording, loaded.cleaned(study)
    # The same noise whatever the order of the files, and other noise for other people.
    seed = study.seed + zlib.crc32(f"{scan.participant_id}/{scan.path.name}".encode())
    prefilter = find_prefilter(raw, study.prefiltered)
    fitted.prefiltered = prefilter.band
    with warnings.catch_warnings(), progress.listening(None):
        warnings.simplefilter("ignore", UserWarning)
        noise = None
        # Unfiltered noise has no dynamics at all, so its features would mean nothing.
        if prefilter.band or study.clean.band:
            source = noise_like(raw, prefilter, study.clean.band)
            noise = study.clean.replace(reject=None).apply(source.draw(np.random.default_rng(seed)))
        for name, estimator in study.models.items():
            try:
                model = _fit(estimator, recording)
                if study.window_s:
                    fitted.windows[name] = track(
                        estimator, recording, window_s=study.window_s, step_s=study.step_s
                    )
                null = None if noise is None or estimator.costly else estimator.fit(noise)
            except ValueError as error:
                fitted.problems.append(f"left out of {name}: {error}")
                continue
            save(model, model_path(stem, name))
            fitted.modes[name] = model.spectrum.to_frame()
            fitted.features[name], fitted.kernels[name] = model_features(model), model.kernel_norms
            if study.window_s:
                medians = fitted.windows[name].filter(WINDOW_FEATURES).median()
                fitted.features[name] |= medians.to_dict()
            if null:
                fitted.null_features[name] = model_features(null)
                fitted.null_kernels[name] = null.kernel_norms
        _score(fitted, study, loaded, seed)
    return fitted


def model_path(stem: Path, name: str) -> Path:
    return stem.with_name(f"{stem.name}_{name}.zip")


def _fit(estimator: Estimator, recording: Recording) -> Model:
    """A fit that is merely possible would give features of pure noise, so ask for more."""
    windows = len(recording.windows(estimator.history_length + 1))
    needed, model = _FEWEST_WINDOWS, None
    if windows >= needed:
        model = estimator.fit(recording)
        if not isinstance(model, Model):
            raise ValueError("it has no dynamics")
        if getattr(model.estimator, "rank", None) != "channels":
            needed = _WINDOWS_PER_COORDINATE * model.latent
    if model is None or windows < needed:
        raise ValueError(f"it has {windows} usable windows and needs {needed}")
    return model


def _score(fitted: Fitted, study: Study, loaded: Loaded, seed: int) -> None:
    """Score as many models, as far ahead, as the held-out part allows."""
    names = sorted(fitted.features, key=lambda name: study.models[name].history_length)
    while names:
        estimators = {name: study.models[name] for name in fitted.features if name in names}
        try:
            fitted.scores = _scores(estimators, study, loaded, seed)
        except ValueError as error:
            fitted.problems.append(f"no held-out score for {names.pop()}: {error}")
            continue
        first = fitted.scores[fitted.scores["horizon"] == 1].set_index("model")
        for name in names:
            fitted.features[name]["skill_above_null"] = first["r2"][name] - first["r2_null"][name]
        return


def _scores(
    estimators: dict[str, Estimator], study: Study, loaded: Loaded, seed: int
) -> pd.DataFrame:
    held_out, history = (
        split(loaded.recording, study.train, study.clean)[1],
        history_needed(estimators),
    )
    return evaluate(
        estimators,
        loaded.recording,
        horizon=int(held_out.reach(history, study.horizon).max(initial=1)),
        train=study.train,
        clean=study.clean,
        confounds=loaded.confounds,
        prefiltered=study.prefiltered,
        # The cohort averages over draws, so each recording needs few.
        null_draws=1 if any(each.costly for each in estimators.values()) else 2,
        seed=seed,
    )

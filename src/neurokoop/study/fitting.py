"""All that a study computes from one recording."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.agreement import DATA, PARTS, Connectomes, agreement_rows, connectomes, off_diagonal
from ..analysis.connectivity import connectivity
from ..analysis.evaluate import evaluate, history_needed, split
from ..analysis.features import WINDOW_FEATURES, mode_features, model_features
from ..analysis.homotopic import homotopic_connectivity
from ..analysis.null import noise_like
from ..analysis.prefilter import find_prefilter
from ..analysis.recognition import Fingerprints, fingerprints
from ..analysis.reliability import halves
from ..analysis.track import track
from ..data.recording import Recording
from ..io.model_file import model_bytes
from ..models.base import Model
from ..preprocess.clean import Band
from .loading import Loaded
from .screening import Screened
from .shared import FEWEST_WINDOWS, Shared

Columns = dict[str, Any]
"""A small table. Thousands of DataFrames would take much time and memory."""

_WINDOWS_PER_COORDINATE = 2
_ENOUGH_FOR_ONE_DRAW = 150


@dataclass
class Fitted:
    """Summaries of one recording's models, by model name."""

    modes: dict[str, Columns] = field(default_factory=dict)
    features: dict[str, dict[str, float]] = field(default_factory=dict)
    kernels: dict[str, Any] = field(default_factory=dict)
    windows: dict[str, Columns] = field(default_factory=dict)
    null_features: dict[str, dict[str, float]] = field(default_factory=dict)
    null_kernels: dict[str, Any] = field(default_factory=dict)
    scores: Columns | None = None
    agreement: list[dict[str, Any]] = field(default_factory=list)
    connectomes: Connectomes = field(default_factory=dict)
    """Large: taken out as soon as they are added to the group's."""
    model_files: dict[str, bytes] = field(default_factory=dict)
    """Taken out as soon as they are written."""
    fingerprints: list[Fingerprints] = field(default_factory=list)
    """Of the whole recording, and of each half."""
    prefiltered: Band | None = None
    compared_samples: int | None = None
    problems: list[str] = field(default_factory=list)


def fit_scan(screened: Screened, shared: Shared, detailed: bool) -> Fitted:
    """Fit, summarise and score every model. Only a ``detailed`` result holds the large parts."""
    try:
        work = _Work(screened, shared)
    except ValueError as error:
        return Fitted(problems=[f"with the other groups' censoring too, {error}"])
    for name in shared.study.models:
        try:
            work.fit(name)
        except ValueError as error:
            work.fitted.problems.append(f"left out of {name}: {error}")
    work.score()
    # A recording too short to be split or halved still has its features.
    if work.models and shared.connected and work.recording.survey.live.sum() > 1:
        work.describe_data()
        with suppress(ValueError):
            work.compare_connectivity()
        with suppress(ValueError):
            work.fitted.fingerprints = work.fingerprints() if detailed else []
    return work.fitted if detailed else replace(work.fitted, connectomes={})


def _columns(table: pd.DataFrame) -> Columns:
    return {str(name): np.array(column.tolist()) for name, column in table.items()}


class _Work:
    """Saved models and their modes use every sample. All else uses those that groups have alike."""

    def __init__(self, screened: Screened, shared: Shared) -> None:
        scan, self.hashes = screened.scan, screened.hashes
        self.shared, self.study, self.seed = shared, shared.study, shared.seed_of(scan)
        whole = shared.load(screened)
        self.loaded, self.everything = whole.limited(scan.limits), whole.cleaned(self.study.clean)
        self.recording = self.loaded.cleaned(self.study.clean) if scan.limits else self.everything
        self.train = self.loaded.training_samples(self.study.train) / len(self.loaded.recording)
        self.prefilter = find_prefilter(whole.recording, self.study.prefiltered)
        self.fitted = Fitted(
            prefiltered=self.prefilter.band, compared_samples=int(self.recording.valid.sum())
        )
        self.models: dict[str, Any] = {}

    @cached_property
    def noise(self) -> Recording | None:
        """Unfiltered noise has no dynamics at all, so its features would mean nothing."""
        clean = self.study.clean
        if not (self.prefilter.band or clean.band):
            return None
        source = noise_like(self.loaded.recording, self.prefilter, clean.band)
        return Loaded(source.draw(np.random.default_rng(self.seed)), None).cleaned(
            clean.replace(reject=None)
        )

    @cached_property
    def parts(self) -> tuple[Recording, Recording]:
        return split(self.loaded.recording, self.train, self.study.clean, self.loaded.confounds)

    def fit(self, name: str) -> None:
        shared, fitted, recording = self.shared, self.fitted, self.recording
        if name in shared.failures:
            raise ValueError(shared.failures[name])
        model = saved = self._supported_model(name, recording)
        if recording is not self.everything:
            saved = shared.cohorts[name].adapt(self.everything)
        features = self._dynamics(name, model) if isinstance(model, Model) else {}
        if shared.pairs is not None:
            output = connectivity(recording.replace(values=model.output(recording)))
            features["homotopic_fc"] = homotopic_connectivity(output, shared.pairs)
        fitted.model_files[name] = model_bytes(saved, self.hashes)
        self.models[name], fitted.features[name] = model, features
        if isinstance(saved, Model):
            fitted.modes[name] = saved.spectrum.columns()

    def describe_data(self) -> None:
        """Features that need no model, for those of the models to be read against."""
        plain, pairs = connectivity(self.recording), self.shared.pairs
        strength = np.sqrt(np.nanmean(plain.take(off_diagonal(len(plain), True)) ** 2))
        features = {"fc_strength": float(strength)}
        if pairs is not None:
            features["homotopic_fc"] = homotopic_connectivity(plain, pairs)
        self.fitted.features = {DATA: features, **self.fitted.features}

    def score(self) -> None:
        """Score as many models, as far ahead, as the held-out part allows."""
        shared, study, fitted = self.shared, self.study, self.fitted
        names = sorted(fitted.modes, key=lambda name: study.models[name].history_length)
        while names:
            cohorts = {name: shared.cohorts[name] for name in fitted.modes if name in names}
            try:
                held_out = self.parts[1]
                # The cohort averages over draws, so each recording needs few.
                one = len(held_out) >= _ENOUGH_FOR_ONE_DRAW or any(
                    study.models[name].costly for name in names
                )
                scores = evaluate(
                    cohorts,
                    self.loaded.recording,
                    horizon=int(
                        held_out.reach(history_needed(cohorts), study.horizon).max(initial=1)
                    )
                    or 1,
                    train=self.train,
                    clean=study.clean,
                    confounds=self.loaded.confounds,
                    prefiltered=self.prefilter,
                    for_null=shared.noise_cohorts,
                    null_draws=1 if one else 2,
                    seed=self.seed,
                )
            except ValueError as error:
                fitted.problems.append(f"no held-out score for {names.pop()}: {error}")
                continue
            fitted.scores = columns = _columns(scores)
            for name in names:
                first = list(columns["model"]).index(name)
                fitted.features[name]["skill_above_null"] = float(
                    columns["r2"][first] - columns["r2_null"][first]
                )
            return

    def compare_connectivity(self) -> None:
        cohorts, training = self.shared.cohorts, self.parts[0]
        names = [name for name in cohorts if name in self.models or name not in self.study.models]
        models = {name: cohorts[name].adapt(training) for name in names}
        found = connectomes(models, dict(zip(PARTS, self.parts, strict=True)), self.seed)
        self.fitted.agreement = agreement_rows(found, self.shared.pairs)
        # Three digits of each correlation are plenty for their mean over people.
        self.fitted.connectomes = {
            key: each.astype(np.float16) if np.ndim(each) else each for key, each in found.items()
        }

    def fingerprints(self) -> list[Fingerprints]:
        name = self.study.dynamic_models[0]
        # Halves would take two more trainings of a network that is not pooled.
        if name not in self.models or (
            self.study.models[name].costly and self.study.pooling == "none"
        ):
            return []
        adapt = self.shared.cohorts[name].adapt
        parts = [fingerprints(adapt(half), half) for half in halves(self.recording)]
        return [fingerprints(self.models[name], self.recording), *parts]

    def _supported_model(self, name: str, recording: Recording) -> Any:
        cohort = self.shared.cohorts[name]
        windows, needed, model = (
            len(recording.window_spans(cohort.history_length + 1)),
            FEWEST_WINDOWS,
            None,
        )
        if windows >= needed:
            model = cohort.adapt(recording)
            if (
                self.study.pooling == "none"
                and getattr(model.estimator, "rank", None) != "channels"
            ):
                needed = _WINDOWS_PER_COORDINATE * model.latent
        if model is None or windows < needed:
            raise ValueError(f"it has {windows} usable windows and needs {needed}")
        return model

    def _dynamics(self, name: str, model: Model) -> dict[str, float]:
        study, fitted, cohort = self.study, self.fitted, self.shared.cohorts[name]
        model = cohort.unshrunk(model, self.recording)
        features = model_features(model)
        if study.window_s:
            windows = track(
                study.models[name], self.recording, window_s=study.window_s, step_s=study.step_s
            )
            fitted.windows[name] = _columns(windows)
            features |= windows.filter(WINDOW_FEATURES).median().to_dict()
        elif study.pooling == "partial" and name == study.dynamic_models[0]:
            features |= mode_features(cohort, model)
        fitted.kernels[name] = model.kernel_norms
        if self.noise and (study.pooling != "none" or not study.models[name].costly):
            of_noise = self.shared.noise_cohorts[name]
            null = of_noise.unshrunk(of_noise.adapt(self.noise), self.noise)
            fitted.null_features[name], fitted.null_kernels[name] = (
                model_features(null),
                null.kernel_norms,
            )
        return features

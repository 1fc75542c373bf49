"""What a study learns from the cohort as a whole, blind to group."""

import warnings
from typing import Any

import numpy as np

from .. import progress
from ..analysis.evaluate import split
from ..analysis.track import settled_for_windows
from ..data.recording import Recording
from ..data.spectrum import Spectrum
from ..models.base import Estimator
from ..models.linear.dmd import DMD
from ..models.linear.lifted import LiftedEstimator
from ..report.findings import SharedModes
from .screening import Screened, load
from .settings import Study

_SAMPLED_SCANS, _SAMPLED_VALUES = 128, 2**25
_TUNED_SCANS = 16
_DEFAULT_RANK = 12
_COMPONENTS = ("rank", "equalize", "remainder")


def sample_of(cohort: list[Screened], study: Study) -> list[tuple[str | None, Recording]]:
    """Evenly chosen recordings, cleaned and with their people, as many as are cheap to hold."""
    cohort = sorted(cohort, key=lambda each: (str(each.scan.participant_id), each.scan.name))
    size = np.mean([each.counts["samples"] * each.counts["channels"] for each in cohort])
    chosen = _spread(cohort, int(np.clip(_SAMPLED_VALUES // size, 2, _SAMPLED_SCANS)))
    return [(each.scan.participant_id, load(each.scan, study).cleaned(study)) for each in chosen]


def settled_models(study: Study, sample: list[Recording]) -> dict[str, Estimator]:
    """One rank and one shrinkage for everyone: choices per scan would follow length and motion.

    They are chosen on the part of each recording that is not scored.
    """
    parts = [split(each, study.train)[0] for each in _spread(sample, _TUNED_SCANS)]
    parts = [part for part in parts if part.valid.any() and part.survey.live.any()]
    settled: dict[str, Estimator] = {}
    agreed: dict[str, Any] = {}
    models = progress.tracked("Choosing settings", study.models.items(), len(study.models))

    def settle(estimator: Estimator) -> Estimator:
        span = round((study.window_s or 0) / sample[0].dt)
        long = [part for part in parts if max(run.stop - run.start for run in part.runs) >= span]
        if span and long:
            return settled_for_windows(estimator, long, span)
        return estimator.settled_for(parts)

    for name, estimator in models:
        if getattr(estimator, "rank", None) != "auto" or isinstance(estimator, LiftedEstimator):
            settled[name] = settle(estimator)
            continue
        # The first model with an open rank chooses the components for the others.
        still_open = {
            key: agreed[key] for key in agreed if getattr(estimator, key, 0) in ("auto", None)
        }
        settled[name] = settle(estimator.replace(**still_open))
        agreed = agreed or {key: value for key, value in settled[name] if key in _COMPONENTS}
    return settled


def shared_modes(
    sample: list[tuple[str | None, Recording]], models: dict[str, Estimator]
) -> SharedModes | None:
    """The modes of one DMD of everyone, and how well two halves of the people agree on each."""
    ranks = (getattr(estimator, "rank", None) for estimator in models.values())
    rank = next((rank for rank in ranks if isinstance(rank, int)), _DEFAULT_RANK)
    people = list(dict.fromkeys(person for person, _ in sample))
    halves = [[each for person, each in sample if person in people[side::2]] for side in (0, 1)]

    def spectrum_of(recordings: list[Recording]) -> Spectrum:
        live = np.all([each.survey.live for each in recordings], axis=0).sum()
        # The first recording sets the order of the channels.
        return DMD(rank=max(min(rank, int(live)), 1)).fit(recordings).spectrum

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            spectrum = spectrum_of([each for _, each in sample])
            parts = [spectrum_of(half) for half in halves] if len(people) > 3 else []
        except ValueError:
            return None
    modes = spectrum.modes[:, spectrum.distinct]
    reliability = np.full(modes.shape[1], np.nan)
    if parts:
        names = sample[0][1].channels
        aligned = [
            part.modes[[half[0].channels.index(name) for name in names]]
            if names and half[0].channels
            else part.modes
            for part, half in zip(parts, halves, strict=True)
        ]
        nearest = [each[:, np.abs(each.conj().T @ modes).argmax(axis=0)] for each in aligned]
        reliability = np.abs((nearest[0].conj() * nearest[1]).sum(axis=0))
    return SharedModes(spectrum, sample[0][1].channels, reliability, len(sample))


def _spread(items: list, most: int) -> list:
    return [items[at] for at in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]

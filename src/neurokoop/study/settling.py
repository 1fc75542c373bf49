"""Choosing the open settings of a study's models, once for everyone."""

from typing import Any

from ..analysis.track import settled_for_windows
from ..data.recording import Recording
from ..models.cohort import MOST_COMPONENTS
from ..models.estimator import Estimator
from ..models.linear.lifted import LiftedEstimator
from .settings import Study

_COMPONENTS = ("rank", "equalize", "remainder")


def settled_models(study: Study, parts: list[Recording]) -> dict[str, Estimator]:
    """One rank and one shrinkage for everyone: choices per scan would follow length and motion."""
    parts = [part for part in parts if part.survey.live.any()]
    if not parts:
        raise ValueError(f"no recording is long enough to be split at train={study.train}")

    def settle(estimator: Estimator) -> Estimator:
        span = round((study.window_s or 0) / parts[0].dt)
        long = [part for part in parts if max(run.stop - run.start for run in part.runs) >= span]
        if span and long:
            return settled_for_windows(estimator, long, span)
        return estimator.settled_for(parts, MOST_COMPONENTS if study.pooling != "none" else None)

    settled: dict[str, Estimator] = {}
    agreed: dict[str, Any] = {}
    for name, estimator in study.models.items():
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

"""Which settings each stage of a study depends on, so that changing others redoes nothing.

Settings are listed by exclusion, so a new one counts for every stage until it is listed.
"""

from typing import Any

from .settings import Study

_OF_TESTS = {
    *("files", "participants", "group", "covariates", "reference", "blocks"),
    *("predictor", "session", "baseline"),
}
_OF_FITS = {
    *("models", "pooling", "regions", "window_s", "step_s"),
    *("horizon", "train", "prefiltered", "seed"),
}


def fitting_settings(study: Study) -> dict[str, Any]:
    return {name: value for name, value in study if name not in _OF_TESTS}


def reading_settings(study: Study) -> dict[str, Any]:
    return {name: value for name, value in study if name not in _OF_TESTS | _OF_FITS}

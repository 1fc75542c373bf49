"""The few numbers that sum up a model. They are fixed beforehand, so a study cannot fish."""

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.spectrum import Spectrum
from ..models.base import Model
from ..models.cohort import CohortModels
from .track import BANDS

_TESTED_MODES = 3


class Feature(NamedTuple):
    words: str
    """In a sentence."""
    label: str
    """On an axis or in a table."""
    unit: str = ""
    directions: tuple[str, str] = ("lower", "higher")


MODEL_FEATURES = {
    "frequency_hz": Feature("power-weighted frequency", "frequency (Hz)", " Hz"),
    "timescale_s": Feature(
        "power-weighted timescale", "timescale (s)", " s", ("shorter", "longer")
    ),
    "memory_ratio": Feature(
        "memory against the Markov term", "memory / Markov term", "", ("smaller", "larger")
    ),
    "skill_above_null": Feature("forecast skill above the null", "R² above the null"),
    "fc_strength": Feature("the strength of connectivity", "root mean square FC"),
    "homotopic_fc": Feature("homotopic connectivity", "homotopic FC"),
}
"""Of a model of a whole recording, by column name."""
WINDOW_FEATURES = {
    "instability": Feature("instability", "instability (1/s)", " per second"),
    "dominant_frequency_hz": Feature("dominant frequency", "dominant frequency (Hz)", " Hz"),
    "log_residual_variance": Feature("log residual variance", "log residual variance"),
    "r2": Feature("one-step R²", "one-step R²"),
    **{f"log_power_{band}": Feature(f"log {band} power", f"log {band} power") for band in BANDS},
}
"""Of ``track``'s windows."""
FEATURES = MODEL_FEATURES | WINDOW_FEATURES


def feature_named(name: str) -> Feature:
    """One of ``FEATURES``, or of a pooled cohort's modes, such as ``mode_2+3_growth_rate``."""
    if name in FEATURES:
        return FEATURES[name]
    _, mode, measure = name.split("_", 2)
    if measure == "frequency_hz":
        return Feature(f"the frequency of mode {mode}", f"mode {mode} frequency (Hz)", " Hz")
    words, label = f"the decay of mode {mode}", f"mode {mode} growth rate (1/s)"
    return Feature(words, label, " per second", ("faster", "slower"))


def mode_features(cohort: CohortModels, model: Model) -> dict[str, float]:
    """Of a person's first rows in ``modes_of``. Unlike timescales, growth rates stay finite.

    A mode that does not turn in the group has no frequency in anyone.
    """
    sets, features = cohort.mode_sets, {}
    modes, turning = sets.merged(model.spectrum), sets.turning[np.unique(sets.first)]
    for at, name in enumerate(modes["mode"][:_TESTED_MODES]):
        for measure in ("growth_rate", "frequency_hz")[: 1 + turning[at]]:
            features[f"mode_{name}_{measure}"] = float(modes[measure][at])
    return features


def repeats_dmd(model: str, feature: str, models: Container[str]) -> bool:
    """Mori's Markov operator is DMD's but for shrinkage, so its spectrum is not tested twice."""
    return (
        model == "mori-zwanzig" and "dmd" in models and feature in ("frequency_hz", "timescale_s")
    )


def model_features(model: Model) -> dict[str, float]:
    """Power-weighted frequency and timescale and, for a model with memory, its size.

    The timescale is that of the power-weighted mean modulus of the eigenvalues, which one
    barely damped mode cannot dominate. It is NaN where that mean does not decay.
    """
    # Along a group's modes, single eigenvalues are unsteady wherever two are nearly equal.
    spectrum = model.own_spectrum
    modes = spectrum.distinct
    features = {"frequency_hz": np.nan, "timescale_s": np.nan}
    if (total := spectrum.power[modes].sum()) > 0:
        weights = spectrum.power[modes] / total
        features["frequency_hz"] = weights @ np.abs(spectrum.rates[modes].imag) / (2 * np.pi)
        modulus = weights @ np.abs(spectrum.eigenvalues[modes])
        if modulus < 1:
            features["timescale_s"] = -model.dt / np.log(modulus) if modulus else 0.0
    norms = model.kernel_norms
    if len(norms) > 1:
        features["memory_ratio"] = np.linalg.norm(norms[1:]) / norms[0] if norms[0] else np.nan
    return {name: float(value) for name, value in features.items()}


def network_shares(spectrum: Spectrum, networks: Sequence[Any]) -> pd.DataFrame:
    """For each row of ``spectrum.to_frame()``, its squared pattern's share in each network."""
    squares = pd.DataFrame(np.abs(spectrum.modes[:, spectrum.distinct]) ** 2)
    return squares.groupby(pd.Series(list(networks)).fillna("other"), sort=False).sum().T

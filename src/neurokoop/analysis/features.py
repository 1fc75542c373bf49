"""The few numbers that sum up a model. They are fixed beforehand, so a study cannot fish."""

from collections.abc import Container

import numpy as np

from ..models.base import Model

FEATURES = {
    "frequency_hz": "power-weighted frequency",
    "timescale_s": "power-weighted timescale",
    "memory_ratio": "memory against the Markov term",
    "skill_above_null": "forecast skill above the null",
}
"""Column names, and what to call them in words."""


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
    spectrum = model.spectrum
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

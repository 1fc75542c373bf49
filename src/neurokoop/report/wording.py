"""Numbers, models and settings as a reader would have them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..analysis.features import feature_named

NUISANCES = {"motion": "head motion", "censored_share": "censoring", "valid_samples": "scan length"}

_MODEL_NAMES = {
    "mori-zwanzig": "Mori-Zwanzig",
    "data": "the data",
    "hankel-dmd": "Hankel DMD",
    **{name: name.upper() for name in ("dmd", "var", "edmd", "havok", "nlsa", "pca")},
}


@dataclass(frozen=True)
class Statement:
    headline: str
    detail: str = ""
    caution: bool = False


def feature_words(name: str) -> str:
    """For a tested column, ``model.feature``."""
    model, _, feature = name.partition(".")
    return f"{feature_named(feature).words} in {model_name(model)}"


def model_name(name: str) -> str:
    return _MODEL_NAMES.get(name, name.replace("-", " ").capitalize())


def number(value: float) -> str:
    """Three digits, without an exponent for any size that a reader expects."""
    if not np.isfinite(value):
        return "n/a"
    text = np.format_float_positional(value, precision=3, fractional=False, trim="-")
    return (text if abs(value) >= 1e-6 else "0").replace("-", "\N{MINUS SIGN}")


def fixed(value: float, digits: int = 2) -> str:
    return "n/a" if np.isnan(value) else f"{value:z.{digits}f}".replace("-", "\N{MINUS SIGN}")


def p_value(p: float) -> str:
    return "n/a" if np.isnan(p) else f"{p:.4f}" if p < 0.001 else f"{p:.3f}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def joined(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def band_words(band: Any) -> str:
    low, high = band or (None, None)
    if low and high:
        return f"{low:g} to {high:g} Hz"
    return f"above {low:g} Hz" if low else f"below {high:g} Hz" if high else ""


def cleaning_words(clean: Any) -> str:
    """What a ``Clean`` does, to follow "was"; empty if it does nothing."""
    steps = [
        clean.average_reference and "referenced to the average",
        clean.reject
        and f"censored within {clean.reject_margin_s:g} s of sizes over {clean.reject:g}",
        clean.detrend and "detrended",
        clean.band
        and f"filtered to {band_words(clean.band)} (zero-phase, second-order Butterworth)",
        clean.notch_hz and f"notched at {joined([f'{each:g}' for each in clean.notch_hz])} Hz",
        clean.resample_hz and f"resampled to {clean.resample_hz:g} Hz",
        clean.standardize and "standardized",
    ]
    return joined(list(filter(None, steps)))


def settings_words(estimator: Any) -> str:
    fields = type(estimator).model_fields
    words = [
        "channels scaled to equal size"
        if name == "equalize"
        else f"{name} {getattr(value, '__name__', value)}".replace("_", " ")
        for name, value in estimator
        if value != fields[name].default and (value or fields[name].default is not None)
    ]
    return ", ".join(words) or "default settings"

"""How far a model can be trusted: forecast intervals, surrogates, and intervals on its modes."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.layout import as_recordings
from ..data.recording import Recording
from ..models.base import Model
from ..numerics.arrays import Floats, windows_at
from ..numerics.memory import require_memory
from ..numerics.moments import Moments
from ..settings import checked_count
from .scoring import forecast_errors, forecaster_of

_FOLDS = 5
_MOST_STARTS, _MOST_ERRORS = 8000, 2**24
_RUNAWAY, _WATCHED = 100, 64
_MOST_BLOCKS, _FEWEST_BLOCKS, _MOMENT_VALUES = 100, 10, 2**25


class Interval(NamedTuple):
    """Each is ``(..., horizon, channel)``, in the data's units."""

    forecast: Floats
    low: Floats
    high: Floats


def forecast_interval(
    model: Model,
    recording: Recording,
    horizon: int,
    *,
    level: float = 0.9,
    history: Any = None,
    inputs: Any = None,
) -> Interval:
    """A forecast, and the range that each channel stays in at each step with chance ``level``.

    The range is that of forecast errors over ``recording``: the model's own or, if they are
    larger, those of refits that each hold out a fifth of it. So the training data will do, and
    nothing is assumed of the errors' colour or shape. The forecast continues ``history``, or
    else the recording; ``inputs`` are as for ``forecast``.
    """
    (recording,), tails = as_recordings(recording), _tails(level)
    forecast = model.forecast(recording if history is None else history, horizon, inputs)
    usable = len(model.windows_in(recording))
    most = max(min(_MOST_STARTS, _MOST_ERRORS // (horizon * recording.n_channels)), 200)
    every = max(-(-usable // most), 1)
    candidates = [_errors(model, recording, horizon, every)]
    if not model.estimator.costly:
        candidates += _cross_fitted_errors(model.estimator, recording, horizon, every)
    order = model.layout.order_in(recording)
    errors = max(candidates, key=_mean_square)[..., order][..., model.layout.live]
    scored, needed = np.isfinite(errors).sum(axis=0).min(), int(np.ceil(1 / tails[0] - 1e-9)) - 1
    if scored < needed:
        raise ValueError(
            f"a {level:.0%} interval {horizon} steps ahead needs {needed} past forecasts to "
            f"measure and the recording allows {scored}: give a longer one, or lower the horizon"
        )
    # Weibull's quantiles are those that a new error falls below at exactly that rate.
    bounds = [
        np.nanquantile(errors[:, step], tails, 0, method="weibull") for step in range(horizon)
    ]
    low, high = model.layout.widened(np.stack(bounds, axis=1), dead=0)
    return Interval(forecast, forecast + low, forecast + high)


def surrogates(
    model: Model,
    recording: Recording,
    count: int = 1,
    *,
    steps: int | None = None,
    block: int | None = None,
    seed: int = 0,
) -> list[Recording]:
    """Simulations of the model, driven by what it leaves unexplained in ``recording``.

    That force is resampled in blocks of ``block`` samples, which keeps its colour: by default
    the square root of its length, or more if its colour or the model's history is long. Each
    surrogate has the recording's length, runs, censoring and inputs; or else ``steps`` samples.
    """
    count, random = checked_count("count", count), np.random.default_rng(seed)
    windows = model.windows_in(recording)
    if not len(windows):
        raise ValueError(f"the recording has no {windows.length} valid samples in a row")
    if steps and model.n_inputs:
        raise ValueError("surrogates are driven by the recording's inputs: leave steps out")
    rows = windows.starts + model.history_length
    force = np.hstack([model.force(recording), model.left_out(recording)])[rows]
    natural = max(int(np.sqrt(len(force))), 4 * model.history_length, 10 * _reach(force))
    block = checked_count("block", block or max(min(natural, len(force) // 4), 1))
    length = len(recording) if steps is None else checked_count("steps", steps)
    # A first stretch is dropped, so that no surrogate starts as a copy of the data.
    settling = min(natural, length)
    require_memory(
        6.0 * count * (settling + length) * force.shape[1], f"{count} surrogates", "ask for fewer"
    )
    firsts = random.integers(len(force), size=(count, -(-(settling + length) // block), 1))
    picks = ((firsts + np.arange(block)) % len(force)).reshape(count, -1)[:, : settling + length]
    samples = model.layout.live_values(recording) - model.offset
    starts = random.choice(windows.starts, count)
    pushes, rest = np.split(force[picks], [model.latent], axis=2)
    paths = model.driven(windows_at(samples, starts, model.history_length), pushes)
    paths = (paths + rest)[:, settling:]
    if model.n_inputs and recording.inputs is not None:
        acting = np.nan_to_num(np.vstack([recording.inputs[:1], recording.inputs[:-1]]))
        paths = paths + model.response(np.vstack([acting[:settling], acting])[None])[:, settling:]
    if not np.abs(paths).max() < _RUNAWAY * np.nanmax(np.abs(samples)):
        raise ValueError(
            "the model is unstable, and its simulations run away: fit it with a lower rank or "
            "more shrinkage"
        )
    paths = model.in_channels_of(recording, paths + model.offset, dead=None)
    if steps is None:
        return [recording.replace(values=path, valid=recording.valid) for path in paths]
    return [Recording(path, recording.dt, channels=recording.channels) for path in paths]


def mode_intervals(
    model: Any, recording: Recording, *, level: float = 0.9, draws: int = 400, seed: int = 0
) -> pd.DataFrame:
    """A linear model's table of modes, with block-bootstrap intervals.

    ``recording`` is what the model was fitted to. Its windows are resampled in consecutive
    blocks, the operators are fitted again in the same coordinates, and each mode is matched to
    the nearest eigenvalue. The new columns are ``frequency_low_hz``, ``frequency_high_hz``,
    ``timescale_low_s`` and ``timescale_high_s``, which is infinite if the mode may not decay.
    """
    from scipy.optimize import linear_sum_assignment

    if not hasattr(model, "block_moments"):
        raise ValueError(f"{model!r} is not a linear model: compare seeds with sweep instead")
    tails, random = _tails(level), np.random.default_rng(seed)
    windows, spectrum = model.windows_in(recording), model.spectrum
    affordable = _MOMENT_VALUES // model.covariance.size // (len(model.operators) + 1)
    count = min(len(windows) // (2 * windows.length), affordable, _MOST_BLOCKS)
    blocks = model.block_moments(recording, max(count, _FEWEST_BLOCKS))

    def matched(repeats: Any) -> Any:
        values = model.refitted_eigenvalues(Moments.pooled(blocks, repeats))
        values = np.append(values, np.zeros(max(len(spectrum.eigenvalues) - len(values), 0)))
        pairing = linear_sum_assignment(np.abs(spectrum.eigenvalues[:, None] - values))[1]
        return values[pairing][spectrum.distinct]

    chances = np.full(len(blocks), 1 / len(blocks))
    repeats = random.multinomial(len(blocks), chances, checked_count("draws", draws))
    resampled = np.array([matched(each) for each in repeats])
    frequency = np.quantile(np.abs(np.angle(resampled)), tails, axis=0, method="weibull") / (
        2 * np.pi * model.dt
    )
    modulus = np.quantile(np.abs(resampled), tails, axis=0, method="weibull")
    with np.errstate(divide="ignore"):
        timescale = np.where(modulus < 1, -model.dt / np.log(modulus), np.inf)
    return spectrum.to_frame().assign(
        frequency_low_hz=frequency[0],
        frequency_high_hz=frequency[1],
        timescale_low_s=timescale[0],
        timescale_high_s=timescale[1],
    )


def _tails(level: float) -> tuple[float, float]:
    if not 0 < level < 1:
        raise ValueError(f"level={level!r} must be a share between 0 and 1, such as 0.9")
    return (1 - level) / 2, (1 + level) / 2


def _reach(force: Floats) -> int:
    """The longest lag at which the force is clearly correlated with itself."""
    part = force[:_MOST_STARTS, :_WATCHED] - force[:_MOST_STARTS, :_WATCHED].mean(axis=0)
    power = np.abs(np.fft.rfft(part, 2 * len(part), axis=0)) ** 2
    lagged = np.abs(np.fft.irfft(power, axis=0)[: len(part) // 20 + 1])
    clear = (lagged > lagged[0] * max(0.1, 5 / np.sqrt(len(part)))).any(axis=1)
    return int(np.flatnonzero(clear).max(initial=0))


def _errors(model: Model, recording: Recording, horizon: int, every: int) -> Floats:
    """``(start, step, channel)``, with NaN where there is nothing to compare with."""
    batches = forecast_errors(
        [forecaster_of(model)], model.layout, recording, model.history_length, horizon, every
    )
    errors = [np.where(scored[..., None], each, np.nan) for (each,), scored in batches]
    stacked = np.concatenate([np.empty((0, horizon, model.layout.n_live)), *errors])
    return model.in_channels_of(recording, stacked)


def _cross_fitted_errors(
    estimator: Any, recording: Recording, horizon: int, every: int
) -> list[Floats]:
    """Nothing if the recording is too short to be fitted, since then it was not trained on."""
    errors = []
    for rows in np.array_split(np.flatnonzero(recording.valid), _FOLDS):
        valid = recording.valid.copy()
        valid[rows] = False
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                refit = estimator.fit(recording.replace(valid=valid))
        except ValueError:
            return []
        held_out = recording.crop(max(rows[0] - refit.history_length, 0), rows[-1] + 1)
        errors.append(_errors(refit, held_out, horizon, every))
    joined = np.concatenate(errors)
    # Short folds may hold no forecast as long as the horizon.
    return [joined] if 2 * np.isfinite(joined[:, -1]).any(axis=1).sum() > len(joined) else []


def _mean_square(errors: Floats) -> float:
    known = errors[np.isfinite(errors)]
    with np.errstate(over="ignore"):
        return float(known @ known / max(len(known), 1))

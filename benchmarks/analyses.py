"""Cleaning, forecasts, scores, sliding windows and group tests."""

from functools import partial

import numpy as np
import pandas as pd
import scipy.signal
from estimators import delayed, lagged_products, size, square
from jobs import Job
from nilearn.connectome import ConnectivityMeasure
from nilearn.mass_univariate import permuted_ols
from nilearn.signal import clean
from sklearn.covariance import EmpiricalCovariance
from sklearn.linear_model import Ridge
from statsmodels.tsa.api import VAR
from timing import censored, series

import neurokoop as nk


def cleaning(x, note=""):
    fastest = {"butterworth__order": 2, "butterworth__copy": True, "standardize": "zscore_sample"}
    kept = np.flatnonzero(np.isfinite(x[:, 0])) if note else None
    filled, band = np.nan_to_num(x), {"t_r": 2, "high_pass": 0.008, "low_pass": 0.08}
    return Job(
        f"Clean, {size(x)}{note}",
        lambda: nk.Clean(band=(0.008, 0.08)).apply(nk.Recording(x, 2)).values,
        {"nilearn": lambda: clean(filled, sample_mask=kept, **band, **fastest)},
    )


def spectrogram(x):
    def peer():
        power = scipy.signal.spectrogram(x.T, 125, "hann", 250, 225)[2]
        return np.log(power[:, 1:97]).mean(axis=0)

    windows = np.lib.stride_tricks.sliding_window_view(x.T.copy(), 250, axis=1)[:, ::25]
    return Job(
        f"Spectrogram, {size(x)}",
        lambda: nk.Spectrogram(2, 0.2, (0.5, 48)).apply(nk.Recording(x, 0.008)),
        {"SciPy": peer},
        lambda: scipy.fft.rfft(windows),
    )


def connectivity(x):
    measure = ConnectivityMeasure(EmpiricalCovariance(store_precision=False), "correlation")
    return Job(
        f"connectivity, {size(x)}",
        lambda: nk.connectivity(nk.Recording(x, 2)),
        {"nilearn": lambda: measure.fit_transform([x])},
        lambda: x.T @ x,
    )


def forecast(channels, lags, starts, horizon):
    x = series(5_000, channels)
    ours, peer = nk.VAR(lags, rank=None, shrink=0).fit(nk.Recording(x, 2)), VAR(x).fit(lags)
    histories = x[: starts * lags].reshape(starts, lags, channels)
    stacked = ours.operators.reshape(-1, channels)
    return Job(
        f"forecast, VAR({lags}), {channels} channels, {horizon} steps, batch of {starts}",
        lambda: ours.forecast(histories, horizon),
        {"statsmodels": lambda: [peer.forecast(each, horizon) for each in histories]},
        lambda: [histories.reshape(starts, -1) @ stacked for _ in range(horizon)],
    )


def evaluate(x, estimator, note=""):
    recording = partial(nk.Recording, x, 2)
    return Job(
        f"evaluate, {estimator!r}, {size(x)}{note}",
        lambda: nk.evaluate({"model": estimator}, recording(), horizon=5),
    )


def track(x, lags):
    firsts = range(0, len(x) - 2500 + 1, 1250)
    state = lags * x.shape[1]
    steps = square(state) - state * np.eye(state)

    # track also gives the model's power at each of its modes, and at 200 other frequencies.
    cycles = np.linspace(0, 0.18, 200 + state // 2)
    turns = np.exp(-2j * np.pi * np.outer(cycles, np.arange(lags, 0, -1)))

    def transfer(step):
        operators = step[-x.shape[1] :].reshape(-1, lags, x.shape[1])
        inverse = np.eye(x.shape[1]) - np.tensordot(turns, operators, (1, 1))
        return np.linalg.inv(inverse) if x.shape[1] > 1 else 1 / inverse

    def peer():
        for first in firsts:
            window = x[first : first + 2500]
            step = np.eye(state, k=x.shape[1])
            fit = Ridge(1e-8, solver="cholesky").fit(delayed(window[:-1], lags), window[lags:])
            step[-x.shape[1] :] = fit.coef_.reshape(-1, x.shape[1], lags).mT.reshape(-1, state)
            np.linalg.eigvals(step), transfer(step)

    estimator = nk.VAR(lags, rank=None, shrink=0)
    return Job(
        f"track, VAR({lags}), {len(firsts)} windows, {size(x)}",
        lambda: nk.track(estimator, nk.Recording(x, 0.004), window_s=10),
        {"scikit-learn": peer},
        lambda: (
            lagged_products(x, lags),
            [(np.linalg.eigvals(steps), transfer(steps)) for _ in firsts],
        ),
    )


def compare(people, count):
    values = np.random.default_rng(0).standard_normal((people, count + 1))
    table = pd.DataFrame(values, columns=[*(features := [f"f{at}" for at in range(count)]), "age"])
    table = table.assign(participant_id=table.index, group=table.index % 2)
    arrays = table[["group"]].to_numpy(float), values[:, :-1], values[:, -1:]
    weights = np.ones((9999 * 3, people))
    return Job(
        f"compare, {people:,} people, {count} features",
        lambda: nk.compare(table, group="group", features=features, covariates=["age"]),
        {"nilearn": lambda: permuted_ols(*arrays, n_perm=9999, random_state=0, verbose=0)},
        lambda: weights @ values,
    )


def jobs():
    scan, eeg = series(900, 230), series(60_000, 48)
    yield from (partial(cleaning, x) for x in (series(160, 110), scan, eeg))
    yield partial(cleaning, censored(scan), ", censored")
    yield partial(spectrogram, series(200_000, 4))
    yield from (partial(connectivity, x) for x in (scan, eeg))
    yield partial(forecast, 16, 8, 1, 100)
    yield partial(forecast, 48, 4, 500, 20)
    yield partial(evaluate, scan, nk.DMD(12))
    yield partial(evaluate, scan, nk.DMD())
    yield partial(evaluate, censored(scan), nk.DMD(12), ", censored")
    yield partial(evaluate, eeg, nk.VAR(8, rank=None, shrink=0))
    yield partial(track, series(450_000, 1), 20)
    yield partial(track, series(150_000, 12), 6)
    yield partial(compare, 40, 10)
    yield partial(compare, 1_000, 30)

"""Every estimator: arrays in, modes out."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import deeptime.decomposition as deeptime
import numpy as np
import pydmd
import scipy.linalg
from jobs import Job, Pair
from kooplearn.linear_model import Ridge as KoopmanRidge
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.tsa.api import VAR
from timing import Timed, censored, series

import neurokoop as nk
from neurokoop.numerics.threads import blas_threads

DATAFOLD = Path(__file__).parents[1] / ".venv-datafold" / "bin" / "python"


def modes(estimator, *arrays):
    def fit():
        model = estimator.fit([nk.Recording(x, 2) for x in arrays])
        return getattr(model, "spectrum", model)

    return fit


def size(x):
    return f"{len(x):,} x {x.shape[1]:,}"


def delayed(x, count):
    return sliding_window_view(x, count, axis=0).reshape(len(x) - count + 1, -1)


def leading(gram, rank):
    # SciPy's threads would wait on NumPy's, and make the floor too high.
    with blas_threads(1 if len(gram) < 800 else None):
        return scipy.linalg.eigh(gram, subset_by_index=(len(gram) - rank, len(gram) - 1))[1]


def components(x, rank):
    if len(x) < x.shape[1]:
        return x.T @ leading(x @ x.T, rank)
    return leading(x.T @ x, rank)


def lagged_products(x, lags):
    return [x[:-lags].T @ x[lag : len(x) - lags + lag] for lag in range(lags + 1)]


def square(count):
    return np.random.default_rng(0).standard_normal((count, count)) + count * np.eye(count)


def reduced_dmd(x, rank, solver):
    z = PCA(rank, svd_solver=solver, random_state=0).fit_transform(x)
    return deeptime.DMD().fit((z[:-1], z[1:])).fetch_model()


def dmd(x, rank, note=""):
    small, wide = x.size < 10**6, x.shape[1] > len(x)
    peers = {
        "scikit-learn, deeptime": partial(reduced_dmd, x, rank, "randomized" if wide else "auto")
    }
    if small:
        peers["PyDMD"] = lambda: pydmd.DMD(rank).fit(x.T).modes
    if x.shape[1] < 1000:
        peers["kooplearn"] = lambda: KoopmanRidge(rank, reduced_rank=False).fit(x).eig()

    def floor():
        z = x @ components(x, rank)
        return np.linalg.eig(z[:-1].T @ z[1:])

    return Job(f"DMD, rank {rank}, {size(x)}{note}", modes(nk.DMD(rank), x), peers, floor)


def image(sources, dtype):
    random = np.random.default_rng(0)
    x = random.standard_normal((1200, 90_000), "float32")
    patterns = random.standard_normal((sources, x.shape[1]), "float32")
    x += (0.1 * series(len(x), sources)).astype("float32") @ patterns + 1000
    return dmd(x.astype(dtype, copy=False), 20, f", {dtype}, {sources} sources")


def pooled_dmd(count, samples, channels, rank):
    xs = [series(samples, channels, seed) for seed in range(count)]
    return Job(
        f"DMD, rank {rank}, {count} pooled of {size(xs[0])}",
        modes(nk.DMD(rank), *xs),
        {"deeptime": lambda: deeptime.VAMP(lagtime=1, dim=rank).fit(xs).fetch_model()},
        lambda: [x @ axes for axes in [leading(sum(x.T @ x for x in xs), rank)] for x in xs],
    )


def var(x, lags, note=""):
    gram = square(lags * x.shape[1])

    def ridge():
        both = sliding_window_view(x, lags + 1, axis=0)
        both = both[np.isfinite(both[:, 0]).all(axis=1)] if note else both
        design = both[..., :-1].reshape(len(both), -1)
        return Ridge(1e-8, solver="cholesky").fit(design, both[..., -1]).coef_

    peers = {"scikit-learn": ridge}
    if x.size < 10**5 and x.shape[1] > 1 and not note:
        peers["statsmodels"] = lambda: VAR(x).fit(lags).coefs
    return Job(
        f"VAR, textbook, {lags} lags, {size(x)}{note}",
        lambda: nk.VAR(lags, rank=None, shrink=0).fit(nk.Recording(x, 2)).operators,
        peers,
        lambda: (lagged_products(x, lags), np.linalg.solve(gram, gram[:, : x.shape[1]])),
    )


def mori_zwanzig(x, memory):
    return Job(
        f"Mori-Zwanzig, textbook, memory {memory}, {size(x)}",
        modes(nk.MoriZwanzig(memory, rank=None, shrink=0), x),
        floor=lambda: np.linalg.eig(lagged_products(x, memory + 1)[1]),
    )


def pca(x, rank):
    peers = {"scikit-learn": lambda: PCA(rank).fit(x)}
    name = f"PCA, rank {rank}, {size(x)}"
    return Job(name, modes(nk.PCA(rank), x), peers, lambda: components(x, rank))


def hankel(x, delays, rank):
    windows = delayed(x[: 4000 + delays], delays)
    gram = windows.T @ windows
    peers = {
        "kooplearn": lambda: KoopmanRidge(rank, reduced_rank=False).fit(delayed(x, delays)).eig(),
        "scikit-learn, deeptime": lambda: reduced_dmd(delayed(x, delays), rank, "auto"),
    }
    return Job(
        f"Hankel DMD, {delays} delays, rank {rank}, {size(x)}",
        modes(nk.HankelDMD(delays, rank), x),
        peers,
        lambda: (lagged_products(x, delays), leading(gram, rank)),
    )


def lorenz(samples, dt):
    return nk.systems.simulate("lorenz", steps=samples, seed=0, dt=dt).values


def havok(samples, delays, rank):
    x = lorenz(samples, 0.001)[:, :1].copy()

    def ours():
        recording = nk.Recording(x, 0.001)
        model = nk.HAVOK(delays, rank).fit(recording)
        return model.generator, model.forcing(recording)

    return Job(
        f"HAVOK, {delays} delays, rank {rank}, {size(x)}",
        ours,
        {"PyDMD": lambda: pydmd.HAVOK(svd_rank=rank, delays=delays).fit(x[:, 0], 0.001).forcing},
        lambda: (windows := delayed(x, delays).copy()).T @ windows,
    )


def edmd(samples, lift):
    x = lorenz(samples, 0.01)
    if isinstance(lift, nk.Polynomial):
        features = PolynomialFeatures(lift.degree).fit(x).transform
    else:
        features = partial(rbf_kernel, Y=x[:: samples // lift.centers][: lift.centers], gamma=0.05)
    lifted = features(x)
    return Job(
        f"EDMD, {lift!r}, {size(x)}",
        modes(nk.EDMD(lift, rank=None), x),
        {"deeptime": lambda: deeptime.EDMD(features).fit((x[:-1], x[1:])).fetch_model()},
        lambda: np.linalg.eig(lagged_products(lifted, 1)[1]),
    )


def nlsa(samples, channels, delays):
    random = np.random.default_rng(0)
    phases = 2 * np.pi * np.arange(samples)[:, None, None] * 0.004 * np.array([6.3, 50.5])
    x = np.cos(phases + random.uniform(0, 7, (channels, 2))).sum(axis=2)
    x += 0.5 * random.standard_normal(x.shape)

    def datafold():
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder) / "x.npy", x)
            script = Path(__file__).with_name("datafold_peer.py")
            output = subprocess.check_output([DATAFOLD, script, path, str(delays), "60"])
        return Timed(output.split()[-1])

    windows = delayed(x, delays).copy()
    return Job(
        f"NLSA, {delays} delays, {size(x)}",
        modes(nk.NLSA(delays), x),
        {"datafold": datafold} if DATAFOLD.exists() else {},
        lambda: windows @ windows[:2048].T,
    )


def textbook():
    scan, eeg, child = series(900, 230), series(60_000, 48), series(160, 110)
    yield partial(dmd, child, 8)
    yield partial(dmd, scan, 12)
    yield partial(dmd, series(20_000, 400), 30)
    yield partial(dmd, series(1_000_000, 8), 6)
    yield partial(dmd, series(300, 5_000), 10)
    yield partial(image, 24, "float32")
    yield partial(image, 24, "float64")
    yield partial(image, 10, "float32")
    yield partial(pooled_dmd, 120, 900, 230, 12)
    yield partial(var, series(5_000, 16), 8)
    yield partial(var, series(300_000, 1), 20)
    yield partial(var, eeg, 16)
    yield partial(var, censored(eeg), 4, ", censored")
    yield partial(mori_zwanzig, series(1_000, 12), 10)
    yield partial(mori_zwanzig, eeg, 16)
    yield partial(pca, scan, 12)
    yield partial(pca, series(100_000, 128), 20)
    yield partial(hankel, series(3_000, 8), 20, 30)
    yield partial(hankel, series(12_000, 48), 24, 100)
    yield partial(havok, 20_000, 50, 7)
    yield partial(havok, 100_000, 100, 15)
    yield partial(edmd, 5_000, nk.RadialBasis(100))
    yield partial(edmd, 60_000, nk.RadialBasis(400))
    yield partial(edmd, 100_000, nk.Polynomial(4))
    yield partial(nlsa, 4_000, 8, 50)


def networks():
    x = series(600, 40)
    for estimator in (
        nk.KoopmanAutoencoder(latent=8),
        nk.NeuralFlow(rank=8),
        nk.Autoencoder(latent=8),
    ):
        yield partial(Job, f"{estimator!r}, {size(x)}", modes(estimator, x))


def fit(estimator, x):
    return lambda: estimator.fit(nk.Recording(x, 2))


def defaults():
    """Each against the same fit with the settings that it chose."""

    def pair(estimator, x):
        chosen = estimator.fit(nk.Recording(x, 2)).estimator
        name = f"{estimator!r}, {size(x)}"
        return Pair(name, fit(estimator, x), fit(chosen, x), 3)

    scan, eeg = series(900, 230), series(60_000, 48)
    for x in (series(160, 110), scan, eeg, series(600, 30_000)):
        yield partial(pair, nk.DMD(), x)
    for x in (scan, eeg, series(300_000, 1)):
        yield partial(pair, nk.VAR(3 if x is scan else 16), x)
        yield partial(pair, nk.MoriZwanzig(3 if x is scan else 16), x)
    yield partial(pair, nk.HankelDMD(20), series(12_000, 16))
    yield partial(pair, nk.HAVOK(50), lorenz(20_000, 0.001)[:, :1].copy())
    yield partial(pair, nk.EDMD(nk.RadialBasis(200)), lorenz(20_000, 0.01))
    yield partial(pair, nk.PCA(), scan)


def _shapes():
    return [
        (nk.DMD(12), 900, 230),
        (nk.DMD(), 20_000, 48),
        (nk.VAR(8, rank=None, shrink=0), 20_000, 48),
        (nk.MoriZwanzig(8, rank=12, shrink=0), 20_000, 48),
        (nk.HankelDMD(12, 20), 20_000, 8),
        (nk.EDMD(nk.Polynomial(2), None), 20_000, 8),
    ]


def censoring():
    def pair(estimator, *shape):
        x = series(*shape)
        return Pair(
            f"{estimator!r}, {size(x)}", fit(estimator, censored(x)), fit(estimator, x), 1.5
        )

    return (partial(pair, *each) for each in _shapes())


def growth():
    def longer(estimator, samples, channels):
        x = series(10 * samples, channels)
        name = f"{estimator!r}, {size(x[:samples])}"
        return Pair(name, fit(estimator, x), fit(estimator, x[:samples]), 11)

    def more_people(pooling):
        people = {seed: nk.Recording(series(300, 100, seed), 2) for seed in range(200)}
        few, cohort = dict(list(people.items())[:20]), nk.Cohort(nk.DMD(10), pooling)
        name = f"Cohort, {pooling} pooling, 20 of 300 x 100"
        return Pair(name, lambda: cohort.fit(people), lambda: cohort.fit(few), 11)

    yield from (partial(longer, *each) for each in _shapes())
    yield from (partial(more_people, each) for each in ("full", "partial"))

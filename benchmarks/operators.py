"""Delay and lifted models beside their fastest peers, and sliding windows.

Give the Python of an environment that has datafold.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pydmd
from deeptime.decomposition import EDMD
from kooplearn.linear_model import Ridge as KoopmanRidge
from linear import compare, series
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.metrics.pairwise import rbf_kernel
from timing import header, peak_megabytes, row, side_by_side

import neurokoop as nk


def hankel(samples, channels, delays, rank):
    x = series(samples, channels)

    def peer():
        windows = sliding_window_view(x, delays, axis=0).reshape(samples - delays + 1, -1)
        return KoopmanRidge(rank, reduced_rank=False).fit(windows).eig()

    return (
        f"Hankel DMD, {samples:,} x {channels}, {delays} delays, rank {rank}",
        "kooplearn",
        lambda: nk.HankelDMD(delays, rank).fit(nk.Recording(x, 0.004)).spectrum,
        peer,
    )


def havok(samples, delays, rank):
    x = nk.systems.simulate("lorenz", steps=samples, seed=0, dt=0.001).values[:, 0].copy()

    def ours():
        recording = nk.Recording(x, 0.001)
        model = nk.HAVOK(delays, rank).fit(recording)
        return model.generator, model.forcing(recording)

    return (
        f"HAVOK, {samples:,} samples, {delays} delays, rank {rank}",
        "PyDMD",
        ours,
        lambda: pydmd.HAVOK(svd_rank=rank, delays=delays).fit(x, 0.001).forcing,
    )


def edmd(samples, centers, rank):
    x = nk.systems.simulate("lorenz", steps=samples, seed=0, dt=0.01).values
    chosen = np.random.default_rng(0).permutation(x)[:centers]
    return (
        f"EDMD, {samples:,} x 3, {centers} centres, rank {rank}",
        "deeptime",
        lambda: nk.EDMD(nk.RadialBasis(centers), rank).fit(nk.Recording(x, 0.01)).spectrum,
        lambda: EDMD(lambda y: rbf_kernel(y, chosen, 0.05)).fit((x[:-1], x[1:])).fetch_model(),
    )


def nlsa(python, samples, channels, delays):
    random = np.random.default_rng(0)
    phases = 2 * np.pi * np.arange(samples)[:, None, None] * 0.004 * np.array([6.3, 50.5])
    x = np.cos(phases + random.uniform(0, 7, (channels, 2))).sum(axis=2)
    x += 0.5 * random.standard_normal(x.shape)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "x.npy", x)
        script = Path(__file__).with_name("datafold_peer.py")
        output = subprocess.check_output([python, script, path, str(delays), "60"], text=True)
    slow, memory = map(float, output.split()[-2:])
    for landmarks in (2048, samples):

        def ours(landmarks=landmarks):
            estimator = nk.NLSA(delays, neighbors=82, landmarks=landmarks)
            return estimator.fit(nk.Recording(x, 0.004)).spectrum

        (fast,) = side_by_side(ours, rounds=3)
        name = f"NLSA, {samples:,} x {channels}, {delays} delays, {landmarks:,} landmarks"
        times = f"{fast * 1e3:.1f}", f"{slow * 1e3:.1f}", f"{slow / fast:.1f}x"
        row(name, "datafold", *times, f"{peak_megabytes(ours):.1f}", f"{memory:.1f}")


def tracks():
    header("track, VAR(lags=20), 10 s windows over an hour at 250 Hz", "step (s)", "seconds")
    for channels in (1, 64):
        recording = nk.Recording(series(900_000, channels), 0.004)
        for step_s in (5, 1):

            def job(recording=recording, step_s=step_s):
                return nk.track(nk.VAR(lags=20), recording, window_s=10, step_s=step_s)

            (seconds,) = side_by_side(job, rounds=3 if channels == 1 else 1)
            row(f"{channels} channel{'s' * (channels > 1)}", step_s, f"{seconds:.2f}")


JOBS = [
    (hankel, 15_000, 64, 32, 200),
    (hankel, 3_000, 8, 20, 30),
    (havok, 200_000, 100, 15),
    (havok, 20_000, 50, 7),
    (edmd, 100_000, 500, None),
    (edmd, 100_000, 500, "auto"),
    (edmd, 5_000, 100, None),
]

if __name__ == "__main__":
    compare(JOBS)
    nlsa(sys.argv[1], 10_000, 8, 50)
    tracks()

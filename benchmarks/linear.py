"""The linear models and cleaning, beside the fastest peer: arrays in, result out."""

from deeptime.decomposition import VAMP
from kooplearn.linear_model import Ridge as KoopmanRidge
from nilearn.signal import clean
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge
from timing import header, peak_megabytes, row, series, side_by_side

import neurokoop as nk


def dmd(samples, channels, rank):
    x = series(samples, channels)
    return (
        f"DMD, {samples:,} x {channels}, rank {rank}",
        "kooplearn",
        lambda: nk.DMD(rank=rank).fit(nk.Recording(x, 2)).spectrum,
        lambda: KoopmanRidge(rank, reduced_rank=False).fit(x).eig(),
    )


def pooled_dmd(count, samples, channels):
    xs = [series(samples, channels, seed) for seed in range(count)]
    return (
        f"pooled DMD, {count} of {samples} x {channels}, rank 12",
        "deeptime",
        lambda: nk.DMD(rank=12).fit([nk.Recording(x, 2) for x in xs]).spectrum,
        lambda: VAMP(lagtime=1, dim=12).fit(xs).fetch_model().singular_values,
    )


def var(samples, channels, lags):
    x = series(samples, channels)

    def peer():
        design = sliding_window_view(x[:-1], lags, axis=0).reshape(samples - lags, -1)
        return Ridge(alpha=1e-8, solver="cholesky", copy_X=False).fit(design.copy(), x[lags:]).coef_

    return (
        f"VAR, {samples:,} x {channels}, {lags} lags",
        "scikit-learn",
        lambda: nk.VAR(lags, rank=None, shrink=0).fit(nk.Recording(x, 0.004)).operators,
        peer,
    )


def cleaning(samples, channels):
    x = series(samples, channels)
    fastest = {"butterworth__order": 2, "butterworth__copy": True, "standardize": "zscore_sample"}
    return (
        f"Clean, {samples:,} x {channels}",
        "nilearn",
        lambda: nk.Clean(band=(0.008, 0.08)).apply(nk.Recording(x, 2)).values,
        lambda: clean(x, t_r=2, high_pass=0.008, low_pass=0.08, **fastest),
    )


JOBS = [
    (cleaning, 896, 234),
    (cleaning, 200, 100),
    (cleaning, 50_000, 64),
    (dmd, 896, 234, 12),
    (dmd, 156, 116, 8),
    (dmd, 20_000, 400, 30),
    (pooled_dmd, 123, 896, 234),
    (var, 100_000, 64, 20),
    (var, 5_000, 16, 8),
]


def compare(jobs):
    header("job", "peer", "ours (ms)", "peer (ms)", "ratio", "ours (MB)", "peer (MB)")
    for make, *sizes in jobs:
        name, peer_name, ours, peer = make(*sizes)
        ours(), peer()
        fast, slow = side_by_side(ours, peer)
        memory = (f"{peak_megabytes(job):.1f}" for job in (ours, peer))
        row(
            name,
            peer_name,
            f"{fast * 1e3:.1f}",
            f"{slow * 1e3:.1f}",
            f"{slow / fast:.1f}x",
            *memory,
        )


if __name__ == "__main__":
    compare(JOBS)

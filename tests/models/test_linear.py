import numpy as np
import pytest
from known import BOTH, DT, assert_same_values, mixed, noisy, states
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import neurokoop as nk
from neurokoop import Recording

TEXTBOOK = {"rank": None, "shrink": 0}


@pytest.fixture(scope="module")
def adhd(real_data):
    paths = sorted((real_data / "adhd").glob("sub-*/timeseries_aal.csv"))
    return [nk.read(path, dt=2.5, time_axis=1) for path in paths[::20]]


@pytest.mark.filterwarnings("ignore:Input data condition")
@pytest.mark.parametrize("rank", [3, 12, 40])
def test_eigenvalues_match_pydmd_on_real_data(stroke, adhd, rank):
    import pydmd

    for values in (stroke.values, *(each.values for each in adhd)):
        ours = nk.DMD(rank=rank, center=False).fit(Recording(values, 2)).spectrum
        theirs = pydmd.DMD(svd_rank=rank).fit(values.T)
        assert_same_values(ours.eigenvalues, theirs.eigs, 1e-8)
        mode = theirs.modes[:, np.abs(theirs.eigs - ours.eigenvalues[0]).argmin()]
        assert abs(np.vdot(mode, ours.modes[:, 0])) == pytest.approx(np.linalg.norm(mode))


@pytest.mark.parametrize(("lags", "center"), [(1, True), (3, False), (6, True)])
def test_forecasts_match_statsmodels_on_real_data(stroke, adhd, lags, center):
    from statsmodels.tsa.api import VAR

    # Band-passed scans make the lagged matrix ill-conditioned, which takes the QR route.
    for values in (stroke.values[:, :30], adhd[0].values[:, :6]):
        ours = nk.VAR(lags, center=center, **TEXTBOOK).fit(Recording(values, 2))
        theirs = VAR(values).fit(lags, trend="c" if center else "n")
        expected = theirs.forecast(values[-lags:], 10)
        assert_allclose(ours.forecast(values, 10), expected, atol=1e-8 * values.std(), rtol=0)
        assert_same_values(ours.spectrum.eigenvalues, 1 / theirs.roots, 1e-7)


def test_dmd_is_y_pinv_x_even_when_ill_conditioned(adhd):
    for values in (noisy(), adhd[0].values[:, :90]):
        model = nk.DMD(rank=None, center=False).fit(Recording(values, 1))
        expected = values[1:].T @ np.linalg.pinv(values[:-1].T)
        assert_allclose(model.operators[0], expected, atol=1e-8 * np.abs(expected).max())


@pytest.mark.parametrize("center", [False, True])
def test_mori_operators_match_the_closed_form(center):
    values, memory = noisy(300)[:, :3] + 1, 5
    count = len(values) - memory - 1
    shifted = [values[k : k + count] for k in range(memory + 2)]
    shifted = [part - center * part.mean(axis=0) for part in shifted]
    c = [part.T @ shifted[0] / count for part in shifted]
    expected = []
    for k in range(memory + 1):
        explained = sum(expected[j] @ c[k - j] for j in range(k))
        expected.append((c[k + 1] - explained) @ np.linalg.inv(c[0]))
    model = nk.MoriZwanzig(memory, center=center, **TEXTBOOK).fit(Recording(values, DT))
    assert_allclose(model.operators, expected, atol=1e-10)
    assert_same_values(model.spectrum.eigenvalues, np.linalg.eigvals(expected[0]), 1e-10)


def test_mori_is_not_var():
    noise = np.random.default_rng(0).standard_normal(400_000)
    recording = Recording(lfilter([1], [1, -1.5, 0.75], noise), 1)
    kernel = nk.MoriZwanzig(4, **TEXTBOOK).fit(recording).operators.ravel()
    assert_allclose(kernel, [0.85714, -0.19898, -0.12792, -0.08223, -0.05286], atol=3e-3)
    estimators = nk.DMD(), nk.MoriZwanzig(30, **TEXTBOOK), nk.VAR(2)
    variances = [np.nanvar(each.fit(recording).residuals(recording)) for each in estimators]
    assert_allclose(variances, [2.28, 1.70, 1.00], atol=0.02)


@pytest.mark.parametrize("rank", [2, 0.9, None, "auto"])
def test_no_memory_is_dmd(rank):
    recording = Recording(noisy(channels=7), DT)
    mori, dmd = nk.MoriZwanzig(0, rank=rank, shrink=0), nk.DMD(rank=rank)
    assert_allclose(mori.fit(recording).operators, dmd.fit(recording).operators, atol=1e-13)


def test_full_shrinkage_is_an_autoregression_per_channel_and_full_fade_is_dmd():
    values = noisy()
    model = nk.VAR(3, rank=None, shrink=1).fit(Recording(values, DT))
    own = [nk.VAR(3, **TEXTBOOK).fit(Recording(x, DT)).operators.ravel() for x in values.T]
    assert_allclose(model.operators, [np.diag(lag) for lag in np.transpose(own)], atol=1e-10)
    faded = nk.VAR(3, fade=1, **TEXTBOOK).fit(Recording(values, DT)).spectrum
    dmd = nk.DMD(rank=None).fit(Recording(values[2:], DT)).spectrum
    assert_same_values(faded.eigenvalues, dmd.eigenvalues, 1e-10)


def test_a_float_rank_is_a_share_of_variance():
    values = np.random.default_rng(0).standard_normal((5000, 4)) * np.sqrt([60, 25, 10, 5])
    ranks = [nk.DMD(rank=share).fit(Recording(values, 1)).rank for share in (0.5, 0.8, 0.9, 1.0)]
    assert ranks == [1, 2, 3, 4]


def test_auto_rank_finds_the_dynamics_under_noise():
    values = mixed(states(1500, noise=0.3), 60)
    values += 0.5 * np.random.default_rng(1).standard_normal(values.shape)
    model = nk.DMD().fit(Recording(values, DT))
    assert model.rank == model.estimator.rank == 4
    assert_same_values(model.spectrum.eigenvalues, BOTH, 0.03)


def assert_near_the_baselines(recording):
    estimators = {"dmd": nk.DMD(), "var": nk.VAR(4), "mori": nk.MoriZwanzig(6)}
    scores = nk.evaluate(estimators, recording, horizon=5, null_draws=0)
    mse = scores.pivot(index="horizon", columns="model", values="mse")
    simple = mse[["mean", "persistence"]].min(axis=1)
    for name in estimators:
        assert mse[name][1] < 1.15 * simple[1]
        assert mse[name].mean() < 1.3 * simple.mean()


@pytest.mark.parametrize("kind", ["white", "walk", "smooth"])
def test_defaults_are_never_much_worse_than_the_baselines(kind):
    noise = np.random.default_rng(0).standard_normal((250, 120))
    pole = {"white": 0, "walk": 1, "smooth": 0.9}[kind]
    assert_near_the_baselines(Recording(lfilter([1], [1, -pole], noise, axis=0), 1))


def test_defaults_hold_on_real_scans(adhd, real_data):
    sedated = nk.read(next((real_data / "propofol_fmri").glob("02CB*rest_01*")), dt=2, time_axis=1)
    for recording in (*adhd, sedated):
        assert_near_the_baselines(recording)


def test_default_memory_is_stable_where_the_textbook_one_is_not(adhd):
    assert not all(nk.MoriZwanzig(10, rank=12, shrink=0).fit(each).stable for each in adhd)
    assert all(nk.MoriZwanzig(10, rank=12).fit(each).stable for each in adhd)


def test_a_truncated_memory_keeps_its_growing_roots_only_in_the_textbook_fit():
    noise = np.random.default_rng(0).standard_normal(50_000)
    recording = Recording(lfilter([1], [1, -1.96 * np.cos(0.2), 0.98**2], noise), 1)
    textbook = nk.MoriZwanzig(18, shrink=0).fit(recording)
    assert np.abs(np.roots([1, *-textbook.operators.ravel()])).max() == pytest.approx(
        1.004, abs=2e-3
    )
    assert (textbook.stable, nk.MoriZwanzig(18).fit(recording).stable) == (False, True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nk.DMD(rank=0), "rank=0 is not allowed"),
        (lambda: nk.DMD(rank=1.5), "rank=1.5 is not allowed"),
        (lambda: nk.DMD(rank=True), "rank=True is not allowed"),
        (lambda: nk.DMD(ranks=2), "no setting 'ranks'"),
        (lambda: nk.VAR(), "lags is required"),
        (lambda: nk.VAR(2, shrink=2), "shrink=2 is not allowed"),
        (lambda: nk.MoriZwanzig(-1), "memory=-1 is not allowed"),
        (lambda: nk.DMD(rank=9).fit(Recording(noisy(), 1)), "9 live channels and there are 4"),
    ],
)
def test_bad_settings_are_explained(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_fit_too_large_for_memory_is_refused_with_its_size():
    recording = Recording(np.random.default_rng(0).standard_normal((12_000, 200)), 1)
    with pytest.raises(MemoryError, match="GB"):
        nk.VAR(3000, rank="channels", shrink=0.5).fit(recording)

"""Known answers for control, sensor noise, lifts, delays and NLSA."""

import numpy as np
import pytest
from known import BOTH, DT, STEP, assert_same_values, mixed, noisy, states
from numpy.testing import assert_allclose
from scipy.signal import find_peaks, lfilter

import neurokoop as nk
from neurokoop import Recording

GAIN = np.random.default_rng(1).standard_normal((4, 2))


def controlled(length, seed, noise=0.0):
    random = np.random.default_rng(seed)
    inputs, path = 3 + random.standard_normal((length, 2)), np.zeros((length, 4))
    for t in range(1, length):
        path[t] = STEP @ path[t - 1] + GAIN @ inputs[t - 1] + noise * random.standard_normal(4)
    return path, inputs


@pytest.mark.parametrize("channels", [4, 30])
@pytest.mark.parametrize(
    "estimator",
    [nk.DMD(), nk.DMD(rank=None, center=False), nk.DMD(noise="sensor"), nk.VAR(lags=2)],
    ids=repr,
)
def test_control_is_recovered(estimator, channels, tmp_path):
    path, inputs = controlled(300, 0)
    valid = np.arange(300) != 77
    recording = Recording(mixed(path, channels), DT, inputs=inputs, valid=valid)
    nk.save(estimator.fit(recording), tmp_path / "model.zip")
    model = nk.load(tmp_path / "model.zip")
    fresh, planned = controlled(40, 1)
    future = model.forecast(mixed(fresh, channels)[:20], 20, inputs=planned[19:39])
    assert_allclose(future, mixed(fresh, channels)[20:], atol=1e-6)
    assert np.nanmax(np.abs(model.residuals(recording))) < 1e-6
    if model.history_length == 1:
        assert_same_values(model.spectrum.eigenvalues, BOTH, 1e-8)
        assert_allclose(model.control.T @ model.readout, mixed(GAIN.T, channels), atol=1e-7)


def test_control_with_noise_is_least_squares_on_state_and_inputs():
    path, inputs = controlled(500, 0, noise=0.5)
    recording = Recording(path, DT, inputs=np.c_[inputs, np.full(500, 0.3)])
    model = nk.VAR(lags=2, rank=None, shrink=0).fit(recording)
    design = np.c_[path[1:-1], path[:-2], inputs[1:-1], np.ones(498)]
    solved = np.linalg.lstsq(design, path[2:])[0].T
    assert_allclose(np.hstack([*model.operators, model.control[:, :2]]), solved[:, :-1], atol=1e-9)
    assert_allclose(model.residuals(recording)[2:], path[2:] - design @ solved.T, atol=1e-9)


def test_scores_use_the_inputs():
    path, inputs = controlled(500, 0)
    scores = nk.evaluate({"dmd": nk.DMD()}, Recording(path, DT, inputs=inputs), horizon=3)
    assert (scores.query("model == 'dmd'")["mse"] < 1e-12).all()


def test_inputs_are_never_ignored():
    path, inputs = controlled(100, 0)
    driven, plain = Recording(path, DT, inputs=inputs), Recording(path, DT)
    model = nk.DMD().fit(driven)
    for wrong in (None, inputs[:2], inputs[:3, :1], inputs[:3] * np.nan):
        with pytest.raises(ValueError, match=r"inputs= of shape \(3, 2\)"):
            model.forecast(path, 3, wrong)
    with pytest.raises(ValueError, match="has 2 inputs and the recording has 0"):
        model.residuals(plain)
    with pytest.raises(ValueError, match="without inputs"):
        nk.DMD().fit(plain).forecast(path, 3, inputs[:3])
    with pytest.raises(ValueError, match="same inputs"):
        nk.DMD().fit([driven, plain])
    with pytest.raises(ValueError, match="use DMD or VAR"):
        nk.HankelDMD(3).fit(driven)


@pytest.mark.parametrize("channels", [2, 20])
def test_sensor_noise_leaves_timescales_unbiased(channels):
    random = np.random.default_rng(0)
    wave = lfilter(
        [1],
        [1, -np.exp(-1 / 17.7 + 0.3j)],
        random.standard_normal((200_000, 2)).view(complex)[:, 0],
    )
    signal = np.c_[wave.real, wave.imag] @ np.linalg.qr(random.standard_normal((channels, 2)))[0].T
    recording = Recording(signal + 0.5 * signal.std() * random.standard_normal(signal.shape), 1)
    plain, robust = (nk.DMD(noise=noise).fit(recording) for noise in ("process", "sensor"))
    assert plain.spectrum.to_frame()["timescale_s"][0] < 0.75 * 17.7
    assert robust.spectrum.to_frame()["timescale_s"][0] == pytest.approx(17.7, rel=0.05)


def polynomial_map(a, b, starts, steps):
    path = [starts]
    for _ in range(steps - 1):
        x1, x2 = path[-1].T
        path.append(np.c_[a * x1, b * x2 + (b - a**2) * x1**2])
    return np.stack(path, axis=1)


def closed_lift(x):
    return np.c_[x, x[:, 0] ** 2]


@pytest.mark.parametrize(("runs", "steps"), [(1, 40), (30, 2), (50, 20)])
@pytest.mark.parametrize(("a", "b"), [(0.9, 0.5), (0.7, -0.95)])
@pytest.mark.parametrize(
    "estimator",
    [
        nk.EDMD(lift=nk.Polynomial(2)),
        nk.EDMD(lift=closed_lift),
        nk.EDMD(lift=nk.Polynomial(2), rank=None),
        nk.MoriZwanzig(memory=0, lift=nk.Polynomial(2)),
    ],
    ids=["polynomial", "function", "textbook", "mori"],
)
def test_the_polynomial_map_is_recovered(estimator, a, b, runs, steps):
    starts = np.random.default_rng(0).uniform(0.3, 1, (runs, 2)) * [1, -1]
    model = estimator.fit(Recording.from_runs(polynomial_map(a, b, starts, steps), 1))
    misses = np.abs(model.spectrum.eigenvalues[:, None] - [a, b, a**2]).min(axis=0)
    assert misses.max() < 1e-6
    fresh = polynomial_map(a, b, np.array([[0.8, -0.4]]), 12)[0]
    assert_allclose(model.forecast(fresh[:1], 11), fresh[1:], atol=1e-6)


def test_edmd_is_least_squares_on_a_users_features():
    def lift(x):
        return np.c_[np.sin(x), np.tanh(x[:, 0] * x[:, 1])]

    x = noisy()
    model = nk.EDMD(lift=lift, rank=None, center=False).fit(Recording(x, DT))
    step, back = (np.linalg.lstsq(lift(x[:-1]), each)[0] for each in (lift(x[1:]), x[:-1]))
    assert_same_values(model.spectrum.eigenvalues, np.linalg.eigvals(step), 1e-9)
    assert_allclose(model.forecast(x, 2)[1], lift(x)[-1] @ step @ step @ back, atol=1e-9)


def test_radial_bumps_learn_what_dmd_cannot():
    recording = nk.systems.simulate("lorenz", steps=6000, seed=0, dt=0.05)
    estimators = {"dmd": nk.DMD(), "edmd": nk.EDMD(lift=nk.RadialBasis(150))}
    errors = nk.evaluate(estimators, recording, horizon=1, null_draws=0).set_index("model")["mse"]
    assert errors["edmd"] < 1e-3 * errors["dmd"]


def test_a_users_lift_is_given_again_to_load(tmp_path):
    model, path = nk.EDMD(lift=closed_lift).fit(Recording(noisy(), DT)), tmp_path / "model.zip"
    nk.save(model, path)
    assert_allclose(
        nk.load(path, lift=closed_lift).forecast(noisy(), 3), model.forecast(noisy(), 3)
    )
    with pytest.raises(ValueError, match=r"load\(path, lift=...\)"):
        nk.load(path)
    with pytest.raises(ValueError, match="another lift"):
        nk.load(path, lift=np.sin)


def test_a_users_lift_must_be_finite_only_on_valid_samples():
    values = np.exp(noisy() / 9)
    spoiled = Recording(
        np.where(np.arange(400)[:, None] == 9, -1, values), DT, valid=np.arange(400) != 9
    )
    assert np.isfinite(nk.EDMD(lift=np.log, center=False).fit(spoiled).forecast(values, 2)).all()
    with pytest.raises(ValueError, match="not finite"):
        nk.EDMD(lift=np.log).fit(Recording(noisy(), DT))
    with pytest.raises(ValueError, match=r"maps \(sample, channel\)"):
        nk.EDMD(lift=np.transpose).fit(Recording(noisy(), DT))


@pytest.mark.parametrize(
    "estimator",
    [nk.HankelDMD(8), nk.HankelDMD(40), nk.HankelDMD(20, rank=6), nk.HAVOK(20), nk.HAVOK(20, 7)],
    ids=repr,
)
@pytest.mark.parametrize("dt", [0.01, 0.002])
def test_one_channel_of_damped_sines_is_recovered(estimator, dt):
    rates = np.array([-0.3, -1.0, -2.5]) + 2j * np.pi * np.array([3.1, 7.7, 19.0])
    signal = 5 + (np.exp(np.outer(np.arange(700) * dt, rates)) @ [1, 0.5j, 2 - 1j]).real
    model = estimator.fit(Recording(signal[:600], dt))
    assert_same_values(model.spectrum.rates, np.r_[rates, rates.conj()], 1e-6 * np.abs(rates).min())
    assert_allclose(model.forecast(signal[:600], 100)[:, 0], signal[600:], atol=1e-6)


@pytest.mark.parametrize("samples", [30, 400])
def test_hankel_dmd_agrees_with_pydmd(samples):
    from pydmd import HankelDMD

    x = noisy(samples)
    model = nk.HankelDMD(delays=9, rank=7, center=False).fit(Recording(x, DT))
    assert_same_values(model.spectrum.eigenvalues, HankelDMD(svd_rank=7, d=9).fit(x.T).eigs, 1e-8)


def test_delay_coordinates_wait_for_their_history():
    x = mixed(states(60, noise=0.1))
    recording = Recording(x, DT, run_starts=[0, 30], valid=np.arange(60) != 50)
    model = nk.HAVOK(delays=3, rank=5).fit(recording)
    for values in (model.encode(recording)[:, 0], model.forcing(recording)):
        assert np.flatnonzero(np.isnan(values)).tolist() == [0, 1, 30, 31, 50, 51, 52]


@pytest.fixture(scope="module")
def lorenz():
    x = nk.systems.simulate("lorenz", steps=60_000, seed=0, dt=0.001).values[:, 0]
    return x, Recording(x, 0.001)


def test_havok_agrees_with_pydmd(lorenz):
    from pydmd import HAVOK

    x, recording = lorenz
    model = nk.HAVOK(delays=100, rank=15, center=False).fit(recording)
    peer = HAVOK(svd_rank=15, delays=100).fit(x, 0.001)
    signs = np.sign(np.einsum("tk,tk->k", model.encode(x)[99:], peer.linear_dynamics))
    assert_allclose(
        model.generator * signs * signs[:, None], peer.A, atol=0.01 * np.abs(peer.A).max()
    )
    assert abs(np.corrcoef(model.forcing(recording)[99:], peer.forcing[:, 0])[0, 1]) > 0.999
    gain = np.abs(peer.B[:, 0])
    assert_allclose(np.abs(model.forcing_gain), gain, atol=0.02 * gain.max())
    assert np.linalg.norm(model.generator + model.generator.T) < 0.02 * np.linalg.norm(peer.A)


def test_havoks_bursts_mark_lobe_switches(lorenz):
    x, recording = lorenz
    forcing = np.nan_to_num(nk.HAVOK(delays=100, rank=15).fit(recording).forcing(recording))
    # Each turn around a lobe has a peak, and ends in a switch if the next peak is across zero.
    peaks = find_peaks(np.abs(x), height=10)[0]
    switches = np.diff(np.sign(x[peaks])) != 0
    bursts = np.array([np.abs(forcing[peak : peak + 150]).max() for peak in peaks[:-1]])
    assert (bursts[switches, None] > bursts[~switches]).mean() > 0.95
    assert switches[bursts > 2].all()
    assert (bursts > 2).sum() > 5


@pytest.mark.parametrize(
    ("hertz", "channels", "delays"),
    [((6.3, 50.5), 8, 50), ((10, 23.7), 1, 60), ((10, 25), 4, 30), ((3.3, 11.1), 2, 100)],
)
def test_nlsa_finds_two_noisy_rhythms(hertz, channels, delays):
    random = np.random.default_rng(0)
    phases = 2 * np.pi * np.arange(4100)[:, None, None] * 0.004 * hertz
    signal = np.cos(phases + random.uniform(0, 7, (channels, 2))) @ [1, 0.6]
    values = signal + 0.5 * random.standard_normal(signal.shape)
    model = nk.NLSA(delays=delays).fit(Recording(values[:4000], 0.004))
    assert_allclose(model.spectrum.to_frame()["frequency_hz"][:2], hertz, rtol=0.01)
    # On new windows, by Nystrom's extension.
    assert np.mean((model.forecast(values[:4080], 20) - signal[4080:]) ** 2) < 0.15 * signal.var()

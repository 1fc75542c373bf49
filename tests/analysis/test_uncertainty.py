import numpy as np
import pytest
from known import DT, EIGENVALUES, noisy
from numpy.testing import assert_allclose, assert_array_equal

import neurokoop as nk
from neurokoop import Recording

LINEAR = [
    nk.DMD(),
    nk.DMD(noise="sensor"),
    nk.VAR(lags=3),
    nk.MoriZwanzig(memory=5),
    nk.MoriZwanzig(memory=2, lift=nk.RadialBasis(8)),
    nk.HankelDMD(delays=6),
    nk.HAVOK(delays=6),
    nk.EDMD(lift=nk.Polynomial(2)),
    nk.NLSA(delays=6, modes=8),
]
each_linear = pytest.mark.parametrize("estimator", LINEAR, ids=repr)


def autocorrelation(x, lag):
    x = x - x.mean(axis=0)
    return (x[lag:] * x[:-lag]).sum() / (x**2).sum()


@each_linear
def test_ninety_percent_intervals_cover_new_data(estimator):
    covered = []
    for seed in range(3):
        # Two of four coordinates are hidden, so most of these models leave coloured errors.
        recording, fresh = Recording(noisy(800, seed)[:, :2], DT), noisy(6000, 9 + seed)[:, :2]
        runs = fresh.reshape(-1, 20, 2)
        _, low, high = nk.forecast_interval(
            estimator.fit(recording), recording, 10, history=runs[:, :10]
        )
        covered.append((low < runs[:, 10:]) & (runs[:, 10:] < high))
    by_step = np.mean(covered, axis=(0, 1, 3))
    assert 0.85 < by_step.min() <= by_step.max() < 0.95


def test_intervals_of_an_overfitted_model_are_still_wide_enough():
    noise = np.random.default_rng(0).standard_normal((2200, 30))
    recording = Recording(noise[:200], DT)
    model = nk.VAR(lags=3, rank=None, shrink=0).fit(recording)
    runs = noise[200:].reshape(-1, 4, 30)
    _, low, high = nk.forecast_interval(model, recording, 1, history=runs[:, :3])
    assert 0.85 < np.mean((low < runs[:, 3:]) & (runs[:, 3:] < high)) < 0.95


def test_an_interval_keeps_dead_channels_and_refuses_what_it_cannot_measure():
    recording = Recording(np.insert(noisy(60), 1, 7, axis=1), DT)
    model = nk.DMD().fit(recording)
    assert (np.array(nk.forecast_interval(model, recording, 2))[..., 1] == 7).all()
    with pytest.raises(ValueError, match="needs 19 past forecasts"):
        nk.forecast_interval(model, recording, 50)
    with pytest.raises(ValueError, match="level=90"):
        nk.forecast_interval(model, recording, 2, level=90)


@each_linear
def test_surrogates_look_like_the_data(estimator):
    x = noisy(3000)[:, :2] + 100
    recording = Recording(x, DT, valid=np.arange(3000) != 50, run_starts=[0, 700])
    first, second = nk.surrogates(estimator.fit(recording), recording, 2)
    assert_array_equal(first.valid, recording.valid)
    assert first.run_starts == (0, 700)
    assert abs(np.corrcoef(first.values[:, 0], second.values[:, 0])[0, 1]) < 0.3
    assert_allclose(first.values.std(axis=0), x.std(axis=0), rtol=0.2)
    assert_allclose(first.values.mean(axis=0), 100, atol=0.5)
    for lag in (1, 5, 10):
        assert autocorrelation(first.values, lag) == pytest.approx(
            autocorrelation(x, lag), abs=0.15
        )


def test_surrogates_follow_the_inputs():
    inputs = np.random.default_rng(0).standard_normal(300)
    x = np.zeros(300)
    for t in range(1, 300):
        x[t] = 0.5 * x[t - 1] + inputs[t - 1]
    recording = Recording(x, DT, inputs=inputs)
    (drawn,) = nk.surrogates(nk.DMD().fit(recording), recording)
    assert_allclose(drawn.values[40:, 0], x[40:], atol=1e-6)


def test_an_unstable_model_has_no_surrogates():
    recording = Recording(1.1 ** np.arange(100) + np.sin(np.arange(100)), DT)
    with pytest.raises(ValueError, match="unstable"):
        nk.surrogates(nk.DMD().fit(recording), recording, steps=20_000)


@each_linear
def test_every_linear_model_has_intervals_on_its_modes(estimator):
    recording = Recording(noisy(1500), DT)
    first = nk.mode_intervals(estimator.fit(recording), recording, draws=50).iloc[0]
    assert first["frequency_low_hz"] < first["frequency_hz"] < first["frequency_high_hz"]
    assert first["timescale_low_s"] < first["timescale_s"] < first["timescale_high_s"]


@pytest.mark.parametrize("estimator", [nk.DMD(rank=None), nk.VAR(2, rank=None, shrink=0)], ids=repr)
def test_mode_intervals_cover_the_truth(estimator):
    hertz, seconds = np.angle(EIGENVALUES) / (2 * np.pi * DT), -DT / np.log(np.abs(EIGENVALUES))
    hits = []
    for seed in range(60):
        recording = Recording(noisy(1000, seed), DT)
        table = nk.mode_intervals(estimator.fit(recording), recording, draws=100)
        rows = table.head(2).sort_values("frequency_hz")
        hits.append(
            [
                (rows["frequency_low_hz"] < hertz) & (hertz < rows["frequency_high_hz"]),
                (rows["timescale_low_s"] < seconds) & (seconds < rows["timescale_high_s"]),
            ]
        )
    assert 0.85 <= np.mean(hits) <= 0.95

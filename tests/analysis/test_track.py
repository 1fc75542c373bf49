import numpy as np
import pytest
from known import DT, noisy
from numpy.testing import assert_allclose
from scipy.signal import freqz, lfilter

import neurokoop as nk
from neurokoop import Recording
from neurokoop.models.estimator import Estimator

TEXTBOOK = {"rank": None, "shrink": 0}


def resonance(hertz, modulus, samples, seed=0):
    poles = [1, -2 * modulus * np.cos(2 * np.pi * hertz / 250), modulus**2]
    return poles, lfilter([1], poles, np.random.default_rng(seed).standard_normal(samples))


def test_features_follow_a_change_of_rhythm():
    (poles, first), (_, second) = resonance(10, 0.98, 50_000), resonance(20, 0.9, 50_000)
    table = nk.track(nk.VAR(2), Recording(np.r_[first, second], 0.004), window_s=100, step_s=50)
    assert table["time_s"].tolist() == [50, 100, 150, 200, 250, 300, 350]
    early, late = table.iloc[:3].mean(), table.iloc[4:].mean()
    assert_allclose(
        [early["dominant_frequency_hz"], late["dominant_frequency_hz"]], [10, 20], rtol=0.02
    )
    assert_allclose(
        [early["instability"], late["instability"]], 250 * np.log([0.98, 0.9]), rtol=0.1
    )
    assert_allclose(
        early[["self_coupling_0", "self_coupling_1"]], np.negative(poles[1:]), rtol=0.01
    )
    assert early["log_residual_variance"] == pytest.approx(0, abs=0.03)
    for band, (low, high) in {"delta": (0.5, 4), "alpha": (8, 13), "gamma": (30, 45)}.items():
        gains = np.abs(freqz([1], poles, np.linspace(low, high, 500), fs=250)[1]) ** 2
        power = 2 * gains.mean() * (high - low) / 250
        assert early[f"log_power_{band}"] == pytest.approx(np.log(power), abs=0.1)


@pytest.mark.parametrize(
    "estimator",
    [
        nk.VAR(3, **TEXTBOOK),
        nk.VAR(3, rank=None, shrink=0.3, fade=0.1),
        nk.DMD(rank=None, center=False),
        nk.MoriZwanzig(2, **TEXTBOOK),
    ],
    ids=repr,
)
@pytest.mark.parametrize("step_s", [0.7, 10, 23])
def test_shared_moments_give_what_separate_fits_do(estimator, step_s, monkeypatch):
    valid = np.random.default_rng(0).random(900) > 0.02
    valid[300:380] = False
    recording = Recording(noisy(900) + 9, DT, valid=valid, run_starts=[0, 500])
    shared = nk.track(estimator, recording, window_s=10, step_s=step_s)
    monkeypatch.setattr(type(estimator), "fit_windows", Estimator.fit_windows)
    separate = nk.track(estimator, recording, window_s=10, step_s=step_s)
    loose = [name for name in shared if name.startswith(("operator_norm", "r2"))]
    assert_allclose(shared.drop(columns=loose), separate.drop(columns=loose), atol=1e-7)
    assert_allclose(shared[loose], separate[loose], rtol=0.2)
    assert shared["r2"].isna().any() or step_s == 23


@pytest.mark.parametrize(
    "estimator",
    [
        nk.VAR(20),
        nk.MoriZwanzig("auto"),
        nk.MoriZwanzig(2, lift=nk.Polynomial(2), resolved=(0, 1)),
        nk.DMD(noise="sensor"),
        nk.HankelDMD(10),
        nk.HAVOK(10),
        nk.EDMD(nk.Polynomial(2)),
        nk.NLSA(10, 6),
        nk.KoopmanAutoencoder(latent=4, steps=0, finish=0),
    ],
    ids=repr,
)
def test_any_model_is_tracked_and_one_window_gives_one_row(estimator):
    table = nk.track(estimator, Recording(noisy(1000), 0.02), window_s=20, step_s=1)
    assert table["time_s"].tolist() == [10]
    assert np.isfinite(table.to_numpy()).all()
    assert "log_power_beta" in table
    assert "log_power_gamma" not in table


def test_flat_windows_are_missing_and_bad_windows_are_refused():
    values = resonance(10, 0.9, 3000)[1]
    values[1000:2000] = 3
    recording = Recording(values, 0.004)
    table = nk.track(nk.VAR(4), recording, window_s=4, step_s=4)
    assert table.drop(columns="time_s").isna().all(axis=1).tolist() == [False, True, False]
    for window_s, message in [
        (20, "longer than the longest run, 12 s"),
        (0.02, "lengthen"),
        (0, "one sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            nk.track(nk.VAR(4), recording, window_s=window_s, step_s=1)
    with pytest.raises(ValueError, match="no dynamics"):
        nk.track(nk.PCA(1), recording, window_s=4)

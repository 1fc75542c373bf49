import numpy as np
import pytest
from known import DT, noisy
from numpy.testing import assert_allclose
from scipy import signal

import neurokoop as nk
from neurokoop import Recording
from neurokoop.analysis.prefilter import find_prefilter


def white(count, channels, seed=0):
    """Correlated between channels, as brain regions are."""
    random = np.random.default_rng(seed)
    shared = random.standard_normal((count, 3)) @ random.standard_normal((3, channels))
    return 0.6 * shared + random.standard_normal((count, channels))


def butterworth(values, order=2, band=(0.008, 0.08)):
    return signal.sosfiltfilt(
        signal.butter(order, band, "bandpass", fs=0.5, output="sos"), values, axis=0
    )


def brick_wall(values):
    frequency = np.fft.rfftfreq(len(values), 2)[:, None]
    return np.fft.irfft(
        np.fft.rfft(values, axis=0) * ((frequency > 0.01) & (frequency < 0.1)), axis=0
    )


def test_scores_equal_a_slow_and_obvious_loop():
    values = noisy(200)
    values[[20, 170, 185]] = np.nan
    recording = Recording(values, DT, run_starts=[0, 90, 193])
    estimator = nk.VAR(3, rank=None, shrink=0, center=False)
    scores = nk.evaluate({"var": estimator}, recording, horizon=4).set_index(["model", "horizon"])
    training = Recording(values[:160], DT, run_starts=[0, 90])
    model, mean = estimator.fit(training), np.nanmean(values[:160], axis=0)
    alone = [nk.VAR(3, rank=None, shrink=0).fit(training.replace(values=x)) for x in values[:160].T]
    for h in range(1, 5):
        starts = [t for t in range(163, 201 - h) if np.isfinite(values[t - 3 : t + h]).all()]
        starts = [t for t in starts if not t - 3 < 193 < t + h]
        forecasts = {
            "var": [model.forecast(values[t - 3 : t], h)[-1] for t in starts],
            "ar": [
                [m.forecast(x[t - 3 : t], h)[-1, 0] for m, x in zip(alone, values.T, strict=True)]
                for t in starts
            ],
            "persistence": values[np.array(starts) - 1],
            "mean": mean,
        }
        mse = {
            name: np.mean((values[np.array(starts) + h - 1] - f) ** 2)
            for name, f in forecasts.items()
        }
        for name, error in mse.items():
            assert_allclose(
                scores.loc[(name, h), ["mse", "r2"]], [error, 1 - error / mse["mean"]], atol=1e-9
            )


@pytest.mark.parametrize(
    "how", ["butterworth", "steep", "brick wall", "declared", "ours", "cleaned", "none"]
)
def test_filtered_noise_has_no_skill_above_the_null(how):
    values, options = white(1500, 30), {}
    if how in ("butterworth", "declared"):
        values = butterworth(values)
        options = {"prefiltered": (0.008, 0.08)} if how == "declared" else {}
    elif how in ("steep", "brick wall"):
        values = butterworth(values, 5, (0.01, 0.1)) if how == "steep" else brick_wall(values)
    elif how == "ours":
        options = {"clean": nk.Clean((0.008, 0.08))}
    recording = Recording(values, 2)
    if how == "cleaned":
        recording = nk.Clean((0.008, 0.08)).apply(recording)
    estimators = {"dmd": nk.DMD(rank=5), "var": nk.VAR(4, rank=None, shrink=0)}
    first = nk.evaluate(estimators, recording, horizon=1, **options).set_index("model")
    assert_allclose(first["r2"], first["r2_null"], atol=0.05, rtol=0.08)
    assert (first["r2_null"]["var"] > 0.9) == (how != "none")


def test_real_dynamics_stand_above_the_null():
    first = nk.evaluate({"dmd": nk.DMD()}, Recording(noisy(1000), DT), horizon=1).iloc[0]
    assert first["r2"] > 0.8
    assert abs(first["r2_null"]) < 0.03


@pytest.mark.parametrize("poles", [[1, -0.999], [1, -1.5, 0.75], [1, -1.805, 0.9604], [1, -1]])
@pytest.mark.parametrize("shape", [(200, 50), (5000, 1)])
def test_slow_or_resonant_dynamics_are_not_taken_for_a_filter(poles, shape):
    assert (
        find_prefilter(Recording(signal.lfilter([1], poles, white(*shape), axis=0), 1)).band is None
    )


def test_the_upstream_band_of_real_scans_is_found(real_data):
    for path in sorted((real_data / "adhd").glob("sub-*/timeseries_aal.csv")):
        recording = nk.read(path, dt=2.5, time_axis=1)
        resolution = 1 / (len(recording) * recording.dt)
        assert_allclose(find_prefilter(recording).band, (0.01, 0.1), atol=1.5 * resolution)


def test_cleaning_cannot_carry_held_out_samples_into_training():
    seen = []

    class Spy(nk.DMD):
        def fit(self, data):
            seen.append(data.values.copy())
            return super().fit(data)

    values = white(300, 4)
    for later in (values[240:], 100 * values[:60]):
        recording = Recording(np.vstack([values[:240], later]), 2)
        nk.evaluate(
            {"spy": Spy(rank=2)}, recording, horizon=1, clean=nk.Clean((0.01, 0.1)), null_draws=0
        )
    assert_allclose(*seen)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 60}, "62 valid samples in a row, and the 20 held-out"),
        ({"horizon": 1, "train": 1}, "between 0 and 1"),
        ({"horizon": 1, "prefiltered": (1, 9)}, "Nyquist"),
        ({"horizon": 1, "estimators": {"ar": nk.DMD()}}, "belongs to a baseline"),
        ({"horizon": 1, "estimators": {"pca": nk.PCA(2)}}, "no dynamics"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        nk.evaluate(
            **{"estimators": {"dmd": nk.DMD()}, "recording": Recording(noisy(100), DT), **options}
        )


def test_connectivity_is_correlation_over_valid_samples():
    values = np.c_[noisy(), np.ones(400)]
    values[5:9, 0] = np.nan
    matrix = nk.connectivity(Recording(values, DT))
    assert_allclose(matrix[:4, :4], np.corrcoef(np.delete(values, np.s_[5:9], axis=0)[:, :4].T))
    assert np.isnan(matrix[4]).all()

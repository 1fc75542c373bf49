import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from neurokoop import Clean, Recording

BAND = (0.008, 0.08)
X = np.random.default_rng(0).standard_normal((300, 5)).cumsum(axis=0) + 1e3
SECTIONS = signal.butter(2, BAND, "bandpass", fs=0.5, output="sos")


def test_each_run_matches_nilearn():
    from nilearn.signal import clean

    confounds = np.random.default_rng(1).standard_normal((300, 3))
    ours = Clean(BAND).apply(Recording(X, 2, run_starts=[0, 180]), confounds).values
    for run in (slice(180), slice(180, None)):
        theirs = clean(
            X[run],
            t_r=2,
            confounds=confounds[run],
            high_pass=BAND[0],
            low_pass=BAND[1],
            standardize="zscore_sample",
            butterworth__order=2,
        )
        assert_allclose(ours[run], theirs / theirs.std(axis=0), atol=1e-8)


def test_censored_samples_are_bridged_inside_dropped_at_the_edges_and_stay_invalid():
    valid = ~np.isin(np.arange(300), [0, 1, 100, 101, 102, 299])
    spoiled = np.where(valid[:, None], X, 1e9)
    cleaned = Clean(BAND, detrend=False, standardize=False).apply(
        Recording(spoiled, 2, valid=valid)
    )
    inner = np.arange(2, 299)
    bridged = np.column_stack([np.interp(inner, np.flatnonzero(valid), x[valid]) for x in X.T])
    expected = signal.sosfiltfilt(SECTIONS, bridged, axis=0)[valid[inner]]
    assert_array_equal(cleaned.valid, valid)
    assert_allclose(cleaned.values[valid], expected, atol=1e-8)
    assert np.isnan(cleaned.values[~valid]).all()


def test_a_trend_is_fitted_to_valid_samples_only():
    t = np.arange(100.0)
    values = np.where(t % 7 == 3, np.nan, 5 + 0.3 * t)
    cleaned = Clean(standardize=False).apply(Recording(values, 1))
    assert np.nanmax(np.abs(cleaned.values)) < 1e-12


def test_neither_confounds_nor_the_band_undo_the_other():
    random = np.random.default_rng(2)
    confound, noise = random.standard_normal((2000, 1)), random.standard_normal((2000, 3))
    cleaned = Clean(BAND).apply(Recording(noise + 5 * confound, 2), confound).values
    filtered = Clean(BAND).apply(Recording(confound, 2)).values
    assert np.abs(filtered.T @ cleaned / 2000).max() < 1e-10
    frequency, power = signal.welch(cleaned, 0.5, axis=0)
    assert power[frequency > 0.2].max() < 1e-4 * power.max()


def test_a_short_run_is_left_out_and_reported():
    with pytest.warns(UserWarning, match="number 2 of 3"):
        cleaned = Clean(BAND).apply(Recording(X, 2, run_starts=[0, 150, 160]))
    assert np.flatnonzero(~cleaned.valid).tolist() == list(range(150, 160))
    assert "too short" in cleaned.notes[0]


def test_dead_channels_stay_dead_and_rounding_is_not_amplified():
    values = np.c_[X, np.full(300, 7.0), np.full(300, np.nan), 1e4 + np.arange(300) / 3]
    before = values.copy()
    cleaned = Clean(BAND).apply(Recording(values, 2))
    assert cleaned.dead_channels == (5, 6, 7)
    assert_allclose(cleaned.values[:, :5], Clean(BAND).apply(Recording(X, 2)).values, atol=1e-10)
    assert_array_equal(values, before)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Clean((0.01, 0.3)).apply(Recording(X, 2)), "Nyquist frequency, 0.25 Hz"),
        (lambda: Clean((0.1, 0.01)), "low < high"),
        (
            lambda: Clean(BAND).apply(Recording(X[:10], 2)),
            "16 valid samples and the longest has 10",
        ),
        (lambda: Clean().apply(Recording(X, 2), np.ones((7, 2))), "300 samples"),
        (lambda: Clean().apply(Recording(X[:6], 2), X[6:12]), "leave nothing"),
    ],
)
def test_mistakes_are_explained(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()

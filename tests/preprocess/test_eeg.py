import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import neurokoop as nk
from neurokoop import Clean, Recording

T = np.arange(5000) / 250
NOISE = np.random.default_rng(0).standard_normal((5000, 3))
ONLY = {"detrend": False, "standardize": False}


def tone(hertz, t=T):
    return np.sin(2 * np.pi * hertz * t)


def test_the_spectrogram_is_scipys():
    result = nk.Spectrogram(2, 0.096, (0.5, 48)).apply(Recording(np.c_[NOISE + 7, T * 0], 0.004))
    _, _, power = signal.spectrogram(NOISE.T, 250, "hann", 500, 500 - 24)
    assert_allclose(result.values, np.log(power[:, 1:97]).mean(axis=0).T, atol=1e-9)
    assert (result.dt, result.channels[0], result.channels[-1]) == (0.096, "0.5 Hz", "48 Hz")


def test_no_spectrum_spans_a_gap():
    recording = Recording(NOISE, 0.004, valid=np.arange(5000) != 600, run_starts=[0, 1100, 1200])
    result = nk.Spectrogram(1, 1, None).apply(recording)
    assert result.run_starts == (0, 4)
    assert np.flatnonzero(~result.valid).tolist() == [2]
    assert_allclose(
        result.values[4:], nk.Spectrogram(1, 1).apply(recording.crop(1200, 5000)).values
    )
    with pytest.raises(ValueError, match="Nyquist"):
        nk.Spectrogram(1, 1, (1, 200)).apply(recording)


def test_the_null_explains_what_overlapping_windows_give():
    spectra = nk.Spectrogram(1, 0.1, (1, 30)).apply(Recording(NOISE.ravel(), 0.004))
    scores = nk.evaluate({"var": nk.VAR(3)}, spectra, horizon=3).query("model == 'var'")
    assert scores["r2"].iloc[0] > 0.4
    assert_allclose(scores["r2_null"], scores["r2"], atol=0.08)


def test_a_notch_removes_its_lines_and_nothing_else():
    recording = Recording(tone(10) + tone(50) + tone(100), 0.004)
    cleaned = Clean(notch_hz=(50, 100), **ONLY).apply(recording)
    assert_allclose(cleaned.values[500:-500, 0], tone(10)[500:-500], atol=1e-3)
    with pytest.raises(ValueError, match=r"notch_hz.*Nyquist"):
        Clean(notch_hz=150).apply(recording)


def test_the_average_reference_leaves_out_dead_channels():
    cleaned = Clean(average_reference=True, **ONLY).apply(Recording(np.c_[NOISE, T * 0 + 9], 0.004))
    assert_allclose(cleaned.values[:, :3], NOISE - NOISE.mean(axis=1, keepdims=True), atol=1e-12)
    with pytest.raises(ValueError, match="single live channel"):
        Clean(average_reference=True).apply(Recording(T, 0.004))


@pytest.mark.parametrize("rate", [50, 128, 500])
def test_resampling_keeps_time_and_does_not_alias(rate):
    values = 1e4 + tone(7) + tone(110) * (rate < 250)
    recording = Recording(
        values, 0.004, valid=np.arange(5000) != 4000, run_starts=[0, 4500], inputs=T
    )
    result = Clean(resample_hz=rate, **ONLY).apply(recording)
    t = np.arange(len(result)) / rate
    assert (len(result), result.dt, result.run_starts) == (
        20 * rate,
        pytest.approx(1 / rate),
        (0, 18 * rate),
    )
    middle = slice(rate, 15 * rate)
    assert_allclose(result.values[middle, 0], 1e4 + tone(7, t[middle]), atol=0.01)
    assert_allclose(t[~result.valid], 16, atol=0.02)
    assert_allclose(result.inputs[:, 0], t, atol=0.01)
    assert np.nanstd(Clean(resample_hz=rate).apply(recording).values) == pytest.approx(1)


def test_rejection_is_as_if_the_artefact_had_been_marked():
    spoiled = NOISE + 500
    spoiled[2000:2010, 1] += 1e6
    spoiled[4000, 0] -= 40
    result = Clean(band=(1, None), reject=10).apply(Recording(spoiled, 0.004))
    assert not result.valid[np.r_[1950:2060, 3950:4050]].any()
    assert result.valid.mean() > 0.93
    marked = Clean(band=(1, None)).apply(Recording(NOISE, 0.004, valid=result.valid))
    assert_allclose(result.values, marked.values, atol=1e-8)
    assert "rejected for their amplitude" in result.notes[-1]
    with pytest.raises(ValueError, match="data's own units"):
        Clean(reject=100e-6).apply(Recording(NOISE, 0.004))


def test_events_split_a_recording_or_drive_it(tmp_path):
    path = tmp_path / "events.csv"
    path.write_text(
        "Onset;Duration;Trial Type\n0,5;1;rest \n2;0,5;Task\n3;9;rest\n1;n/a;cue\n50;1;rest\n"
    )
    events, recording = nk.read_events(path), Recording(np.arange(10.0), 0.5, run_starts=[0, 8])
    split = nk.conditions(recording, events)
    assert list(split) == ["Task", "rest"]
    assert split["rest"].values[:, 0].tolist() == [1, 2, 6, 7, 8, 9]
    assert split["rest"].run_starts == (0, 2, 4)
    inputs = nk.with_inputs(recording, events).inputs
    assert_array_equal(np.argwhere(inputs[:, :2]), [[2, 1], [4, 0]])
    with pytest.raises(ValueError, match="none of the 1 events"):
        nk.conditions(recording, pd.DataFrame({"onset": [2500], "duration": [500]}))


def test_events_without_types_are_kept_and_a_bad_number_is_named(tmp_path):
    (path := tmp_path / "events.tsv").write_text("onset\ttrial_type\n1\tn/a\n2\tn/a\n")
    assert nk.read_events(path).to_dict("list") == {"onset": [1, 2]}
    path.write_text("onset\tduration\n1\t2\n3\t4 s\n")
    with pytest.raises(ValueError, match="'4 s' in row 2 of column duration"):
        nk.read_events(path)


def test_dropouts_are_censored_but_sparse_counts_are_not():
    random = np.random.default_rng(0)
    x = random.integers(-9, 9, (6000, 2)).astype(float)
    x[1100:1900], x[3000:3032], x[4000:4031], x[5000:5100, 0] = 0, 125, 50, 7
    x[[1099, 1900]] = 1
    censored = ~nk.Clean(band=(1, None), reject=1e4).apply(nk.Recording(x, 0.01)).valid
    assert np.flatnonzero(censored).tolist() == [*range(1100, 1900), *range(3000, 3032)]
    table = nk.track(nk.VAR(2), nk.Recording(x, 0.01), window_s=10)
    assert table.loc[table["r2"].isna(), "time_s"].tolist() == [15]
    spikes = nk.Recording(random.poisson(0.02, (6000, 2)), 0.01)
    assert nk.Clean(reject=1e4).apply(spikes).valid.all()

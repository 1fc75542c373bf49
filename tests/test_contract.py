"""What must hold for every estimator, whatever users bring. List a new one in ``CASES``."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known import BOTH, DT, assert_same_values, mixed, noisy, states, strong
from numpy.testing import assert_allclose, assert_array_equal

import neurokoop as nk
from neurokoop import Recording
from neurokoop.catalog import ESTIMATORS

BRIEF = {"steps": 50, "finish": 0, "hidden": (8,), "batch_size": 32}


@dataclass(frozen=True)
class Case:
    estimator: nk.Estimator
    dynamic: bool = True
    exact: bool = True
    """Whether it recovers a noise-free linear system."""
    lifted: bool = False
    """Whether it has more coordinates than the data, which then carry nothing."""

    @property
    def tolerance(self):
        """Networks train in single precision."""
        return 1e-4 if self.estimator.costly else 1e-7


CASES = {
    "dmd": Case(nk.DMD()),
    "dmd-textbook": Case(nk.DMD(rank=None)),
    "var": Case(nk.VAR(lags=3)),
    "var-textbook": Case(nk.VAR(lags=2, rank=None, shrink=0)),
    "mori": Case(nk.MoriZwanzig(memory=3)),
    "mori-textbook": Case(nk.MoriZwanzig(memory=2, rank=None, shrink=0)),
    "dmd-sensor": Case(nk.DMD(noise="sensor")),
    "mori-auto": Case(nk.MoriZwanzig(memory="auto")),
    "mori-lifted": Case(nk.MoriZwanzig(memory=2, lift=nk.Polynomial(2)), lifted=True),
    "hankel": Case(nk.HankelDMD(delays=3)),
    "hankel-textbook": Case(nk.HankelDMD(delays=3, rank=None)),
    "havok": Case(nk.HAVOK(delays=4)),
    "edmd": Case(nk.EDMD(lift=nk.Polynomial(2)), lifted=True),
    "edmd-radial": Case(nk.EDMD(lift=nk.RadialBasis(10)), lifted=True),
    "nlsa": Case(nk.NLSA(delays=4, modes=6), exact=False),
    "koopman": Case(nk.KoopmanAutoencoder(latent=4, horizon=2, **BRIEF)),
    "koopman-history": Case(
        nk.KoopmanAutoencoder(latent=4, operator="matrix", delays=2, memory=1, horizon=2, **BRIEF)
    ),
    "flow": Case(nk.NeuralFlow(rank=4, horizon=2, **BRIEF)),
    "autoencoder": Case(nk.Autoencoder(latent=4, **BRIEF), dynamic=False),
    "pca": Case(nk.PCA(rank=4), dynamic=False),
}


def cases(keep=lambda case: True):
    chosen = {name: case for name, case in CASES.items() if keep(case)}
    return pytest.mark.parametrize("case", chosen.values(), ids=chosen)


every = cases()
dynamic = cases(lambda case: case.dynamic)
exact = cases(lambda case: case.dynamic and case.exact)
quick = cases(lambda case: not case.estimator.costly)
numerical_rank = cases(lambda case: getattr(case.estimator, "rank", 0) is None)

X = noisy()


def output(model, values):
    """What a model makes of ``values``, in their units."""
    if isinstance(model, nk.Model):
        return model.forecast(values[-40:], 3)
    return model.decode(model.encode(values[-20:]))


def assert_same_model(case, one, other):
    assert_allclose(output(one, X), output(other, X), atol=case.tolerance)
    if case.dynamic:
        assert_same_values(one.spectrum.eigenvalues, other.spectrum.eigenvalues, case.tolerance)


def test_every_estimator_is_listed():
    assert {case.estimator.name for case in CASES.values()} == set(ESTIMATORS)


@exact
def test_runs_of_unequal_length_give_the_exact_spectrum(case):
    lengths = [60, 1, 35, 2, 80, 47, 55]
    runs = [mixed(states(length, seed)) for seed, length in enumerate(lengths)]
    model = case.estimator.fit(Recording.from_runs(runs, DT))
    assert_same_values(strong(model.spectrum), BOTH, 1e-6)
    fresh = mixed(states(30, seed=50))
    assert_allclose(model.forecast(fresh[:20], 10), fresh[20:], atol=1e-5)


@every
def test_pooling_recordings_is_joining_their_runs(case):
    parts = [X[:150], X[150:]]
    pooled = case.estimator.fit([Recording(part, DT) for part in parts])
    assert_same_model(case, pooled, case.estimator.fit(Recording.from_runs(parts, DT)))


@every
@pytest.mark.parametrize("how", ["junk", "nan", "inf", "masked", "one nan and junk"])
def test_what_censored_samples_hold_changes_nothing(case, how):
    valid = np.ones(len(X), bool)
    valid[[0, 50, 51, 52, 200, 333]] = False
    values = X.copy()
    values[~valid] = {"nan": np.nan, "inf": -np.inf}.get(how, 1e300)
    if how == "masked":
        values = np.ma.masked_array(values, np.broadcast_to(~valid[:, None], X.shape))
    if how == "one nan and junk":
        values[~valid, 1] = np.nan
    spoiled = Recording(values, DT, valid=valid if how == "junk" else None)
    assert_array_equal(spoiled.valid, valid)
    clean = Recording(X, DT, valid=valid)
    assert_same_model(case, case.estimator.fit(spoiled), case.estimator.fit(clean))


@quick
@settings(max_examples=8)
@given(gaps=st.sets(st.integers(1, len(X) - 2), min_size=1, max_size=12))
def test_censoring_is_cutting_into_runs(case, gaps):
    valid = ~np.isin(np.arange(len(X)), list(gaps))
    pieces = np.split(np.arange(len(X)), sorted(gaps))
    runs = [X[piece[valid[piece]]] for piece in pieces if valid[piece].any()]
    censored = case.estimator.fit(Recording(X, DT, valid=valid))
    assert_same_model(case, censored, case.estimator.fit(Recording.from_runs(runs, DT)))


@every
def test_dead_channels_are_left_out_and_reported(case):
    values = np.insert(X, [1, 3], [7.0, np.nan], axis=1)
    model, plain = (case.estimator.fit(Recording(each, DT)) for each in (values, X))
    assert model.dead_channels == (1, 4)
    result = output(model, values)
    assert_allclose(np.delete(result, [1, 4], axis=1), output(plain, X), atol=case.tolerance)
    assert (result[:, 1] == 7).all()
    assert np.isnan(result[:, 4]).all()


@every
def test_a_cohort_shares_the_channels_that_are_live_in_all(case):
    values = np.column_stack([X, noisy(seed=1)[:, :2]])
    first, second = values[:200].copy(), values[200:].copy()
    first[:, 4], second[:, 5] = 0, np.nan
    with pytest.warns(UserWarning, match="left out of the shared model: e, f"):
        model = case.estimator.fit(
            [Recording(v, DT, channels=list("abcdef")) for v in (first, second)]
        )
    plain = case.estimator.fit([Recording(X[:200], DT), Recording(X[200:], DT)])
    assert model.dead_channels == (4, 5)
    assert_allclose(output(model, values)[:, :4], output(plain, X), atol=case.tolerance)


@every
@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e-13, 0), (20, 1e4)])
def test_units_change_only_the_units(case, scale, offset):
    plain = case.estimator.fit(Recording(X, DT))
    model = case.estimator.fit(Recording(X * scale + offset, DT))
    result = (output(model, X * scale + offset) - offset) / scale
    assert_allclose(result, output(plain, X), atol=case.tolerance)
    if case.dynamic:
        assert_same_values(model.spectrum.eigenvalues, plain.spectrum.eigenvalues, case.tolerance)


@numerical_rank
@given(exponents=st.lists(st.integers(-13, 4), min_size=4, max_size=4))
def test_mixed_units_give_the_same_spectrum(case, exponents):
    plain, model = (
        case.estimator.fit(Recording(X * s, DT)) for s in (1, 10.0 ** np.array(exponents))
    )
    assert_same_values(model.spectrum.eigenvalues, plain.spectrum.eigenvalues, 1e-7)


def test_default_rank_does_not_drop_channels_in_small_units():
    values = states(2000, noise=0.3) * [1e-5, 1e-5, 1e-13, 1e-13]
    assert_same_values(nk.DMD().fit(Recording(values, DT)).spectrum.eigenvalues, BOTH, 0.03)


@exact
@pytest.mark.parametrize("kind", ["average reference", "duplicated", "wide"])
def test_redundant_channels_give_no_spurious_modes(case, kind):
    values = mixed(states(90), {"wide": 300}.get(kind, 5))
    if kind == "average reference":
        values -= values.mean(axis=1, keepdims=True)
    if kind == "duplicated":
        values = np.hstack([values, values])
    model = case.estimator.fit(Recording(values, DT))
    assert model.latent <= 4 or case.lifted
    assert_same_values(strong(model.spectrum), BOTH, 1e-5)


@every
def test_noise_in_more_channels_than_samples_fits(case):
    values = np.random.default_rng(0).standard_normal((60, 90))
    if getattr(case.estimator, "lags", 1) > 1 and case.estimator.shrink == 0:
        with pytest.raises(ValueError, match="there are 58"):
            case.estimator.fit(Recording(values, DT))
    else:
        assert np.isfinite(output(case.estimator.fit(Recording(values, DT)), values)).all()


@every
@pytest.mark.parametrize("form", ["int16", "float32", "frame", "read-only", "fortran", "mapped"])
def test_any_array_gives_the_float64_answer_and_is_not_changed(case, form, tmp_path):
    whole = np.round(X * 500)
    values = {
        "int16": whole.astype("int16"),
        "float32": whole.astype("float32"),
        "frame": pd.DataFrame(whole),
        "read-only": np.broadcast_to(whole, whole.shape),
        "fortran": np.asfortranarray(whole),
    }.get(form)
    if form == "mapped":
        np.save(tmp_path / "x.npy", whole)
        values = np.load(tmp_path / "x.npy", mmap_mode="r")
    model, plain = (case.estimator.fit(Recording(each, DT)) for each in (values, whole.copy()))
    assert_allclose(output(model, values), output(plain, whole), atol=500 * case.tolerance)
    assert_array_equal(values, np.round(X * 500))


@pytest.mark.parametrize("channels", [1, 6])
def test_a_standing_wave_needs_a_history(channels):
    t = np.arange(300) * DT
    recording = Recording(np.outer(np.cos(2 * np.pi * 0.7 * t), np.arange(1, channels + 1)), DT)
    assert (nk.DMD().fit(recording).spectrum.to_frame()["frequency_hz"] == 0).all()
    for lags in (2, 6):
        for estimator in (nk.VAR(lags), nk.HankelDMD(lags)):
            modes = estimator.fit(recording).spectrum.to_frame()
            assert modes["frequency_hz"][0] == pytest.approx(0.7, abs=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        nk.DMD(rank=None, center=False),
        nk.VAR(1, rank=None, shrink=0, center=False),
        nk.MoriZwanzig(1, rank=None, shrink=0, center=False),
        nk.KoopmanAutoencoder(latent=3, real=3, **BRIEF),
    ],
    ids=repr,
)
def test_negative_and_zero_eigenvalues(estimator):
    runs = [states(6, seed, step=np.diag([-0.8, 0.0, 0.5])) for seed in range(40)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        modes = estimator.fit(Recording.from_runs(runs, DT)).spectrum.to_frame()
    assert not modes.isna().any(axis=None)
    modes = modes.sort_values("growth_rate", ascending=False, ignore_index=True)
    assert modes["frequency_hz"][0] == pytest.approx(0.5 / DT)
    assert modes["timescale_s"][0] == pytest.approx(-DT / np.log(0.8))
    assert 0 <= modes["timescale_s"][2] < DT / 20


@exact
def test_power_is_the_variance_that_a_mode_carries(case):
    # The first mode is the larger in the first sample, and the growing one over the data.
    t = np.arange(300)[:, None]
    waves = [1, 0.3] * np.exp(np.array([-0.005 + 0.9j, 0.01 + 0.3j]) * t)
    parts = [
        np.c_[wave.real, wave.imag] @ mixed(np.eye(4))[2 * j : 2 * j + 2]
        for j, wave in enumerate(waves.T)
    ]
    modes = case.estimator.fit(Recording(sum(parts), DT)).spectrum.to_frame()
    assert_allclose(modes["growth_rate"][:2], [0.01 / DT, -0.005 / DT], rtol=1e-4)
    carried = [part.var(axis=0).sum() for part in parts[::-1]]
    assert_allclose(modes["power"][:2], carried, rtol=0.08)


@pytest.mark.parametrize(
    ("estimator", "numbers"),
    [
        (nk.DMD(rank=45), "46 usable .* there are 39"),
        (nk.VAR(lags=30), "31 usable .* there are 10"),
        (nk.VAR(lags=4, rank=20, shrink=0), "81 usable .* there are 36"),
        (nk.MoriZwanzig(memory=60), "62 usable .* there are 0"),
        (nk.KoopmanAutoencoder(latent=2, delays=25), "26 usable .* there are 15"),
        (nk.HankelDMD(delays=25), "26 usable .* there are 15"),
        (nk.HAVOK(delays=5, rank=38), "39 usable .* there are 35"),
        (nk.EDMD(lift=nk.RadialBasis(60)), "60 usable .* there are 39"),
        (nk.NLSA(delays=5, modes=50), "52 usable .* there are 35"),
        (nk.PCA(rank=45), "46 usable .* there are 40"),
    ],
    ids=repr,
)
def test_asking_for_more_than_the_windows_support_gives_both_numbers(estimator, numbers):
    with pytest.raises(ValueError, match=numbers):
        estimator.fit(Recording(np.random.default_rng(0).standard_normal((40, 50)), DT))


@every
def test_other_time_steps_and_channels_are_named(case):
    named = Recording(X, DT, channels=list("abcd"))
    with pytest.raises(ValueError, match=r"dt=0\.2 s where dt=0\.1 s"):
        case.estimator.fit([named, Recording(X, 0.2)])
    with pytest.raises(ValueError, match="3 channels where 4"):
        case.estimator.fit([named, Recording(X[:, :3], DT)])
    model = case.estimator.fit(named)
    with pytest.raises(ValueError, match="missing d; unexpected z"):
        model.encode(Recording(X, DT, channels=list("abcz")))
    with pytest.raises(ValueError, match="5 channels where 4"):
        model.encode(np.ones((9, 5)))
    with pytest.raises(ValueError, match=r"dt=0\.2"):
        model.encode(Recording(X, 0.2))


@every
def test_channels_in_another_order_are_matched_by_name(case):
    def recording(values, names):
        return Recording(pd.DataFrame(values, columns=list("abcd"))[list(names)], DT)

    model = case.estimator.fit([recording(X[:200], "abcd"), recording(X[200:], "cadb")])
    plain = case.estimator.fit([Recording(X[:200], DT), Recording(X[200:], DT)])
    assert_same_model(case, model, plain)
    assert_allclose(model.encode(recording(X, "dbca")), model.encode(X), atol=1e-12)
    if case.dynamic:
        assert_allclose(model.forecast(recording(X, "dbca"), 2), model.forecast(X, 2))
        residuals = model.residuals(recording(X, "abcd"))
        assert_allclose(
            model.residuals(recording(X, "dbca")), residuals[:, [3, 1, 2, 0]], atol=1e-12
        )


@exact
def test_an_unstable_forecast_is_flagged_and_never_overflows(case):
    values = mixed(states(150) * 1.13 ** np.arange(150)[:, None] ** 1.0)
    model = case.estimator.fit(Recording(values[:100], DT))
    with pytest.warns(nk.UnstableForecastWarning):
        assert np.isfinite(model.forecast(values[:100], 200)).all()
    with pytest.raises(ValueError, match="overflows"):
        model.forecast(values[:100], 20_000)


@dynamic
def test_forecasts_batch_and_agree_with_residuals(case):
    valid = np.arange(len(X)) != 100
    recording = Recording(X, DT, valid=valid, run_starts=[0, 250])
    model = case.estimator.fit(recording)
    length, residuals = model.history_length, model.residuals(recording)
    unknown = np.r_[:length, 100 : 101 + length, 250 : 250 + length]
    assert_array_equal(np.flatnonzero(np.isnan(residuals).any(axis=1)), unknown)
    histories = np.array([[X[t - length : t] for t in row] for row in ([30, 99], [200, 399])])
    future = model.forecast(histories, 4)
    assert future.shape == (2, 2, 4, 4)
    assert_allclose(
        X[[30, 99, 200, 399]] - future[:, :, 0].reshape(4, 4),
        residuals[[30, 99, 200, 399]],
        atol=1e-9,
    )


@dynamic
def test_a_forecast_refuses_a_bad_history_or_horizon(case):
    model = case.estimator.fit(Recording(X, DT))
    with pytest.raises(ValueError, match="valid and in one run"):
        model.forecast(Recording(X, DT, valid=np.arange(len(X)) < len(X) - 1), 1)
    with pytest.raises(ValueError, match=f"needs {model.history_length} samples of history"):
        model.forecast(X[: model.history_length - 1], 1)
    with pytest.raises(ValueError, match="horizon=0"):
        model.forecast(X, 0)
    with pytest.raises(MemoryError, match="GB"):
        model.forecast(X, 10**13)


@every
def test_a_model_survives_its_file_and_its_settings_repeat_it(case, tmp_path):
    recording = Recording(np.insert(X, 2, np.nan, axis=1), DT, channels=list("abcde"))
    model = case.estimator.fit(recording)
    nk.save(model, tmp_path / "model.zip")
    loaded = nk.load(tmp_path / "model.zip")
    assert (loaded.estimator, loaded.channels, loaded.dt) == (model.estimator, model.channels, DT)
    assert_allclose(output(loaded, recording.values), output(model, recording.values), atol=1e-12)
    assert "auto" not in dict(model.estimator).values()
    again = model.estimator.fit(recording)
    assert_allclose(output(again, recording.values), output(model, recording.values), atol=1e-12)
    if case.dynamic:
        pd.testing.assert_frame_equal(loaded.spectrum.to_frame(), model.spectrum.to_frame())


@every
def test_settings_and_models_are_frozen(case):
    model = case.estimator.fit(Recording(X, DT))
    with pytest.raises(ValueError, match="frozen"):
        setattr(case.estimator, next(iter(dict(case.estimator))), 1)
    with pytest.raises(AttributeError):
        model.layout = None
    assert not any(array.flags.writeable for array in model.arrays().values())


@every
def test_unusable_data_get_a_clear_error(case):
    for data, message in [
        (X, "must be a Recording"),
        ([], "must be a Recording"),
        (Recording(np.ones((50, 3)), DT), "none of the 3 channels is live"),
        (Recording(X, DT, valid=np.zeros(len(X), bool)), "0 usable samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            case.estimator.fit(data)

"""Mori-Zwanzig beyond its operators: parts, resolved states, lifts and the choice of memory."""

import numpy as np
import pytest
from known import DT, noisy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import neurokoop as nk
from neurokoop import Recording

TEXTBOOK = {"rank": None, "shrink": 0}


def hidden(steps, seed=0):
    return nk.systems.simulate("hidden-oscillator", steps=steps, seed=seed)


@pytest.mark.parametrize("settings", [TEXTBOOK, {"rank": 2}, {"lift": nk.Polynomial(2)}], ids=str)
def test_the_parts_add_up_to_the_recording(settings):
    x = noisy() + 50
    recording = Recording(x, DT, valid=np.arange(len(x)) != 90)
    model = nk.MoriZwanzig(memory=3, remainder=0, **settings).fit(recording)
    parts, residuals = model.parts(recording), model.residuals(recording)
    assert_allclose(sum(parts), np.where(np.isnan(residuals), np.nan, x))
    assert_allclose(parts.fluctuating + parts.unresolved, residuals, atol=1e-9)
    assert model.forcing(recording).shape == (len(x), model.rank)


def test_the_parts_are_the_terms_of_the_equation():
    x = noisy() - noisy().mean(axis=0)
    recording = Recording(x, DT)
    model = nk.MoriZwanzig(memory=2, center=False, **TEXTBOOK).fit(recording)
    parts, (markov, first, second) = model.parts(recording), model.operators
    assert_allclose(parts.markov[3:], x[2:-1] @ markov.T, atol=1e-9)
    assert_allclose(parts.memory[3:], x[1:-2] @ first.T + x[:-3] @ second.T, atol=1e-9)
    # The force is orthogonal to the oldest sample that it was regressed on.
    assert_allclose(model.forcing(recording)[3:].T @ x[:-3], 0, atol=1e-7)


def test_fluctuation_and_dissipation_agree_only_when_stationary():
    x = noisy(20_000)[:, :2]
    recording = Recording(x, DT)
    model = nk.MoriZwanzig(memory=4, **TEXTBOOK).fit(recording)
    table = model.fluctuation_dissipation(recording)
    assert (table["mismatch"] < 0.01 * table["dissipation"].max()).all()

    windows = sliding_window_view(x - x.mean(axis=0), 6, axis=0)
    forces = [
        windows[..., k + 1] - sum(windows[..., k - j] @ model.operators[j].T for j in range(k + 1))
        for k in range(5)
    ]
    sizes = np.array([np.linalg.norm(force.T @ forces[0]) for force in forces])
    assert_allclose(table["fluctuation"], sizes[1:] / sizes[0], atol=1e-4)

    transients = Recording.from_runs(
        x.reshape(-1, 8, 2) * np.geomspace(1, 30, 8)[:, None] ** [1, -1], DT
    )
    table = model.fluctuation_dissipation(transients)
    assert table["mismatch"].max() > 0.3 * table["dissipation"].max()


@pytest.mark.parametrize("resolved", [("a", "c"), (2, 0)])
@pytest.mark.parametrize("settings", [TEXTBOOK, {"lift": nk.Polynomial(2)}], ids=str)
def test_unresolved_channels_have_no_say(resolved, settings, tmp_path):
    x = noisy()
    estimator = nk.MoriZwanzig(memory=3, remainder=0, **settings)
    nk.save(
        estimator.replace(resolved=resolved).fit(Recording(x, DT, channels=list("abcd"))),
        tmp_path / "m",
    )
    model, alone = nk.load(tmp_path / "m"), estimator.fit(Recording(x[:, [0, 2]], DT))
    assert_allclose(model.operators, alone.operators, atol=1e-9)
    future = model.forecast(x, 2)
    assert_allclose(future[:, [0, 2]], alone.forecast(x[:, [0, 2]], 2), atol=1e-9)
    assert_allclose(future[0, [1, 3]], x[:, [1, 3]].mean(axis=0))
    with pytest.raises(ValueError, match="resolved names z"):
        estimator.replace(resolved="z").fit(Recording(x, DT))


def test_chosen_components_are_resolved():
    recording = Recording(noisy(), DT)
    model = nk.MoriZwanzig(memory=2, components=(0, 2), shrink=0).fit(recording)
    scores = nk.MoriZwanzig(memory=2, rank=3, shrink=0).fit(recording).encode(recording)
    alone = nk.MoriZwanzig(memory=2, **TEXTBOOK).fit(Recording(scores[:, [0, 2]], DT))
    assert_allclose(model.operators, alone.operators, atol=1e-9)


def test_the_nonlinear_form_regresses_each_order_on_a_lift_of_the_first_sample():
    x = np.tanh(noisy(1500)[:, :1])
    recording = Recording(x, DT)
    model = nk.MoriZwanzig(memory=2, lift=nk.Polynomial(3), **TEXTBOOK).fit(recording)
    windows = sliding_window_view(x[:, 0], 4)
    lifted = windows[..., None] ** np.arange(4)
    terms = []
    for k in range(3):
        left = windows[:, k + 1] - sum(lifted[:, k - j] @ term for j, term in enumerate(terms))
        terms.append(np.linalg.lstsq(lifted[:, 0], left)[0])
    series = list(x[-3:, 0])
    for _ in range(3):
        series.append(sum(series[-1 - k] ** np.arange(4) @ term for k, term in enumerate(terms)))
    assert_allclose(model.forecast(x, 3)[:, 0], series[3:], atol=1e-9)


def test_memory_is_chosen_only_where_there_is_some():
    def chosen(name):
        draws = (nk.systems.simulate(name, steps=1500, seed=seed) for seed in range(7))
        return np.median([nk.MoriZwanzig(memory="auto").fit(each).memory for each in draws])

    assert chosen("ornstein-uhlenbeck") == 0
    assert chosen("hidden-oscillator") >= 10


@pytest.mark.parametrize(
    ("name", "most"), [("ornstein-uhlenbeck", 1.03), ("hidden-oscillator", 0.6)]
)
def test_the_default_memory_helps_where_it_should_and_never_hurts(name, most):
    errors = np.zeros(2)
    for seed in range(20):
        training = nk.systems.simulate(name, steps=1000, seed=seed)
        fresh = nk.systems.simulate(name, trajectories=300, steps=29, seed=100 + seed)
        runs = fresh.values.reshape(300, 29, 1)
        for at, estimator in enumerate([nk.MoriZwanzig(memory=18), nk.DMD()]):
            errors[at] += np.mean(
                (estimator.fit(training).forecast(runs[:, :19], 10) - runs[:, 19:]) ** 2
            )
    assert errors[0] <= most * errors[1]


def test_the_kernel_stands_out_from_the_null_only_with_memory():
    def table(recording):
        model = nk.MoriZwanzig(memory=4, **TEXTBOOK).fit(recording)
        return nk.memory_kernel(model, recording, draws=39)

    found = table(hidden(1000))
    assert (found["p_corrected"][1:3] <= 0.05).all()
    assert abs(found["eigenvalue_1"][1]) > found["eigenvalue_null_high"][1]
    # A rotation that is seen whole has none.
    alarms = [
        table(Recording(noisy(300, seed), DT))["p_corrected"].min() <= 0.05 for seed in range(20)
    ]
    assert sum(alarms) <= 3


@pytest.mark.parametrize("settings", [{"components": (0, 2)}, {"lift": nk.Polynomial(2)}], ids=str)
def test_the_kernel_table_is_the_models_own(settings):
    recording = Recording(noisy(), DT)
    model = nk.MoriZwanzig(memory=2, shrink=0, **settings).fit(recording)
    norms = nk.memory_kernel(model, recording, draws=3)["norm"]
    assert_allclose(norms, model.kernel_norms / model.kernel_norms[0], rtol=1e-6)


def test_what_lies_outside_the_resolved_state_does_not_inflate_the_null():
    slow = nk.systems.simulate("ornstein-uhlenbeck", steps=700, seed=0, channels=60)
    table = nk.memory_kernel(nk.MoriZwanzig(3, rank=5, shrink=0).fit(slow), slow, draws=19)
    assert_allclose(table["norm_null"][1:], table["norm"][1:], rtol=0.6)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

import neurokoop as nk
from neurokoop.systems import SYSTEMS, simulate


def hopf(x, y):
    growth = -0.3 - x * x - y * y
    return growth * x - 2 * y, 2 * x + growth * y


@pytest.mark.parametrize(
    ("name", "parameters", "field"),
    [
        ("slow-manifold", {}, lambda x, y: (-0.05 * x, -(y - x * x))),
        ("slow-manifold", {"mu": -0.5}, lambda x, y: (-0.5 * x, -(y - x * x))),
        ("hopf", {"a": -0.3, "omega": 2}, hopf),
        ("pendulum", {}, lambda x, v: (v, -np.sin(x))),
        (
            "fluid-flow",
            {"on_attractor": False},
            lambda x, y, z: (
                0.1 * x - y - 0.1 * x * z,
                x + 0.1 * y - 0.1 * y * z,
                -10 * (z - x * x - y * y),
            ),
        ),
        ("lorenz", {}, lambda x, y, z: (10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z)),
    ],
)
def test_trajectories_follow_their_equations(name, parameters, field):
    recording = simulate(name, trajectories=2, steps=51, seed=0, **parameters)
    path, times = recording.values[51:], np.arange(51) * recording.dt
    exact = solve_ivp(
        lambda _, x: field(*x), times[[0, -1]], path[0], t_eval=times, rtol=1e-11, atol=1e-12
    )
    assert_allclose(path, exact.y.T, atol=1e-6 * np.abs(path).max())


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_seed_fixes_the_draw(name):
    first, again, other = (
        simulate(name, trajectories=3, steps=20, seed=seed) for seed in (1, 1, 2)
    )
    assert first.run_starts == (0, 20, 40)
    assert_array_equal(first.values, again.values)
    assert not np.allclose(first.values, other.values)


def test_oscillators_keep_their_map_across_seeds():
    train, test = (
        simulate("oscillators", trajectories=9, steps=40, seed=s, omega=(1, 2.5)) for s in (0, 1)
    )
    model = nk.DMD().fit(train)
    assert_allclose(np.sort(model.spectrum.rates.imag), [-2.5, -1, 1, 2.5], atol=1e-8)
    assert np.nanmax(np.abs(model.residuals(test))) < 1e-9


def test_noise_driven_systems_have_their_autocorrelations():
    lags = np.arange(6)
    for name, expected in {
        "ornstein-uhlenbeck": 0.5 * np.exp(-0.1 * lags),
        "hidden-oscillator": 0.98**lags * np.cos(0.4 * lags) / (1 - 0.98**2),
    }.items():
        runs = simulate(name, trajectories=40_000, steps=6, seed=0).values.reshape(-1, 6)
        assert_allclose(runs[:, 0] @ runs / len(runs), expected, atol=0.02 * expected[0])


def test_a_lesion_weakens_homotopic_connectivity():
    def homotopic(lesion):
        recording = simulate("hopf-network", trajectories=4, steps=500, seed=0, lesion=lesion)
        assert_allclose(recording.positions[:20], recording.positions[20:] * [-1, 1, 1])
        return np.diag(nk.connectivity(recording), 20)[:10].mean()

    assert homotopic(1) < homotopic(0) - 0.15


def test_unknown_names_are_listed():
    with pytest.raises(ValueError, match="pendulum"):
        simulate("pendulm", steps=5, seed=0)
    with pytest.raises(ValueError, match="no setting 'omgea'"):
        simulate("hopf", steps=5, seed=0, omgea=1)

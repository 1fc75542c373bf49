import subprocess
import sys

import numpy as np
import pytest
from known import DT, noisy
from numpy.testing import assert_allclose, assert_array_equal

import neurokoop as nk
from neurokoop import KoopmanAutoencoder, Recording, progress
from neurokoop.systems import simulate

SLOW = simulate("slow-manifold", trajectories=200, steps=21, seed=0, dt=0.1)
FRESH = simulate("slow-manifold", trajectories=50, steps=21, seed=1, dt=0.1).values.reshape(
    50, 21, 2
)
SMALL = KoopmanAutoencoder(
    2, real=2, hidden=(8,), auxiliary_hidden=(4,), horizon=8, steps=200, finish=30
)
NOISY = Recording(noisy(), DT)
BRIEF = {"steps": 100, "finish": 0, "hidden": (8,), "horizon": 2, "batch_size": 32}


def mse(model):
    return np.mean((model.forecast(FRESH[:, :1], 8) - FRESH[:, 1:9]) ** 2)


@pytest.fixture(scope="module")
def small():
    return SMALL.fit(SLOW)


@pytest.mark.parametrize("operator", ["spectral", "matrix", "stepwise"])
def test_each_kind_linearises_the_slow_manifold(operator):
    model = SMALL.replace(operator=operator).fit(SLOW)
    rates = model.rates(np.zeros((1, 2)))[0]
    assert_allclose(np.sort(rates.real), [-1, -0.05], atol=0.01)
    assert mse(model) < 1e-3 * mse(nk.DMD().fit(SLOW))
    x1, x2 = FRESH[:, 0].T
    functions = model.eigenfunctions(FRESH[:, 0]).real.T[np.argsort(rates.real)]
    assert abs(np.corrcoef(functions[0], x2 - x1**2 / 0.9)[0, 1]) > 0.99
    assert abs(np.corrcoef(functions[1], x1)[0, 1]) > 0.99
    stages = model.history["stage"].unique().tolist()
    assert stages == ["start", *["stepwise"] * (operator == "stepwise"), "adam", "second-order"]


def test_the_finish_goes_far_beyond_adam(small):
    best = small.history.groupby("stage")["held_out_error"].min()
    assert best["second-order"] < best["adam"] / 30


def test_an_interrupted_fit_resumes_to_the_same_model(small, tmp_path, monkeypatch):
    monkeypatch.setattr("neurokoop.deep.checkpoint._SECONDS_BETWEEN_WRITES", 0)
    path, rounds = tmp_path / "fit.checkpoint", []
    for stop in (0.05, 0.5):

        def interrupt(task, done, stop=stop):
            if done > stop:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
            SMALL.fit(SLOW, checkpoint=path)
    with progress.listening(lambda task, done: rounds.append(done)):
        resumed = SMALL.fit(SLOW, checkpoint=path)
    assert min(done for done in rounds if done) > 0.5
    assert_array_equal(resumed.forecast(FRESH, 3), small.forecast(FRESH, 3))
    assert resumed.history.equals(small.history)

    before = path.read_bytes()
    with pytest.raises(ValueError, match="not a checkpoint of these data and settings"):
        SMALL.replace(seed=1).fit(SLOW, checkpoint=path)
    assert path.read_bytes() == before


def test_a_batch_gives_the_models_that_separate_fits_give():
    base = SMALL.replace(finish=0, steps=100)
    jobs = [
        (base, SLOW),
        (base.replace(seed=1), SLOW.crop(0, 3000)),
        (base.replace(linearity_weight=0.3), SLOW),
    ]
    together = KoopmanAutoencoder.fit_many(jobs)
    for model, (estimator, data) in zip(together, jobs, strict=True):
        assert_allclose(model.forecast(FRESH, 3), estimator.fit(data).forecast(FRESH, 3), atol=2e-4)
    assert len({round(mse(model), 9) for model in together}) == 3


@pytest.mark.parametrize("memory", [0, 2])
def test_the_untrained_model_is_the_linear_one(memory):
    model = KoopmanAutoencoder(4, memory=memory, **BRIEF | {"steps": 0}).fit(NOISY)
    linear = nk.VAR(memory + 1, rank=4, shrink="auto" if memory else 0).fit(NOISY)
    assert_allclose(
        model.forecast(NOISY, 5), linear.forecast(NOISY, 5), atol=1e-8 if not memory else 0.05
    )


def test_training_that_diverges_leaves_the_best_finite_model():
    model = KoopmanAutoencoder(4, learning_rate=1e6, **BRIEF).fit(NOISY)
    assert_allclose(
        model.forecast(NOISY, 3), nk.DMD(rank=4).fit(NOISY).forecast(NOISY, 3), atol=1e-8
    )
    assert "did not beat the linear start" in model.caveats[-1]


def test_the_compiled_loss_is_the_one_in_the_docs():
    import jax

    from neurokoop.deep.loss import Samples, batch_at, loss

    values = noisy()
    values[[30, 33]] = np.nan
    recording = Recording(values, DT, run_starts=[0, 50])
    estimator = KoopmanAutoencoder(
        4, residual=False, auxiliary="state", **BRIEF | {"steps": 0, "horizon": 3}
    )
    model, problem = estimator.fit(recording), estimator.prepare([recording])[2]
    origins, reach = np.array([10, 28, 31, 48]), np.array([3, 1, 1, 1])
    assert_array_equal(recording.reach(1, 3)[origins], reach)
    series = problem.series
    samples = Samples(
        series.inputs.values * series.input_gain, series.targets.values, origins, reach, 4, 0
    )
    with jax.enable_x64(True):
        batch = batch_at(jax.device_put(samples), np.arange(4), 0, 3)
        terms = [
            float(loss(model.network, model.weights, batch, emphasis)) for emphasis in np.eye(3)
        ]

    variance, states = np.nanvar(values, axis=0).sum(), model.encode(values)
    reconstruction = ((model.decode(states[origins]) - values[origins]) ** 2).sum(axis=1).mean()
    misses = [
        model.forecast(values[[t]], h) - values[t + 1 : t + 1 + h]
        for t, h in zip(origins, reach, strict=True)
    ]
    assert_allclose(
        terms[::2], np.array([reconstruction, (np.vstack(misses) ** 2).sum(1).mean()]) / variance
    )
    assert terms[1] > 0


def test_shrinking_the_latent_state_does_not_lower_the_linearity_loss():
    import jax

    from neurokoop.deep.loss import Batch, loss

    model = KoopmanAutoencoder(4, operator="matrix", **BRIEF | {"steps": 0}).fit(NOISY)
    inputs = np.random.default_rng(0).standard_normal((4, 3, 50))
    batch, shrunk = Batch(inputs, inputs, np.ones((2, 50), bool)), dict(model.weights)
    for name in ("encoder.skip", "encoder.bias"):
        shrunk[name] = 0.01 * shrunk[name]
    with jax.enable_x64(True):
        before, after = (
            float(loss(model.network, each, batch, np.eye(3)[1]))
            for each in (model.weights, shrunk)
        )
    assert after == pytest.approx(before)


def test_more_latent_coordinates_than_channels():
    model = KoopmanAutoencoder(4, **BRIEF | {"horizon": 5, "steps": 300}).fit(SLOW)
    assert model.encode(FRESH).std(axis=(0, 1)).min() > 0.05
    assert mse(model) < mse(nk.DMD().fit(SLOW))


def test_delays_give_nan_until_there_is_history():
    model = KoopmanAutoencoder(4, delays=3, **BRIEF | {"steps": 0}).fit(NOISY)
    recording = NOISY.replace(run_starts=[0, 100])
    assert np.flatnonzero(np.isnan(model.rates(recording)).any(axis=1)).tolist() == [0, 1, 100, 101]
    assert model.history_length == 3


def test_an_autoencoder_unrolls_a_curve_that_pca_cannot():
    angle = np.random.default_rng(0).uniform(-1.5, 1.5, 1200)
    curve = np.c_[np.sin(angle), np.cos(angle), 0.3 * angle**3]
    errors = [
        np.mean((model.decode(model.encode(curve[1000:])) - curve[1000:]) ** 2)
        for model in (
            estimator.fit(Recording(curve[:1000], 1))
            for estimator in (nk.PCA(1), nk.Autoencoder(1, hidden=(8,), steps=200, finish=20))
        )
    ]
    assert errors[1] < 1e-3 * errors[0]


def test_a_neural_flow_learns_what_dmd_misses():
    model = nk.NeuralFlow(2, hidden=(8,), horizon=4, steps=200, finish=20).fit(SLOW)
    assert mse(model) < 1e-3 * mse(nk.DMD().fit(SLOW))
    assert_allclose(np.sort(model.spectrum.rates.real), [-1, -0.05], atol=0.01)


def test_pca_matches_scikit_learn():
    from sklearn.decomposition import PCA

    ours, theirs = nk.PCA(3).fit(NOISY), PCA(3).fit(NOISY.values)
    assert_allclose(np.abs(ours.encode(NOISY)), np.abs(theirs.transform(NOISY.values)), atol=1e-9)
    assert_allclose(ours.explained_variance, theirs.explained_variance_ratio_)


def test_a_saved_network_is_used_without_jax_and_a_fit_leaves_jax_as_it_was(small, tmp_path):
    import jax

    assert not jax.config.jax_enable_x64
    nk.save(small, tmp_path / "model.zip")
    code = (
        "import sys, neurokoop; neurokoop.load(sys.argv[1]).forecast([[0, 0]], 2);"
        "print('jax' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.zip"]).strip()
        == b"False"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"latent": 3, "real": 0}, "whole pairs"),
        ({"latent": 2, "operator": "magic"}, "spectral"),
        ({"latent": 2, "hidden": (4, -1)}, "hidden="),
        ({"latent": 2, "operator": "stepwise", "auxiliary": "state"}, "radius"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        KoopmanAutoencoder(**settings)


def test_the_plots_show_the_models_own_numbers(small):
    import matplotlib.pyplot as plt

    recording = SLOW.crop(0, 210)
    path = nk.plot.latent_trajectories(small, recording).lines[0].get_xydata()
    assert_allclose(path, small.encode(recording)[:21])
    for ax, expected in (
        (nk.plot.eigenfunction(small, recording, 1), small.eigenfunctions(recording)[:, 1].real),
        (
            nk.plot.eigenvalue_field(small, recording, part="growth"),
            small.rates(recording)[:, 0].real,
        ),
    ):
        assert_allclose(np.sort(ax.collections[0].get_array()), np.sort(expected))
    assert len(nk.plot.training(small).lines) == 3
    plt.close("all")


def test_a_second_fit_of_the_same_shape_compiles_nothing(small, caplog):
    import jax

    other = simulate("slow-manifold", trajectories=200, steps=21, seed=5, dt=0.1)
    with jax.log_compiles():
        SMALL.replace(seed=1, learning_rate=0.01).fit(other)
        assert "Compiling" not in caplog.text
        SMALL.replace(hidden=(7,), steps=1, finish=0).fit(other)
    assert "Compiling" in caplog.text

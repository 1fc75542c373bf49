import numpy as np
import pandas as pd
import pytest
from known import DT, EIGENVALUES, assert_same_values, states
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, eig

import neurokoop as nk
from neurokoop import Recording
from neurokoop.numerics.turn import Turn

BRIEF = {"steps": 50, "finish": 0, "hidden": (8,), "batch_size": 32}
UNTRAINED = {**BRIEF, "steps": 0}
KOOPMAN = nk.KoopmanAutoencoder(latent=4, horizon=2, **UNTRAINED)
ESTIMATORS = [
    nk.DMD(rank=4),
    nk.DMD(),
    nk.DMD(rank=4, noise="sensor"),
    nk.VAR(2, rank=4),
    nk.MoriZwanzig(2, rank=4),
    nk.MoriZwanzig(1, rank=4, lift=nk.Polynomial(2)),
    nk.HankelDMD(3, rank=4),
    nk.HAVOK(3, rank=5),
    nk.EDMD(nk.Polynomial(2, components=2)),
    nk.NLSA(2),
    nk.KoopmanAutoencoder(latent=4, horizon=2, **BRIEF),
    nk.KoopmanAutoencoder(latent=4, operator="matrix", memory=1, horizon=2, **UNTRAINED),
    nk.NeuralFlow(rank=4, horizon=2, **UNTRAINED),
    nk.PCA(rank=4),
    nk.Autoencoder(latent=4, **UNTRAINED),
]


def own_eigenvalues(person):
    return EIGENVALUES * np.exp(0.1j * np.random.default_rng(person).uniform(-1, 1, 2))


def person(number, length=200, seed=0, spread=0.5):
    """Someone with frequencies and patterns of their own, near everyone else's."""
    step = block_diag(*[[[e.real, -e.imag], [e.imag, e.real]] for e in own_eigenvalues(number)])
    shared, own = (np.random.default_rng(each).standard_normal((4, 16)) for each in (999, number))
    values = states(length, [number, seed], noise=0.3, step=step) @ (shared + spread * own)
    return Recording(
        values + 0.2 * np.random.default_rng([seed, number, 1]).standard_normal(values.shape), DT
    )


PEOPLE = {f"p{number}": person(number) for number in range(6)}


def error(model, recording):
    return np.nanmean((recording.values - model.output(recording)) ** 2)


def test_a_turn_is_the_least_rotation_between_two_subspaces():
    own, shared = (
        np.linalg.qr(np.random.default_rng(seed).standard_normal((9, 3)))[0] for seed in (0, 1)
    )
    turn = Turn.between(own, shared, np.ones(9), 1.0)
    matrix = turn(np.eye(9))
    assert_allclose(matrix @ matrix.T, np.eye(9), atol=1e-12)
    assert_allclose(matrix.T @ own @ own.T @ matrix, shared @ shared.T, atol=1e-12)
    assert_allclose(turn.inverse(matrix), np.eye(9), atol=1e-12)
    cosines = np.linalg.svd(own.T @ shared, compute_uv=False)
    assert matrix.trace() == pytest.approx(3 + 2 * cosines.sum())


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_partial_pooling_beats_full_adapts_and_saves(estimator, tmp_path):
    partial, full = (nk.Cohort(estimator, each).fit(PEOPLE) for each in ("partial", "full"))
    fresh = person(0, seed=1)
    newcomer, later = person(50), person(50, seed=1)
    # NLSA's few smooth functions miss most of this noise, even when fitted to one person.
    most, shared = (1.05, partial.group) if estimator.name == "nlsa" else (0.9, full["p0"])
    assert error(partial["p0"], fresh) < most * error(shared, fresh)
    assert error(partial.adapt(newcomer), later) < most * error(partial.group, later)
    assert_allclose(
        partial.adapt(PEOPLE["p0"]).output(fresh), partial["p0"].output(fresh), atol=1e-9
    )
    assert full.adapt(newcomer) is full.group is full["p3"]

    nk.save(partial["p0"], tmp_path / "p0.zip")
    loaded = nk.load(tmp_path / "p0.zip")
    assert_allclose(loaded.output(fresh), partial["p0"].output(fresh), atol=1e-9)
    if estimator.dynamic:
        pd.testing.assert_frame_equal(loaded.spectrum.to_frame(), partial["p0"].spectrum.to_frame())
        assert_allclose(loaded.spectrum.modes, partial.group.spectrum.modes)


def test_none_and_full_are_the_plain_fits():
    estimator = nk.DMD(rank=4)
    none, full = (nk.Cohort(estimator, each).fit(PEOPLE) for each in ("none", "full"))
    assert list(none) == list(full) == list(PEOPLE)
    assert_allclose(none["p2"].operators, estimator.fit(PEOPLE["p2"]).operators)
    for models in (none, full):
        assert_allclose(models.group.operators, estimator.fit(list(PEOPLE.values())).operators)
    with pytest.raises(ValueError, match="only pooled"):
        none.to_frame()


def test_a_persons_eigenvalue_is_their_operator_between_the_groups_eigenvectors():
    models = nk.Cohort(nk.DMD(rank=4)).fit(PEOPLE)
    values, left, right = eig(models.group.operators[0], left=True)
    order = np.abs(models.group.spectrum.eigenvalues[:, None] - values).argmin(axis=1)
    for model in models.values():
        quotients = (left.conj().T @ model.operators[0] @ right).diagonal() / (
            left.conj().T @ right
        ).diagonal()
        assert_allclose(model.spectrum.eigenvalues, quotients[order], atol=1e-12)
        assert_allclose(model.encoder, np.linalg.pinv(model.decoder), atol=1e-12)


@pytest.mark.parametrize("estimator", [nk.DMD(rank=4), KOOPMAN], ids=repr)
def test_a_mode_means_the_same_in_everyone(estimator):
    models = nk.Cohort(estimator).fit(
        {number: person(number, 1500, spread=0.2) for number in range(8)}
    )
    found = models.to_frame().pivot(index="participant_id", columns="mode", values="frequency_hz")
    truth = np.angle([own_eigenvalues(number) for number in range(8)]) / (2 * np.pi * DT)
    assert_allclose(found[["1", "2"]], truth, atol=0.04)
    if estimator.costly:
        rates = models[3].rates(person(3))[0].imag / (2 * np.pi)
        assert_allclose(np.sort(rates[::2]), truth[3], atol=0.04)


def test_nearly_equal_modes_are_reported_together():
    step = np.diag([0.9, 0.7, 0.7, 0.2])
    people = {seed: Recording(states(400, seed, 1, step) * [4, 3, 2, 1], DT) for seed in range(12)}
    models = nk.Cohort(nk.DMD(rank=None), amounts=(1, 1)).fit(people)
    table = models.modes_of(models[0])
    assert len(table) == 3
    middle = table.iloc[1]
    assert np.exp(middle["growth_rate"] * DT) == pytest.approx(0.7, abs=0.05)


def test_the_amounts_follow_how_much_people_differ():
    alike, apart = (
        nk.Cohort(nk.DMD(rank=4))
        .fit({n: person(n * differ, seed=n) for n in range(8)})
        .estimator.amounts
        for differ in (0, 1)
    )
    assert alike.readout > 10 * apart.readout
    assert alike.operator > 3 * apart.operator


def test_offsets_units_and_channel_order_of_one_person_change_nothing_else():
    names = list("abcdefghijklmnop")
    named = {
        name: each.replace(channels=names, values=each.values + 50 * at)
        for at, (name, each) in enumerate(PEOPLE.items())
    }
    odd = Recording((named["p1"].values * 1e3 + 1e6)[:, ::-1], DT, channels=names[::-1])
    plain, changed = (
        nk.Cohort(nk.DMD(rank=4)).fit({**named, "p1": each}) for each in (named["p1"], odd)
    )
    for name in ("p0", "p1"):
        assert_same_values(
            changed[name].spectrum.eigenvalues, plain[name].spectrum.eigenvalues, 1e-3
        )
    assert_allclose(
        (changed["p1"].forecast(odd, 2) - 1e6) / 1e3,
        plain["p1"].forecast(named["p1"], 2),
        atol=0.02,
    )


def test_dead_channels_and_mistakes_are_named():
    values = PEOPLE["p1"].values.copy()
    values[:, 3] = np.nan
    with pytest.warns(UserWarning, match="left out of the shared model: 3") as caught:
        models = nk.Cohort(nk.DMD(rank=4)).fit({**PEOPLE, "p1": Recording(values, DT)})
    assert len(caught) == 1
    assert {model.dead_channels for model in models.values()} == {(3,)}
    values[:, 5] = np.nan
    with pytest.raises(ValueError, match="dead in this recording: 5"):
        models.adapt(Recording(values, DT))
    cohort = nk.Cohort(nk.VAR(3, rank=4))
    with pytest.raises(ValueError, match=r"recording of odd has dt=1 s"):
        cohort.fit({**PEOPLE, "odd": Recording(values, 1)})
    with pytest.raises(ValueError, match="recording of brief has 1"):
        cohort.fit({**PEOPLE, "brief": PEOPLE["p0"].crop(0, 4)})
    with pytest.raises(ValueError, match="for each name"):
        cohort.fit(list(PEOPLE.values()))


def test_inputs_are_pooled_too():
    def driven(gain):
        inputs, x = np.random.default_rng(gain).standard_normal(300), np.zeros(300)
        for t in range(1, 300):
            x[t] = (0.4 + 0.1 * gain) * x[t - 1] + gain * inputs[t - 1]
        return Recording(x, DT, inputs=inputs)

    models = nk.Cohort(nk.DMD()).fit({gain: driven(gain) for gain in (1, 2, 3)})
    for gain, model in models.items():
        assert (model.control.T @ model.readout).item() == pytest.approx(gain, rel=0.03)


def real_cohort(folder, name):
    if name == "adhd":
        paths, reading = folder.glob("adhd/sub-*/*.csv"), {"dt": 2.5}
    else:
        paths, reading = folder.glob("hcp/*/*/*.mat"), {"dt": 0.72, "variable": "tc"}
    return {path: nk.Clean().apply(nk.read(path, time_axis=1, **reading)) for path in sorted(paths)}


@pytest.mark.parametrize("name", ["adhd", "hcp"])
@pytest.mark.parametrize("network", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_partial_pooling_is_best_on_real_cohorts(name, network, real_data):
    cohorts = {each: nk.Cohort(nk.DMD(rank=12), each) for each in ("none", "full", "partial")}
    cohorts |= {"koopman": nk.Cohort(nk.KoopmanAutoencoder(latent=12))} if network else {}
    table = nk.fc_agreement(cohorts, real_cohort(real_data, name))
    held_out = table.query("level == 'person' and part == 'held_out' and source == 'output'")
    means = held_out.groupby("model")[["r2", "fc"]].mean()
    assert (means.loc["partial"] >= means.loc[["none", "full"]].max()).all()
    if network:
        assert 1 - means["r2"]["koopman"] < 1.02 * (1 - means["r2"]["partial"])
        assert means["fc"]["koopman"] > means["fc"]["partial"] - 0.01


@pytest.mark.slow
def test_the_pooled_autoencoder_keeps_the_strokes_mark(real_data):
    reading = {"dt": 2, "time_axis": 1, "run_length": 128}
    scans = {
        name: nk.Clean(band=(0.008, 0.08)).apply(
            nk.read(
                real_data / "stroke/data_stroke.mat", variable=f"example_data_{name}", **reading
            )
        )
        for name in ("control", "stroke")
    }
    pairs = nk.homotopic_pairs(
        nk.read_regions(real_data / "stroke/schaefer200_centroids.csv")[list("xyz")]
    )

    def gap(values):
        return np.diff(
            [
                nk.homotopic_connectivity(nk.connectivity(Recording(each, 2)), pairs)
                for each in values
            ]
        )

    misses = {}
    for pooling in ("partial", "full"):
        with pytest.warns(UserWarning, match="dead in some"):
            models = nk.Cohort(nk.KoopmanAutoencoder(latent=12), pooling).fit(scans)
        kept = gap(models[name].output(each) for name, each in scans.items())
        misses[pooling] = abs(kept / gap(each.values for each in scans.values()) - 1)
    assert misses["partial"] < min(0.1, misses["full"])


@pytest.mark.parametrize("estimator", [nk.DMD(rank=4), KOOPMAN], ids=repr)
def test_differences_between_people_can_be_measured_without_shrinkage(estimator):
    people = {number: person(number, 3000, spread=0.1) for number in range(4)}
    models = nk.Cohort(estimator, amounts=(100, 1e6)).fit(people)
    truth = np.angle([own_eigenvalues(number)[0] for number in people])
    shrunk = [np.angle(models[number].spectrum.eigenvalues[0]) for number in people]
    own = [models.unshrunk(models[name], each).spectrum for name, each in people.items()]
    assert np.ptp(shrunk) < 0.02 * np.ptp(truth)
    assert_allclose([np.angle(each.eigenvalues[0]) for each in own], truth, atol=0.015)


def test_a_person_in_tiny_units_or_a_newcomer_with_an_offset_keeps_their_own_mean():
    fresh, estimator = person(0, seed=1), nk.DMD(rank=4)
    models = nk.Cohort(estimator).fit(PEOPLE)
    usual = error(models["p0"], fresh)
    tiny = nk.Cohort(estimator).fit({**PEOPLE, "p0": Recording(PEOPLE["p0"].values * 1e-4, DT)})
    assert error(tiny["p0"], Recording(fresh.values * 1e-4, DT)) == pytest.approx(
        usual * 1e-8, rel=0.05
    )
    raised = models.adapt(Recording(PEOPLE["p0"].values + 1e4, DT))
    assert error(raised, Recording(fresh.values + 1e4, DT)) == pytest.approx(usual, rel=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_summaries_hold_when_all_the_groups_modes_are_alike(seed):
    from neurokoop.analysis.features import model_features

    moduli = [0.4, 0.8] * 5
    people = {
        at: Recording(states(300, [seed, at], 1, each * np.eye(4)), DT)
        for at, each in enumerate(moduli)
    }
    models = nk.Cohort(nk.DMD(rank=4)).fit(people)
    for name, each in people.items():
        model = models.unshrunk(models[name], each)
        assert np.exp(-DT / model_features(model)["timescale_s"]) == pytest.approx(
            moduli[name], abs=0.12
        )
        assert_allclose(np.exp(models.modes_of(model)["growth_rate"] * DT), moduli[name], atol=0.2)

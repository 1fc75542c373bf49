import numpy as np
import pandas as pd
import pytest
from known import DT, noisy
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import neurokoop as nk
from neurokoop import Recording


def brains(count=8, steps=400, **parameters):
    return {
        seed: nk.systems.simulate("hopf-network", steps=steps, seed=seed, regions=12, **parameters)
        for seed in range(count)
    }


def test_lagged_connectivity_is_the_correlation_of_shifted_samples():
    x = np.insert(noisy(5000), 1, 3, axis=1)
    found = nk.connectivity(Recording(x, DT), lag=2)
    live = [0, 2, 3, 4]
    assert_allclose(
        found[np.ix_(live, live)], np.corrcoef(x[2:, live].T, x[:-2, live].T)[:4, 4:], atol=1e-4
    )
    assert np.isnan(found[1]).all() and np.isnan(found[:, 1]).all()


def test_agreement_is_the_correlation_of_two_connectivities():
    people, upper = brains(3), np.triu_indices(12, 1)
    pairs = nk.homotopic_pairs(people[0].positions)
    table = nk.fc_agreement({"pca": nk.PCA(rank=3)}, people, pairs=pairs)
    table = table.set_index(["level", "model", "part"]).sort_index()
    training, held_out, outputs = [], [], []
    for each in people.values():
        model = nk.PCA(rank=3).fit(each.crop(0, 280))
        training.append(np.corrcoef(each.values[:280].T))
        held_out.append(np.corrcoef(each.values[280:].T))
        outputs.append(np.corrcoef(model.decode(model.encode(each.values[280:])).T))

    def agree(one, other):
        return np.corrcoef(one[upper], other[upper])[0, 1]

    own = table.loc["person", "pca", "held_out"]
    assert_allclose(own["fc"], list(map(agree, outputs, held_out)))
    assert_allclose(own["homotopic_fc"], [each.diagonal(6).mean() for each in outputs])
    assert_allclose(
        table.loc["person", "data", "held_out"]["fc"], list(map(agree, training, held_out))
    )
    assert_allclose(table.loc["group", "pca", "held_out"]["fc"], agree(sum(outputs), sum(held_out)))


def test_only_a_simulation_with_the_right_dynamics_gives_lead_and_lag():
    people = {seed: Recording(noisy(3000, seed, channels=8), DT) for seed in range(5)}
    estimators = {"dmd": nk.DMD(rank=4), "diagonal": nk.VAR(1, rank=4, shrink=1)}
    for split in ("time", "people"):
        table = nk.fc_agreement(estimators, people, split=split)
        rows = table.query(
            "level == 'group' and source == 'simulation' and part == 'held_out'"
        ).set_index("model")
        assert rows["fc"].min() > 0.9
        assert rows["lead_lag"]["dmd"] > 0.98 > 0.5 > rows["lead_lag"]["diagonal"]


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        (["Precentral_L", "Vermis_3", "Precentral_R", "Lingual_L"], [[0, 2]]),
        (["7Networks_RH_Vis_1", "7Networks_LH_Vis_10", "7Networks_LH_Vis_1"], [[2, 0]]),
        (["Right Thalamus", "left thalamus", "Brain-Stem"], [[1, 0]]),
        (["Fp2", "Cz", "FP1", "C3", "C4", "F7", "F4"], [[2, 0], [3, 4]]),
    ],
)
def test_names_pair_by_side(names, pairs):
    assert nk.homotopic_pairs(names).tolist() == pairs


def test_centroids_pair_the_real_scans_regions(real_data, stroke):
    regions = nk.read_regions(real_data / "stroke" / "schaefer200_centroids.csv")
    by_channel = nk.regions_by_channel(regions, None, stroke.n_channels)
    assert (by_channel["network"].nunique(), by_channel["x"].isna().sum()) == (7, 35)
    pairs = nk.homotopic_pairs(by_channel[list("xyz")])
    cleaned = nk.connectivity(nk.Clean().apply(stroke))
    assert nk.homotopic_connectivity(cleaned, pairs) == pytest.approx(0.21, abs=0.03)
    # AAL lists each left region just before its right one.
    pairs = nk.homotopic_pairs(
        nk.read_regions(real_data / "adhd" / "aal_centroids.csv")[list("xyz")]
    )
    assert np.mean(pairs[:, 1] - pairs[:, 0] == 1) > 0.9


def test_regions_come_from_an_atlas_or_match_by_name(tmp_path):
    import nibabel

    labels = np.zeros((10, 10, 10), np.int16)
    labels[1:3, 4, 4], labels[7:9, 4, 4] = 2, 1
    affine = np.diag([2.0, 2, 2, 1])
    affine[:3, 3] = -9
    nibabel.Nifti1Image(labels, affine).to_filename(tmp_path / "atlas.nii.gz")
    assert_allclose(
        nk.read_regions(tmp_path / "atlas.nii.gz")[list("xyz")], [[6, -1, -1], [-6, -1, -1]]
    )
    (tmp_path / "r.csv").write_text("Name;X;Y;Z\nb;1,5;0;0\na;-2;0;0\n")
    regions = nk.read_regions(tmp_path / "r.csv")
    assert_allclose(nk.regions_by_channel(regions, ["a", "c", "b"], 3)["x"], [-2, np.nan, 1.5])
    with pytest.raises(ValueError, match="2 regions for 3 channels"):
        nk.regions_by_channel(regions, None, 3)


def test_true_modes_are_reliable_and_those_of_noise_are_not():
    values = noisy(2000, channels=40) + np.random.default_rng(0).standard_normal((2000, 40))
    recording = Recording(values, DT)
    reliability = nk.mode_reliability(nk.DMD(rank=8).fit(recording), recording)["reliability"]
    assert reliability[:2].min() > 0.98
    assert reliability[2:].max() < 0.7


def test_sensor_noise_makes_timescales_grow_with_the_lag():
    white = np.random.default_rng(0).standard_normal((2, 100_000))
    signal, lags = lfilter([0.6], [1, -0.8], white[0]), np.array([1, 2, 4])
    for noise in (0, 1):
        recording = Recording(signal + noise * white[1], DT)
        table = nk.timescale_by_lag(nk.DMD().fit(recording), recording, lags.tolist())
        assert_allclose(
            table["timescale_s"], -lags * DT / np.log(0.8**lags / (1 + noise)), rtol=0.04
        )


def test_people_are_identified_only_if_they_differ():
    cohort = nk.Cohort(nk.DMD(rank=6))
    base, own = (
        noisy(8000).reshape(10, 800, 4),
        np.random.default_rng(0).standard_normal((11, 4, 12)),
    )
    values = base @ (own[0] + 0.3 * own[1:]) + np.random.default_rng(1).standard_normal(
        (10, 800, 12)
    )
    distinct = {number: Recording(each, DT) for number, each in enumerate(values)}
    accuracy = nk.identify(cohort, distinct).set_index("fingerprint")["accuracy"]
    assert accuracy[["operator and read-out", "FC"]].min() > 0.9
    assert (nk.identify(cohort, brains(10))["accuracy"] < 0.35).all()


def test_classification_holds_out_whole_people():
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(40), 3)
    groups = np.where(people < 12, "a", "b")

    def draw():
        return random.standard_normal((40, 30))[people] + 0.1 * random.standard_normal((120, 30))

    # Each person is easy to recognise, which must not help.
    nulls = nk.classify({str(at): draw() for at in range(200)}, groups, people, permutations=199)
    assert 0.02 < (nulls["p"] <= 0.05).mean() < 0.09
    assert nulls["auc"].mean() == pytest.approx(0.5, abs=0.05)
    signal = {"x": draw() + 0.7 * (groups == "a")[:, None]}
    assert nk.classify(signal, groups, people)["p"].item() < 0.005
    assert nk.classify(signal, groups, people, covariates=groups == "a")["auc"].item() < 0.6


def test_held_out_scores_are_those_of_ridge_regression():
    from sklearn.linear_model import Ridge

    from neurokoop.analysis.recognition import _held_out_predictor

    x, y = np.random.default_rng(0).standard_normal((20, 7)), np.arange(20) % 3 == 0
    fold = np.arange(20) % 4
    ridge = Ridge(alpha=(x**2).sum(axis=1).mean()).fit(x[fold > 0], y[fold > 0])
    expected = ridge.predict(x[fold == 0]) - y[fold > 0].mean()
    assert_allclose((_held_out_predictor(x @ x.T, fold) @ y)[fold == 0], expected, atol=1e-12)


def visits(seed, recovery=0.0):
    random = np.random.default_rng(seed)
    table = pd.MultiIndex.from_product(
        [range(30), ["2", "10"]], names=["participant_id", "visit"]
    ).to_frame(index=False)
    person = table["participant_id"]
    table["group"] = np.where(person < 18, "patient", "control")
    table["score"] = random.uniform(0, 9, 30)[person]
    later = table["visit"] == "10"
    table["y"] = (
        3 * random.standard_normal(30)[person]
        + random.standard_normal(60)
        + recovery * later * (person < 18)
    )
    return table


def test_change_by_group_is_welchs_test_of_the_changes():
    from scipy.stats import ttest_ind

    table = visits(0, recovery=3).drop(index=5)
    result = nk.compare(table, group="group", session="visit", features="y").set_index("contrast")
    assert list(result.index) == ["patient - control", "10 - 2", "(patient - control) x (10 - 2)"]
    wide = table.pivot(index=["group", "participant_id"], columns="visit", values="y").dropna()
    change = wide["10"] - wide["2"]
    interval = ttest_ind(
        change["patient"], change["control"], equal_var=False
    ).confidence_interval()
    assert_allclose(result.iloc[2][["ci_low", "ci_high"]].astype(float), interval)
    assert result["effect"].iloc[1] == pytest.approx(change.mean())
    assert (result["n"].tolist(), result["p_corrected"].iloc[2] < 0.01) == ([30, 29, 29], True)


def test_a_slope_is_that_of_least_squares():
    import statsmodels.formula.api as formula

    table = visits(1).assign(y=lambda t: t["y"] + 0.9 * t["score"])
    row = nk.compare(table, group="group", predictor="score", features="y").iloc[1]
    people = table.groupby(["participant_id", "group"], as_index=False)[["y", "score"]].mean()
    fit = formula.ols("y ~ score + group", people).fit(cov_type="HC2")
    assert row["effect"] == pytest.approx(fit.params["score"])
    assert 2.04 < (row["ci_high"] - row["effect"]) / fit.bse["score"] < 2.3
    assert (row["contrast"], row["p"] < 0.01) == ("per unit of score", True)


def test_the_whole_family_keeps_its_false_alarms_and_effect_sizes_their_coverage():
    design = {"group": "group", "session": "visit", "predictor": "score", "permutations": 199}
    results = [nk.compare(visits(seed), features="y", **design) for seed in range(150)]
    assert np.mean([each["p_corrected"].min() <= 0.05 for each in results]) < 0.09
    shifted = (
        visits(seed).assign(y=lambda t: t["y"] + 3 * (t["group"] == "patient"))
        for seed in range(200)
    )
    sizes = pd.concat(
        nk.compare(each, group="group", features="y", permutations=1) for each in shifted
    )
    truth = 3 / np.sqrt(9.5)
    assert (
        0.91
        < ((sizes["effect_size_low"] < truth) & (truth < sizes["effect_size_high"])).mean()
        < 0.99
    )

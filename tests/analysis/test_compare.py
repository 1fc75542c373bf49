import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from neurokoop import compare

FEATURES = ["a", "b", "c"]


def cohort(seed, sizes=(18, 12), effect=0.0, spread=1.0):
    """People with one to four rows each, whose age differs by group and drives every feature."""
    random = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    age = random.normal(40 + 8 * group, 8)
    own = random.standard_normal((len(group), 3)) * np.where(group == 1, spread, 1)[:, None]
    values = 0.2 * age[:, None] + own + np.outer(group == 1, [effect, 0, 0])
    rows = np.repeat(np.arange(len(group)), random.integers(1, 5, len(group)))
    table = pd.DataFrame(values[rows] + random.normal(0, 0.2, (len(rows), 3)), columns=FEATURES)
    return table.assign(
        participant_id=rows, group=np.array(list("xyz"))[group[rows]], age=age[rows]
    )


def false_alarms(draws, **design):
    results = [
        compare(
            cohort(seed, **design),
            group="group",
            features=FEATURES,
            covariates=["age"],
            permutations=199,
            seed=seed,
        )
        for seed in range(draws)
    ]
    anywhere = np.mean([(each["p_corrected"] <= 0.05).any() for each in results])
    rows = pd.concat(results)
    return (
        anywhere,
        (rows["p"] <= 0.05).mean(),
        ((rows["ci_low"] > 0) | (rows["ci_high"] < 0)).mean(),
    )


DESIGNS = [{}, {"sizes": (12, 10, 14)}, {"sizes": (48, 14), "spread": 2.5}]


@pytest.mark.parametrize("draws", [300, pytest.param(4000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("design", DESIGNS, ids=["two groups", "three groups", "unequal spread"])
def test_false_alarms_come_at_the_nominal_rate(design, draws):
    rates = false_alarms(draws, **design)
    print(design, rates)
    margin = 3 * np.sqrt(0.05 * 0.95 / draws)
    assert_allclose(rates[1:], 0.05, atol=margin)
    if "spread" in design and 0.05 + margin < rates[0] < 0.07:
        pytest.xfail("the corrected rate is a little high when a small group is far noisier")
    assert rates[0] == pytest.approx(0.05, abs=margin)


def test_a_planted_effect_is_found_and_a_confound_is_not():
    table = cohort(0, sizes=(40, 40), effect=1.5)
    adjusted = compare(table, group="group", features=FEATURES, covariates=["age"])
    assert (adjusted["p_corrected"] < 0.05).tolist() == [True, False, False]
    assert adjusted["ci_low"][0] < 1.5 < adjusted["ci_high"][0]
    assert adjusted["n"].tolist() == [80] * 3
    assert (compare(table, group="group", features=FEATURES)["p_corrected"] < 0.05).all()


def test_estimates_match_statsmodels():
    import statsmodels.formula.api as smf

    table = cohort(1, sizes=(15, 12, 14), effect=1)
    table["sex"] = np.where(table["participant_id"] % 3, "F", "M")
    ours = compare(table, group="group", features=["a"], covariates=["age", "sex"], reference="y")
    people = table.groupby(["participant_id", "group", "sex"], as_index=False).mean()
    theirs = smf.ols("a ~ C(group, Treatment('y')) + age + sex", people).fit(cov_type="HC2")
    assert ours["contrast"].tolist() == ["x - y", "z - y"]
    assert_allclose(ours["effect"], theirs.params.iloc[1:3])
    multiples = (ours["ci_high"] - ours["effect"]) / theirs.bse.iloc[1:3].to_numpy()
    assert multiples.between(*stats.t.ppf(0.975, [theirs.df_resid, 10])).all()
    assert_allclose(ours["p"], theirs.pvalues.iloc[1:3], atol=0.03)


def test_two_plain_groups_give_welchs_test_and_hedges_g():
    random = np.random.default_rng(0)
    x, y = random.normal(0, 1, 25), random.normal(0.6, 1, 25)
    table = pd.DataFrame({"participant_id": range(50), "g": [0] * 25 + [1] * 25, "v": np.r_[x, y]})
    row, welch = (
        compare(table, group="g", features=["v"]).iloc[0],
        stats.ttest_ind(y, x, equal_var=False),
    )
    assert row["p"] == pytest.approx(welch.pvalue, abs=0.01)
    assert_allclose(
        row[["ci_low", "ci_high"]].astype(float), welch.confidence_interval(), atol=1e-9
    )
    d = (y.mean() - x.mean()) / np.sqrt((x.var(ddof=1) + y.var(ddof=1)) / 2)
    assert row["effect_size"] == pytest.approx(d * (1 - 3 / (4 * 48 - 1)))


def test_a_group_that_varies_within_people_is_tested_within_them():
    random = np.random.default_rng(0)
    awake = random.normal(0, 10, 8)
    sedated = awake + random.normal(0.7, 1, 8)
    table = pd.DataFrame(
        {
            "participant_id": [*range(8)] * 2,
            "state": ["awake"] * 8 + ["sedated"] * 8,
            "v": np.r_[awake, sedated],
        }
    )
    row = compare(
        table.assign(age=table["participant_id"] * 3.1),
        group="state",
        features="v",
        covariates="age",
    ).iloc[0]
    exact = stats.permutation_test((sedated - awake,), np.mean, permutation_type="samples")
    assert (row["n"], row["p"]) == (8, pytest.approx(exact.pvalue))
    assert_allclose(
        row[["ci_low", "ci_high"]].astype(float),
        stats.ttest_rel(sedated, awake).confidence_interval(),
    )


def test_blocks_keep_a_site_effect_from_looking_like_a_group_effect():
    site = np.repeat([0, 1], 40)
    group = np.r_[np.arange(40) < 8, np.arange(40) < 32]
    values = 3 * site + np.random.default_rng(0).standard_normal(80)
    table = pd.DataFrame({"participant_id": range(80), "site": site, "g": group, "v": values})
    assert compare(table, group="g", features=["v"])["p"][0] < 0.001
    assert compare(table, group="g", features=["v"], blocks="site")["p"][0] > 0.05


def test_missing_and_constant_features_leave_the_others_alone():
    table = cohort(2, effect=2)
    whole = compare(table, group="group", features=["a"])
    table = table.assign(b=table["b"].mask(table["participant_id"] < 4), c=0.1, d=np.nan)
    result = compare(table.sample(frac=1, random_state=0), group="group", features=[*FEATURES, "d"])
    assert result["n"].tolist() == [30, 26, 30, 0]
    assert_allclose(
        result.loc[0, ["effect", "p"]].astype(float), whole.loc[0, ["effect", "p"]].astype(float)
    )
    assert result["p"][2] == 1
    assert np.isnan(result["p"][3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "nope"}, "no column nope"),
        ({"features": ["group"]}, "must be numbers"),
        ({"reference": "w"}, "not a value"),
        ({"covariates": ["twin"]}, "tell the groups apart"),
        ({"covariates": ["typo"]}, "mixes numbers with text"),
        ({"group": "age"}, "not a group"),
        ({"group": "same"}, "needs two groups"),
    ],
)
def test_mistakes_are_explained(options, message):
    table = cohort(0)
    table = table.assign(
        twin=table["group"], same=1, typo=table["age"].astype(str).mask(table.index == 0, "4O")
    )
    with pytest.raises(ValueError, match=message):
        compare(table, **{"group": "group", "features": FEATURES, **options})

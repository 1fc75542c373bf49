import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import neurokoop as nk

SLOW = np.arange(20) % 2
NOISE = np.random.default_rng(0).standard_normal((20, 200, 4))
SCANS = np.array(
    [
        lfilter([1], [1, -0.5 - 0.3 * slow], each, axis=0)
        for slow, each in zip(SLOW, NOISE, strict=True)
    ]
)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_valid_tag_types",
        "check_mixin_order",
    ],
)
def test_the_checks_that_need_no_table_of_numbers(check):
    getattr(estimator_checks, check)("DynamicsFeatures", nk.DynamicsFeatures(nk.DMD(rank=2), dt=1))


@pytest.mark.parametrize("pooling", ["partial", "none"])
def test_it_classifies_in_a_pipeline_and_treats_each_recording_alone(pooling):
    features = nk.DynamicsFeatures(nk.DMD(rank=4), pooling=pooling, dt=1)
    with pytest.raises(NotFittedError):
        features.transform(SCANS)
    pipeline = make_pipeline(features, StandardScaler(), LogisticRegression())
    assert cross_val_score(pipeline, SCANS, SLOW, cv=2).mean() > 0.9
    table = features.set_output(transform="pandas").fit_transform(SCANS)
    assert table["timescale_s"].groupby(SLOW).mean().tolist() == pytest.approx(
        -1 / np.log([0.5, 0.8]), rel=0.15
    )
    again = pickle.loads(pickle.dumps(features)).transform([nk.Recording(SCANS[3], 1)])
    assert_allclose(again, table.iloc[[3]])

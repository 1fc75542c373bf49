import numpy as np
import pytest
from numpy.testing import assert_allclose

from neurokoop.numerics.permutation import Contrast, shuffles


@pytest.mark.parametrize("groups", [2, 100])
def test_shuffling_the_design_is_shuffling_the_data(groups):
    random = np.random.default_rng(0)
    nuisance = np.c_[np.ones(100), random.standard_normal(100)]
    contrast = Contrast.of(np.arange(100.0) % groups, nuisance)
    y = contrast.without_nuisance(random.exponential(size=(100, 9)))
    order = shuffles(random.random((7, 100)), np.arange(100) % 3)
    assert_allclose(contrast.shuffled_statistic(y, order), contrast.statistic(y[order]), atol=1e-10)

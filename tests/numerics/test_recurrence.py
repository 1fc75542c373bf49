import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import STEP, assert_same_values
from numpy.testing import assert_allclose

from neurokoop.numerics.blocks import block_form, block_matrix
from neurokoop.numerics.recurrence import companion, spectral_radius


@pytest.mark.parametrize("gain", [0.3, 0.6])
def test_power_iteration_finds_the_largest_root(gain):
    operators = np.random.default_rng(0).normal(0, gain / np.sqrt(60), (6, 60, 60))
    exact = np.abs(np.linalg.eigvals(companion(operators))).max()
    assert spectral_radius(operators) == pytest.approx(exact, abs=2e-3)


@given(seed=st.integers(0, 1000), size=st.integers(1, 7))
def test_block_form_is_exact_given_the_right_number_of_real_eigenvalues(seed, size):
    matrix = np.random.default_rng(seed).standard_normal((size, size))
    real = int((np.linalg.eigvals(matrix).imag == 0).sum())
    basis, values = block_form(matrix, real)
    assert_allclose(basis @ block_matrix(values, real) @ np.linalg.inv(basis), matrix, atol=1e-8)


def test_block_form_joins_the_closest_and_splits_the_slowest():
    _, values = block_form(np.diag([0.9, 0.2, 0.88, 0.5]), real=2)
    assert_same_values(values, [0.2, 0.5, 0.89], 1e-12)
    _, values = block_form(STEP, real=2)
    assert_same_values(values, [0.97 * np.cos(0.3)] * 2 + [0.9 * np.exp(0.9j)], 1e-12)


def test_the_radius_of_a_large_diagonal_recurrence_is_that_of_its_worst_polynomial():
    weights = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 150))
    expected = max(np.abs(np.roots([1, *-each])).max() for each in weights.T)
    assert spectral_radius(weights[:, :, None] * np.eye(150)) == pytest.approx(expected)

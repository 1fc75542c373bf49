import numpy as np
import pytest
from numpy.testing import assert_allclose

from neurokoop.numerics.basis import principal_axes


def graded(count, dimension, singular):
    random = np.random.default_rng(0)
    left, right = (
        np.linalg.qr(random.standard_normal((n, len(singular))))[0] for n in (count, dimension)
    )
    return left * singular @ right.T, right


@pytest.mark.parametrize("shape", [(500, 30), (30, 500), (900, 200)])
def test_an_explicit_rank_reaches_below_the_gram_matrix_and_none_stops_there(shape):
    singular = 10.0 ** -np.arange(0, 13, 2.0)
    matrix, right = graded(*shape, singular)

    def axes(rank):
        return principal_axes(lambda: np.array_split(matrix, 3), shape, rank, center=False)

    deep = axes(7)
    assert_allclose(np.sqrt(deep.variances * shape[0]), singular, rtol=1e-3)
    assert_allclose(np.abs(deep.vectors.T @ right), np.eye(7), atol=1e-3)
    assert_allclose(np.abs(axes(2).vectors.T @ right[:, :2]), np.eye(2), atol=1e-9)
    assert len(axes(None)) == 4
    assert len(axes(12)) == 7

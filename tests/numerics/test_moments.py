import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from neurokoop.numerics.moments import lagged_moments


@given(
    length=st.integers(2, 7), dimension=st.integers(1, 4), kept=st.floats(0.05, 1), data=st.data()
)
def test_structured_moments_equal_those_of_the_design_matrix(length, dimension, kept, data):
    leading = data.draw(st.integers(1, length))
    random = np.random.default_rng(0)
    blocks = []
    for count in (length, 40, 3000):
        starts = np.flatnonzero(random.random(count - length + 1) < kept)
        if len(starts):
            blocks.append((random.normal(1, 1, (count, dimension)), starts))
    design = np.array([samples[at : at + length] for samples, starts in blocks for at in starts])
    moments = lagged_moments(blocks, length, leading, dimension)
    assert moments.count == len(design)
    assert_allclose(moments.means, design.mean(axis=0), atol=1e-12)
    expected = np.einsum("wia,wjb->iajb", design[:, :leading], design) / len(design)
    assert_allclose(moments.products, expected, atol=1e-12)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal

from neurokoop.numerics.filters import zero_phase


@pytest.mark.parametrize(
    ("low", "high", "kind"),
    [(0.016, 0.16, "bandpass"), (None, 0.3, "lowpass"), (1e-3, None, "highpass")],
)
@given(count=st.integers(16, 5000), channels=st.integers(1, 5))
def test_blocks_give_scipys_zero_phase_filter(low, high, kind, count, channels):
    values = np.random.default_rng(count).normal(3, 1, (count, channels))
    sections = signal.butter(2, np.squeeze([e for e in (low, high) if e]), kind, fs=1, output="sos")
    filtered = zero_phase(low, high, (), 1.0).apply(
        count, channels, lambda out: np.copyto(out, values)
    )
    assert_allclose(filtered, signal.sosfiltfilt(sections, values, axis=0), atol=1e-9)

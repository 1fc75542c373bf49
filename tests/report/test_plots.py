"""Each plot draws the numbers that it was given."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from known import DT, noisy
from numpy.testing import assert_allclose

import neurokoop as nk

RECORDING = nk.Recording(noisy()[:, :3], DT)
MODEL = nk.MoriZwanzig(memory=4, rank=2, shrink=0).fit(RECORDING)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_kernel_plots():
    kernel = nk.memory_kernel(MODEL, RECORDING, draws=5)
    for source in (kernel, MODEL):
        assert_allclose(nk.plot.memory_kernel(source).lines[0].get_ydata(), kernel["norm"][1:])
    largest = np.abs(np.linalg.eigvals(MODEL.operators[1:])).max(axis=1)
    assert_allclose(nk.plot.kernel_eigenvalues(kernel).lines[0].get_ydata(), largest)
    table = MODEL.fluctuation_dissipation(RECORDING)
    assert_allclose(nk.plot.fluctuation_dissipation(table).lines[2].get_ydata(), table["mismatch"])


def test_plots_against_time():
    labels = [each.get_text() for each in nk.plot.memory_parts(MODEL, RECORDING).get_yticklabels()]
    assert labels == ["data", "Markov", "memory", "fluctuating", "unresolved"]
    drawn = nk.plot.forcing(MODEL, RECORDING).lines[0].get_ydata()
    assert_allclose(drawn, np.hypot(*MODEL.forcing(RECORDING).T))
    interval = nk.forecast_interval(MODEL, RECORDING, 5)
    line = nk.plot.forecast(interval, RECORDING, channel=1).lines[1]
    assert_allclose(line.get_xydata()[-1], [404 * DT, interval.forecast[-1, 1]])

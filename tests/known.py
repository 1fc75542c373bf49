"""Series whose dynamics are known exactly, made without neurokoop."""

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import linear_sum_assignment

DT = 0.1
EIGENVALUES = np.array([0.97 * np.exp(0.3j), 0.9 * np.exp(0.9j)])
BOTH = np.concatenate([EIGENVALUES, EIGENVALUES.conj()])
STEP = block_diag(*[[[e.real, -e.imag], [e.imag, e.real]] for e in EIGENVALUES])


def states(length, seed=0, noise=0.0, step=STEP):
    random = np.random.default_rng(seed)
    path = np.empty((length, len(step)))
    path[0] = random.standard_normal(len(step))
    for t in range(1, length):
        path[t] = step @ path[t - 1] + noise * random.standard_normal(len(step))
    return path


def mixed(path, channels=4):
    return path @ np.random.default_rng(100).standard_normal((path.shape[1], channels))


def noisy(length=400, seed=0, channels=4):
    return mixed(states(length, seed, noise=0.3), channels)


def assert_same_values(found, expected, atol):
    """Equal as sets of complex numbers."""
    assert len(found) == len(expected)
    distance = np.abs(np.subtract.outer(found, expected))
    assert distance[linear_sum_assignment(distance)].max() < atol


def strong(spectrum):
    """The eigenvalues that carry any of the data."""
    return spectrum.eigenvalues[spectrum.power > 1e-9 * spectrum.power.max()]

"""NLSA by datafold's diffusion maps, in its own environment: prints its seconds."""

import sys
import time

import numpy as np
from datafold.dynfold import DiffusionMaps
from datafold.pcfold import GaussianKernel
from numpy.lib.stride_tricks import sliding_window_view

path, delays, functions = sys.argv[1], *map(int, sys.argv[2:])
x = np.load(path)


def fit():
    windows = sliding_window_view(x, delays, axis=0).reshape(len(x) - delays + 1, -1)
    # The dense kernel: in this many dimensions datafold's sparse one is several times slower.
    kernel = GaussianKernel(epsilon=windows.var(axis=0).sum() / 4)
    phi = DiffusionMaps(kernel, n_eigenpairs=functions + 1).fit(windows).eigenvectors_[:, 1:]
    return np.linalg.eigvals(np.linalg.lstsq(phi[:-1], phi[1:], rcond=None)[0])


start = time.perf_counter()
fit()
print(time.perf_counter() - start)

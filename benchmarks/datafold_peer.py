"""NLSA by datafold's diffusion maps, in its own environment: prints seconds and peak megabytes."""

import sys
import time
import tracemalloc

import numpy as np
from datafold.dynfold import DiffusionMaps
from datafold.pcfold import GaussianKernel, PCManifold
from numpy.lib.stride_tricks import sliding_window_view

path, delays, functions, neighbors = sys.argv[1], *map(int, sys.argv[2:])
x = np.load(path)


def fit():
    windows = sliding_window_view(x, delays, axis=0).reshape(len(x) - delays + 1, -1)
    points = PCManifold(windows)
    # datafold's own way to a bandwidth and a sparse kernel.
    cut_off, epsilon = points.optimize_parameters(k=neighbors, random_state=0)
    kernel = GaussianKernel(epsilon, distance={"cut_off": cut_off})
    phi = DiffusionMaps(kernel, n_eigenpairs=functions + 1).fit(windows).eigenvectors_[:, 1:]
    return np.linalg.eigvals(np.linalg.lstsq(phi[:-1], phi[1:], rcond=None)[0])


start = time.perf_counter()
fit()
seconds = time.perf_counter() - start
tracemalloc.start()
fit()
print(seconds, tracemalloc.get_traced_memory()[1] / 1e6)

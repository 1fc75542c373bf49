"""Nonlinear Laplacian spectral analysis."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ...data.layout import Layout
from ...data.recording import Recording
from ...data.windows import Windows
from ...numerics.arrays import Floats, Ints
from ...numerics.basis import kernel_eigenvectors
from ...numerics.least_squares import flat_windows
from ...numerics.memory import require_memory
from ...numerics.neighbors import markov_kernel
from ...settings import Count
from ..base import require_shapes
from ..coordinates import Cloud
from .lifted import LiftedModel, OneStepEstimator
from .snapshots import Reduced, reduced_from

_FEWEST_WINDOWS = 16
_NEIGHBORS_SHARE, _FEWEST_NEIGHBORS = 0.04, 8
_BASIS_PER_MODE, _SMALLEST_BASIS = 3, 30
# Enough to part modes of one frequency by their smoothness, and too little to move any.
_DAMPING = 1e-3
_DISCONNECTED = 1 - 1e-9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NlsaModel(LiftedModel):
    landmarks: Floats
    """Windows of the training data, less ``offset`` and over ``scale``."""
    scale: Floats

    def _count_features(self, window: int) -> int:
        count = len(self.landmarks)
        require_shapes((self.landmarks, (count, window)), (self.scale, (window,)))
        if not self.estimator.neighbors < count:
            raise ValueError(f"the model's neighbors and its {count} landmarks do not fit together")
        return count

    def _features(self, windows: Floats) -> Any:
        return markov_kernel(windows / self.scale, self.landmarks, self.estimator.neighbors)


class NLSA(OneStepEstimator):
    """Oscillations as smooth functions on the shape that windows of the data trace out.

    A kernel between windows gives a basis of smooth functions. The modes are the eigenfunctions
    of the one-sample shift in that basis that have the least Dirichlet energy.
    """

    name = "nlsa"
    positional = ("delays", "modes", "neighbors")
    fitted = NlsaModel
    center: ClassVar[bool] = True

    delays: Count
    """How many samples make one state: 1 or more."""
    modes: Count = 20
    """How many eigenvalues to keep, 1 or more; an oscillation takes two."""
    neighbors: Annotated[int, Field(strict=True, ge=2)] | None = None
    """How many landmarks the kernel joins each window to: 2 or more. By default 4% of them."""
    landmarks: Annotated[int, Field(strict=True, ge=_FEWEST_WINDOWS)] = 2048
    """The most windows that the others are compared with: 16 or more."""

    @property
    def history_length(self) -> int:
        return self.delays

    def _fit(self, recordings: list[Recording], layout: Layout) -> LiftedModel:
        from scipy.sparse import vstack

        pairs = self._usable_windows(recordings, layout, self.delays + 1)
        needed = max(_FEWEST_WINDOWS, self.modes + 2, (self.neighbors or 0) + 1)
        self._require_windows(pairs, needed, "lower modes or neighbors, or give more data")
        states, firsts = _states_of(pairs)
        count = min(self.landmarks, len(states))
        neighbors = self.neighbors or max(round(_NEIGHBORS_SHARE * count), _FEWEST_NEIGHBORS)
        if max(neighbors, self.modes + 1) >= count:
            raise ValueError(f"landmarks={count} must be more than neighbors and modes: raise it")
        basis = min(max(_BASIS_PER_MODE * self.modes, _SMALLEST_BASIS), count - 2)
        require_memory(
            3.0 * len(states) * (neighbors + basis) + 3.0 * count * self.delays * layout.n_live,
            f"a kernel on {len(states)} windows",
            "use fewer neighbors or delays, or a shorter recording",
        )

        cloud = Cloud(states.sample_windows(self.delays), center=True, equalize=False)
        sizes = cloud.sizes if cloud.mixed_units else np.full(layout.n_live, cloud.sizes.max())
        scale = np.tile(sizes, self.delays)

        def points(windows: Windows) -> Iterator[Floats]:
            return (
                each / scale for each in flat_windows(windows.blocks(cloud.offset), self.delays)
            )

        # At random, since an even stride could fall in step with a rhythm.
        chosen = np.sort(np.random.default_rng(0).permutation(len(states))[:count])
        landmarks = np.concatenate(list(points(states.take(chosen))))
        kernel = vstack([markov_kernel(each, landmarks, neighbors) for each in points(states)])
        strengths, extension = kernel_eigenvectors(kernel, basis)
        if not len(strengths):
            raise ValueError("the windows are all alike to the kernel: use fewer neighbors")
        if strengths[0] > _DISCONNECTED:
            warnings.warn(
                f"with neighbors={neighbors} the kernel leaves the windows in separate pieces, "
                "whose modes mean little: use more neighbors",
                stacklevel=3,
            )

        functions = kernel @ extension
        newest = np.concatenate(list(states.shifted(self.delays - 1).first_samples(cloud.offset)))
        triple = functions[firsts], functions[firsts + 1], newest[firsts]
        reduced = reduced_from(iter([triple]), extension, center=True)
        smoothest = _smoothest_modes(reduced, 1 / strengths - 1, self.modes)
        settled = self.replace(neighbors=neighbors)
        return settled._model(layout, reduced.along(smoothest), landmarks=landmarks, scale=scale)


def _states_of(pairs: Windows) -> tuple[Windows, Ints]:
    """Both states of every pair, once each; and the number of the first of each pair."""
    parts, firsts, count = [], [], 0
    for recording, starts in pairs.parts:
        parts.append((recording, both := starts.lengthened(1)))
        firsts.append(count + np.searchsorted(both.numbers(), starts.numbers()))
        count += len(both)
    return replace(pairs, length=pairs.length - 1, parts=tuple(parts)), np.concatenate(firsts)


def _smoothest_modes(reduced: Reduced, energies: Floats, count: int) -> Floats:
    """Orthonormal columns that span the eigenfunctions of least Dirichlet energy."""
    damping = np.exp(-_DAMPING * np.minimum(energies / (np.median(energies) or 1), 100))
    values, vectors = np.linalg.eig(damping[:, None] * reduced.regressed()[0].T)
    columns: list[Floats] = []
    for mode in np.argsort(energies @ np.abs(vectors) ** 2, kind="stable"):
        if values[mode].imag >= 0 and len(columns) < count:
            columns += [vectors[:, mode].real, *[vectors[:, mode].imag] * bool(values[mode].imag)]
    return np.linalg.qr(np.column_stack(columns))[0]

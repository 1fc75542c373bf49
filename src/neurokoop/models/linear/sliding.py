"""One linear estimator on many windows of a recording, from moments that they share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...data.windows import Windows
from ...numerics.arrays import Floats, Ints, column_sums, less_row, split_by
from ...numerics.memory import require_memory
from ...numerics.moments import Moments
from ...numerics.recurrence import companion, term_sizes
from ...numerics.sliding import sliding_moments
from ...numerics.threads import in_threads
from ..window_fits import WindowFits

if TYPE_CHECKING:
    from .estimator import LinearEstimator

_VALUES_PER_BATCH, _MOST_PER_BATCH = 2**20, 128
_VALUES_PER_THREAD = 2**16


def sliding_fits(
    estimator: "LinearEstimator", windows: Windows, firsts: Ints, span: int
) -> Iterator[tuple[Ints, WindowFits]]:
    """Fits to the ``span`` samples from each of ``firsts``, in the whole recording's components."""
    ((recording, _),), starts, length = windows.parts, windows.starts, windows.length
    cloud = estimator.cloud(windows, bool(estimator.equalize))
    coordinates = estimator.coordinates(cloud, most=span - length + 1 - estimator.center)
    size, readout = coordinates.size, coordinates.decode(np.eye(coordinates.size))
    spans = firsts[:, None] + [0, span - length + 1]
    counts = np.diff(np.searchsorted(starts, spans))[:, 0]
    needed = estimator.windows_needed(size, estimator.shrink)
    if needed > span - length + 1:
        raise ValueError(
            f"{estimator!r} needs {needed} usable windows of {length} samples and one window of "
            f"the track has {span - length + 1}: lengthen window_s, or lower the rank"
        )
    require_memory(6.0 * (length * size) ** 2, f"tracking {estimator!r}", "lower the rank")
    numbers = np.flatnonzero(counts >= needed)
    hop = int(np.median(np.diff(firsts))) if len(firsts) > 1 else 1
    largest = max((length * size) ** 2, hop * recording.n_channels // 4)
    step = np.clip(_VALUES_PER_BATCH // largest, 1, _MOST_PER_BATCH) * hop
    columns = windows.layout.live_columns_in(recording)
    for batch in split_by(numbers, firsts[numbers] // step):
        rows = slice(firsts[batch[0]], firsts[batch[-1]] + span)
        samples = less_row(recording.stored(rows)[:, columns], cloud.offset)
        samples[~recording.valid[rows]] = 0
        own = starts[slice(*np.searchsorted(starts, [rows.start, rows.stop - length + 1]))]
        own, local = own - rows.start, spans[batch] - rows.start
        moments = sliding_moments(coordinates.encode(samples), own, local, length)
        sizes = _sizes(samples[own + length - 1], np.searchsorted(own, local))
        yield batch, _fits(estimator, *moments, readout @ readout.T, *sizes)


def _fits(
    estimator: "LinearEstimator",
    counts: Ints,
    means: Floats,
    products: Floats,
    metric: Floats,
    squares: Floats,
    variance: Floats,
) -> WindowFits:
    count, length, size = means.shape
    leading = products[:, : estimator.regressors]
    operators = np.array(
        [
            estimator.operators_from(Moments(*each))
            for each in zip(counts, means, leading, strict=True)
        ]
    )
    flat, products = means.reshape(count, -1, 1), products.reshape(count, length * size, -1)
    covariance = products - flat * flat.mT
    products = covariance if estimator.center else products
    # The force is this combination of a window's samples.
    combination = np.zeros((count, size, length, size))
    combination[:, :, -1] = np.eye(size)
    combination[:, :, -1 - operators.shape[1] : -1] = -operators[:, ::-1].transpose(0, 2, 1, 3)
    weights = combination.reshape(count, size, -1)
    force, newest = weights @ products @ weights.mT, slice(-size, None)
    total = variance if estimator.center else squares
    left_out = np.maximum(total - (products[:, newest, newest] * metric).sum(axis=(1, 2)), 0)
    steps = np.array([companion(each[: estimator.regressors]) for each in operators])
    groups = np.array_split(steps, min(count, -(-steps.size // _VALUES_PER_THREAD)))
    return WindowFits(
        operators,
        force,
        metric,
        np.concatenate(list(in_threads(np.linalg.eigvals, groups)), dtype=complex),
        term_sizes(operators, covariance[:, newest, newest], metric),
        (force * metric).sum(axis=(1, 2)) + left_out,
        variance,
    )


def _sizes(samples: Floats, spans: Ints) -> tuple[Floats, Floats]:
    """The mean square and the variance, summed over channels, of each span of rows."""
    cuts = np.unique(spans)
    pieces = np.split(samples, cuts)[1:-1]
    sums, squared = zip(*((column_sums(each), np.vdot(each, each)) for each in pieces), strict=True)
    weights = ((spans[:, :1] <= cuts[:-1]) & (cuts[:-1] < spans[:, 1:])) / np.diff(spans)
    squares, means = weights @ squared, weights @ sums
    variances = squares - (means**2).sum(axis=1)
    return squares, np.where(variances > 1e-13 * squares, variances, 0)

"""Linear recurrences ``z(t + 1) = intercept + sum_k operators[k] @ z(t - k)``."""

from collections.abc import Callable

import numpy as np

from .arrays import Bools, Complexes, Floats

_LARGEST_EXACT_RADIUS = 300
_POWER_STEPS, _POWER_ROUNDS = 32, 32


def roll(
    operators: Floats,
    intercept: Floats | float,
    history: Floats,
    horizon: int,
    after_step: Callable[[Floats], Floats] | None = None,
) -> Floats:
    """Continue ``history`` ``(batch, order, dimension)`` for ``horizon`` steps.

    ``intercept`` may differ by batch and step, and so carry inputs or noise. ``after_step`` remakes
    each new state. An unstable recurrence may overflow; callers check the result.
    """
    order, dimension, _ = operators.shape
    stacked = operators[::-1].transpose(0, 2, 1).reshape(order * dimension, dimension)
    path = np.empty((len(history), order + horizon, dimension))
    path[:, :order], path[:, order:] = history, intercept
    flat = path.reshape(len(history), (order + horizon) * dimension)
    with np.errstate(over="ignore", invalid="ignore"):
        for step in range(horizon):
            path[:, order + step] += (
                flat[:, step * dimension : (step + order) * dimension] @ stacked
            )
            if after_step:
                path[:, order + step] = after_step(path[:, order + step])
    return path[:, order:]


def roll_each(weights: Floats, intercept: Floats, history: Floats, horizon: int) -> Floats:
    """``roll`` for diagonal operators, whose diagonals are ``weights``."""
    order = len(weights)
    path = np.empty((order + horizon, len(history), history.shape[2]))
    path[:order], oldest_first = history.transpose(1, 0, 2), np.ascontiguousarray(weights[::-1])
    for step in range(horizon):
        np.einsum("kwc,kc->wc", path[step : step + order], oldest_first, out=path[order + step])
        path[order + step] += intercept
    return path[order:].transpose(1, 0, 2)


def companion(operators: Floats) -> Floats:
    """The one-step matrix of the stacked state, oldest sample first."""
    order, dimension, _ = operators.shape
    matrix = np.eye(order * dimension, k=dimension)
    matrix[-dimension:] = np.hstack(list(operators[::-1]))
    return matrix


def without_trailing_zeros(operators: Floats) -> Floats:
    """Drop the oldest lags while they are zero: they would add only roots at the origin."""
    used = np.flatnonzero(operators.any(axis=(1, 2)))
    return operators[: used.max(initial=0) + 1]


def spectral_radius(operators: Floats) -> float:
    """The largest modulus of a root: exact when small or diagonal, else to about 1e-3."""
    operators = without_trailing_zeros(operators)
    order, dimension, _ = operators.shape
    if order * dimension <= _LARGEST_EXACT_RADIUS:
        return float(np.abs(np.linalg.eigvals(companion(operators))).max())
    diagonals = operators.diagonal(axis1=1, axis2=2)
    if np.count_nonzero(diagonals) == np.count_nonzero(operators):
        separate = [companion(each[:, None, None]) for each in diagonals.T]
        return float(np.abs(np.linalg.eigvals(separate)).max())
    steps = max(_POWER_STEPS, order)
    state = np.random.default_rng(0).standard_normal((1, order, dimension))
    growth = []
    for _ in range(_POWER_ROUNDS):
        state = roll(operators, 0.0, state, steps)[:, -order:]
        size = np.abs(state).max()
        if not 0 < size < np.inf:
            return 0.0 if size == 0 else np.inf
        state = state / size
        growth.append(np.log(size) / steps)
    return float(np.exp(np.mean(growth[_POWER_ROUNDS // 2 :])))


def eigenmodes(
    matrix: Floats, covariance: Floats, readout: Floats
) -> tuple[Complexes, Complexes, Floats]:
    """Eigenvalues, their patterns ``(channel, mode)`` and the variance that each carries.

    ``covariance`` is that of the state in the data, and ``readout`` ``(dimension, channel)``
    maps the state's last coordinates to channels. Both members of a conjugate pair get the
    variance of their sum.
    """
    values, left, right = eigenvectors(matrix, covariance)
    newest = right[-len(readout) :]
    power = mode_power(left, newest, readout @ readout.T, covariance, values.imag == 0)
    # As one real product, with real and imaginary parts side by side.
    return values, (readout.T @ np.ascontiguousarray(newest).view(float)).view(complex), power


def eigenvectors(matrix: Floats, covariance: Floats) -> tuple[Complexes, Complexes, Complexes]:
    """Eigenvalues, left eigenvectors as rows, and right ones as the columns of its inverse."""
    # In units of each coordinate's spread, so that mixed units cost no precision.
    spread = np.sqrt(np.abs(covariance.diagonal()))
    spread = np.where(spread > 0, spread, spread.max() or 1.0)
    values, right = np.linalg.eig(matrix * spread / spread[:, None])
    values, right = values.astype(complex), right.astype(complex)
    try:
        left = np.linalg.inv(right)
    except np.linalg.LinAlgError:
        left = np.full_like(right, np.inf)
    if not np.abs(left).max() < 1e14:
        left = np.linalg.pinv(right)
    return values, np.divide(left, spread), right * spread[:, None]


def mode_power(
    left: Complexes, right: Complexes, metric: Floats, covariance: Floats, real: Bools
) -> Floats:
    """``metric`` gives the squared length in channels of each column of ``right``."""
    weighted, seen = left @ covariance, metric @ right
    power = np.vecdot(left, weighted).real * np.vecdot(right.T, seen.T).real
    # |v a + conj(v a)|^2 = 2 |v|^2 |a|^2 + 2 Re(v.v a^2)
    unbalanced = (np.einsum("ms,ms->m", weighted, left) * np.einsum("sm,sm->m", seen, right)).real
    return np.maximum(np.where(real, power, 2 * (power + unbalanced)), 0)


def term_sizes(operators: Floats, covariance: Floats, metric: Floats) -> Floats:
    """The root mean square of ``operators[..., k] @ z`` for each ``k``, where ``z`` has that
    ``covariance`` and a squared length of ``z @ metric @ z``."""
    squares = (metric @ operators * (operators @ covariance[..., None, :, :])).sum(axis=(-2, -1))
    return np.sqrt(np.maximum(squares, 0))

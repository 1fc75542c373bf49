"""The linear model that training starts from: principal components, and DMD or VAR on them."""

from dataclasses import dataclass, field

import numpy as np

from ..models.linear.var import VAR
from ..numerics.arrays import Floats, unit_if_zero, windows_at
from ..numerics.blocks import block_form, block_matrix
from ..numerics.recurrence import roll
from .network import Network
from .series import Series

_SAMPLED_WINDOWS = 20_000
_FARTHEST_FIXED_POINT = 100.0
_LONGEST_HORIZON = 50
# A rollout teaches little once this share of the state is lost to the linear forecast.
_PREDICTABLE = 0.25
_STEP_SCALES = (1e-7, 0.2)
_SPARE_DECAY = 0.99
_FINEST_MEMORY = 1e-8


@dataclass(frozen=True)
class LinearStart:
    """``z = encoder @ inputs + shift`` and ``targets = decoder @ (z - shift) + centre``.

    Coordinates beyond the data's own rank are spare: zero here, and left to the hidden layers.
    """

    encoder: Floats
    shift: Floats
    decoder: Floats
    centre: Floats
    fixed: dict[str, Floats] = field(default_factory=dict)
    """The weights of the dynamics that training does not change."""
    horizon: int = 0
    """How far ahead is worth training on."""

    @property
    def spare(self) -> np.ndarray:
        return np.abs(self.encoder).sum(axis=1) == 0


def linear_start(series: Series, network: Network) -> LinearStart:
    latent, (inputs, targets) = network.latent, (series.inputs.values, series.targets.values)
    rank = min(latent, inputs.shape[1])
    rows = series.inputs.windows(1)
    components = np.eye(latent, inputs.shape[1])
    centre = targets[rows].mean(axis=0)
    decoder = np.zeros((targets.shape[1], latent))
    decoder[:, :rank] = targets[rows].T @ inputs[rows, :rank] / len(rows)
    if network.dynamics == "none":
        return LinearStart(components, np.zeros(latent), decoder, centre)

    order = network.memory + 1
    states = series.inputs.replace(values=inputs[:, :rank])
    linear = VAR(lags=order, rank="channels", shrink="auto" if network.memory else 0).fit(states)
    kernel = np.zeros((order, latent, latent))
    kernel[:, :rank, :rank] = linear.operators
    intercept = np.zeros(latent)
    intercept[:rank] = linear.intercept + linear.offset - linear.operators.sum(0) @ linear.offset
    errors = _forecast_errors(series, kernel[:, :rank, :rank], intercept[:rank])
    # Weak components are often the least predictable, and matter the least.
    errors = np.average(errors, axis=1, weights=(decoder[:, :rank] ** 2).sum(axis=0))

    starts = states.windows(order)
    history = windows_at(inputs[:, :rank], starts[:: -(-len(starts) // _SAMPLED_WINDOWS)], order)
    history = np.pad(history, [(0, 0), (0, 0), (0, latent - rank)])
    markov, drift = _markov_part(history, np.hstack(list(kernel[::-1])), intercept)
    markov[rank:, rank:] = _SPARE_DECAY * np.eye(latent - rank)

    fixed = {"step_scale": np.clip(2 * np.sqrt(errors[:1]), *_STEP_SCALES).reshape(())}
    basis = np.eye(latent)
    if network.dynamics == "spectral":
        basis, eigenvalues = block_form(markov, network.real)
        basis = _unit_blocks(basis, network)
        fixed |= _spectral_weights(eigenvalues, network.real)
        operator = block_matrix(eigenvalues, network.real)
    else:
        fixed["operator"] = operator = markov
    inverse = np.linalg.inv(basis)
    shift = np.zeros(latent)
    if network.dynamics == "network":
        fixed["intercept"] = intercept[:, None]
    else:
        shift = -_fixed_point(operator, inverse @ drift)
    if network.memory:
        kernel = inverse @ kernel @ basis
        intercept = inverse @ intercept + shift - kernel.sum(axis=0) @ shift
        kernel[0] -= operator
        fixed |= {"kernel": np.hstack(list(kernel[::-1])), "intercept": intercept[:, None]}
        fixed |= _unresolved(history @ inverse.T + shift)
    horizon = max(int((np.maximum.accumulate(errors) < _PREDICTABLE).sum()), 1)
    return LinearStart(inverse @ components, shift, decoder @ basis, centre, fixed, horizon)


def _forecast_errors(series: Series, kernel: Floats, intercept: Floats) -> Floats:
    """The linear model's mean squared error in its whitened states: ``(steps ahead, state)``."""
    order, rank = kernel.shape[:2]
    enough = 0.42 * len(series.inputs.window_spans(order + 1))
    for horizon in range(_LONGEST_HORIZON, 0, -1):
        if len(starts := series.inputs.windows(order + horizon)) >= enough:
            break
    starts = starts[:: -(-len(starts) // 2000)]
    windows = windows_at(series.inputs.values[:, :rank], starts, order + horizon)
    with np.errstate(over="ignore", invalid="ignore"):
        misses = roll(kernel, intercept, windows[:, :order], horizon) - windows[:, order:]
        return (misses**2).mean(axis=0)


def _markov_part(history: Floats, kernel: Floats, intercept: Floats) -> tuple[Floats, Floats]:
    """The recurrence, with the past replaced by its best guess from the present."""
    if history.shape[1] == 1:
        return kernel.copy(), intercept
    present = np.column_stack([history[:, -1], np.ones(len(history))])
    predicted = history.reshape(len(history), -1) @ kernel.T + intercept
    solved = np.linalg.lstsq(present, predicted)[0]
    return solved[:-1].T.copy(), solved[-1]


def _unit_blocks(basis: Floats, network: Network) -> Floats:
    """Scale each block so that whitened states give its coordinates a variance of 1."""
    variances = (np.linalg.inv(basis) ** 2).sum(axis=1)
    block = network.block_of
    return basis * np.sqrt(np.bincount(block, variances) / np.bincount(block))[block]


def _spectral_weights(eigenvalues: np.ndarray, real: int) -> dict[str, Floats]:
    growth = np.log(np.maximum(np.abs(eigenvalues), 1e-12))
    angle = np.where(np.arange(len(eigenvalues)) < real, 0, np.angle(eigenvalues))
    return {
        "exponents": np.stack([growth, angle], axis=1)[:, :, None],
        "signs": np.where(eigenvalues[:real].real < 0, -1.0, 1.0)[:, None],
    }


def _fixed_point(operator: Floats, drift: Floats) -> Floats:
    """Where the latent origin belongs; but not along an axis so neutral that it lies far away."""
    left, strengths, right = np.linalg.svd(np.eye(len(operator)) - operator)
    pulls = left.T @ drift
    near = np.abs(pulls) < _FARTHEST_FIXED_POINT * strengths
    near &= strengths > 1e-10
    return right.T @ (near * pulls / unit_if_zero(strengths))


def _unresolved(history: Floats) -> dict[str, Floats]:
    """The whitened part of the past that is uncorrelated with the present."""
    count, _, latent = history.shape
    stacked = history.reshape(count, -1)
    mean = stacked.mean(axis=0)
    past, present = np.split(stacked - mean, [-latent], axis=1)
    guess = np.linalg.lstsq(present, past)[0]
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((past - present @ guess).T)))
    whitening = axes / np.sqrt(np.abs(variances) + _FINEST_MEMORY)
    matrix = (np.vstack([np.eye(past.shape[1]), -guess]) @ whitening).T
    return {"unresolved": matrix, "unresolved_shift": -(matrix @ mean)[:, None]}

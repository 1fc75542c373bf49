"""A memory kernel, order by order, against what a process without memory would show."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..data.recording import Recording
from ..numerics.arrays import Complexes, Floats, unit_if_zero
from ..progress import tracked
from ..settings import checked_count
from .uncertainty import surrogates

LEADING = 3
_USUAL = 0.95
_VALUES_PER_BATCH = 2**22


def memory_kernel(
    model: Any, recording: Recording, *, draws: int = 99, seed: int = 0
) -> pd.DataFrame:
    """The operators of a Mori-Zwanzig model, beside a memoryless null.

    ``recording`` is what the model was fitted to. The null is the Markov model of its resolved
    state, driven by shuffled residuals; the memory is fitted to each of ``draws`` simulations.
    A filter leaves memory too, and this null has been through none.

    Returns
    -------
    A row per ``lag`` from 0. ``norm`` is the size of that term in the data against the Markov
    term's; ``norm_null`` is its mean under the null, and ``norm_null_high`` what 95% of draws stay
    under. ``p`` tests it, and ``p_corrected`` does so over all lags. ``eigenvalue_1`` to
    ``eigenvalue_3`` are the operator's largest, as complex numbers, and 95% of draws have no
    larger modulus than ``eigenvalue_null_high``.
    """
    if not getattr(model, "memory", 0):
        raise ValueError(
            f"{model!r} has no memory kernel: fit MoriZwanzig with memory of 1 or more"
        )
    draws = checked_count("draws", draws)
    # Components found anew in each draw would take in unresolved noise, which acts as memory.
    estimator, recording = model.of_resolved_state(recording)
    batch = max(_VALUES_PER_BATCH // (len(recording) * recording.n_channels), 1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        # Shrinkage that suits a long memory would rob the null of its Markov dynamics.
        markov = estimator.replace(memory=0, shrink="auto").fit(recording)
        simulated = (
            each
            for begin in range(0, draws, batch)
            for each in surrogates(
                markov, recording, min(batch, draws - begin), block=1, seed=seed * draws + begin
            )
        )
        nulls = [_kernel(estimator.fit(each)) for each in tracked("Simulating", simulated, draws)]
        norms, eigenvalues = _kernel(estimator.fit(recording))
    null_norms = np.array([each for each, _ in nulls])
    null_moduli = np.abs([each[:, 0] for _, each in nulls])
    everyone = np.vstack([norms, null_norms])
    excess = ((everyone - everyone.mean(axis=0)) / unit_if_zero(everyone.std(axis=0)))[:, 1:]
    largest = excess.max(axis=1, keepdims=True)
    return pd.DataFrame(
        {
            "lag": np.arange(len(norms)),
            "norm": norms,
            "norm_null": null_norms.mean(axis=0),
            "norm_null_high": np.quantile(null_norms, _USUAL, axis=0),
            "p": np.append(np.nan, (excess >= excess[0]).mean(axis=0)),
            "p_corrected": np.append(np.nan, (largest >= excess[0]).mean(axis=0)),
            **{f"eigenvalue_{at + 1}": values for at, values in enumerate(eigenvalues.T)},
            "eigenvalue_null_high": np.quantile(null_moduli, _USUAL, axis=0),
        }
    )


def _kernel(model: Any) -> tuple[Floats, Complexes]:
    norms, values = model.kernel_norms, np.linalg.eigvals(model.operators).astype(complex)
    order = np.lexsort((-values.imag, -np.abs(values)), axis=1)[:, :LEADING]
    return norms / (norms[0] or 1.0), np.take_along_axis(values, order, axis=1)

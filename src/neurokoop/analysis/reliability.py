"""Whether modes survive a change of data, and timescales a change of lag."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.layout import Data, as_recordings
from ..data.recording import Recording
from ..data.windows import Windows
from ..models.base import Model
from ..models.estimator import Estimator
from ..numerics.least_squares import solve_normal_equations
from ..numerics.moments import lagged_moments
from ..settings import checked_count


def mode_reliability(
    model: Model, data: Data, *, estimator: Estimator | None = None
) -> pd.DataFrame:
    """The model's table of modes, with the split-half ``reliability`` of each pattern.

    The model's estimator, or a quicker ``estimator``, is fitted to two halves of ``data``: of the
    recordings if there are four or more, and else of the time in each. Reliability is the
    likeness, from 0 to 1, between the modes of the two halves that are most like that row's.
    """
    recordings = [model.layout.conformed(each) for each in as_recordings(data)]
    sides = [recordings[: len(recordings) // 2], recordings[len(recordings) // 2 :]]
    if len(recordings) < 4:
        sides = [list(each) for each in zip(*map(halves, recordings), strict=True)]
    modes, nearest = model.spectrum.modes[:, model.spectrum.distinct], []
    for side in sides:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            own = (estimator or model.estimator).fit(side).spectrum.modes
        nearest.append(own[:, np.abs(own.conj().T @ modes).argmax(axis=0)])
    likeness = np.abs((nearest[0].conj() * nearest[1]).sum(axis=0))
    return model.spectrum.to_frame().assign(reliability=likeness)


def timescale_by_lag(
    model: Model, data: Data, lags: Sequence[int] = (1, 2, 3, 4, 6)
) -> pd.DataFrame:
    """The timescales of a linear step over each lag, in the model's coordinates.

    They are the same at every lag if one sample holds the whole state. Sensor noise makes them
    grow with the lag, and filtering or a hidden oscillation makes them fall. A row per ``lag``
    and ``order``, where 1 is the slowest eigenvalue; ``timescale_s`` is NaN if it does not decay.
    """
    length = max(checked_count("lag", each) for each in lags) + 1
    blocks = [
        (np.nan_to_num(model.encode(recording)[model.delays - 1 :]), starts.numbers())
        for recording, starts in Windows.of(
            as_recordings(data), model.layout, length + model.delays - 1
        ).parts
        if len(starts)
    ]
    if (count := sum(len(starts) for _, starts in blocks)) <= model.latent:
        raise ValueError(
            f"lag={length - 1} needs {model.latent + 1} usable windows and there are {count}"
        )
    (products,) = lagged_moments(blocks, length, 1, model.latent).covariance()
    steps = [solve_normal_equations(products[:, 0], products[:, lag])[0] for lag in lags]
    moduli = -np.sort(-np.abs(np.linalg.eigvals(steps)), axis=1)
    with np.errstate(divide="ignore"):
        seconds = np.where(moduli < 1, -model.dt * np.c_[list(lags)] / np.log(moduli), np.nan)
    index = pd.MultiIndex.from_product([lags, range(1, model.latent + 1)], names=["lag", "order"])
    return pd.DataFrame({"timescale_s": seconds.ravel()}, index).reset_index()


def halves(recording: Recording) -> tuple[Recording, Recording]:
    """The recording, cut where half of its valid samples have passed."""
    valid = np.flatnonzero(recording.valid)
    if len(valid) < 4:
        raise ValueError(f"two halves need 4 valid samples and there are {len(valid)}")
    middle = int(valid[len(valid) // 2])
    return recording.crop(0, middle), recording.crop(middle, len(recording))

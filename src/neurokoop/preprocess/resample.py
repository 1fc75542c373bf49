"""A recording at another sampling rate."""

from fractions import Fraction

import numpy as np

from ..data.recording import Recording
from ..numerics.arrays import Bools, Floats
from ..numerics.filters import bridge
from ..numerics.memory import require_memory

_LARGEST_FACTOR = 2048


def resampled(recording: Recording, rate_hz: float) -> Recording:
    """Each run through a polyphase filter that removes what the new rate cannot hold.

    A new sample is valid if all the old ones within its step are. Inputs are averaged over it.
    """
    from scipy.signal import resample_poly

    ratio = Fraction(rate_hz * recording.dt).limit_denominator(_LARGEST_FACTOR)
    if not 0 < ratio <= _LARGEST_FACTOR:
        raise ValueError(
            f"resample_hz={rate_hz:g} is over {_LARGEST_FACTOR} times from the recording's "
            f"{1 / recording.dt:g} Hz: check that dt is in seconds"
        )
    up, down = ratio.as_integer_ratio()
    require_memory(
        3.0 * len(recording) * recording.n_channels * up / down, "resampling", "lower resample_hz"
    )
    live, level = recording.survey.live, recording.survey.mean
    runs, flags, inputs = [], [], []
    for run in recording.runs:
        valid = recording.valid[run]
        steps = np.arange(-(-len(valid) * up // down) + 1) * down
        begins, ends = steps[:-1] // up, np.minimum(-(-steps[1:] // up), len(valid))
        values = np.tile(level, (len(begins), 1))
        if valid.sum() > 1:
            samples = recording.read(run)[:, live]
            # The filter's ripple would turn a large offset into a tone.
            mean = samples[valid].mean(axis=0)
            samples = bridge(samples - mean, valid)
            values[:, live] = mean + resample_poly(samples, up, down, padtype="antireflect")
        kept = (_means(~valid[:, None], begins, ends)[:, 0] == 0) & (valid.sum() > 1)
        values[~kept] = np.nan
        runs.append(values)
        flags.append(kept)
        if recording.inputs is not None:
            inputs.append(_means(np.nan_to_num(recording.inputs[run]), begins, ends))
    return recording.replace(
        values=np.concatenate(runs),
        dt=recording.dt * down / up,
        valid=np.concatenate(flags),
        run_starts=np.cumsum([0, *map(len, runs[:-1])]),
        inputs=np.concatenate(inputs) if inputs else None,
    )


def _means(values: Floats | Bools, begins: np.ndarray, ends: np.ndarray) -> Floats:
    sums = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    return (sums[ends] - sums[begins]) / (ends - begins)[:, None]

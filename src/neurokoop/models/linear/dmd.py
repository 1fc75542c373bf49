"""Dynamic mode decomposition."""

from typing import ClassVar

from ...numerics.arrays import Floats
from .estimator import LinearEstimator


class DMD(LinearEstimator):
    """The best linear step from each sample to the next: ``A = Y pinv(X)``.

    One sample must hold the whole state. A single channel or a standing wave does not, and
    shows no oscillation here: use ``VAR`` for those.

    Examples
    --------
    >>> import numpy as np, neurokoop
    >>> t = np.arange(200) * 0.01
    >>> wave = np.exp(-t / 2 + 2j * np.pi * 5 * t)
    >>> recording = neurokoop.Recording(np.c_[wave.real, wave.imag], dt=0.01)
    >>> DMD().fit(recording).spectrum.to_frame()[["frequency_hz", "timescale_s"]].round(6)
       frequency_hz  timescale_s
    0           5.0          2.0
    """

    name = "dmd"
    positional = ("rank",)
    shrink: ClassVar[float] = 0.0
    fade: ClassVar[float] = 0.0

    def _operators(self, coefficients: Floats, fade: float) -> Floats:
        return coefficients[:, :, 0].transpose(0, 2, 1)

"""Dynamic mode decomposition."""

from typing import ClassVar, Literal, Self

import numpy as np

from ...numerics.arrays import Floats, unit_if_zero
from ...numerics.least_squares import GRAM_RESOLUTION
from .estimator import LinearEstimator


class DMD(LinearEstimator):
    """The best linear step from each sample to the next: ``A = Y pinv(X)``.

    With ``Recording.inputs`` it is DMD with control, ``Y = A X + B U``. One sample must hold the
    whole state. A single channel or a standing wave does not, and shows no oscillation here:
    use ``HankelDMD`` or ``VAR`` for those.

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
    takes_inputs = True
    shrink: ClassVar[float] = 0.0
    fade: ClassVar[float] = 0.0

    noise: Literal["process", "sensor"] = "process"
    """Where the noise is: "process", in the dynamics alone; or "sensor", also white noise in the
    measurements, which makes least squares read timescales too short."""

    @property
    def window_length(self) -> int:
        return 3 if self.noise == "sensor" else 2

    @property
    def _forecaster(self) -> Self:
        # Least squares forecasts best in either case, so it shows which components have dynamics.
        return self.replace(noise="process") if self.noise == "sensor" else self

    def _regress(self, products: Floats, shrink: float, fade: float) -> tuple[Floats, float]:
        if self.noise == "process":
            return super()._regress(products, shrink, fade)
        # The sample before is an instrument: it shares the state, but not the sensors' noise.
        scale = unit_if_zero(np.sqrt(np.abs(products[0, :, 0].diagonal())))[:, None]
        one_step, two_steps = products[0, :, 1] / scale / scale.T, products[0, :, 2] / scale
        solved = np.linalg.lstsq(one_step, two_steps, rcond=GRAM_RESOLUTION)[0] / scale
        return solved[None, :, None], 1.0

    def _operators(self, coefficients: Floats, fade: float) -> Floats:
        return coefficients[..., 0, :].mT

"""Vector autoregression."""

from ...numerics.arrays import Floats
from ...settings import Count
from .estimator import ShrunkEstimator


class VAR(ShrunkEstimator):
    """The best linear forecast from the last ``lags`` samples together.

    Its spectrum is that of the whole recurrence, so it finds oscillations in a single channel.
    Any ``Recording.inputs`` act on the newest sample, as in DMD with control.
    """

    name = "var"
    positional = ("lags",)
    takes_inputs = True

    lags: Count
    """How many past samples a forecast uses: 1 or more."""

    @property
    def history_length(self) -> int:
        return self.lags

    @property
    def regressors(self) -> int:
        return self.lags

    def _operators(self, coefficients: Floats, fade: float) -> Floats:
        return coefficients[..., ::-1, :, 0, :].mT

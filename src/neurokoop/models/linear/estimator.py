"""What the linear estimators share: a basis, and one regression on lagged moments."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from ...data.layout import Layout
from ...data.recording import Recording
from ...data.windows import Windows
from ...numerics import least_squares
from ...numerics.arrays import Floats
from ...numerics.moments import Moments, lagged_moments
from ..base import DirectEstimator
from ..coordinates import Cloud, Coordinates, Rank
from . import tuning
from .model import LinearModel

Amount = Annotated[float, Field(ge=0, le=1)] | Literal["auto"]

# Normal equations lose about this factor of precision; beyond it the QR route is taken.
_ACCURATE_CONDITION = 1e7


class LinearEstimator(DirectEstimator):
    """Regresses the later samples of each window on its first ``regressors``."""

    rank: Rank = "auto"
    """How many principal components to keep: a count; a share of the variance, above 0 and up
    to 1; None, the numerical rank; "channels", no reduction; or "auto"."""
    center: bool = True
    """Whether to fit an intercept."""
    equalize: bool | None = None
    """Whether to scale channels to equal size before finding components. By default only with
    rank=None, or with "auto" on channels whose sizes differ over a thousandfold."""
    remainder: Amount | None = None
    """Of what the components leave out, the share that lasts each step in a forecast: from 0,
    the textbook, to 1; or "auto". By default "auto" if rank is, and otherwise 0."""

    if TYPE_CHECKING:

        @property
        def shrink(self) -> Any: ...
        @property
        def fade(self) -> Any: ...

    @property
    def regressors(self) -> int:
        """How many samples of a window are predictors."""
        return 1

    @property
    def asked_fade(self) -> Any:
        """``fade``, with its default filled in."""
        if self.fade is None:
            return "auto" if self.shrink == "auto" else 0.0
        return self.fade

    @abstractmethod
    def _operators(self, coefficients: Floats, fade: float) -> Floats:
        """The recurrence, from coefficients ``(regressor, latent, target, latent)``."""

    def settled_for(self, cohort: Sequence[Recording]) -> Self:
        length = self.history_length + 1
        windows = [Windows.of([each], Layout.shared_by([each]), length) for each in cohort]
        return self.replace(**tuning.choose_for_cohort(self, windows))

    def restore(self, layout: Layout, arrays: Mapping[str, Any]) -> LinearModel:
        return LinearModel(self, layout, **arrays)

    def _fit(self, recordings: list[Recording], layout: Layout) -> LinearModel:
        windows = self._usable_windows(recordings, layout, self.history_length + 1)
        if isinstance(self.rank, int):
            self._require_support(windows, self.rank)
        return self.replace(**tuning.choose(self, windows))._fit_settled(windows, self)

    def _fit_settled(self, windows: Windows, asked: Self) -> LinearModel:
        cloud = self.cloud(windows, bool(self.equalize))
        assert self.rank != "auto"
        coordinates = cloud.coordinates(self.rank, most=len(windows) - self.center)
        if self.rank != "channels" or self.shrink == 0:
            self._require_support(windows, coordinates.size)
        moments = self.moments(windows, coordinates, cloud.offset)
        coefficients, condition = self._regress(moments, self.shrink, self.fade)
        if condition > _ACCURATE_CONDITION and self.shrink == 0 and not self._is_ridge(self.fade):
            rows = least_squares.flat_windows(
                coordinates.blocks(windows, cloud.offset), windows.length
            )
            factor = least_squares.triangular_factor(rows, self.center)
            flat = least_squares.solve_triangular_factor(factor, self.regressors * coordinates.size)
            coefficients = flat.reshape(coefficients.shape)
        settled = self._stabilized(coefficients) if asked.asked_fade == "auto" else self
        operators = settled._operators(coefficients, settled.fade)
        state = self.regressors * coordinates.size
        return LinearModel(
            settled,
            windows.layout,
            np.ascontiguousarray(operators),
            self._intercept(operators, moments),
            moments.covariance()[:, :, : self.regressors].reshape(state, state).copy(),
            coordinates.encoder,
            coordinates.decoder,
        )

    def cloud(self, windows: Windows, equalize: bool) -> Cloud:
        """Every sample that some forecast starts from."""
        return Cloud(windows.sample_windows(self.history_length), self.center, equalize)

    def moments(self, windows: Windows, coordinates: Coordinates, offset: Floats) -> Moments:
        blocks = coordinates.blocks(windows, offset)
        return lagged_moments(blocks, windows.length, self.regressors, coordinates.size)

    def windows_needed(self, rank: int, shrink: Any) -> int:
        """The fewest windows that determine the fit."""
        return (rank * self.regressors if shrink == 0 else rank) + self.center

    def recurrence(self, moments: Moments, shrink: float, fade: float) -> tuple[Floats, Floats]:
        """Operators and intercept from moments alone."""
        operators = self._operators(self._regress(moments, shrink, fade)[0], fade)
        return operators, self._intercept(operators, moments)

    def _require_support(self, windows: Windows, rank: int) -> None:
        needed = self.windows_needed(rank, self.shrink)
        self._require_windows(windows, needed, f"lower the rank from {rank}, or pool recordings")

    def _is_ridge(self, fade: float) -> bool:
        return self.regressors > 1 and fade > 0

    def _stabilized(self, coefficients: Floats) -> Self:
        """These settings, changed if need be so that forecasts do not grow without cause."""
        return self

    def _regress(self, moments: Moments, shrink: float, fade: float) -> tuple[Floats, float]:
        products = moments.covariance() if self.center else moments.products.copy()
        order, size = products.shape[:2]
        own = np.arange(size)
        if shrink:
            diagonal = products[:, own, :, own]
            products *= 1 - shrink
            products[:, own, :, own] = diagonal
        gram = products[:, :, :order].reshape(order * size, order * size)
        cross = products[:, :, order:].reshape(order * size, -1)
        weights = np.ones((1, 1))
        if self._is_ridge(fade):
            # Ridge regression, with each lag's penalty set by its weight; finite at weight 0.
            weights = np.repeat(lag_weights(order, fade)[::-1], size)[:, None]
            variances = gram.diagonal().copy()
            gram, cross = gram * weights * weights.T, cross * weights
            np.fill_diagonal(gram, variances)
        if shrink == 1:
            solved, condition = _solve_each_coordinate(gram, cross, size), 1.0
        else:
            solved, condition = least_squares.solve_normal_equations(gram, cross)
        return (solved * weights).reshape(order, size, -1, size), condition

    def _intercept(self, operators: Floats, moments: Moments) -> Floats:
        past = moments.means[-2::-1]
        return (moments.means[-1] - np.einsum("kij,kj->i", operators, past)) * self.center


class ShrunkEstimator(LinearEstimator):
    """A linear estimator with many lags, and so with a need for regularisation."""

    shrink: Amount = "auto"
    """How far to shrink toward diagonal operators: from 0, the textbook estimator, to 1; or
    "auto"."""
    fade: Amount | None = None
    """How far to shrink older lags toward zero: from 0 to 1, which leaves only the newest; or
    "auto". By default "auto" if shrink is, and otherwise 0."""


def lag_weights(order: int, fade: float) -> Floats:
    """The weight of the state ``k`` samples back."""
    return np.power(1.0 - fade, np.arange(order, dtype=float))


def _solve_each_coordinate(gram: Floats, cross: Floats, size: int) -> Floats:
    """Normal equations in which no two coordinates are coupled."""
    own, order = np.arange(size), len(gram) // size
    grams = gram.reshape(order, size, order, size)[:, own, :, own]
    crosses = cross.reshape(order, size, -1, size)[:, own, :, own]
    solved = np.zeros((order, size, crosses.shape[-1], size))
    solved[:, own, :, own] = least_squares.solve_many(grams, crosses)
    return solved.reshape(cross.shape)

"""What the linear estimators share: a basis, and one regression on lagged moments."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from ...data.layout import Layout
from ...data.recording import Recording
from ...data.windows import Windows
from ...numerics import least_squares
from ...numerics.arrays import Blocks, Floats, Ints
from ...numerics.moments import Moments, lagged_moments
from ..coordinates import Cloud, Coordinates, Rank
from ..estimator import DirectEstimator
from ..window_fits import WindowFits
from . import tuning
from .model import LinearModel
from .sliding import sliding_fits

Amount = Annotated[float, Field(ge=0, le=1)] | Literal["auto"]

# Normal equations lose about this factor of precision; beyond it the QR route is taken.
_ACCURATE_CONDITION = 1e7


class Recurrence(NamedTuple):
    operators: Floats
    intercept: Floats
    control: Floats


class LinearEstimator(DirectEstimator):
    """Regresses the later samples of each window on its first ``regressors``."""

    fitted: ClassVar[type[LinearModel]] = LinearModel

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
    def window_length(self) -> int:
        return self.history_length + 1

    @property
    def _forecaster(self) -> Self:
        """The estimator whose forecasts choose the open settings."""
        return self

    @property
    def sees_only_products(self) -> bool:
        """Whether its rank is open, and rotating the channels would change nothing."""
        return self.rank == "auto" and getattr(self, "lift", None) is None

    @property
    def asked_fade(self) -> Any:
        """``fade``, with its default filled in."""
        if self.fade is None:
            return "auto" if self.shrink == "auto" else 0.0
        return self.fade

    @abstractmethod
    def _operators(self, coefficients: Floats, fade: float) -> Floats:
        """The recurrence, from coefficients ``(..., regressor, latent, target, latent)``."""

    def settled_for(self, cohort: Sequence[Recording], most: int | None = None) -> Self:
        tuned = self._forecaster
        windows = [
            Windows.of([each], self._narrowed(Layout.shared_by([each])), tuned.window_length)
            for each in cohort
        ]
        return self.replace(**tuning.choose_for_cohort(tuned, windows, most))

    def fit_windows(
        self, recording: Recording, firsts: Ints, span: int
    ) -> Iterator[tuple[Ints, WindowFits]]:
        if recording.n_inputs:
            return super().fit_windows(recording, firsts, span)
        layout = self._narrowed(Layout.shared_by([recording]))
        return sliding_fits(self, Windows.of([recording], layout, self.window_length), firsts, span)

    def restore(self, layout: Layout, arrays: Mapping[str, Any]) -> LinearModel:
        if "auto" in (self.shrink, self.remainder):
            raise ValueError('a fitted model has no setting left at "auto"')
        return self.fitted(self, layout, **arrays)

    def settled_on(self, recordings: list[Recording], layout: Layout) -> tuple[Self, Windows]:
        """These settings with nothing left open, for one fit; and the windows of that fit."""
        windows = self._usable_windows(recordings, layout, self.window_length)
        if isinstance(self.rank, int):
            self.require_support(windows, self.rank)
        tuned = self._forecaster
        pairs = windows if tuned is self else Windows.of(recordings, layout, tuned.window_length)
        return self.replace(**tuning.choose(tuned, pairs)), windows

    def _fit(self, recordings: list[Recording], layout: Layout) -> LinearModel:
        settled, windows = self.settled_on(recordings, layout)
        return settled._fit_settled(windows, self)

    def _fit_settled(self, windows: Windows, asked: Self) -> LinearModel:
        cloud = self.cloud(windows, bool(self.equalize))
        coordinates = self.coordinates(cloud, most=len(windows) - self.center)
        if self.rank != "channels" or self.shrink == 0:
            self.require_support(windows, coordinates.size)
        moments = self.moments(windows, coordinates, cloud.offset)
        products, effects = moments.given_inputs(self.center)
        coefficients, condition = self._regress(products, self.shrink, self.fade)
        if condition > _ACCURATE_CONDITION and self.shrink == 0 and not self._is_ridge(self.fade):
            blocks = coordinates.blocks(windows, cloud.offset)
            coefficients = self._regress_precisely(blocks, effects).reshape(coefficients.shape)
        settled = self._stabilized(coefficients) if asked.asked_fade == "auto" else self
        fit = settled._completed(coefficients, moments, effects, settled.fade)
        arrays: dict[str, Any] = self._dynamics(fit, moments) | coordinates.arrays()
        return self.fitted(settled, windows.layout, **arrays)

    def dynamics_from(self, moments: Moments) -> dict[str, Any]:
        """The model's arrays that the settled fit takes from moments."""
        return self._dynamics(self.recurrence(moments, self.shrink, self.fade), moments)

    def _dynamics(self, fit: Recurrence, moments: Moments) -> dict[str, Any]:
        state, size = slice(self.regressors), moments.size
        covariance = moments.covariance()[state, :size, state, :size]
        return {
            "operators": np.ascontiguousarray(fit.operators),
            "intercept": fit.intercept,
            "covariance": covariance.reshape(self.regressors * size, -1).copy(),
            "control": fit.control if moments.inputs else None,
        }

    def coordinates(self, cloud: Cloud, most: int) -> Coordinates:
        """Those that a settled ``rank`` asks for."""
        assert self.rank != "auto"
        return cloud.coordinates(self.rank, most)

    def cloud(self, windows: Windows, equalize: bool) -> Cloud:
        """Every sample that some forecast starts from."""
        return Cloud(windows.sample_windows(self.history_length), self.center, equalize)

    def moments(self, windows: Windows, coordinates: Coordinates, offset: Floats) -> Moments:
        inputs = windows.n_inputs
        leading = windows.length - 1 if inputs else self.regressors
        blocks = coordinates.blocks(windows, offset)
        moments = lagged_moments(blocks, windows.length, leading, coordinates.size + inputs)
        return replace(moments, inputs=inputs)

    def block_moments(self, model: LinearModel, recording: Recording, count: int) -> list[Moments]:
        windows = Windows.of([recording], model.layout, self.window_length)
        self._require_windows(windows, 2 * count, "use fewer blocks, or more data")
        return [
            self.moments(each, model.coordinates, model.offset) for each in windows.split(count)
        ]

    def windows_needed(self, rank: int, shrink: Any) -> int:
        """The fewest windows that determine the fit."""
        return (rank * self.regressors if shrink == 0 else rank) + self.center

    def recurrence(self, moments: Moments, shrink: float, fade: float) -> Recurrence:
        """The fit, from moments alone."""
        products, effects = moments.given_inputs(self.center)
        return self._completed(self._regress(products, shrink, fade)[0], moments, effects, fade)

    def own_recurrences(self, moments: Moments, fade: float) -> tuple[Floats, Floats]:
        """The diagonals of the operators at ``shrink=1``, and the intercept."""
        solved = self._regress_each(moments.own_products(self.center), fade)
        weights = self._operators(solved[:, :, None, :, None], fade)[..., 0, 0].T
        past = moments.means[-2::-1][: len(weights)]
        return weights, (moments.means[-1] - (weights * past).sum(axis=0)) * self.center

    def operators_from(self, moments: Moments) -> Floats:
        """Those of the settled fit."""
        products = moments.given_inputs(self.center)[0]
        return self._operators(self._regress(products, self.shrink, self.fade)[0], self.fade)

    def require_support(self, windows: Windows, rank: int) -> None:
        needed = self.windows_needed(rank, self.shrink) + windows.n_inputs
        self._require_windows(windows, needed, f"lower the rank from {rank}, or pool recordings")

    def _narrowed(self, layout: Layout) -> Layout:
        """``layout``, with only the channels that make the state left live."""
        return layout

    def _is_ridge(self, fade: float) -> bool:
        return self.regressors > 1 and fade > 0

    def _stabilized(self, coefficients: Floats) -> Self:
        """These settings, changed if need be so that forecasts do not grow without cause."""
        return self

    def _regress(self, products: Floats, shrink: float, fade: float) -> tuple[Floats, float]:
        """Coefficients, and the condition number met. ``products`` is overwritten."""
        order, size = products.shape[:2]
        own = np.arange(size)
        diagonal = products[:, own, :, own]
        if shrink == 1:
            coefficients = np.zeros((order, size, products.shape[2] - order, size))
            coefficients[:, own, :, own] = self._regress_each(diagonal, fade)
            return coefficients, 1.0
        if shrink:
            products *= 1 - shrink
            products[:, own, :, own] = diagonal
        flat = products.reshape(order * size, -1)
        weights = self._fade_products(flat, fade)
        solved, condition = least_squares.solve_normal_equations(*np.hsplit(flat, [len(flat)]))
        return (solved * weights).reshape(order, size, -1, size), condition

    def _regress_each(self, products: Floats, fade: float) -> Floats:
        """Each coordinate on its own past, from products ``(coordinate, regressor, position)``."""
        weights = self._fade_products(products, fade)
        return least_squares.solve_many(*np.split(products, [self.regressors], axis=2)) * weights

    def _fade_products(self, products: Floats, fade: float) -> Floats:
        """Ridge regression, with each lag's penalty set by its weight; finite at weight 0.

        Changes ``(..., predictor, predictor and target)`` in place, and gives the weights that
        the solution must be multiplied by.
        """
        if not self._is_ridge(fade):
            return np.ones((1, 1))
        own = np.arange(count := products.shape[-2])
        weights = np.repeat(lag_weights(self.regressors, fade)[::-1], count // self.regressors)
        variances = products[..., own, own]
        products *= weights[:, None]
        products[..., :count] *= weights
        products[..., own, own] = variances
        return weights[:, None]

    def _regress_precisely(self, blocks: Blocks, effects: Floats) -> Floats:
        """The textbook regression by QR, with what the inputs explain taken from each window."""
        inputs, length, size = effects.shape

        def rows() -> Iterator[Floats]:
            for flat in least_squares.flat_windows(blocks, length):
                if inputs:
                    both = flat.reshape(len(flat), length, -1)
                    states = both[:, :, :size] - np.tensordot(both[:, -2, size:], effects, 1)
                    flat = states.reshape(len(flat), -1)
                yield flat

        factor = least_squares.triangular_factor(rows(), self.center)
        return least_squares.solve_triangular_factor(factor, self.regressors * size)

    def _completed(
        self, coefficients: Floats, moments: Moments, effects: Floats, fade: float
    ) -> Recurrence:
        operators, size = self._operators(coefficients, fade), moments.size
        # What the operators leave of the last position, in the means and in each input's effect.
        both = np.concatenate([moments.means[None, :, :size], effects])
        past = both[:, -2::-1][:, : len(operators)]
        left = both[:, -1] - np.einsum("kij,ukj->ui", operators, past)
        intercept = (left[0] - moments.means[-2, size:] @ left[1:]) * self.center
        return Recurrence(operators, intercept, left[1:].T.copy())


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

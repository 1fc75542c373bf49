"""Mori's projection: a Markov term, and the memory that unobserved variables leave."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from ...data.channels import channel_numbers
from ...data.layout import Layout
from ...data.recording import Recording
from ...data.windows import Windows
from ...listing import listed
from ...numerics.arrays import Floats
from ...numerics.recurrence import spectral_radius
from ...settings import Whole, one_or_more
from ..coordinates import Cloud, Coordinates
from ..lifts import Lift, LiftedCoordinates, settled_lift
from . import tuning
from .dmd import DMD
from .estimator import ShrunkEstimator, lag_weights
from .memory_model import MemoryModel
from .model import LinearModel

# Each step adds to the fade, so the last one leaves the Markov operator alone.
_STABILIZING_FADES = (0.0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.5, 1.0)
_MEMORIES = (32, 24, 16, 12, 8, 6, 4, 3, 2, 1)
_WINDOWS_PER_LAG = _WINDOWS_PER_LIFTED_CHANNEL = 20


class MoriZwanzig(ShrunkEstimator):
    """``g(t + 1) = sum_k K[k] g(t - k) + W(t)``, for ``k`` from 0 to ``memory``.

    ``K[0]`` is DMD's operator, and gives the spectrum. The others measure what the resolved state
    ``g`` misses. This explains the dynamics; ``VAR`` forecasts them better. With a ``lift``, each
    term is a nonlinear function of its own sample of ``g`` (Lin et al. 2023).
    """

    name = "mori-zwanzig"
    positional = ("memory",)
    fitted = MemoryModel

    memory: Whole | Literal["auto"]
    """How many past samples the memory reaches back: 0 or more; or "auto", up to 32."""
    lift: Lift | None = None
    """Nonlinear features: Polynomial(degree), RadialBasis(centers), or a function from
    (sample, channel) to (sample, feature); on the command line, polynomial:DEGREE or
    radial:CENTERS."""
    resolved: Annotated[tuple[Whole | str, ...], one_or_more, Field(min_length=1)] | None = None
    """The channels that make the resolved state, by name or by index from 0. By default all."""
    components: Annotated[tuple[Whole, ...], one_or_more, Field(min_length=1)] | None = None
    """The principal components that make the resolved state, counting from 0, in place of the
    leading ones that rank would keep."""

    @property
    def history_length(self) -> int:
        return 1 if self.memory == "auto" else self.memory + 1

    def settled_for(self, cohort: Sequence[Recording], most: int | None = None) -> Self:
        sets = [([each], self._narrowed(Layout.shared_by([each]))) for each in cohort]
        return super(MoriZwanzig, self._sized(sets)).settled_for(cohort, most)

    def coordinates(self, cloud: Cloud, most: int) -> Coordinates:
        resolved = super().coordinates(cloud, most)
        if self.components is not None:
            resolved = resolved.only(sorted(set(self.components)))
        return (
            resolved if self.lift is None else LiftedCoordinates.placed(resolved, self.lift, cloud)
        )

    def unshrunk_operators(self, products: Floats) -> Floats:
        return self._operators(self._regress(products, 0.0, 0.0)[0], 0.0)

    def _fit(self, recordings: list[Recording], layout: Layout) -> LinearModel:
        narrow = self._narrowed(layout)
        self._usable_windows(recordings, narrow, self.window_length)
        model = super(MoriZwanzig, self._sized([(recordings, narrow)]))._fit(recordings, narrow)
        if narrow is layout:
            return model
        picks = np.eye(layout.n_live)[:, narrow.live[layout.live]]
        return replace(
            model,
            layout=layout,
            encoder=picks if model.encoder is None else picks @ model.encoder,
            decoder=picks.T.copy() if model.decoder is None else model.decoder @ picks.T,
        )

    def _narrowed(self, layout: Layout) -> Layout:
        if self.resolved is None:
            return layout
        numbers = channel_numbers(self.resolved, layout.channels, len(layout.live), "resolved")
        chosen = np.isin(np.arange(len(layout.live)), numbers)
        if not (chosen & layout.live).any():
            raise ValueError(f"every resolved channel ({listed(self.resolved)}) is dead")
        return replace(layout, live=layout.live & chosen)

    def _sized(self, sets: Sequence[tuple[list[Recording], Layout]]) -> Self:
        """These settings with the state and the memory chosen, and shrinkage still open."""

        def windows(length: int) -> list[Windows]:
            return [Windows.of(recordings, layout, length) for recordings, layout in sets]

        def typical_count(length: int) -> int:
            return int(np.median([len(each) for each in windows(length)]))

        changes: dict[str, Any] = {}
        if self.resolved is not None and self.remainder is None:
            changes["remainder"] = 0.0
        if self.components is not None:
            if self.rank not in ("auto", rank := max(self.components) + 1):
                raise ValueError("give rank or components, not both")
            changes["rank"] = rank
        if self.lift is not None:
            live, count = sets[0][1].n_live, typical_count(self.window_length)
            if changes.get("rank", self.rank) == "auto":
                # A component may have only nonlinear dynamics, so keep all that can be afforded.
                few = _WINDOWS_PER_LIFTED_CHANNEL * live <= count
                changes["rank"] = None if few else tuning.choose(DMD(), windows(2)[0])["rank"]
            size = changes.get("rank", self.rank)
            changes["lift"] = settled_lift(
                self.lift, size if isinstance(size, int) else live, count
            )
        sized = self.replace(**changes) if changes else self
        if self.memory != "auto":
            return sized
        supported = (
            each
            for each in _MEMORIES
            if typical_count(each + 2) >= max(_WINDOWS_PER_LAG * each, typical_count(2) // 2)
        )
        longest = sized.replace(memory=next(supported, 0))
        return sized.replace(
            memory=tuning.best_history(longest, windows(longest.window_length)) - 1
        )

    def _operators(self, coefficients: Floats, fade: float) -> Floats:
        # ahead[k] = C(k + 1) inv(C(0)), so K[k] = ahead[k] - sum_{j<k} K[j] ahead[k - 1 - j].
        ahead = np.moveaxis(coefficients[..., 0, :, :, :], -2, 0).mT.copy()
        operators = ahead.copy()
        for order in range(1, len(ahead)):
            operators[order:] -= operators[order - 1] @ ahead[:-order]
        return np.moveaxis(operators, 0, -3) * lag_weights(len(ahead), fade)[:, None, None]

    def _stabilized(self, coefficients: Floats) -> Self:
        if self.lift is not None:
            return self
        # Cutting a memory short can give it growing roots that the data do not have.
        operators = self._operators(coefficients, 0.0)
        markov = cache(lambda: spectral_radius(operators[:1]))
        least = float(self.fade or 0)
        for extra in _STABILIZING_FADES:
            fade = least + extra * (1 - least)
            faded = operators * lag_weights(len(operators), fade)[:, None, None]
            if (radius := spectral_radius(faded) - 1e-9) <= 1 or radius <= markov():
                break
        return self.replace(fade=fade)

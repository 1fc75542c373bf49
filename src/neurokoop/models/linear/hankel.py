"""DMD on windows of past samples: Hankel DMD, and HAVOK."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from ...data.layout import Layout
from ...data.recording import Recording
from ...data.windows import Windows
from ...numerics.arrays import Floats
from ...numerics.threads import blas_threads
from ...settings import Count, Share
from ..base import require_shapes
from ..coordinates import Cloud
from .lifted import LiftedEstimator, LiftedModel
from .snapshots import Reduced, Snapshots


class HankelDMD(LiftedEstimator):
    """DMD on the principal components of the last ``delays`` samples.

    A window holds what one sample hides, so it finds oscillations in a single channel or a
    standing wave, and sees through sensor noise.
    """

    name = "hankel-dmd"
    positional = ("delays", "rank")

    delays: Count
    """How many samples make one state: 1 or more."""
    equalize: bool | None = None
    """Whether to scale channels to equal size before finding components. By default only with
    rank=None, or with "auto" on channels whose sizes differ over a thousandfold."""

    @property
    def history_length(self) -> int:
        return self.delays

    def _prepared(self, cloud: Cloud, parts: list[Windows]) -> tuple[Self, Snapshots, dict]:
        equalize = cloud.needs_equalizing(self.rank) if self.equalize is None else self.equalize
        snapshots = Snapshots(
            lambda windows: windows.blocks(cloud.offset),
            parts,
            len(cloud.offset),
            self.center,
            equalize,
        )
        return self.replace(equalize=equalize), snapshots, {}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HavokModel(LiftedModel):
    """``v(t + 1) = intercept + operators[0] @ v(t) + b f(t)``, with the forcing ``f`` left out of
    forecasts. The coordinates ``v`` and ``f`` have unit variance."""

    full_step: Floats
    """The least-squares step of ``v`` and ``f`` together."""
    forcing_encoder: Floats
    """The weight of each number in a window, and then the constant."""

    def _check_coordinates(self) -> None:
        super()._check_coordinates()
        rank = self.latent + (self.rank > self.latent)
        window = self.delays * self.layout.n_live
        require_shapes((self.full_step, (rank, rank)), (self.forcing_encoder, (window + 1,)))

    @property
    def rank(self) -> int:
        return len(self.full_step)

    @property
    def generator(self) -> Floats:
        """``A`` of ``dv/dt = A v + B f``, per second."""
        return self._continuous[: self.latent, : self.latent]

    @property
    def forcing_gain(self) -> Floats:
        """``B`` of ``dv/dt = A v + B f``, per second."""
        return self._continuous[: self.latent, self.latent :].sum(axis=1)

    def forcing(self, recording: Recording) -> Floats:
        """The last coordinate, at its window's last sample; NaN where there is no window."""
        x = self.layout.live_values(recording) - self.offset
        values = self._projected(x, self.forcing_encoder[:-1, None]) + self.forcing_encoder[-1]
        return self._within_runs(values, recording)[..., 0]

    @cached_property
    def _continuous(self) -> Floats:
        from scipy.linalg import logm

        with blas_threads(1):
            return np.real(logm(self.full_step)) / self.dt


class HAVOK(HankelDMD):
    """A linear model of the first ``rank - 1`` delay coordinates, forced by the last.

    Bursts of the forcing mark where the linear model fails, as at the switches of a chaotic
    system (Brunton et al. 2017).
    """

    name = "havok"
    fitted = HavokModel

    rank: Annotated[int, Field(strict=True, ge=2)] | Share | Literal["auto"] | None = "auto"
    """How many delay coordinates, the forcing included: 2 or more; a share of the variance, above
    0 and up to 1; None, the numerical rank; or "auto"."""

    @property
    def _spare(self) -> int:
        return 1

    def _model(self, layout: Layout, reduced: Reduced, **more: Any) -> LiftedModel:
        reduced = reduced.along(np.diag(reduced.gram.diagonal() ** -0.5))
        # Data that fill fewer coordinates than were offered are linear, and need no forcing.
        offered = self.rank if isinstance(self.rank, int) else len(reduced.encoder)
        forced = len(reduced) > 1 and (len(reduced) == offered or isinstance(self.rank, float))
        return super()._model(
            layout,
            reduced.leading(len(reduced) - forced),
            full_step=reduced.regressed()[0],
            forcing_encoder=np.append(reduced.encoder[:, -1], -reduced.origin[-1]) * forced,
        )

"""A fitted Mori-Zwanzig model, and the parts that it splits a recording into."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...data.recording import Recording
from ...numerics.arrays import Floats
from ...numerics.moments import lagged_moments
from ...numerics.recurrence import companion
from ..coordinates import Coordinates
from ..lifts import LiftedCoordinates, require_features
from .model import LinearModel

if TYPE_CHECKING:
    import pandas as pd


class Parts(NamedTuple):
    """Each is ``(time, channel)`` in the data's units, and together they add up to the data."""

    markov: Floats
    """What the previous sample predicts, with the mean."""
    memory: Floats
    """What the samples before it add."""
    fluctuating: Floats
    """The rest of the resolved state: the force ``W``."""
    unresolved: Floats
    """What lies outside the resolved state."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MemoryModel(LinearModel):
    """With a lift, the state is the resolved coordinates followed by their features."""

    frame: Floats | None = None
    centers: Floats | None = None

    def _check_coordinates(self) -> None:
        super()._check_coordinates()
        resolved = self.layout.n_live if self.decoder is None else len(self.decoder)
        require_features(self.estimator.lift, resolved, self.latent, self.frame, self.centers)

    @property
    def memory(self) -> int:
        """How far back the memory reaches, in samples."""
        return len(self.operators) - 1

    @property
    def rank(self) -> int:
        return self.coordinates.observed

    @property
    def readout_rank(self) -> int:
        return (
            0 if self.estimator.resolved else max(self.estimator.components or [self.rank - 1]) + 1
        )

    @cached_property
    def coordinates(self) -> Coordinates:
        size = self.layout.n_live if self.decoder is None else len(self.decoder)
        resolved = Coordinates(size, self.encoder, self.decoder)
        if self.estimator.lift is None:
            return resolved
        return LiftedCoordinates.restored(
            resolved, self.estimator.lift, self.layout, self.offset, self.frame, self.centers
        )

    def of_resolved_state(self, recording: Recording) -> tuple[Any, Recording]:
        """An estimator that fits these operators to the resolved state alone, and that state."""
        coordinates = self.coordinates
        changes: dict[str, Any] = {"resolved": None, "components": None}
        if isinstance(coordinates, LiftedCoordinates):
            changes |= {"lift": lambda g: coordinates.dictionary(g)[:, self.rank :]}
        state = self.encode(recording)[:, : self.rank]
        return (
            self.estimator.replace(rank="channels", remainder=0.0, **changes),
            Recording(state, self.dt, valid=recording.valid, run_starts=recording.run_starts),
        )

    def forcing(self, recording: Recording) -> Floats:
        """The fluctuating force ``(time, rank)``, at the sample that it acts on; else NaN."""
        return self.force(recording)[:, : self.rank]

    def parts(self, recording: Recording) -> Parts:
        """The recording as its Markov, memory, fluctuating and unresolved parts; else NaN."""
        parts = np.full((4, len(recording), self.layout.n_live), np.nan)
        # Each term is taken about the mean state, so that the memory part has no offset.
        mean = self.coordinates.encode(np.zeros(self.layout.n_live) + self._mean_sample)
        for rows, samples, history, now in self._steps(recording):
            older = (history[:, :-1] - mean).reshape(len(rows), -1)
            memory = older @ companion(self.operators)[-self.latent :, : -self.latent].T
            expected = self._roll(history, self.intercept, 1)[:, 0]
            parts[0, rows] = self._decode(expected - memory) + self.offset
            parts[1, rows], parts[2, rows] = self._decode(memory), self._decode(now - expected)
            parts[3, rows] = samples - self._decode(now)
        return Parts(*self.in_channels_of(recording, parts))

    def fluctuation_dissipation(self, recording: Recording) -> "pd.DataFrame":
        """Both sides of ``K[k] C(1)' = -E[W_k W_0']``, for the unshrunk operators of a recording.

        A row per ``lag`` from 1, with the norms ``dissipation`` (left) and ``fluctuation``
        (right), and that of their difference, ``mismatch``: all against the norm of
        ``E[W_0 W_0']``. Any stationary series obeys the relation, so a large mismatch shows that
        the recording is short or not stationary, never that it has or lacks memory.
        """
        import pandas as pd

        windows, size = self.windows_in(recording), self.latent
        self.estimator.require_support(windows, size)
        blocks = self.coordinates.blocks(windows, self.offset)
        moments = lagged_moments(blocks, windows.length, 2, size)
        products = moments.given_inputs(self.estimator.center)[0]
        operators = self.estimator.unshrunk_operators(products[:1].copy())
        # With the first force W_0 = g(1) - K[0] g(0): E[g(j) W_0'] for each position j.
        with_first = (products[1] - np.tensordot(operators[0], products[0], 1)).transpose(1, 2, 0)
        forces = np.array(
            [
                with_first[order + 1] - (operators[: order + 1] @ with_first[order::-1]).sum(axis=0)
                for order in range(len(operators))
            ]
        )
        left, right = operators[1:] @ products[0, :, 1], -forces[1:]
        sides = {"dissipation": left, "fluctuation": right, "mismatch": left - right}
        resolved = slice(self.rank)
        unit = np.linalg.norm(forces[0, resolved, resolved]) or 1.0
        norms = {
            name: np.linalg.norm(side[:, resolved, resolved], axis=(1, 2)) / unit
            for name, side in sides.items()
        }
        return pd.DataFrame({"lag": np.arange(1, len(operators)), **norms})

    @property
    def _mean_sample(self) -> Floats:
        return self.layout.mean[self.layout.live] - self.offset

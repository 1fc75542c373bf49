"""What EDMD, Hankel DMD, HAVOK and NLSA share: one linear step on a state larger than a sample."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from ...data.layout import Layout
from ...data.recording import Recording
from ...data.windows import Windows
from ...numerics.arrays import Floats, windows_at
from ...numerics.basis import axes_of_gram
from ...numerics.least_squares import solve_normal_equations
from ...numerics.moments import Moments, lagged_moments
from ...numerics.turn import Turn
from ...settings import Count, Share
from ..base import require_shapes
from ..coordinates import Cloud
from ..estimator import DirectEstimator
from . import folds, search
from .model import LinearModel
from .snapshots import Reduced, Snapshots

_VALUES_PER_BATCH = 2**19
_LARGEST_RANK, _SEEN_SHARE = 512, 0.99
_EXACT, _SAFELY_RESOLVED = 1e-12, 1e-13


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LiftedModel(LinearModel):
    """Its state is ``encoder`` applied to the features of the last ``delays`` samples."""

    origin: Floats
    """Subtracted from the encoded features."""
    level: Floats
    """Added to the decoded state."""
    turn: Floats | None = None
    """For a member of a cohort: the matrix from their channels to the group's."""

    @cached_property
    def readout_rank(self) -> int:
        seen = self.readout.T @ self.covariance @ self.readout
        return axes_of_gram(seen, None).rank_for_share(_SEEN_SHARE)

    def turned(self, turn: Turn, layout: Layout) -> Self:
        back: dict[str, Any] = {
            name: turn.inverse(getattr(self, name)) for name in ("decoder", "level")
        }
        return replace(self, layout=layout, turn=turn(np.eye(layout.n_live)), **back)

    def _check_coordinates(self) -> None:
        assert self.encoder is not None and self.decoder is not None
        live = self.layout.n_live
        require_shapes(
            (self.encoder, (self._count_features(self.delays * live), self.latent)),
            (self.origin, (self.latent,)),
            (self.level, (live,)),
            (self.turn, (live, live)),
        )

    def _count_features(self, window: int) -> int:
        """Of a window of that many numbers; after checking the arrays that make them."""
        return window

    def _features(self, windows: Floats) -> Any:
        """From ``(window, delays * live)`` to what ``encoder`` multiplies."""
        return windows

    def _encode(self, x: Floats) -> Floats:
        assert self.encoder is not None
        return self._projected(x, self.encoder) - self.origin

    def _projected(self, x: Floats, onto: Floats) -> Floats:
        """The features of the window that ends at each sample, times ``onto``; else NaN."""
        flat, time = x.reshape(-1, x.shape[-1]), np.atleast_2d(x).shape[-2]
        flat = flat if self.turn is None else flat @ self.turn
        unknown = np.append(0, np.isnan(flat).any(axis=1).cumsum())
        lasts = np.flatnonzero(np.arange(len(flat)) % max(time, 1) >= self.delays - 1)
        lasts = lasts[unknown[lasts + 1] == unknown[lasts + 1 - self.delays]]
        projected = np.full((len(flat), onto.shape[1]), np.nan)
        step = max(_VALUES_PER_BATCH // len(onto), 1024)
        for begin in range(0, len(lasts), step):
            rows = lasts[begin : begin + step]
            windows = windows_at(flat, rows + 1 - self.delays, self.delays)
            with np.errstate(over="ignore", invalid="ignore"):
                projected[rows] = self._features(windows.reshape(len(rows), -1)) @ onto
        return projected.reshape(*x.shape[:-1], onto.shape[1])

    def _decode(self, z: Floats) -> Floats:
        return z @ self.readout + self.level


class OneStepEstimator(DirectEstimator):
    """Least squares from each state to the next, whatever makes the state."""

    fitted: ClassVar[type[LiftedModel]] = LiftedModel
    regressors: ClassVar[int] = 1
    shrink: ClassVar[float] = 0.0
    remainder: ClassVar[float] = 0.0

    if TYPE_CHECKING:

        @property
        def center(self) -> bool: ...

    def restore(self, layout: Layout, arrays: Mapping[str, Any]) -> LiftedModel:
        return self.fitted(self, layout, **arrays)

    def block_moments(self, model: LinearModel, recording: Recording, count: int) -> list[Moments]:
        windows = model.windows_in(recording)
        self._require_windows(windows, 2 * count, "use fewer blocks, or more data")
        states = np.nan_to_num(model.encode(recording)[model.delays - 1 :])
        return [
            lagged_moments([(states, each.starts)], 2, 1, model.latent)
            for each in windows.split(count)
        ]

    def operators_from(self, moments: Moments) -> Floats:
        (products,) = moments.given_inputs(self.center)[0]
        return solve_normal_equations(products[:, 0], products[:, 1])[0].T[None]

    def dynamics_from(self, moments: Moments) -> dict[str, Any]:
        operators, (now, later) = self.operators_from(moments), moments.means * self.center
        covariance = moments.covariance()[0, :, 0].copy()
        return {
            "operators": operators,
            "intercept": later - operators[0] @ now,
            "covariance": covariance,
        }

    def _model(self, layout: Layout, reduced: Reduced, **more: Any) -> LiftedModel:
        operator, decoder = reduced.regressed()
        arrays = {
            "operators": operator[None],
            "intercept": reduced.drift,
            "covariance": reduced.gram,
            "encoder": reduced.encoder,
            "decoder": decoder,
            "origin": reduced.origin,
            "level": reduced.level,
            **more,
        }
        owned = {name: each if each is None else np.array(each) for name, each in arrays.items()}
        return self.restore(layout, owned)


class LiftedEstimator(OneStepEstimator):
    """Its state is the leading principal components of delayed or lifted samples."""

    rank: Count | Share | Literal["auto"] | None = "auto"
    """How many principal components of the delayed or lifted state to keep: a count; a share of
    the variance, above 0 and up to 1; None, the numerical rank; or "auto"."""
    center: bool = True
    """Whether to fit an intercept."""

    @abstractmethod
    def _prepared(self, cloud: Cloud, parts: list[Windows]) -> tuple[Self, Snapshots, dict]:
        """The settings with all but the rank chosen, the snapshots, and the model's own arrays."""

    def settled_for(self, cohort: Sequence[Recording], most: int | None = None) -> Self:
        if self.rank != "auto":
            return self
        chosen: list[Any] = []
        for recording in cohort:
            layout = Layout.shared_by([recording])
            if len(recording.window_spans(self.history_length + 1)) > self.history_length + 1:
                chosen.append(self._fit([recording], layout).estimator)
        ranked = sorted(chosen or [self.replace(rank=2)], key=lambda each: each.rank)
        typical: Any = ranked[(len(ranked) - 1) // 2]
        return typical.replace(rank=min(typical.rank, most or typical.rank))

    def _fit(self, recordings: list[Recording], layout: Layout) -> LiftedModel:
        windows = self._usable_windows(recordings, layout, self.history_length + 1)
        rank = self.rank if isinstance(self.rank, int) else None
        if rank:
            self._require_windows(windows, rank + self.center, f"lower the rank from {rank}")
        validated = self.rank == "auto" and len(windows) >= folds.FEWEST_WINDOWS
        cloud = Cloud(windows.sample_windows(self.history_length), self.center, equalize=False)
        settled, snapshots, arrays = self._prepared(
            cloud, windows.split(folds.COUNT) if validated else [windows]
        )
        width = snapshots.delays * (snapshots.features - snapshots.unused)
        if rank and rank > width:
            raise ValueError(
                f"rank={rank} needs a state of {rank} numbers and {self!r} makes one of {width}: "
                "lower the rank"
            )
        if self.rank == "auto":
            rank = min(_best_rank(snapshots) + self._spare, width)
            settled = settled.replace(rank=max(rank, 1 + self._spare))
        reduced = snapshots.reduced(rank)
        if not len(reduced):
            raise ValueError("no feature varies within the usable windows")
        if isinstance(self.rank, float):
            shares = reduced.gram.diagonal().cumsum() / reduced.gram.trace()
            reduced = reduced.leading(int(np.searchsorted(shares, self.rank)) + 1 + self._spare)
        return settled._model(layout, reduced, **arrays)

    @property
    def _spare(self) -> int:
        """Components that ``rank`` counts beyond those that are stepped."""
        return 0


def _best_rank(snapshots: Snapshots) -> int:
    """The smallest rank that forecasts held-out parts nearly as well as the best."""
    if len(snapshots.parts) == 1:
        return len(snapshots.reduced(None))
    trials, held_out = [], 0
    for number in reversed(range(len(snapshots.parts))):
        reduced = snapshots.reduced(None, without=number).leading(_LARGEST_RANK)
        if len(reduced):
            trials.append(_Trial(snapshots, reduced, snapshots.parts[number]))
            held_out += len(snapshots.parts[number])
        if held_out >= folds.ENOUGH_HELD_OUT:
            break
    if not trials:
        return 1
    loss = cache(lambda rank: float(np.mean([trial.loss(rank) for trial in trials])))
    most = max(len(trial.reduced) for trial in trials)
    if min(trial.loss(most) for trial in trials) < np.log(_EXACT):
        # Without noise every component counts, even one that has died out in the held-out part.
        return len(snapshots.reduced(None))
    # Axes at the edge of what some parts resolve may be lost to rounding in the whole.
    variances = [trial.reduced.gram.diagonal() for trial in trials]
    most = max(int(np.sum(each > _SAFELY_RESOLVED * each[0])) for each in variances)
    return search.best_rank(loss, most, patience=most)


class _Trial:
    """One held-out part, in the components of the others."""

    def __init__(self, snapshots: Snapshots, reduced: Reduced, part: Windows) -> None:
        # The windows at either end share samples with those that are trained on.
        gap = min(part.length - 1, len(part) // 4)
        test = folds.scored_windows(part.between(gap, len(part) - gap), folds.HORIZON)
        states, truths = [], []
        for samples, starts in snapshots.blocks(test):
            history = windows_at(samples, starts, snapshots.delays)
            states.append(history.reshape(len(starts), -1) @ reduced.encoder - reduced.origin)
            seen = samples[:, : part.layout.n_live]
            truths.append(
                windows_at(seen, starts + snapshots.delays, test.length - part.length + 1)
            )
        self.reduced, self.states = reduced, np.concatenate(states)
        self.operator, self.decoder = reduced.regressed()
        self.truth = np.concatenate(truths) - reduced.level
        self.scale = np.ones(1)
        if snapshots.equalize:
            carried = (reduced.seen**2 / reduced.gram.diagonal()[:, None]).sum(axis=0)
            self.scale = np.sqrt(carried + (self.truth**2).mean(axis=(0, 1)))
        self.total = folds.squares(self.truth / self.scale)

    def loss(self, rank: int) -> float:
        # Components are uncorrelated, so the fit at any rank is the leading block of the widest.
        operator, decoder = self.operator[:rank, :rank], self.decoder[:rank]
        errors, drift = np.empty_like(self.truth), np.zeros(1)
        with np.errstate(over="ignore", invalid="ignore"):
            # The decoder is far narrower than the states, so it is carried back instead.
            for step in range(errors.shape[1]):
                drift, decoder = drift + self.reduced.drift[:rank] @ decoder, operator.T @ decoder
                errors[:, step] = self.states[:, :rank] @ decoder + drift
            errors -= self.truth
            errors /= self.scale
            return float(folds.loss_of(folds.squares(errors), self.total))

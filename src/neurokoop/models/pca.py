"""Principal components: the linear embedding that the networks are measured against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ..data.layout import Layout
from ..data.recording import Recording
from ..data.windows import Windows
from ..numerics.arrays import Floats
from ..numerics.turn import Turn
from .base import Embedding, require_shapes
from .coordinates import Cloud, Rank
from .estimator import DirectEstimator
from .linear.dmd import DMD


@dataclass(frozen=True, eq=False, repr=False)
class LinearEmbedding(Embedding):
    encoder: Floats
    decoder: Floats
    explained_variance: Floats
    """The share of the variance in each component."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_shapes(
            (self.encoder, (self.layout.n_live, self.latent)),
            (self.decoder, (self.latent, self.layout.n_live)),
            (self.explained_variance, (self.latent,)),
        )

    @property
    def latent(self) -> int:
        return len(self.explained_variance)

    def turned(self, turn: Turn, layout: Layout) -> Self:
        encoder, decoder = turn.before(self.encoder), turn.inverse(self.decoder)
        return replace(self, layout=layout, encoder=encoder, decoder=decoder)

    def _encode(self, x: Floats) -> Floats:
        return x @ self.encoder

    def _decode(self, z: Floats) -> Floats:
        return z @ self.decoder


class PCA(DirectEstimator):
    """The directions of most variance, with no dynamics."""

    name = "pca"
    positional = ("rank",)
    dynamic = False

    rank: Rank = "auto"
    """How many components: a count; a share of the variance; None, the numerical rank; or
    "auto", as many as help DMD to forecast."""

    def settled_for(self, cohort: Sequence[Recording], most: int | None = None) -> Self:
        return (
            self.replace(rank=DMD().settled_for(cohort, most).rank) if self.rank == "auto" else self
        )

    def restore(self, layout: Layout, arrays: Mapping[str, Any]) -> LinearEmbedding:
        return LinearEmbedding(self, layout, **arrays)

    def _fit(self, recordings: list[Recording], layout: Layout) -> LinearEmbedding:
        samples, rank, equalize = Windows.of(recordings, layout, 1), self.rank, self.rank is None
        if rank == "auto":
            chosen = DMD().settled_on(recordings, layout)[0]
            rank, equalize = chosen.rank, bool(chosen.equalize)
        if isinstance(rank, int):
            self._require_windows(samples, rank + 1, f"lower the rank from {rank}")
        cloud = Cloud(samples, center=True, equalize=equalize)
        assert rank != "auto"
        axes = cloud.axes_for(None if rank == "channels" else rank, most=len(samples) - 1)
        components = cloud.along(axes)
        assert components.encoder is not None and components.decoder is not None
        shares = axes.variances / axes.total_variance
        settled = self.replace(rank=rank)
        return LinearEmbedding(settled, layout, components.encoder, components.decoder, shares)

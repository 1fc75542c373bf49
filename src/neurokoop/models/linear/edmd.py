"""Extended dynamic mode decomposition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ...data.windows import Windows
from ...numerics.arrays import Floats
from ..coordinates import Cloud
from ..lifts import Dictionary, Family, Lift, require_features, sample_size, settled_lift
from .lifted import LiftedEstimator, LiftedModel
from .snapshots import Snapshots


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EdmdModel(LiftedModel):
    frame: Floats | None = None
    centers: Floats | None = None

    @cached_property
    def _dictionary(self) -> Dictionary:
        def as_channels(x: Floats) -> Floats:
            return self.layout.widened(x + self.offset)

        return Dictionary(self.estimator.lift, as_channels, self.frame, self.centers)

    def _count_features(self, window: int) -> int:
        assert self.encoder is not None
        require_features(self.estimator.lift, window, len(self.encoder), self.frame, self.centers)
        return len(self.encoder)

    def _features(self, windows: Floats) -> Floats:
        return self._dictionary(windows)


class EDMD(LiftedEstimator):
    """DMD on nonlinear features of each sample, with a linear map back to the channels.

    The channels themselves are among the features of ``Polynomial`` and ``RadialBasis``.

    Examples
    --------
    >>> import numpy as np, neurokoop
    >>> x = np.random.default_rng(0).uniform(-1, 1, (50, 2))
    >>> later = np.c_[0.9 * x[:, 0], 0.5 * x[:, 1] - 0.31 * x[:, 0] ** 2]
    >>> pairs = neurokoop.Recording.from_runs(np.stack([x, later], axis=1), dt=1)
    >>> model = EDMD(lift=lambda x: np.c_[x, x[:, 0] ** 2]).fit(pairs)
    >>> np.sort(model.spectrum.eigenvalues.real).round(6).tolist()
    [0.5, 0.81, 0.9]
    """

    name = "edmd"
    positional = ("lift", "rank")
    fitted = EdmdModel

    lift: Lift
    """Polynomial(degree), RadialBasis(centers), or a function from (sample, channel) to (sample,
    feature); on the command line, polynomial:DEGREE or radial:CENTERS."""

    def _prepared(self, cloud: Cloud, parts: list[Windows]) -> tuple[Self, Snapshots, dict]:
        layout, offset = cloud.samples.layout, cloud.offset
        lift = settled_lift(self.lift, layout.n_live, sum(map(len, parts)))
        sample = cloud.sample(sample_size(lift))
        dictionary = Dictionary.placed(lift, lambda x: layout.widened(x + offset), sample)
        snapshots = Snapshots(
            lambda windows: dictionary.blocks(windows.blocks(offset), windows.length),
            parts,
            dictionary(sample[:2]).shape[1],
            self.center,
            equalize=True,
            unused=0 if isinstance(lift, Family) else layout.n_live,
        )
        arrays = {"frame": dictionary.frame, "centers": dictionary.centers}
        return self.replace(lift=lift), snapshots, arrays

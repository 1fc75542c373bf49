"""One person's model, shrunk toward a group's by amounts learned from held-out data.

A person's read-out spans the leading components of their covariance mixed with the group's. The
least rotation between those and the group's components takes their channels into the group's, so
any model keeps one latent space. Their operator comes from their moments there, mixed with
everyone's. In both mixtures the group counts as a fixed number of samples, so that a short
recording leans on it more.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..data.recording import Recording
from ..numerics.arrays import Floats
from ..numerics.moments import Moments
from .aligned_modes import GroupModes, ModeSets
from .base import Embedding, Model
from .levelling import Level
from .pooling_amounts import Amounts, mixed_moments, validated_amounts
from .read_out import Person, Space, space_of


@dataclass(frozen=True)
class Prior:
    """What the group says of anyone."""

    space: Space
    typical: Floats
    """Rows whose products are the group's covariance."""
    shared: Floats
    """The group's components."""
    moments: Moments | None
    """Everyone's, each in their own read-out."""
    amounts: Amounts
    mode_sets: ModeSets | None = None

    @classmethod
    def learned(
        cls,
        group: Embedding,
        level: Level,
        recordings: Sequence[Recording],
        amounts: Amounts | None,
    ) -> tuple[Self, list[Embedding]]:
        """The prior, and the model of each recording. Open ``amounts`` are cross-validated."""
        space = space_of(group, level, recordings)
        people = [Person(space, each) for each in recordings]
        typical = space.typical(people)
        shared = (typical[: space.rank] / np.linalg.norm(typical[: space.rank], axis=1)[:, None]).T
        amounts = amounts or validated_amounts(people, shared)
        models = [each.turned(typical, shared, amounts.readout) for each in people]
        if not isinstance(group, Model):
            return cls(space, typical, shared, None, amounts), models
        own = [model.own_moments(each) for model, each in zip(models, recordings, strict=True)]
        prior = cls(space, typical, shared, Moments.pooled(own), amounts)
        pairs = list(zip(models, own, strict=True))
        steps = [prior._refitted(*each, prior._least_weight).linearization[0] for each in pairs]
        prior = replace(prior, mode_sets=prior.modes.sets(steps))
        return prior, [
            prior.modes.aligned(prior._refitted(*each, amounts.operator)) for each in pairs
        ]

    @cached_property
    def modes(self) -> GroupModes:
        return GroupModes.of(self.space.group)

    def adapted(self, recording: Recording) -> Embedding:
        model = Person(self.space, recording).turned(
            self.typical, self.shared, self.amounts.readout
        )
        if not self.moments:
            return model
        return self.modes.aligned(
            self._refitted(model, model.own_moments(recording), self.amounts.operator)
        )

    def unshrunk(self, model: Model, recording: Recording) -> Model:
        return self.modes.aligned(
            self._refitted(model, model.own_moments(recording), self._least_weight)
        )

    @property
    def _least_weight(self) -> float:
        """Enough of the group to keep anyone's operator well posed."""
        return min(self.amounts.operator, len(self.modes.left))

    def _refitted(self, model: Any, own: Moments, weight: float) -> Model:
        assert self.moments
        return model.with_moments(mixed_moments(own, self.moments, weight))

"""One person's model, shrunk toward a group's by amounts learned from held-out data.

A person's read-out spans the leading components of their covariance mixed with the group's. The
least rotation between those and the group's components takes their channels into the group's, so
any model keeps one latent space. Their operator comes from their moments there, mixed with
everyone's. In both mixtures the group counts as a fixed number of samples, so that a short
recording leans on it more.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..data.recording import Recording
from ..numerics.arrays import Floats
from ..numerics.moments import Moments
from .aligned_modes import GroupModes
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
        return prior, [prior._completed(*each) for each in zip(models, own, strict=True)]

    @cached_property
    def modes(self) -> GroupModes:
        return GroupModes.of(self.space.group)

    def adapted(self, recording: Recording) -> Embedding:
        model = Person(self.space, recording).turned(
            self.typical, self.shared, self.amounts.readout
        )
        return self._completed(model, model.own_moments(recording)) if self.moments else model

    def unshrunk(self, model: Model, recording: Recording) -> Model:
        """``model``, with only as much of the group's operator as keeps it well posed."""
        own = model.own_moments(recording)
        return self._completed(model, own, min(self.amounts.operator, len(model.linearization[0])))

    def _completed(self, model: Model, own: Moments, weight: float | None = None) -> Model:
        assert self.moments
        mixed = mixed_moments(own, self.moments, weight or self.amounts.operator)
        return self.modes.aligned(model.with_moments(mixed))

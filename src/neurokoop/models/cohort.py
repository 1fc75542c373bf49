"""One estimator on many people: each alone, all together, or each shrunk toward the rest."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..data.layout import Layout, as_recordings
from ..data.recording import Recording
from ..settings import Settings
from .aligned_modes import GroupModes, ModeSets
from .base import Embedding, Model
from .estimator import Estimator
from .levelling import Level
from .partial_pooling import Prior
from .pooling_amounts import Amounts

if TYPE_CHECKING:
    import pandas as pd

Pooling = Literal["none", "full", "partial"]

MOST_COMPONENTS = 24
"""For an open rank, where people share modes: more are too alike to be told apart."""

_TUNED_PEOPLE = 16


class Cohort(Settings):
    """A model for each person.

    With ``"partial"`` pooling all share one latent space and the group's modes, and each has an
    operator and a read-out of their own, shrunk toward the group's.

    Examples
    --------
    >>> import neurokoop
    >>> simulate = neurokoop.systems.simulate
    >>> people = {f"p{seed}": simulate("hopf-network", steps=200, seed=seed) for seed in range(4)}
    >>> models = Cohort(neurokoop.DMD(rank=6), pooling="partial").fit(people)
    >>> models["p0"].operators.shape == models.group.operators.shape
    True
    """

    positional = ("estimator", "pooling")

    estimator: Estimator
    """Any estimator, such as DMD(rank=12)."""
    pooling: Pooling = "partial"
    """How much people share: "none"; "full", one model for all; or "partial"."""
    amounts: Amounts | None = None
    """For partial pooling: how many of a person's own samples the group counts for, in the
    read-out and in the operator, both above 0. By default learned from held-out data."""

    def fit(self, recordings: Mapping[Any, Recording]) -> "CohortModels":
        """Fit to a recording for each name. Any ``"auto"`` is chosen once, for everyone."""
        if not isinstance(recordings, Mapping):
            raise ValueError(
                'a cohort is fitted to a recording for each name, as in {"sub-01": ...}'
            )
        people = as_recordings(list(recordings.values()))
        outline = Layout.outline_of(people)
        for name, recording in recordings.items():
            outline.order_in(recording, f"the recording of {name}")
            if not recording.valid.any():
                raise ValueError(f"the recording of {name} has 0 usable samples")
        if self.pooling == "full":
            group = self.estimator.fit(people)
            settled = self.replace(estimator=group.estimator)
            return CohortModels(settled, dict.fromkeys(recordings, group), (), group)
        most = MOST_COMPONENTS if self.pooling == "partial" else None
        estimator = self.estimator.settled_for(spread(people, _TUNED_PEOPLE), most)
        for name, recording in recordings.items():
            _require_history(estimator, recording, f"the recording of {name}")
        if self.pooling == "none":
            models = type(estimator).fit_many([(estimator, each) for each in people])
            named = dict(zip(recordings, models, strict=True))
            return CohortModels(self.replace(estimator=estimator), named, people)
        level = Level.of(people, Layout.shared_by(people), getattr(estimator, "center", True))
        with warnings.catch_warnings():
            # The layout has just said which channels are lost.
            warnings.filterwarnings("ignore", "channels that are dead")
            group = estimator.fit([level.levelled(each) for each in people])
        prior, models = Prior.learned(group, level, people, self.amounts)
        settled = self.replace(estimator=group.estimator, amounts=prior.amounts)
        return CohortModels(settled, dict(zip(recordings, models, strict=True)), (), group, prior)


@dataclass(frozen=True, eq=False, repr=False)
class CohortModels(Mapping[Any, Any]):
    """Maps each name to its model."""

    estimator: Cohort
    """The settings, with everything open replaced by what was chosen."""
    _models: Mapping[Any, Embedding]
    _recordings: Sequence[Recording]
    _group: Embedding | None = None
    _prior: Prior | None = None

    def __getitem__(self, name: Any) -> Any:
        return self._models[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"<{self.estimator!r} fitted to {len(self)} recordings>"

    def __bool__(self) -> bool:
        return True

    @cached_property
    def group(self) -> Any:
        """The shared model. Without pooling it has no part in the others, and is fitted on use."""
        return self._group or self.estimator.estimator.fit(self._recordings)

    @property
    def history_length(self) -> int:
        return self.estimator.estimator.history_length

    def adapt(self, recording: Recording) -> Any:
        """A model for someone new. The group's does not change."""
        (recording,) = as_recordings(recording)
        if self.estimator.pooling == "none":
            return self.estimator.estimator.fit(recording)
        self.group.layout.live_columns_in(recording)
        if not self._prior:
            return self.group
        _require_history(self.estimator.estimator, recording, "the recording")
        return self._prior.adapted(recording)

    def unshrunk(self, model: Model, recording: Recording) -> Model:
        """A person's model of ``recording``, with an operator that is hardly shrunk.

        Shrinkage helps forecasts, but it shrinks differences between people with everything else.
        Measure those on this.
        """
        return self._prior.unshrunk(model, recording) if self._prior else model

    def without_people(self) -> "CohortModels":
        """Only what ``adapt`` and ``modes_of`` need, which is small enough to send to a worker."""
        return CohortModels(self.estimator, {}, (), self._group, self._prior)

    @cached_property
    def mode_sets(self) -> ModeSets:
        if self.estimator.pooling == "none" or not isinstance(self.group, Model):
            raise ValueError("only pooled models with dynamics have modes in common")
        return (self._prior and self._prior.mode_sets) or GroupModes.of(self.group).sets([])

    def modes_of(self, model: Model) -> "pd.DataFrame":
        """Like ``spectrum.to_frame()``, with nearly equal modes in one row, named as in ``3+5``."""
        import pandas as pd

        return pd.DataFrame(self.mode_sets.merged(model.spectrum))

    def to_frame(self) -> "pd.DataFrame":
        """``modes_of`` everyone, with their names as ``participant_id``."""
        import pandas as pd

        tables = {name: self.modes_of(model) for name, model in self.items()}
        return pd.concat(tables, names=["participant_id"]).reset_index(0).reset_index(drop=True)


def spread(items: Sequence[Any], most: int) -> list[Any]:
    """At most that many, evenly chosen."""
    return [items[at] for at in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]


def _require_history(estimator: Estimator, recording: Recording, what: str) -> None:
    length = getattr(estimator, "window_length", estimator.history_length + 1)
    if (count := len(recording.window_spans(length))) < 2:
        raise ValueError(
            f"{estimator!r} needs 2 usable windows of {length} samples and {what} has {count}"
        )

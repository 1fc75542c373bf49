"""The interface of every estimator."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ..data.layout import Data, Layout, as_recordings
from ..data.recording import Recording
from ..data.windows import Windows
from ..numerics.arrays import Ints
from ..progress import listening, tracked
from ..settings import Settings
from .base import Embedding
from .window_fits import WindowFits

_WINDOWS_PER_BATCH = 32


class Estimator(Settings, ABC):
    """Frozen settings, whose ``fit`` returns a model."""

    name: ClassVar[str]
    """On the command line and in model files."""
    costly: ClassVar[bool] = False
    """Whether a fit takes long enough that analyses should repeat it sparingly."""
    dynamic: ClassVar[bool] = True
    """Whether it gives a ``Model``, and not only an ``Embedding``."""
    takes_inputs: ClassVar[bool] = False
    """Whether it models the effect of ``Recording.inputs``."""

    @property
    def history_length(self) -> int:
        """How many samples a forecast needs."""
        return 1

    @abstractmethod
    def fit(self, data: Data) -> Any:
        """Fit one model to a recording, or to a sequence of them pooled."""

    @classmethod
    def fit_many(cls, jobs: Sequence[tuple[Any, Data]]) -> list[Any]:
        """A model for each pair of an estimator of this class and its data.

        It is a loop, unless the class can share the work.
        """
        return [estimator.fit(data) for estimator, data in tracked("Fitting", jobs, len(jobs))]

    def fit_windows(
        self, recording: Recording, firsts: Ints, span: int
    ) -> Iterator[tuple[Ints, WindowFits]]:
        """Fits to the ``span`` samples from each of ``firsts``: in batches, with their numbers.

        They go through ``fit_many``, unless the class can share moments. A window that cannot
        be fitted is skipped, unless none can.
        """
        if not self.dynamic:
            raise ValueError(f"{self!r} has no dynamics to track")
        failures = []
        pending = np.array_split(np.arange(len(firsts)), -(-len(firsts) // _WINDOWS_PER_BATCH))
        while pending:
            numbers = pending.pop(0)
            windows = [recording.crop(first, first + span) for first in firsts[numbers]]
            try:
                with listening(None):
                    models = self.fit_many([(self, each) for each in windows])
            except ValueError as error:
                if len(numbers) > 1:
                    pending[:0] = np.array_split(numbers, len(numbers))
                else:
                    failures.append(error)
                continue
            for number, model, window in zip(numbers, models, windows, strict=True):
                yield np.array([number]), model.window_fit(window)
        if len(failures) == len(firsts):
            raise failures[0]

    def settled_for(self, cohort: Sequence[Recording], most: int | None = None) -> Self:
        """These settings with each ``"auto"`` chosen once, for separate fits to a cohort.

        ``most`` bounds an open rank.
        """
        return self

    @abstractmethod
    def restore(self, layout: Layout, arrays: Mapping[str, Any]) -> Embedding:
        """The model that gave these ``arrays``."""

    def _usable_windows(self, recordings: list[Recording], layout: Layout, length: int) -> Windows:
        """The windows to fit to: at least as many as each has samples."""
        counts = sorted({recording.n_inputs for recording in recordings})
        if counts[-1] and not self.takes_inputs:
            raise ValueError(
                f"{self!r} does not use inputs: give a recording without them, or use DMD or VAR"
            )
        if len(counts) > 1:
            raise ValueError(f"pooled recordings need the same inputs, and these have {counts}")
        windows = Windows.of(recordings, layout, length)
        self._require_windows(windows, max(length, 2), "use a shorter history, or more data")
        return windows

    def _require_windows(self, windows: Windows, needed: int, remedy: str) -> None:
        if len(windows) < needed:
            valid = sum(np.count_nonzero(recording.valid) for recording, _ in windows.parts)
            raise ValueError(
                f"{self!r} needs {needed} usable windows of {windows.length} samples and there "
                f"are {len(windows)}, among {valid} valid samples: {remedy}"
            )


class DirectEstimator(Estimator):
    """An estimator that solves for its model, and so needs no training."""

    def fit(self, data: Data) -> Any:
        """Fit one model to a recording, or to a sequence of them pooled."""
        recordings = as_recordings(data)
        return self._fit(recordings, Layout.shared_by(recordings))

    @abstractmethod
    def _fit(self, recordings: list[Recording], layout: Layout) -> Embedding: ...

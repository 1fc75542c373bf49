"""What a model knows of the data that it was fitted to, and how other data are matched to it."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..listing import listed
from ..numerics.arrays import Bools, Floats, Ints
from .channels import column_names, matching_columns
from .recording import Recording
from .values import real_array

Data = Recording | Sequence[Recording]

_SAME_TIME_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class Layout:
    """The time step and channels that a set of recordings share."""

    dt: float
    channels: tuple[str, ...] | None
    live: Bools
    mean: Floats
    """Of every channel: a dead one has its constant, or NaN."""
    cleaning: tuple[Mapping[str, Any], ...] = ()

    @classmethod
    def outline_of(cls, recordings: Sequence[Recording]) -> "Layout":
        """The time step and channels that the first recordings lead one to expect."""
        first = recordings[0]
        names = next((each.channels for each in recordings if each.channels is not None), None)
        width = first.n_channels if names is None else len(names)
        return cls(first.dt, names, np.ones(width, bool), np.zeros(width))

    @classmethod
    def shared_by(cls, recordings: Sequence[Recording]) -> "Layout":
        outline = cls.outline_of(recordings)
        live, means, counts = [], [], []
        for number, recording in enumerate(recordings):
            order = outline.order_in(recording, f"recording {number}")
            if count := np.count_nonzero(recording.valid):
                live.append(recording.survey.live[order])
                means.append(recording.survey.mean[order])
                counts.append(count)
        if not counts:
            raise ValueError("there are 0 usable samples: every sample is censored")
        everywhere = np.all(live, axis=0)
        if not everywhere.any():
            raise ValueError(
                f"none of the {len(everywhere)} channels is live in every recording: each is "
                f"constant or never finite in one (the shortest has {min(counts)} valid samples)"
            )
        constant = np.where((np.array(means) == means[0]).all(axis=0), means[0], np.nan)
        mean = np.where(everywhere, np.average(means, axis=0, weights=counts), constant)
        layout = cls(outline.dt, outline.channels, everywhere, mean, recordings[0].cleaning)
        if (lost := np.any(live, axis=0) & ~everywhere).any():
            warnings.warn(
                "channels that are dead in some recordings are left out of the shared model: "
                + listed(layout.labels(np.flatnonzero(lost)), most=30),
                stacklevel=3,
            )
        return layout

    @property
    def n_live(self) -> int:
        return int(np.count_nonzero(self.live))

    def labels(self, indices: Any = slice(None)) -> list[str]:
        """Channel names, or else their indices."""
        numbers = np.arange(len(self.live))[indices]
        return [self.channels[number] if self.channels else str(number) for number in numbers]

    def order_in(self, recording: Recording, what: str = "the recording") -> Ints | slice:
        """The columns of ``recording`` that hold these channels."""
        if not math.isclose(recording.dt, self.dt, rel_tol=_SAME_TIME_STEP):
            raise ValueError(
                f"{what} has dt={recording.dt:g} s where dt={self.dt:g} s is expected: "
                "one model needs one time step"
            )
        return matching_columns(
            self.channels, len(self.live), recording.channels, recording.n_channels, what
        )

    def live_columns_in(self, recording: Recording) -> Ints | slice:
        """The columns of ``recording`` that hold the live channels."""
        order = self.order_in(recording)
        if recording.valid.any():
            absent = self.live & np.isnan(recording.survey.mean[order])
            if absent.any():
                raise ValueError(
                    "the model needs channels that are dead in this recording: "
                    f"{listed(self.labels(absent))}. Fit it without them"
                )
        if isinstance(order, slice) and self.live.all():
            return order
        return np.arange(len(self.live))[order][self.live]

    def conformed(self, recording: Recording) -> Recording:
        """``recording`` with its channels in this order, and dead where they are here."""
        order = self.order_in(recording)
        if isinstance(order, slice) and not (recording.survey.live & ~self.live).any():
            return recording
        return recording.replace(
            values=np.where(self.live, recording.read()[:, order], np.nan),
            channels=self.channels,
            valid=recording.valid,
            positions=None if recording.positions is None else recording.positions[order],
        )

    def live_values(self, data: Any) -> Floats:
        """The live channels of a recording or an array ``(..., channel)``; NaN where censored."""
        if isinstance(data, Recording):
            values = data.read()[:, self.live_columns_in(data)]
            return values if data.valid.all() else np.where(data.valid[:, None], values, np.nan)
        values = np.atleast_1d(real_array(data))
        if values.ndim == 1 and len(self.live) == 1:
            values = values[:, None]
        order = matching_columns(
            self.channels, len(self.live), column_names(data), values.shape[-1], "the array"
        )
        values = values[..., order]
        values = values if self.live.all() else values[..., self.live]
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    def widened(self, values: Any, dead: Any = None) -> Any:
        """``(..., live)`` to ``(..., channel)``; dead channels get their constant, or ``dead``."""
        if self.live.all():
            return values
        full = np.empty((*values.shape[:-1], len(self.live)), values.dtype)
        full[..., self.live] = values
        full[..., ~self.live] = self.mean[~self.live] if dead is None else dead
        return full


def as_recordings(data: Data) -> list[Recording]:
    """``data`` as a non-empty list of recordings."""
    recordings = list(data) if isinstance(data, Sequence) else [data]
    if not recordings or not all(isinstance(each, Recording) for each in recordings):
        raise ValueError(
            "the data must be a Recording or a non-empty list of them: wrap an array as "
            "Recording(values, dt), with dt in seconds"
        )
    return recordings

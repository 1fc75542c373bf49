"""Recordings as a network sees them: scaled, in memory, and split for early stopping."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.layout import Layout
from ..data.recording import Recording
from ..data.windows import Windows
from ..models.coordinates import Cloud
from ..numerics.arrays import Floats, Ints, windows_at
from ..numerics.basis import principal_axes
from ..numerics.memory import require_memory

_MOST_COMPONENTS = 256
# Whitening would blow weaker components, which hold only rounding, up to the size of signal.
_NEGLIGIBLE_VARIANCE = 1e-12
_NOISE_GAIN = 0.05
_HELD_OUT_EVERY = 6
_FEWEST_BLOCKS = 12


@dataclass(frozen=True)
class Scaling:
    """From live channels to targets and to the encoder's inputs, and back."""

    to_targets: Floats
    """To principal components, scaled together to a total variance of 1."""
    from_targets: Floats
    to_inputs: Floats
    """From the targets of ``delays`` samples, oldest first, to their whitened components."""
    input_shift: Floats

    def inputs(self, targets: Floats) -> Floats:
        """``(..., time, input)``; NaN until there is enough history."""
        size = targets.shape[-1]
        delays, count = len(self.to_inputs) // size, targets.shape[-2]
        inputs = np.full((*targets.shape[:-1], self.to_inputs.shape[1]), np.nan)
        if count >= delays:
            inputs[..., delays - 1 :, :] = self.input_shift + sum(
                targets[..., lag : count - delays + 1 + lag, :] @ part
                for lag, part in enumerate(np.split(self.to_inputs, delays))
            )
        return inputs


@dataclass(frozen=True)
class Series:
    """All the recordings end to end. Samples that are not usable hold zero."""

    scaling: Scaling
    targets: Recording
    inputs: Recording
    """Valid where the encoder has its full history."""
    unexplained: float
    """The share of variance outside the targets."""

    @classmethod
    def of(cls, recordings: list[Recording], layout: Layout, delays: int, rank: int) -> "Series":
        """Keeps at least ``rank`` components, where the data have them."""
        samples = Windows.of(recordings, layout, 1)
        cloud = Cloud(samples, center=True, equalize=False)
        cloud = Cloud(samples, center=True, equalize=cloud.mixed_units)
        most = max(_MOST_COMPONENTS, rank)
        axes = cloud.axes().leading(most)
        axes = axes.leading(int((axes.variances > _NEGLIGIBLE_VARIANCE * axes.variances[0]).sum()))
        components, size = cloud.along(axes), np.sqrt(axes.total_variance)
        unexplained = max(1 - axes.variances.sum() / axes.total_variance, 0)
        assert components.encoder is not None and components.decoder is not None
        offsets = np.cumsum([0, *map(len, recordings)])
        require_memory(
            6.0 * offsets[-1] * len(axes) * delays,
            f"training on {offsets[-1]} samples of {len(axes) * delays} inputs",
            "use fewer samples or delays",
        )
        values = np.zeros((offsets[-1], len(axes)))
        for recording, offset in zip(recordings, offsets, strict=False):
            own = Windows.of([recording], layout, 1)
            for rows, block, _ in own.placed_blocks(cloud.offset, components.encoder / size):
                values[offset:][rows] = block
        targets = Recording(
            values,
            layout.dt,
            valid=np.concatenate([each.valid for each in recordings]),
            run_starts=np.concatenate(
                [np.add(each.run_starts, at) for each, at in zip(recordings, offsets, strict=False)]
            ),
        )
        starts = targets.windows(delays)
        stacked = windows_at(values, starts, delays).reshape(len(starts), -1)
        mean = stacked.mean(axis=0)
        stacked -= mean
        axes = principal_axes(lambda: [stacked], stacked.shape, None, center=False).leading(most)
        kept = axes.variances > _NEGLIGIBLE_VARIANCE * axes.variances[0]
        whitening = axes.vectors[:, kept] / np.sqrt(axes.variances[kept])
        scaling = Scaling(
            components.encoder / size, components.decoder * size, whitening, -mean @ whitening
        )
        inputs, complete = np.zeros((len(values), whitening.shape[1])), np.zeros(len(values), bool)
        inputs[starts + delays - 1], complete[starts + delays - 1] = stacked @ whitening, True
        return cls(scaling, targets, targets.replace(values=inputs, valid=complete), unexplained)

    @cached_property
    def input_gain(self) -> Floats:
        """How much of each input lasts a sample. Hidden layers see little of the noisy ones."""
        pairs, values = self.inputs.windows(2), self.inputs.values
        if not len(pairs):
            return np.ones(values.shape[1])
        lasting = np.einsum("ti,ti->i", values[pairs], values[pairs + 1]) / len(pairs)
        gain = np.clip(np.abs(lasting), _NOISE_GAIN, 1)
        return gain / gain.max()

    def split(self, memory: int, horizon: int) -> tuple[tuple[Ints, Ints], tuple[Ints, Ints]]:
        """For training and for stopping: the samples to forecast from, and how far each can reach.

        Whole runs are held out if there are many, and otherwise blocks. No window crosses from
        one side to the other.
        """
        series, shortest = self.inputs, memory + 1 + (horizon > 0)
        usable = series.windows(shortest)
        runs = np.array(series.run_starts)
        edges = runs[np.unique(np.searchsorted(runs, usable, side="right") - 1)]
        if len(edges) < _FEWEST_BLOCKS:
            edges = np.unique(usable[np.arange(_FEWEST_BLOCKS) * len(usable) // _FEWEST_BLOCKS])
        block = np.searchsorted(edges, np.arange(len(series)), side="right") - 1
        # Drawn, not periodic: runs often take their conditions in turn.
        chosen = np.random.default_rng(0).permutation(len(edges))[::_HELD_OUT_EVERY]
        held_out = np.isin(block, chosen)
        sides = []
        for side in (~held_out, held_out):
            part = series.replace(valid=series.valid & side)
            origins = part.windows(shortest) + memory
            sides.append((origins, part.reach(memory + 1, horizon)[origins]))
        return sides[0], sides[1]

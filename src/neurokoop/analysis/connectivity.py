"""Functional connectivity."""

import numpy as np

from ..data.layout import Layout, as_recordings
from ..data.recording import Recording
from ..data.windows import Windows
from ..models.coordinates import Cloud
from ..numerics.arrays import Floats, unit_if_zero
from ..numerics.memory import require_memory


def connectivity(recording: Recording, lag: int = 0) -> Floats:
    """The correlation between every two channels over valid samples; NaN for dead channels.

    With a ``lag`` in samples, entry ``[i, j]`` is that of channel ``i`` with ``j`` so much earlier.
    """
    layout = Layout.shared_by(as_recordings(recording))
    width, windows = recording.n_channels, Windows.of([recording], layout, lag + 1)
    require_memory(3.0 * width**2, f"the connectivity of {width} channels", "use fewer channels")
    if len(windows) < 2:
        raise ValueError(f"lag={lag} needs 2 usable windows and there are {len(windows)}")
    if lag:
        gram, squares = np.zeros((layout.n_live, layout.n_live)), np.zeros((2, layout.n_live))
        for samples, starts in windows.blocks(layout.mean[layout.live]):
            later, earlier = samples[starts + lag], samples[starts]
            gram += later.T @ earlier
            squares += [np.einsum("tc,tc->c", each, each) for each in (later, earlier)]
    else:
        gram = Cloud(windows, center=True, equalize=False).mean_and_gram[1]
        squares = np.tile(np.maximum(gram.diagonal(), 0), (2, 1))
    sizes = unit_if_zero(np.sqrt(squares))
    gram /= sizes[1]
    gram /= sizes[0, :, None]
    return layout.widened(layout.widened(np.clip(gram, -1, 1, out=gram), np.nan).T, np.nan).T

"""Functional connectivity."""

import numpy as np

from ..data.layout import Layout, as_recordings
from ..data.recording import Recording
from ..data.windows import Windows
from ..numerics.arrays import Floats, require_memory


def connectivity(recording: Recording) -> Floats:
    """The correlation between every two channels over valid samples; NaN for dead channels."""
    layout = Layout.shared_by(as_recordings(recording))
    width = recording.n_channels
    require_memory(3.0 * width**2, f"the connectivity of {width} channels", "use fewer channels")
    gram = np.zeros((layout.n_live, layout.n_live))
    for rows in Windows.of([recording], layout, 1).first_samples(layout.mean[layout.live]):
        gram += rows.T @ rows
    size = np.sqrt(gram.diagonal())
    correlation = np.full((width, width), np.nan)
    correlation[np.ix_(layout.live, layout.live)] = np.clip(gram / size / size[:, None], -1, 1)
    return correlation

"""Neurodata Without Borders."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ..extras import needing_extra
from ..numerics.memory import require_memory
from .series import Series, as_format, chosen


def read_nwb(path: Path, variable: str | None) -> Series:
    """One of its time series, in that series' units."""
    with needing_extra("nwb", "reading NWB"):
        import pynwb

    with as_format("an NWB file"):
        io = pynwb.NWBHDF5IO(path, "r")
        objects = io.read().objects.values()
    with io:
        every = [
            each for each in objects if isinstance(each, pynwb.TimeSeries) and each.data.ndim <= 2
        ]
        names = [each.name for each in every]
        found = {
            each.name
            if names.count(each.name) == 1
            else f"{each.parent.name}.{each.name}": SimpleNamespace(
                shape=each.data.shape, series=each
            )
            for each in every
        }
        series = chosen(found, variable, "time series").series
        require_memory(2.0 * series.data.size, f"{series.name}", "export a part of it")
        times = None if series.timestamps is None else np.asarray(series.timestamps)
        return Series(
            series.get_data_in_units(), 0, times=times, dt=series.rate and 1 / series.rate
        )

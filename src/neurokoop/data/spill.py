"""Many recordings, of which only so much stays in memory."""

import tempfile
from contextlib import ExitStack
from typing import IO

import numpy as np

from ..numerics.arrays import Floats
from .recording import Recording
from .values import LazyValues

_HELD_BYTES = 2**27


class Spill(ExitStack):
    """Moves samples to a nameless temporary file, which lasts as long as this context."""

    _held = 0
    _file: IO[bytes] | None = None

    def kept(self, recording: Recording) -> Recording:
        """``recording``, in memory while there is room."""
        if type(recording.values) is not np.ndarray:
            return recording
        self._held += recording.values.nbytes
        if self._held <= _HELD_BYTES or self._held == recording.values.nbytes:
            return recording
        file = self._file = self._file or self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        (count, width), dtype = recording.values.shape, recording.values.dtype
        start = file.seek(0, 2)
        np.ascontiguousarray(recording.values).tofile(file)

        def read(rows: slice) -> Floats:
            first, stop, _ = rows.indices(count)
            file.seek(start + first * width * dtype.itemsize)
            return np.fromfile(file, dtype, max(stop - first, 0) * width).reshape(-1, width)

        return recording.replace(values=LazyValues((count, width), read))

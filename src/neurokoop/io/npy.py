"""What an array in NumPy's format claims to be. NumPy allocates whatever a header says."""

import math
from typing import IO, Any, NamedTuple, Self

import numpy as np


class Claim(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any

    @classmethod
    def read(cls, stream: IO[bytes]) -> Self:
        """Leaves ``stream`` at the first value."""
        first_version = np.lib.format.read_magic(stream) == (1, 0)
        header = (
            np.lib.format.read_array_header_1_0
            if first_version
            else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = header(stream)
        return cls(shape, dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * int(self.dtype.itemsize)

    def check(self, name: str, held: int) -> None:
        """Against the bytes that follow the header."""
        if self.dtype.kind not in "biufc":
            raise ValueError(f"{name} holds {self.dtype}, not numbers")
        if self.nbytes != held:
            raise ValueError(
                f"{name} claims shape {self.shape}, or {self.nbytes:,} bytes, and holds {held:,}"
            )

"""Whatever holds a user's numbers, as an array that stays where it is."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..numerics.arrays import Floats


@dataclass(frozen=True)
class LazyValues:
    """``(time, channel)``, read or computed a slice of rows at a time."""

    shape: tuple[int, int]
    read: Callable[[slice], Floats]
    read_transposed: Callable[[slice], Floats] | None = None
    """The same for its transpose, where that is as cheap."""
    dtype, ndim = np.dtype(float), 2

    @property
    def T(self) -> "LazyValues":
        assert self.read_transposed
        return LazyValues(self.shape[::-1], self.read_transposed, self.read)

    def __getitem__(self, rows: slice) -> Floats:
        return self.read(rows)


def real_array(values: Any) -> Floats:
    """``values`` as float64 with NaN where masked, without a copy if they already are."""
    values = _as_numbers(values)
    if hasattr(values, "filled"):
        return values.astype(float).filled(np.nan)
    return np.asarray(values, dtype=float)


def as_table(values: Any) -> Any:
    values = _as_numbers(values)
    if len(values.shape) == 1:
        values = np.asanyarray(values)[:, None]
    if len(values.shape) != 2:
        raise ValueError(
            f"values of shape {values.shape} are not (time, channel); "
            "for (run, time, channel) use Recording.from_runs"
        )
    if not all(values.shape):
        raise ValueError(f"values of shape {values.shape} are empty")
    return values


def is_pandas(values: Any, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, tuple(getattr(pandas, kind) for kind in kinds))


def _as_numbers(values: Any) -> Any:
    """An array of real numbers, left where it is if it already is one."""
    if is_pandas(values, "DataFrame", "Series"):
        plain = values.to_numpy()
        values = values.to_numpy(na_value=np.nan) if plain.dtype.kind == "O" else plain
    elif not isinstance(getattr(values, "dtype", None), np.dtype):
        values = np.asarray(values)
    if values.dtype.kind == "c":
        raise ValueError(
            "the values are complex: give their real and imaginary parts as separate channels"
        )
    if values.dtype.kind == "O":
        try:
            return values.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"the values must all be real numbers: {error}") from None
    if values.dtype.kind not in "biuf":
        raise ValueError(f"the values must be real numbers, not {values.dtype}")
    return values

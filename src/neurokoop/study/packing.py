"""A study's intermediate results as bytes. Unlike a pickle, reading them runs nothing."""

import dataclasses
import re
from importlib import import_module
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import pandas as pd

from ..settings import Settings

_OUR_MODULE = re.compile(r"neurokoop(\.[a-z]\w*)+")


def packed(value: Any) -> bytes:
    """Plain values, arrays, tables and our own records. A path is packed as its name alone, so
    that data which have moved give the same bytes."""
    return msgpack.packb(
        value, default=lambda each: msgpack.ExtType(0, packed(_parts(each))), strict_types=True
    )


def unpacked(data: bytes | memoryview) -> Any:
    """Arrays come back read-only."""
    return msgpack.unpackb(
        data, ext_hook=lambda _, inner: _whole(*unpacked(inner)), strict_map_key=False
    )


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if kind is tuple:
        return ["tuple", list(value)]
    if isinstance(value, Path):
        return ["name", value.name]
    if isinstance(value, np.generic):
        return ["scalar", np.asarray(value)]
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        order: Any = "F" if np.isfortran(value) else "C"
        return ["array", value.dtype.str, value.shape, order, value.tobytes(order)]
    if isinstance(value, pd.DataFrame):
        columns = {name: _column(each) for name, each in value.items()}
        return ["table", columns, _column(value.index), value.index.name, value.attrs]
    if isinstance(value, Settings):
        fields = dict(value)
    elif dataclasses.is_dataclass(value):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        fields = value._asdict()
    else:
        raise TypeError(f"a {kind.__name__} cannot be packed")
    return ["record", kind.__module__, kind.__name__, fields]


def _column(column: Any) -> Any:
    return column.to_numpy() if column.dtype.kind in "biuf" else column.tolist()


def _whole(kind: str, *parts: Any) -> Any:
    match kind, parts:
        case "tuple", (items,):
            return tuple(items)
        case "scalar", (array,):
            return array[()]
        case "array", (dtype, shape, order, data):
            return np.frombuffer(data, dtype).reshape(shape, order=order)
        case "table", (columns, index, name, attrs):
            table = pd.DataFrame(columns, pd.Index(index, name=name))
            table.attrs = attrs
            return table
        case "record", (module, name, fields) if _OUR_MODULE.fullmatch(module):
            return _record(getattr(import_module(module), name), fields)
    raise ValueError(f"a {kind} cannot be unpacked")


def _record(kind: type, fields: dict[str, Any]) -> Any:
    if dataclasses.is_dataclass(kind):
        record: Any = object.__new__(kind)
        vars(record).update(fields)
        return record
    if not issubclass(kind, Settings | tuple):
        raise ValueError(f"a {kind.__name__} cannot be unpacked")
    return kind(**fields)

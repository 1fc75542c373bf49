"""Frozen, validated settings, declared once for Python, flags, TOML and model files."""

import ast
import inspect
import sys
from contextlib import suppress
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import Annotated, Any, ClassVar, Self

import pydantic

Count = Annotated[int, pydantic.Field(strict=True, ge=1)]
Whole = Annotated[int, pydantic.Field(strict=True, ge=0)]
Share = Annotated[float, pydantic.Field(strict=True, gt=0, le=1)]

one_or_more = pydantic.BeforeValidator(
    lambda given: (given,) if isinstance(given, int | float | str) else given
)
"""Lets a single value stand for a tuple of one."""


class Settings(pydantic.BaseModel):
    """Base of every estimator and step. A bad value raises a plain ``ValueError``."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )

    positional: ClassVar[tuple[str, ...]] = ()
    """The settings that may be given without their names, in order."""

    def __init__(self, /, *unnamed: Any, **named: Any) -> None:
        owner = type(self)
        if len(unnamed) > len(self.positional):
            raise ValueError(f"{owner.__name__} takes its settings by name: {owner._names()}")
        given = dict(**dict(zip(self.positional, unnamed, strict=False)), **named)
        try:
            super().__init__(**{name: _plain(value) for name, value in given.items()})
        except pydantic.ValidationError as error:
            raise ValueError(f"{owner.__name__}: {owner._explain(error)}") from None

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return type(self)(**{**dict(self), **changes})

    def __repr__(self) -> str:
        fields = type(self).model_fields
        changed = [f"{name}={value!r}" for name, value in self if value != fields[name].default]
        return f"{type(self).__name__}({', '.join(changed)})"

    __str__ = __repr__

    @classmethod
    def meaning_of(cls, name: str) -> str:
        """The docstring under a setting. pydantic would read them all on import, and slowly."""
        found = (_docstrings(each.__module__).get((each.__name__, name)) for each in cls.__mro__)
        return " ".join(next(filter(None, found), "").split())

    @classmethod
    def _names(cls) -> str:
        return ", ".join(cls.model_fields)

    @classmethod
    def _explain(cls, error: pydantic.ValidationError) -> str:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return message
        name = str(problem["loc"][0])
        if name not in cls.model_fields:
            return f"there is no setting {name!r}; the settings are {cls._names()}"
        meaning = cls.meaning_of(name)
        if problem["type"] == "missing" and len(problem["loc"]) == 1:
            return f"{name} is required. {meaning}"
        if problem["type"] == "value_error":
            return message
        return f"{name}={problem['input']!r} is not allowed. {meaning}"


def checked_count(name: str, count: Any) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < 1:
        raise ValueError(f"{name}={count!r} must be a whole number, at least 1")
    return int(count)


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and attribute. A module without a source file, as in a notebook, has none."""
    found = {}
    with suppress(OSError, TypeError, KeyError):
        for kind in ast.parse(inspect.getsource(sys.modules[module])).body:
            for pair in pairwise(kind.body if isinstance(kind, ast.ClassDef) else ()):
                match kind, pair:
                    case ast.ClassDef(owner), (
                        ast.AnnAssign(ast.Name(name)),
                        ast.Expr(ast.Constant(str(text))),
                    ):
                        found[owner, name] = text
    return found


def _plain(value: Any) -> Any:
    """NumPy scalars and arrays as Python's own types."""
    return value.tolist() if hasattr(value, "tolist") else value

"""Flags made from the settings classes, so that no setting is declared twice."""

import ast
import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

from cyclopts import Group, Parameter

from ..catalog import ESTIMATORS
from ..io.read import Reading
from ..preprocess.clean import Clean
from ..settings import Settings

GROUPS = {
    title: Group(title, sort_key=order)
    for order, title in enumerate(("Study", "Reading", "Cleaning", "Events", "Model"))
}
# Settings whose flags are not one word to be parsed.
_TYPES: dict[str, Any] = {
    "band": tuple[str, str],
    "prefiltered": tuple[str, str],
    "variable": str,
    "group": str,
    "reference": str,
    "blocks": str,
    "participants": Path,
    "events": Path,
    "regions": Path,
    "predictor": str,
    "session": str,
    "baseline": str,
    "motion": str,
    "pooling": str,
    "task": list[str],
    "space": str,
    "select": list[str],
    "confounds": list[str],
    "resolved": list[str],
    "channels": list[str],
    "input_channels": list[str],
    "inputs": Path,
    "atlas": Path,
    "mask": Path,
}


def flags_of(title: str, kinds: Iterable[type[Settings]], skip: Iterable[str] = ()) -> Any:
    """A dataclass with an optional flag for each setting of any of ``kinds``."""
    owners: dict[str, list[type[Settings]]] = {}
    for kind in (kinds := list(kinds)):
        for name in kind.model_fields.keys() - set(skip):
            owners.setdefault(name, []).append(kind)
    fields = []
    for name in dict.fromkeys(
        name for kind in kinds for name in kind.model_fields if name in owners
    ):
        field = owners[name][0].model_fields[name]
        text = owners[name][0].meaning_of(name)
        if len(kinds) > 1:
            text += f" ({', '.join(getattr(kind, 'name', '') for kind in owners[name])})"
        kind_of_flag, many = _flag_type(name, field.annotation)
        flag = Parameter(
            help=text,
            group=GROUPS[title],
            show_default=False,
            consume_multiple=many,
            # Most take a number or a word, and are parsed here: "STR" would mislead.
            metavar="VALUE" if name not in _TYPES and kind_of_flag is not bool else None,
        )
        fields.append((name, Annotated[kind_of_flag | None, flag], dataclasses.field(default=None)))
    flags = dataclasses.make_dataclass(f"{title}Flags", fields, kw_only=True)
    flags.__module__ = __name__  # Otherwise cyclopts takes it for a standard type.
    return Annotated[flags | None, Parameter(name="*")]


def given(flags: Any) -> dict[str, Any]:
    """The settings that were typed, as Python values."""
    typed = (
        {name: value for name, value in vars(flags).items() if value is not None} if flags else {}
    )
    return {
        name: value if _TYPES.get(name) in (str, list[str]) else parsed(value)
        for name, value in typed.items()
    }


def parsed(value: Any) -> Any:
    """``12`` is a count, ``0.9`` a share, ``none`` is None, ``32,16`` a pair; words stay words."""
    if isinstance(value, list | tuple):
        items = [parsed(each) for each in value]
        return tuple(
            part for each in items for part in (each if isinstance(each, tuple) else [each])
        )
    if not isinstance(value, str):
        return value
    try:
        return ast.literal_eval(
            value.capitalize() if value.lower() in ("none", "true", "false") else value
        )
    except (ValueError, SyntaxError):
        return value


def refuse_overwriting(out: Path, inputs: Iterable[Path]) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise ValueError(f"{out} is an input: give --out another name")


def _flag_type(name: str, annotation: Any) -> tuple[Any, bool]:
    if name in _TYPES:
        return _TYPES[name], get_origin(_TYPES[name]) is list
    options = [annotation, *get_args(annotation)]
    options += [get_args(each)[0] for each in options if get_origin(each) is Annotated]
    if any(get_origin(each) is tuple for each in options):
        return list[str], True
    return bool if bool in options else str, False


if TYPE_CHECKING:
    ReadingFlags = Any
    CleaningFlags = Any
    ModelFlags = Any
else:
    ReadingFlags = flags_of("Reading", [Reading])
    CleaningFlags = flags_of("Cleaning", [Clean])
    ModelFlags = flags_of("Model", ESTIMATORS.values())

ModelName = Annotated[str, Parameter(help=f"One of: {', '.join(ESTIMATORS)}.")]
ModelNames = Annotated[
    list[str] | None,
    Parameter(help=f"One or more of: {', '.join(ESTIMATORS)}.", consume_multiple=True),
]

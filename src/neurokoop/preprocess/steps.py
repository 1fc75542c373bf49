"""The steps that ``Recording.cleaning`` records, made ready to be applied again."""

from collections.abc import Mapping, Sequence
from typing import Any

from .clean import Clean
from .spectrogram import Spectrogram

Records = Sequence[Mapping[str, Any]]

_KINDS: dict[str, type[Clean | Spectrogram]] = {"clean": Clean, "spectrogram": Spectrogram}


def kind_of(record: Mapping[str, Any]) -> str:
    return record.get("step", "clean")


def steps_of(records: Records) -> list[Clean | Spectrogram]:
    kinds = [(_KINDS[kind_of(each)], each) for each in records if kind_of(each) in _KINDS]
    return [
        kind(**{name: record[name] for name in kind.model_fields if name in record})
        for kind, record in kinds
    ]


def source_time_step(records: Records, dt: float) -> float:
    """That of the data before any step, given the one after them all."""
    return next((each["dt"] for each in records if "dt" in each), dt)


def input_names(records: Records) -> list[str] | None:
    return next((each["names"] for each in records if kind_of(each) == "inputs"), None)


def from_last_spectrogram(records: Records) -> Records:
    """That step and those after it; none if there is no spectrogram."""
    places = [at for at, each in enumerate(records) if kind_of(each) == "spectrogram"]
    return records[places[-1] :] if places else ()

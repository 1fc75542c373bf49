"""From a file and its flags to the recordings that a command works on."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ..data.recording import Recording
from ..io.read import Reading
from ..listing import about
from ..preprocess.clean import Clean
from ..preprocess.events import conditions, with_inputs
from ..preprocess.spectrogram import Spectrogram
from .flags import GROUPS, given

Step = Callable[[Recording], Recording]


@dataclass(kw_only=True)
class Events:
    events: Annotated[Path | None, Parameter(group=GROUPS["Events"])] = None
    """A table with onset and duration in seconds, and trial_type, as in BIDS."""
    events_as: Annotated[Literal["conditions", "inputs"], Parameter(group=GROUPS["Events"])] = (
        "conditions"
    )
    """Whether each trial_type is a condition to treat apart, or an input that drives the model."""

    @property
    def files(self) -> list[Path]:
        return [self.events] if self.events else []

    def table(self) -> Any:
        from ..io.events import read_events

        return read_events(self.events) if self.events else None

    def applied(self, recording: Recording) -> dict[str, Recording]:
        """By condition; the name is empty if the recording is not split."""
        if not self.events:
            return {"": recording}
        table = self.table()
        with about(self.events):
            if self.events_as == "inputs":
                return {"": with_inputs(recording, table)}
            return conditions(recording, table)


EventFlags = Annotated[Events | None, Parameter(name="*")]
SpectrogramFlag = Annotated[
    tuple[float, float, float, float] | None,
    Parameter(
        group=GROUPS["Cleaning"],
        help="WINDOW_S STEP_S LOW HIGH: work on log power from LOW to HIGH hertz, after cleaning.",
    ),
]


def asked_cleaning(flags: Any) -> Clean | None:
    """A band brings the other steps with it, as in Python; any other step comes alone."""
    asked = given(flags)
    if not any(asked.values()):
        return None
    return Clean(**asked if "band" in asked else {"detrend": False, "standardize": False, **asked})


def asked_spectrogram(flag: tuple[float, float, float, float] | None) -> Spectrogram | None:
    return Spectrogram(window_s=flag[0], step_s=flag[1], band=flag[2:]) if flag else None


def prepared(file: Path, reader: Reading, *steps: Step | None) -> Recording:
    recording = reader.read(file)
    with about(file):
        for step in filter(None, steps):
            recording = step(recording)
    for note in recording.notes:
        print(f"{file}: {note}", file=sys.stderr)
    return recording


def prepared_conditions(
    file: Path, reader: Reading, clean: Clean | None, events: Events | None, flag: Any
) -> dict[str, Recording]:
    """Cleaned whole, then split or given inputs, so that no spectrum spans two conditions."""
    parts = (events or Events()).applied(prepared(file, reader, clean.apply if clean else None))
    if not (spectrogram := asked_spectrogram(flag)):
        return parts
    with about(file):
        return {name: spectrogram.apply(part) for name, part in parts.items()}

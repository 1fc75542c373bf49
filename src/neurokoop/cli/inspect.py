"""The command that says what is read from a file."""

from pathlib import Path

import numpy as np

from ..analysis.prefilter import find_prefilter, in_hertz
from ..data.recording import MissingTimeStepError, Recording
from ..io.read import Reading
from ..listing import listed
from ..preprocess.steps import input_names
from .flags import ReadingFlags, given


def inspect(file: Path, /, *, reading: ReadingFlags = None) -> None:
    """Say what is read from a file: samples, channels, time step, runs, censoring, dead channels.

    Parameters
    ----------
    file
        A table, an array, an image or an EEG file.
    """
    try:
        _describe(file, Reading(**given(reading)).read(file), {})
    except MissingTimeStepError:
        unknown = {"duration": None, "upstream filter": None, "time step": "still needed"}
        _describe(file, Reading(**given(reading), dt=1.0).read(file), unknown)
        raise


def _describe(file: Path, recording: Recording, instead: dict[str, str | None]) -> None:
    names = recording.channels
    dead = [names[index] if names else index for index in recording.dead_channels]
    lengths = sorted({run.stop - run.start for run in recording.runs})
    band = find_prefilter(recording).band if recording.survey.live.any() else None
    lines: dict[str, object] = {
        "file": file,
        "samples": len(recording),
        "duration": f"{len(recording) * recording.dt:g} s",
        "channels": f"{recording.n_channels}" + (f" ({listed(names, 5)})" if names else ""),
        "time step": f"{recording.dt:g} s",
        "runs": f"{len(recording.runs)} (of {listed(lengths)} samples)",
        "censored samples": np.count_nonzero(~recording.valid),
        "dead channels": f"{len(dead)}"
        + (f" ({'' if names else 'counting from 0: '}{listed(dead, 20)})" if dead else ""),
        "values": _range(recording),
        "upstream filter": f"about {in_hertz(band, recording.dt)}" if band else "none found",
    }
    if recording.n_inputs:
        lines["inputs"] = listed(input_names(recording.cleaning) or [recording.n_inputs])
    for label, text in [*(lines | instead).items(), *(("note", note) for note in recording.notes)]:
        if text is not None:
            print(f"{label + ':':18}{text}")


def _range(recording: Recording) -> str | None:
    """So that a threshold for artefacts can be chosen in the file's own units."""
    live = recording.survey.live
    pieces = (values[recording.valid[rows]][:, live] for rows, values in recording.chunks())
    ends = [end for each in pieces if each.size for end in (each.min(), each.max())]
    return f"from {min(ends):.4g} to {max(ends):.4g}" if ends else None

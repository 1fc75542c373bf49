"""The command that fits a model."""

import re
from pathlib import Path
from typing import Any

from ..atomic import check_writable
from ..catalog import estimators_sharing
from ..data.layout import Layout
from ..data.recording import Recording
from ..data.spill import Spill
from ..io.formats import is_image
from ..io.model_file import save
from ..io.read import Reading
from ..listing import about, listed
from ..models.base import Embedding, Model
from ..progress import progress_bars
from .flags import CleaningFlags, ModelFlags, ModelName, ReadingFlags, given, refuse_overwriting
from .preparing import EventFlags, SpectrogramFlag, asked_cleaning, prepared_conditions

_PRINTED_MODES = 20


def fit(
    files: list[Path],
    /,
    *,
    model: ModelName,
    out: Path | None = None,
    checkpoint: Path | None = None,
    level: float | None = None,
    spectrogram: SpectrogramFlag = None,
    marked: EventFlags = None,
    reading: ReadingFlags = None,
    cleaning: CleaningFlags = None,
    settings: ModelFlags = None,
) -> None:
    """Fit a model, print its modes and save it. The data are cleaned only if a cleaning flag asks.

    Parameters
    ----------
    files
        One recording, or several to pool.
    out
        Where to save the model, such as model.zip; a condition's name is added to it. The modes
        of an image are written beside it, as images.
    checkpoint
        For a network: a file that training is saved to as it goes, and resumes from.
    level
        Such as 0.9: also print bootstrap intervals on the modes of a linear model of one file.
    """
    (estimator,) = estimators_sharing(given(settings), [model]).values()
    if checkpoint and not estimator.costly:
        raise ValueError(f"{model} is solved at once, and has no training to keep in a checkpoint")
    if level is not None and (len(files) > 1 or estimator.costly):
        raise ValueError("--level needs a linear model and a single file")
    resuming: dict[str, Any] = {"checkpoint": checkpoint} if checkpoint else {}
    clean, reader = asked_cleaning(cleaning), Reading(**given(reading))
    if out:
        check_writable(out)
    with Spill() as spill:
        by_condition: dict[str, dict[Path, Recording]] = {}
        for file in files:
            for name, part in prepared_conditions(file, reader, clean, marked, spectrogram).items():
                by_condition.setdefault(name, {})[file] = spill.kept(part)
        paths = _model_paths(out, sorted(by_condition), files, checkpoint)
        for name, path in paths.items():
            own = by_condition[name]
            first, recording = next(iter(own.items()))
            _check_alike(own)
            if name:
                print(f"\nCondition: {name}")
            with about(*own), progress_bars():
                fitted = estimator.fit(list(own.values()), **resuming)
            if path:
                save(fitted, path, inputs=[*own, *reader.files, *(marked.files if marked else ())])
            with about(*own):
                _print_model(fitted, recording, level)
            if path:
                print(f"Saved to {path}")
            if path and is_image(first) and isinstance(fitted, Model) and not spectrogram:
                images = reader.mode_images(fitted, first).save(f"{path.with_suffix('')}_modes")
                print(f"Its modes are in {listed(images)}")


def _model_paths(
    out: Path | None, names: list[str], files: list[Path], checkpoint: Path | None
) -> dict[str, Path | None]:
    """By condition."""
    paths = {name: out and _named_after(out, name) for name in names}
    shared = out and len({str(path).casefold() for path in paths.values()}) < len(paths)
    if shared or (checkpoint and names[1:]):
        raise ValueError(
            f"the conditions {listed(names)} would share a file: fit them one at a time"
        )
    for path in filter(None, paths.values()):
        refuse_overwriting(path, files)
    return paths


def _check_alike(recordings: dict[Path, Recording]) -> None:
    first = next(iter(recordings))
    with about(first):
        outline = Layout.shared_by([recordings[first]])
    for file, recording in recordings.items():
        outline.order_in(recording, f"{file}, pooled with {first},")


def _named_after(out: Path, condition: str) -> Path:
    """``model.zip`` becomes ``model_rest.zip``."""
    word = re.sub(r"[^\w-]+", "_", condition)
    return out.with_stem(f"{out.stem}_{word}") if condition else out


def _print_model(model: Embedding, recording: Recording, level: float | None) -> None:
    print(repr(model)[1:-1])
    if model.dead_channels:
        print(f"Dead channels, left out: {listed(model.layout.labels(~model.layout.live), 20)}")
    if not isinstance(model, Model):
        return
    modes: Any = model.spectrum.columns()
    if level is not None:
        from ..analysis.uncertainty import mode_intervals

        modes = mode_intervals(model, recording, level=level)
    # Without pandas, whose import would take longer than most fits.
    rows = list(zip(*(modes[name] for name in modes), strict=True))
    print("  ", *(f"{name:>12}" for name in modes))
    for number, row in enumerate(rows[:_PRINTED_MODES], 1):
        cells = (f"{value:{max(len(name), 12)}.5g}" for name, value in zip(modes, row, strict=True))
        print(f"{number:<2}", *cells)
    if len(rows) > _PRINTED_MODES:
        print(f"... and {len(rows) - _PRINTED_MODES} weaker modes")
    for caveat in model.caveats:
        print(caveat)

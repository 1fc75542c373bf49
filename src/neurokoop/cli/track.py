"""The command that follows a model's features through time."""

from pathlib import Path

from ..catalog import estimators_sharing
from ..io.read import Reading
from ..listing import about
from ..preprocess.dropouts import without_dropouts
from ..progress import progress_bars
from .flags import CleaningFlags, ModelFlags, ModelName, ReadingFlags, given
from .preparing import EventFlags, Events, asked_cleaning, prepared


def track(
    file: Path,
    /,
    *,
    model: ModelName,
    window_s: float,
    out: Path,
    step_s: float | None = None,
    overlay: Path | None = None,
    reading: ReadingFlags = None,
    cleaning: CleaningFlags = None,
    marked: EventFlags = None,
    settings: ModelFlags = None,
) -> None:
    """Fit a model to sliding windows, and report its features against time.

    Parameters
    ----------
    file
        The recording. It is cleaned only if a cleaning flag asks.
    window_s
        The length of a window in seconds.
    out
        The folder for track.tsv and report.html.
    step_s
        Seconds between windows; by default half a window.
    overlay
        A table with a time_s column, whose other columns, such as a dose or BIS, are drawn too.
    """
    from ..analysis.track import oscillates, track, window_conditions
    from ..io.delimited import write_table
    from ..io.events import read_overlay
    from ..report.track_page import track_page
    from ..study import folder

    (estimator,) = estimators_sharing(given(settings), [model]).values()
    folder.check_free(out, "track", ["track.tsv", "report.html"])
    beside, marked = read_overlay(overlay) if overlay else None, marked or Events()
    events = marked.table()
    # A filter would hide the dropouts, so they go first.
    reader, clean = Reading(**given(reading)), asked_cleaning(cleaning)
    recording = prepared(file, reader, without_dropouts, clean.apply if clean else None)
    if marked.events_as == "inputs":
        (recording,) = marked.applied(recording).values()
    with about(file), progress_bars():
        table = track(estimator, recording, window_s=window_s, step_s=step_s)
    if marked.events and marked.events_as == "conditions":
        with about(marked.events):
            table["condition"] = window_conditions(table, recording, events, window_s)
    with folder.staged(out, "track") as stage:
        write_table(table, stage / "track.tsv")
        page = track_page(table, recording, file.name, window_s, beside)
        (stage / "report.html").write_text(page, encoding="utf-8")
    fitted = table["r2"].notna().sum()
    print(f"{table.attrs['estimator']!r} was fitted to {fitted} of {len(table)} windows.")
    if not oscillates(table, recording):
        print("One sample of one channel cannot show a rhythm: try --model var --lags 20.")
    print(f"Table: {out / 'track.tsv'}\nReport: {out / 'report.html'}")

"""The command that fits a grid of settings."""

from pathlib import Path
from typing import Any

from ..catalog import estimators_sharing
from ..io.read import Reading
from ..listing import about
from ..progress import progress_bars
from .flags import CleaningFlags, ModelFlags, ModelName, ReadingFlags, given, parsed
from .preparing import asked_cleaning, prepared


def sweep(
    files: list[Path],
    /,
    *,
    model: ModelName = "koopman-autoencoder",
    grid: list[str],
    out: Path,
    seeds: int = 3,
    ahead: int = 1,
    train: float = 0.8,
    reading: ReadingFlags = None,
    cleaning: CleaningFlags = None,
    settings: ModelFlags = None,
) -> None:
    """Fit a grid of settings with several seeds: a table of held-out errors, and the elbow plot.

    Parameters
    ----------
    files
        One recording, or several to pool.
    grid
        A setting and its values, such as latent=2,4,8. May be repeated; the first is plotted.
    out
        The folder for sweep.tsv and elbow.png.
    seeds
        How many seeds for each combination.
    ahead
        Errors are averaged from 1 to this many samples ahead.
    train
        The share of each recording to fit on.
    """
    from matplotlib.figure import Figure

    from .. import plot
    from ..analysis.sweep import elbow_of, sweep
    from ..io.delimited import write_table
    from ..study import folder

    values = dict(_setting_and_values(each) for each in grid)
    firsts = {name: options[0] for name, options in values.items()}
    (estimator,) = estimators_sharing(given(settings) | firsts, [model]).values()
    folder.check_free(out, "sweep", ["sweep.tsv", "elbow.png"])
    recordings = [prepared(file, Reading(**given(reading))) for file in files]
    with about(*files), progress_bars():
        table = sweep(
            estimator,
            recordings,
            values,
            seeds=seeds,
            horizon=ahead,
            train=train,
            clean=asked_cleaning(cleaning),
        )
    figure, setting = Figure((6, 4), layout="constrained"), next(iter(values))
    plot.elbow(table, setting, ax=figure.subplots())
    with folder.staged(out, "sweep") as stage:
        write_table(table, stage / "sweep.tsv")
        figure.savefig(stage / "elbow.png", dpi=200)
    print(table.to_string(index=False, float_format="{:.4g}".format))
    if table[setting].dtype.kind in "iuf" and len(values[setting]) > 2:
        print(f"The elbow is at {setting}={elbow_of(table, setting)}.")
    print(f"Wrote {out / 'sweep.tsv'} and {out / 'elbow.png'}")


def _setting_and_values(text: str) -> tuple[str, tuple[Any, ...]]:
    name, _, values = text.partition("=")
    if not values:
        raise ValueError(f"--grid {text} must be a setting and its values, such as latent=2,4,8")
    # Brackets group widths, as in hidden=(32,16),(8,).
    options = parsed(f"{values},") if "(" in values else parsed(values.split(","))
    if not isinstance(options, tuple):
        raise ValueError(f"--grid {text}: its brackets do not match")
    return name.strip().replace("-", "_"), options

"""The commands, and how their failures reach the user."""

import errno
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from cyclopts import App, CycloptsError, Parameter

_COMMANDS = {
    "demo": ("study", "Simulate a cohort with a known difference, and study it."),
    "study": ("study", "Turn a cohort's recordings into tables and a report."),
    "inspect": ("inspect", "Say what is read from a file."),
    "fit": ("fit", "Fit a model, print its modes and save it."),
    "forecast": ("forecast", "Forecast from the end of a recording."),
    "evaluate": ("evaluate", "Score held-out forecasts, beside baselines and the null."),
    "track": ("track", "Follow a model's features through time, with a report."),
    "sweep": ("sweep", "Fit a grid of settings and seeds, and plot the elbow."),
    "simulate": ("simulate", "Write a simulated system to a file."),
}

app = App(
    name="neurokoop",
    help="Modes, timescales, memory, forecasts and group differences from neural recordings.",
    version=lambda: version("neurokoop"),
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
)
for _order, (_name, (_module, _summary)) in enumerate(_COMMANDS.items()):
    # By name, so that only the command which runs is imported.
    app.command(f"neurokoop.cli.{_module}:{_name}", name=_name, help=_summary, sort_key=_order)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake is one message and exit status 2."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return 130
    except (CycloptsError, ValueError, OSError, MemoryError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            message += ": free some space, and run the same command again"
        print(f"neurokoop: error: {message}", file=sys.stderr)
        return 2
    return 0


def _show_warning(message: Any, *where: Any, **more: Any) -> None:
    print(f"neurokoop: warning: {message}", file=sys.stderr)

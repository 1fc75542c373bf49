"""Progress of long jobs: silent unless a caller listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, float], None]
"""Called with the name of a task and the share of it that is done."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send progress to ``listener`` within the block; ``None`` mutes it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draw a bar on standard error for each long task within the block."""
    tasks: dict[str, Any] = {}

    @cache
    def bars() -> Any:
        from rich.console import Console
        from rich.progress import Progress

        return drawing.enter_context(Progress(console=Console(stderr=True), redirect_stdout=False))

    def draw(task: str, done: float) -> None:
        if task not in tasks:
            tasks[task] = bars().add_task(task, total=1)
        bars().update(tasks[task], completed=done)

    with ExitStack() as drawing, listening(draw):
        yield


def announce(task: str, done: float) -> None:
    """Tell the listener, if there is one, what share of ``task`` is done."""
    if listener := _listener.get():
        listener(task, done)


def tracked(task: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield ``items``, announcing each."""
    announce(task, 0)
    for index, item in enumerate(items, 1):
        yield item
        announce(task, index / total)

"""Progress bars with the time left. They show only at a terminal, on standard error, and vanish when the work ends."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_lock = threading.RLock()
_display: Any = None  # rich's, while a bar is open; nested bars are more rows of it


class Bar:
    def __init__(self, task: Any = None) -> None:
        self._task = task

    @property
    def is_shown(self) -> bool:
        return self._task is not None

    def update(self, done: float, total: float | None, seconds_left: float | None = None) -> None:
        """With no `total`, the bar only shows that work goes on. The time left is estimated unless it is given."""
        if self.is_shown and _display:
            _display.update(self._task, completed=done, total=total, seconds_left=seconds_left)

    def track(self, items: Iterable[_Item], total: int) -> Iterator[_Item]:
        for done, item in enumerate(items):
            if done % (total // 100 + 1) == 0:
                self.update(done, total)
            yield item


@contextlib.contextmanager
def bar(description: str) -> Iterator[Bar]:
    with contextlib.ExitStack() as stack:
        if not _display and sys.stderr and sys.stderr.isatty():
            stack.enter_context(_displaying())
        task = _display.add_task(description, total=None) if _display else None
        if task is not None:
            stack.callback(_display.remove_task, task)
        yield Bar(task)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Take the bars off the screen, so that what the block prints ends up above them."""
    with _lock:
        if was_shown := _display and _display.live.is_started:
            _display.stop()
        try:
            yield
        finally:
            if was_shown:
                _start()


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(max(seconds, 0))))


@contextlib.contextmanager
def _displaying() -> Iterator[None]:
    from rich.console import Console  # slow to import

    global _display
    with os.fdopen(
        os.dup(2), "w"
    ) as terminal:  # its own descriptor, since an export redirects standard error
        console = Console(file=terminal, force_jupyter=False)
        try:
            with _lock:
                if console.is_interactive:
                    _display = _new_display(console)
                    _start()
            yield
        finally:
            with _lock:
                if _display:
                    _display.stop()
                _display = None


def _new_display(console: Any) -> Any:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
    from rich.text import Text

    class TimeLeft(TextColumn):
        def render(self, task: Any) -> Text:
            left = task.fields.get("seconds_left")
            if left is None and task.total and task.completed:
                left = task.elapsed * (task.total - task.completed) / task.completed
            return Text(
                f"{clock(task.elapsed)} so far" + ("" if left is None else f", {clock(left)} left")
            )

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(30),
        TaskProgressColumn(),
        TimeLeft(""),
    )
    options: dict[str, Any] = {
        "redirect_stdout": False,
        "redirect_stderr": False,
        "refresh_per_second": 4,
    }
    return Progress(*columns, console=console, transient=True, **options)


def _start() -> None:
    _display.start()
    _display.console.show_cursor()  # or a killed run would leave it hidden

"""Progress bars with the time left.

They show only at a terminal, on standard error, and vanish when the work ends.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_lock = threading.RLock()
_display: Any = None  # rich's `Progress`, while a bar is open; nested bars are more rows of it


class Bar:
    """One progress bar. Without a `task` of the display it is hidden, and ignores updates."""

    def __init__(self, task: Any = None) -> None:
        self._task = task

    @property
    def is_shown(self) -> bool:
        """Whether the user can see this bar."""
        return self._task is not None

    def update(self, done: float, total: float | None, seconds_left: float | None = None) -> None:
        """Show how much of the work is done.

        With no `total`, the bar only shows that work goes on. The time left is estimated unless it
        is given.
        """
        if self.is_shown and _display:
            _display.update(self._task, completed=done, total=total, seconds_left=seconds_left)

    def track(self, items: Iterable[_Item], total: int) -> Iterator[_Item]:
        """Yield the items, and move the bar after each hundredth of them."""
        interval = total // 100 + 1
        for done, item in enumerate(items):
            if done % interval == 0:
                self.update(done, total)
            yield item


@contextlib.contextmanager
def bar(description: str) -> Iterator[Bar]:
    """Show a progress bar during the block. It is hidden unless standard error is a terminal."""
    with contextlib.ExitStack() as stack:
        if not _display and sys.stderr and sys.stderr.isatty():
            stack.enter_context(_displaying())
        task = None
        if _display:
            task = _display.add_task(description, total=None)
            stack.callback(_display.remove_task, task)
        yield Bar(task)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Take the bars off the screen, so that what the block prints ends up above them."""
    with _lock:
        was_shown = _display and _display.live.is_started
        if was_shown:
            _display.stop()
        try:
            yield
        finally:
            if was_shown:
                _start()


def clock(seconds: float) -> str:
    """Return a duration as a clock shows it, such as `0:01:30`."""
    return str(timedelta(seconds=round(max(seconds, 0))))


@contextlib.contextmanager
def _displaying() -> Iterator[None]:
    """Keep the display of the bars open during the block, if the terminal can redraw it."""
    from rich.console import Console  # slow to import

    global _display
    # The display has its own file descriptor, since an export redirects standard error.
    with os.fdopen(os.dup(2), "w") as terminal:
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
    """Return a display whose rows have a description, a bar, a percentage and the times."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
    from rich.text import Text

    class TimeLeft(TextColumn):
        def render(self, task: Any) -> Text:
            return Text(_times_of(task))

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(30),
        TaskProgressColumn(),
        TimeLeft(""),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        refresh_per_second=4,
    )


def _times_of(task: Any) -> str:
    """Return the time that a task has taken, and the time left if it is known or can be guessed."""
    seconds_left = task.fields.get("seconds_left")
    if seconds_left is None and task.total and task.completed:
        seconds_left = task.elapsed * (task.total - task.completed) / task.completed
    so_far = f"{clock(task.elapsed)} so far"
    if seconds_left is None:
        return so_far
    return f"{so_far}, {clock(seconds_left)} left"


def _start() -> None:
    """Put the bars on the screen."""
    _display.start()
    _display.console.show_cursor()  # or a killed run would leave it hidden

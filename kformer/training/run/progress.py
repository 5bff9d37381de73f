"""Showing how a run goes: its step, loss, speed and time left."""

import math
import time

from kformer.support.messages import say
from kformer.support.progress import Bar, clock
from kformer.training.run.time_budget import TimeBudget
from kformer.training.schedule import UNPLANNED

# Seconds between lines. A loss that is a mean over many steps is worth a line sooner.
_WAIT_FOR_FULL_MEAN = 10
_WAIT_FOR_PARTIAL_MEAN = 30


class Progress:
    """Prints whole lines at intervals, which suit a notebook or a log file.

    A terminal also gets a bar below them.
    """

    def __init__(self, budget: TimeBudget, bar: Bar) -> None:
        self._budget = budget
        self._bar = bar
        self._printed_at = -math.inf
        self._tokens = 0  # since the last line
        self._seconds = 0.0  # that training on those took
        self.tokens_per_second = 0.0

    def count_batch(self, tokens: int, seconds: float) -> None:
        """Add a batch to the speed, which leaves out compiling, validation and checkpoints."""
        self._tokens += tokens
        self._seconds += seconds
        self.tokens_per_second = self._tokens / self._seconds

    def show(self, step: int, loss: float, is_full_mean: bool, is_last: bool) -> None:
        """Move the bar, and print a line if it is time for one or the step is the last."""
        seconds_left = self._budget.seconds_left
        self._update_bar(step, seconds_left)
        wait = _WAIT_FOR_FULL_MEAN if is_full_mean else _WAIT_FOR_PARTIAL_MEAN
        if is_last or time.monotonic() - self._printed_at >= wait:
            say(self._line(step, loss, seconds_left))
            self._printed_at = time.monotonic()
            self._tokens = 0
            self._seconds = 0.0

    def _update_bar(self, step: int, seconds_left: float | None) -> None:
        """Fill the bar by time if the time left is known, or else by steps."""
        if seconds_left is not None:
            elapsed = self._budget.seconds
            self._bar.update(elapsed, elapsed + max(seconds_left, 0), seconds_left)
        elif self._budget.last_step != UNPLANNED:
            self._bar.update(step, self._budget.last_step)

    def _line(self, step: int, loss: float, seconds_left: float | None) -> str:
        line = f"step {step}"
        if self._budget.last_step != UNPLANNED:
            line += f"/{self._budget.last_step}"
        line += f"  loss {loss:.3f}"
        if self.tokens_per_second:
            line += f"  {self.tokens_per_second:,.0f} tokens/s"
        if seconds_left is not None:
            line += f"  {clock(seconds_left)} left"
        return line

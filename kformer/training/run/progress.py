"""The bar and the lines that show how training is going."""

import math
import time

from kformer.messages import say
from kformer.progress import Bar, clock
from kformer.training.run.state import RunState
from kformer.training.run.time_budget import TimeBudget
from kformer.training.schedule import UNPLANNED

_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Whole lines at intervals, which suit a notebook or a log file. A terminal also gets a bar below them."""

    def __init__(self, budget: TimeBudget, bar: Bar) -> None:
        self._budget, self._bar = budget, bar
        self._printed_at = -math.inf
        self._tokens, self._seconds = 0, 0.0
        self.tokens_per_second = 0.0

    def count(self, tokens: int, seconds: float) -> None:
        """Add one batch. Time spent on compiling, validation and checkpoints is not counted against the speed."""
        self._tokens += tokens
        self._seconds += seconds
        self.tokens_per_second = self._tokens / self._seconds

    def show(self, state: RunState, loss: float, averaged: bool, last: bool) -> None:
        """A loss that is `averaged` over many steps is worth a line sooner than one that is not."""
        if (left := self._budget.seconds_left) is not None:
            self._bar.update(self._budget.seconds, self._budget.seconds + max(left, 0), left)
        elif self._budget.last_step != UNPLANNED:
            self._bar.update(state.step, self._budget.last_step)
        waited = time.monotonic() - self._printed_at
        if not last and waited < _SECONDS_BETWEEN_LINES * (1 if averaged else 3):
            return
        of = "" if self._budget.last_step == UNPLANNED else f"/{self._budget.last_step}"
        time_left = "" if left is None else f"  {clock(left)} left"
        speed = f"  {self.tokens_per_second:,.0f} tokens/s" if self.tokens_per_second else ""
        say(f"step {state.step}{of}  loss {loss:.3f}{speed}{time_left}")
        self._printed_at, self._tokens, self._seconds = time.monotonic(), 0, 0.0

"""The line that shows how training is going."""

import time
from datetime import timedelta

from kformer.messages import say
from kformer.training.state import RunState

_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Whole lines at intervals, which read as well in a notebook or a log file as at a terminal."""

    def __init__(self, last_step: int | None) -> None:
        self._last_step = last_step
        self._first: tuple[int, float] | None = None  # a step and its time, taken after the slow first step
        self._printed_at = 0.0
        self._tokens, self._seconds = 0, 0.0
        self.tokens_per_second = 0.0

    def count(self, tokens: int, seconds: float) -> None:
        """Add one batch. Time spent on validation and checkpoints is not counted against the speed."""
        self._tokens += tokens
        self._seconds += seconds
        self.tokens_per_second = self._tokens / self._seconds

    def show(self, state: RunState, loss: float, settled: bool, last: bool) -> None:
        """A loss that is `settled`, as the mean of many steps, is worth a line sooner than one that is not."""
        waited = time.monotonic() - self._printed_at
        if self._first and not last and waited < _SECONDS_BETWEEN_LINES * (1 if settled else 3):
            return
        self._first = self._first or (state.step, state.seconds)
        of = f"/{self._last_step}" if self._last_step else ""
        left = self._seconds_left(state, *self._first)
        time_left = "" if left is None else f"  {timedelta(seconds=round(max(left, 0)))} left"
        say(f"step {state.step}{of}  loss {loss:.3f}  {self.tokens_per_second:,.0f} tokens/s{time_left}")
        self._printed_at, self._tokens, self._seconds = time.monotonic(), 0, 0.0

    def _seconds_left(self, state: RunState, first_step: int, first_seconds: float) -> float | None:
        estimates = []
        if minutes := state.settings.training.minutes:
            estimates.append(60 * minutes - state.seconds)
        if self._last_step and state.step > first_step:
            pace = (state.seconds - first_seconds) / (state.step - first_step)
            estimates.append((self._last_step - state.step) * pace)
        return min(estimates, default=None)

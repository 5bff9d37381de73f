"""Turning a run's limits into the number of its last step."""

import time

import keras

from kformer.backend.devices import Devices
from kformer.training.state import RunState

UNPLANNED = 2**30
"""The last step of a run that has not measured its speed yet."""

_CLOSING_SECONDS = 4.0  # for the last checkpoint, the picture and the process's exit
_TRACING_SECONDS = 5.0  # what the first validation takes beyond the others
_VALIDATION_COST = 3.0  # searching for a token takes about as long as training on this many
_MEMORY = 200  # steps over which the pace is averaged
_TOLERANCE = 0.02  # of the steps left; on jax it is costly to tell the schedule of every small change


class Budget:
    """Plans as many steps as fit in `training.minutes`, with room for the validations, and plans anew at each step."""

    def __init__(
        self, state: RunState, started: float, validation_tokens: int, devices: Devices, schedule_end: keras.Variable
    ) -> None:
        self._state, self._config, self._devices = state, state.settings.training, devices
        self._schedule_end = schedule_end
        self._zero_time = started - state.seconds
        self._validation_steps = (
            _VALIDATION_COST * validation_tokens / self._config.batch_tokens / self._config.accumulate
        )
        self._validation_seconds = 0.0
        self._pace, self._steps_timed, self._step_began = 0.0, -1, 0.0
        self.last_step = UNPLANNED

    @property
    def seconds(self) -> float:
        """How long the run has taken, over all its resumptions."""
        return time.monotonic() - self._zero_time

    @property
    def seconds_left(self) -> float | None:
        if self._config.minutes and self.last_step != self._config.steps:
            return 60 * self._config.minutes - self.seconds
        step_and_validation = self._pace + self._validation / self._config.valid_steps
        return (self.last_step - self._state.step) * step_and_validation if self._pace else None

    def count_step(self) -> None:
        seconds, self._step_began = self.seconds - self._step_began, self.seconds
        self._steps_timed += 1
        if self._steps_timed:  # the first step also traces the graph, so it says nothing of the others
            self._pace += (seconds - self._pace) / min(self._steps_timed, _MEMORY)

    def count_validation(self, seconds: float) -> None:
        self._validation_seconds = seconds
        self._step_began += seconds

    def plan(self) -> bool:
        """Whether `last_step` has moved. All processes must ask at the same step."""
        planned = self._config.steps or UNPLANNED
        if self._config.minutes:
            planned = self._devices.least(min(planned, self._last_in_time()))
        if abs(planned - self.last_step) <= _TOLERANCE * (planned - self._state.step):
            return False
        moved, self.last_step = planned != self.last_step, planned
        return moved

    def tell_schedule(self) -> None:
        self._schedule_end.assign(self.last_step)

    @property
    def _validation(self) -> float:
        return self._validation_seconds or self._validation_steps * self._pace

    def _last_in_time(self) -> int:
        config, step = self._config, self._state.step
        assert config.minutes
        left = (
            60 * config.minutes - self.seconds - _CLOSING_SECONDS - self._validation * (2 if config.average > 1 else 1)
        )
        left -= 0 if self._validation_seconds else _TRACING_SECONDS
        if left <= 0:
            return max(step, 1)
        if not self._pace:
            return UNPLANNED
        # Each whole interval ends with a validation, and what is left after the last goes to steps alone.
        done = step % config.valid_steps
        intervals, rest = divmod(left + done * self._pace, config.valid_steps * self._pace + self._validation)
        return step - done + int(intervals * config.valid_steps + min(rest / self._pace, config.valid_steps))

"""Turning a run's limits into the number of its last step."""

import math
import statistics
import time
from collections import deque

import keras

from kformer.backend.devices import Devices
from kformer.support.messages import warn
from kformer.training.run.checkpoints import RunState
from kformer.training.schedule import UNPLANNED

_CLOSING_SECONDS = 4.0  # for the picture and the process's exit, and for saving a small model
_TRACING_SECONDS = 5.0  # what the first validation takes beyond the others
_VALIDATION_COST = 3.0  # searching for a token takes about as long as training on this many
_MOST_FOR_GUESS = 0.15  # of the budget, for a validation that has not been timed yet
_MOST_OVER_GUESS = (
    1.5  # a first validation that took longer than this many times the guess was held up
)
_FEWEST_TIMED, _MOST_TIMED = 16, 200  # steps that the pace is taken from
_UNUSUAL = (
    5  # a step that takes this many times as long as the quick ones was held up, as by a slow disk
)
_TOLERANCE = (
    0.02  # of the steps left; on jax it is costly to tell the schedule of every small change
)
_FEWEST_USEFUL = 200  # steps; fine-tuning needs a tenth of them


class TimeBudget:
    """Plans as many steps as fit in `training.minutes`, with room for the validations, and plans anew at each step."""

    def __init__(
        self,
        state: RunState,
        started: float,
        validation_tokens: int,
        devices: Devices,
        schedule_end: keras.Variable,
    ) -> None:
        self._state, self._config, self._devices = state, state.settings.training, devices
        self._schedule_end = schedule_end
        self._zero_time = started - state.seconds
        self._validation_steps = (
            _VALIDATION_COST
            * validation_tokens
            / self._config.batch_tokens
            / self._config.accumulate
        )
        self._validation_times: list[float] = []  # for one model, without compiling
        self._saving_seconds = 0.0
        self._pace, self._step_began = 0.0, self.seconds
        self._timed: deque[float] = deque(maxlen=_MOST_TIMED)
        self._compile_times: list[float] = []
        self._compilations_left, self._compiled_in_step, self._warned = 0, False, False
        self.last_step = UNPLANNED
        self.models_per_validation = 1  # fine-tuning also validates the average with the parent
        self.has_time_to_validate = True  # before the last step

    @property
    def seconds(self) -> float:
        """How long the run has taken, over all its resumptions."""
        return time.monotonic() - self._zero_time

    @property
    def seconds_left(self) -> float | None:
        if self._config.minutes and self.last_step != self._config.steps:
            return 60 * self._config.minutes - self.seconds
        step_and_validation = self._pace + self._validation / self._config.valid_steps
        steps = self.last_step - self._state.step
        return (
            steps * step_and_validation if len(self._timed) >= _FEWEST_TIMED or not steps else None
        )

    def count_compilation(self, seconds: float, shapes_left: int) -> None:
        """The step under way has compiled, so it says nothing of the pace. Time is kept for the shapes to come."""
        self._compile_times.append(seconds)
        self._compilations_left, self._compiled_in_step = shapes_left, True

    def count_step(self) -> None:
        if not self._compiled_in_step:
            self._timed.append(self.seconds - self._step_began)
            quick = sorted(self._timed)[len(self._timed) // 4]
            self._pace = statistics.fmean(
                seconds for seconds in self._timed if seconds <= _UNUSUAL * quick
            )
        self._step_began, self._compiled_in_step = self.seconds, False

    def count_validation(self, seconds: float, compiling: float = 0.0) -> None:
        """Note a validation's time. The part of it that went to `compiling` will not come again."""
        if (
            compiling <= seconds / 2
        ):  # else most batches ran only in the calls that compiled, and were not timed
            self._validation_times.append((seconds - compiling) / self.models_per_validation)
        self._step_began += seconds

    def count_checkpoint(self, seconds: float) -> None:
        self._saving_seconds = seconds
        self._step_began += seconds

    def plan(self) -> bool:
        """Whether `last_step` has moved. All processes must ask at the same step."""
        planned = self._config.steps or UNPLANNED
        if self._config.minutes:
            planned = self._devices.least(min(planned, self._last_in_time()))
        if abs(planned - self.last_step) <= _TOLERANCE * (planned - self._state.step):
            return False
        moved, self.last_step = planned != self.last_step, planned
        self._warn_if_too_short()
        return moved

    def tell_schedule(self) -> None:
        self._schedule_end.assign(self.last_step)

    @property
    def _validation(self) -> float:
        """The seconds that the next validation is expected to take.

        A first one may be slow for reasons that pass, such as a busy machine, so the pace of the steps limits it.
        """
        guess = self._validation_steps * self._pace
        if len(self._validation_times) > 1:
            each = self._validation_times[-1]
        elif self._validation_times:
            each = min(self._validation_times[0], _MOST_OVER_GUESS * guess)
        else:
            each = min(guess, _MOST_FOR_GUESS * 60 * (self._config.minutes or math.inf))
        return each * self.models_per_validation

    def _warn_if_too_short(self) -> None:
        needed = max(
            self._config.warmup_steps, _FEWEST_USEFUL // 10 if self._state.start else _FEWEST_USEFUL
        )
        if self.last_step < min(needed, self._config.steps or UNPLANNED) and not self._warned:
            self._warned = True
            warn(
                f"--minutes {self._config.minutes:g} is too short: the run will end near step {self.last_step:,}, "
                f"and a useful model needs well over {needed:,} steps; allow more time"
            )

    def _last_in_time(self) -> int:
        """Return the last step that fits. Near the end, this may give up the next validation for good."""
        config, step, budget = self._config, self._state.step, 60 * (self._config.minutes or 0)
        left = (
            budget
            - self.seconds
            - _CLOSING_SECONDS
            - (0 if self._validation_times else _TRACING_SECONDS)
        )
        left -= (
            1.5 * self._saving_seconds
        )  # the last checkpoint, and the best model, which is smaller
        if left > 0 and (
            not self._pace or (len(self._timed) < _FEWEST_TIMED and left > sum(self._timed) / 2)
        ):
            return UNPLANNED  # a few steps give a poor estimate, so only very slow ones are planned from
        validation = self._validation
        left -= (
            2 * validation if config.average > 1 else validation
        )  # of the last step, and of the checkpoints' mean
        left -= min(self._compilations_left * min(self._compile_times, default=0), left / 2)
        if left <= 0:
            return max(step, 1)
        until_validation = -step % config.valid_steps * self._pace
        if (
            until_validation < left < until_validation + validation + self._pace
        ):  # no step would follow it
            self.has_time_to_validate = False
        if not self.has_time_to_validate:
            return step + int(left / self._pace)
        # Each whole interval ends with a validation, and what is left after the last goes to steps alone.
        done = (
            step - 1
        ) % config.valid_steps + 1  # if this step ends an interval, its validation is still to come
        intervals, rest = divmod(
            left + done * self._pace, config.valid_steps * self._pace + validation
        )
        return (
            step
            - done
            + int(intervals * config.valid_steps + min(rest / self._pace, config.valid_steps))
        )

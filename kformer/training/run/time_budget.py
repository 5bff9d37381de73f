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

# Time that is kept for the end of the run.
_CLOSING_SECONDS = 4.0  # for the picture and the process's exit, and for saving a small model
_TRACING_SECONDS = 5.0  # what the first validation takes beyond the others
_CLOSING_SAVES = 1.5  # the last checkpoint, and the best model, which is smaller

# Guessing how long a validation takes.
_VALIDATION_COST = 3.0  # searching for a token takes about as long as training on this many
_LARGEST_GUESS = 0.15  # of the budget, for a validation that has not been timed yet
_HELD_UP_VALIDATION = 1.5  # a first one that took over this many times the guess was held up

# Measuring how long a step takes.
_FEWEST_TIMED_STEPS = 16
_MOST_TIMED_STEPS = 200
_HELD_UP_STEP = 5  # one that takes over this many times a quick one was held up, as by a slow disk

# The plan stays if it would move by no more than this share of the steps left. On jax it is costly
# to tell the schedule of every small change.
_TOLERANCE = 0.02

_FEWEST_USEFUL_STEPS = 200
_FEWEST_USEFUL_STEPS_FINE_TUNING = 20


class TimeBudget:
    """Plans as many steps as fit in `training.minutes`, with room for the validations.

    The run tells it how long everything takes, and has it plan anew after each step.

    Args:
        state: the run's state, which gives its settings and its present step.
        started: when this process began its work, by `time.monotonic`.
        validation_tokens: the number of target tokens in the validation pairs.
        devices: the run's devices, whose processes must agree on the last step.
        schedule_end: the variable that holds the step at which the learning rate's schedule ends.
    """

    def __init__(
        self,
        state: RunState,
        started: float,
        validation_tokens: int,
        devices: Devices,
        schedule_end: keras.Variable,
    ) -> None:
        self.last_step = UNPLANNED
        self.models_per_validation = 1  # fine-tuning also validates the average with the parent
        self.has_time_to_validate = True  # before the last step

        config = state.settings.training
        self._state = state
        self._config = config
        self._devices = devices
        self._schedule_end = schedule_end
        self._run_began = started - state.seconds  # as if it had never been interrupted
        self._has_warned = False

        self._step_began = self.seconds
        self._step_times: deque[float] = deque(maxlen=_MOST_TIMED_STEPS)
        self._seconds_per_step = 0.0

        self._compile_times: list[float] = []
        self._compilations_left = 0
        self._step_has_compiled = False

        validation_batches = _VALIDATION_COST * validation_tokens / config.batch_tokens
        self._validation_cost_in_steps = validation_batches / config.accumulate
        self._validation_times: list[float] = []  # for one model, without compiling
        self._checkpoint_seconds = 0.0

    @property
    def seconds(self) -> float:
        """How long the run has taken, over all its resumptions."""
        return time.monotonic() - self._run_began

    @property
    def seconds_left(self) -> float | None:
        """How long the run will still take, or `None` if too few steps have been timed to tell."""
        config = self._config
        ends_by_time = config.minutes and self.last_step != config.steps
        if ends_by_time:
            return self._seconds_allowed - self.seconds
        steps_left = self.last_step - self._state.step
        if steps_left and len(self._step_times) < _FEWEST_TIMED_STEPS:
            return None
        validation_per_step = self._validation_seconds() / config.valid_steps
        return steps_left * (self._seconds_per_step + validation_per_step)

    def count_compilation(self, seconds: float, shapes_left: int) -> None:
        """Note that the step under way has compiled, so that it does not count towards the pace.

        Time is kept for the `shapes_left`, which will each compile too.
        """
        self._compile_times.append(seconds)
        self._compilations_left = shapes_left
        self._step_has_compiled = True

    def count_step(self) -> None:
        """Note that a step has ended, and update the time that a step takes."""
        if not self._step_has_compiled:
            self._step_times.append(self.seconds - self._step_began)
            lower_quartile = sorted(self._step_times)[len(self._step_times) // 4]
            slowest_usual = _HELD_UP_STEP * lower_quartile
            usual = [seconds for seconds in self._step_times if seconds <= slowest_usual]
            self._seconds_per_step = statistics.fmean(usual)
        self._step_began = self.seconds
        self._step_has_compiled = False

    def count_validation(self, seconds: float, compiling: float = 0.0) -> None:
        """Note a validation's time. The part of it that went to `compiling` will not come again."""
        # With more, most batches ran only in the calls that compiled, and so were not timed.
        if compiling <= seconds / 2:
            self._validation_times.append((seconds - compiling) / self.models_per_validation)
        self._step_began += seconds

    def count_checkpoint(self, seconds: float) -> None:
        """Note how long a checkpoint took to write."""
        self._checkpoint_seconds = seconds
        self._step_began += seconds

    def plan(self) -> bool:
        """Plan `last_step` anew, and return whether it has moved.

        All processes must call this at the same step.
        """
        planned = self._config.steps or UNPLANNED
        if self._config.minutes:
            planned = min(planned, self._last_step_in_time())
            planned = self._devices.least(planned)
        steps_left = planned - self._state.step
        if abs(planned - self.last_step) <= _TOLERANCE * steps_left:
            return False
        has_moved = planned != self.last_step
        self.last_step = planned
        self._warn_if_too_short()
        return has_moved

    def tell_schedule(self) -> None:
        """Make the learning rate's schedule end at `last_step`."""
        self._schedule_end.assign(self.last_step)

    @property
    def _seconds_allowed(self) -> float:
        """The limit on the whole run's time, which is infinite without `training.minutes`."""
        return 60 * (self._config.minutes or math.inf)

    def _validation_seconds(self) -> float:
        """Return how long the next validation is expected to take.

        A first one may be slow for reasons that pass, such as a busy machine, so a guess from the
        pace of the steps limits it.
        """
        guess = self._validation_cost_in_steps * self._seconds_per_step
        if len(self._validation_times) > 1:
            per_model = self._validation_times[-1]
        elif self._validation_times:
            per_model = min(self._validation_times[0], _HELD_UP_VALIDATION * guess)
        else:
            per_model = min(guess, _LARGEST_GUESS * 60 * (self._config.minutes or math.inf))
        return per_model * self.models_per_validation

    def _last_step_in_time(self) -> int:
        """Return the last step that fits. Near the end, this may give up the next validation."""
        step = self._state.step
        seconds = self._seconds_until_closing()
        if seconds > 0 and not self._knows_pace(seconds):
            return UNPLANNED
        seconds = self._seconds_for_training(seconds)
        if seconds <= 0:
            return max(step, 1)
        if self._would_end_in_validation(seconds):
            self.has_time_to_validate = False
        if self.has_time_to_validate:
            return step + self._steps_with_validations(seconds)
        return step + int(seconds / self._seconds_per_step)

    def _seconds_until_closing(self) -> float:
        """Return the time left, without what the last saves, the exit and tracing will take."""
        seconds = self._seconds_allowed - self.seconds - _CLOSING_SECONDS
        if not self._validation_times:
            seconds -= _TRACING_SECONDS
        return seconds - _CLOSING_SAVES * self._checkpoint_seconds

    def _knows_pace(self, seconds_left: float) -> bool:
        """Return whether enough steps have been timed to plan from.

        A few steps give a poor estimate, so they are enough only if they are very slow.
        """
        if not self._seconds_per_step:
            return False
        if len(self._step_times) >= _FEWEST_TIMED_STEPS:
            return True
        return seconds_left <= sum(self._step_times) / 2

    def _seconds_for_training(self, seconds: float) -> float:
        """Return what is left of `seconds` after the final validations and the compiling ahead."""
        # The last step is validated, and then the mean of the checkpoints.
        final_validations = 2 if self._config.average > 1 else 1
        seconds -= final_validations * self._validation_seconds()
        compiling = self._compilations_left * min(self._compile_times, default=0)
        return seconds - min(compiling, seconds / 2)

    def _would_end_in_validation(self, seconds: float) -> bool:
        """Return whether the next validation would begin in time, and leave no time for a step."""
        steps_to_validation = -self._state.step % self._config.valid_steps
        begins = steps_to_validation * self._seconds_per_step
        ends = begins + self._validation_seconds()
        return begins < seconds < ends + self._seconds_per_step

    def _steps_with_validations(self, seconds: float) -> int:
        """Return how many more steps fit in `seconds`, with a validation after each interval.

        The count starts at the beginning of the present interval. What is left after the last
        whole interval goes to steps alone.
        """
        interval = self._config.valid_steps
        # From 1 to `interval`: if this step ends an interval, its validation is still to come.
        steps_done = (self._state.step - 1) % interval + 1
        seconds += steps_done * self._seconds_per_step
        seconds_per_interval = interval * self._seconds_per_step + self._validation_seconds()
        intervals, spare_seconds = divmod(seconds, seconds_per_interval)
        spare_steps = min(spare_seconds / self._seconds_per_step, interval)
        return int(intervals * interval + spare_steps) - steps_done

    def _warn_if_too_short(self) -> None:
        """Warn, once, if the time runs out before the model can be of use."""
        config = self._config
        useful = _FEWEST_USEFUL_STEPS_FINE_TUNING if self._state.start else _FEWEST_USEFUL_STEPS
        needed = max(config.warmup_steps, useful)
        is_too_short = self.last_step < min(needed, config.steps or UNPLANNED)
        if is_too_short and not self._has_warned:
            self._has_warned = True
            warn(
                f"--minutes {config.minutes:g} is too short: the run will end near step "
                f"{self.last_step:,}, and a useful model needs well over {needed:,} steps; "
                "allow more time"
            )

"""The Keras callback that follows a run from step to step, and ends it."""

import contextlib
import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

import keras

from kformer.backend.compiling import seconds_compiling
from kformer.backend.devices import Devices
from kformer.data.mixing import Stream
from kformer.storage.model_folder import Stored
from kformer.support.messages import KformerError, say
from kformer.support.progress import Bar
from kformer.training.run.best_model import RunFolder
from kformer.training.run.checkpoints import RunState, Validation
from kformer.training.run.progress import Progress
from kformer.training.run.time_budget import TimeBudget

_LOG_STEPS = 50  # the loss is a running mean, which is logged and reset after this many steps


def usable_callbacks(callbacks: Iterable[Any] | keras.callbacks.Callback) -> list[Any]:
    """Return the user's callbacks as a list.

    Those that set the learning rate are refused now, as Keras would fail on them in mid-run.
    """
    listed = [callbacks] if isinstance(callbacks, keras.callbacks.Callback) else list(callbacks)
    rate_setters = (keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler)
    for callback in listed:
        if isinstance(callback, rate_setters):
            raise KformerError(
                f"{type(callback).__name__} cannot set the learning rate of a run, which follows "
                "training.schedule; leave it out, or use compile and fit."
            )
    return listed


class RunCallback(keras.callbacks.Callback):
    """Counts a run's steps, logs, saves and validates when that is due, and stops at a limit.

    Only the first of several processes has a `folder`. The others train until it tells them to
    stop. `signals` fills with the signals, such as Ctrl-C, that the process receives.
    """

    def __init__(
        self,
        state: RunState,
        stream: Stream,
        devices: Devices,
        folder: RunFolder | None,
        signals: list[int],
        budget: TimeBudget,
        bar: Bar,
    ) -> None:
        super().__init__()
        self.state = state
        self.failure: KformerError | None = None  # for the caller to raise after `fit`
        self._config = state.settings.training
        self._stream = stream
        self._devices = devices
        self._folder = folder
        self._signals = signals
        self._budget = budget
        self._progress = Progress(budget, bar)
        self._batch_began = 0.0
        self._is_compiling = False  # during the present batch
        self._shapes = stream.fixed_shapes
        self._compiled_shapes: set[tuple[int, int] | None] = set()

    def reason_to_stop(self) -> str | None:
        """Return why the run must end now, in words for the user, or `None` if it goes on."""
        config = self._config
        if self._is_interrupted:
            return "interrupted"
        if self.state.step >= self._budget.last_step:
            if config.steps and self.state.step >= config.steps:
                return f"{config.steps:,} steps are done"
            return f"{config.minutes:g} minutes are up"
        if self.state.out_of_patience:
            return f"no better score in {config.patience} validations"
        return None

    def begin_from(self, parent: Stored | None, model: keras.Model) -> None:
        """Check the model, and make a parent the best so far, so that the run cannot end worse."""
        if not self._folder:
            return
        self._folder.check_faithful(model)
        if parent:
            with self._timing_validation():
                self._folder.validate_start(parent)
            self.state.seconds = self._budget.seconds
            with self._timing_checkpoint():
                self._folder.keep_start(parent, model)
        self._budget.models_per_validation = 2 if self._folder.averages_with_parent else 1

    def catch_up(self, model: keras.Model) -> None:
        """Run a validation that is overdue and plan the last step, before `fit` begins.

        A resumed run's checkpoint may be from just before a validation, and its limits may be new.
        """
        if self._folder and self._folder.validation_due:
            self._folder.validate(model)
        if self._budget.plan():
            self._budget.tell_schedule()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        """Start timing the batch, and tell the user if its shape has yet to be compiled."""
        self._batch_began = time.monotonic()
        shape = self._stream.fixed_shape(self.state.batches)
        is_new_shape = shape not in self._compiled_shapes
        self._is_compiling = is_new_shape and keras.backend.backend() != "torch"
        self._compiled_shapes.add(shape)
        if self._is_compiling:
            line = "compiling the training step"
            if shape:
                line += f" for batch shape {len(self._compiled_shapes)} of {len(self._shapes)}"
            say(line)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        """Count the batch, and end the step if the batch was the last of an update."""
        # Keras's running mean is over batches, and each holds its share of an update's loss.
        loss = float(logs["loss"]) * self._config.accumulate
        self._count_batch()
        if self.state.batches % self._config.accumulate == 0:
            self._end_step(loss)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        """Give later callbacks the latest validation scores.

        An epoch is the interval between validations. The last may be shorter, and is validated
        here.
        """
        logs["loss"] *= self._config.accumulate
        is_last = self.model.stop_training and not self._is_interrupted
        if self._folder and is_last and not self.state.validated:
            with self._deferring_failure():
                self._folder.checkpoint(self.model)
                self._folder.validate(self.model)
        # This stands in before the first validation, as a callback may fail without `val_loss`.
        latest = Validation(step=0, bleu=0, perplexity=math.inf, metric=self._config.metric)
        if self.state.validations:
            latest = self.state.validations[-1]
        logs["val_loss"] = math.log(latest.perplexity)
        logs.update(latest.figures)

    def on_train_end(self, logs: Any = None) -> None:
        """Write the last checkpoint, before a later `EarlyStopping` can put old weights back."""
        if self._folder and not self.failure:
            with self._deferring_failure():
                self._folder.checkpoint(self.model)

    @property
    def _is_interrupted(self) -> bool:
        return bool(self.failure or self._signals)

    def _count_batch(self) -> None:
        """Note the batch's time, and move the run's state on by one batch."""
        seconds = time.monotonic() - self._batch_began
        if self._is_compiling:
            shapes_left = len(self._shapes) - len(self._compiled_shapes)
            self._budget.count_compilation(seconds, shapes_left)
        else:
            tokens = self._stream.target_tokens(self.state.batches)
            self._progress.count_batch(tokens, seconds)
        self.state.batches += 1
        self.state.seconds = self._budget.seconds

    def _end_step(self, loss: float) -> None:
        """Plan the last step anew, do the folder's work, and stop `fit` if the run is over.

        On jax, each use of `self.model` copies its variables back from `fit`. So it is not used at
        every step, and it must be used before the schedule's variable is assigned.
        """
        self._budget.count_step()
        if self._budget.plan():
            _ = self.model
            self._budget.tell_schedule()
        is_log_step = self.state.step % _LOG_STEPS == 0
        if self._folder:
            with self._deferring_failure():
                self._log_save_and_validate(self._folder, loss, is_log_step)
        if is_log_step:
            self.model.reset_metrics()
        if self._devices.any_process(self.reason_to_stop() is not None):
            self.model.stop_training = True

    def _log_save_and_validate(self, folder: RunFolder, loss: float, is_log_step: bool) -> None:
        """Show the step, and then log it, save it and validate it, each if that is due."""
        if not math.isfinite(loss):
            raise folder.non_finite_error("loss")
        is_last = self.reason_to_stop() is not None
        self._progress.show(self.state.step, loss, is_full_mean=is_log_step, is_last=is_last)
        checkpoint_due = folder.checkpoint_due(self._budget.last_step)
        if is_log_step or is_last or checkpoint_due or folder.validation_due:
            learning_rate = keras.ops.convert_to_numpy(self.model.optimizer.learning_rate)
            folder.log.add(
                self.state.step,
                seconds=self.state.seconds,
                loss=loss,
                learning_rate=float(learning_rate),
                tokens_per_second=self._progress.tokens_per_second,
            )
        if checkpoint_due:
            with self._timing_checkpoint():
                folder.checkpoint(self.model)
        if folder.validation_due and self._budget.has_time_to_validate:
            with self._timing_validation():
                folder.validate(self.model)

    @contextlib.contextmanager
    def _deferring_failure(self) -> Iterator[None]:
        """Keep a user error for after `fit`, so that other processes are not left waiting."""
        try:
            yield
        except KformerError as error:
            self.failure = error

    @contextlib.contextmanager
    def _timing_checkpoint(self) -> Iterator[None]:
        """Tell the budget how long the block takes."""
        began = time.monotonic()
        yield
        self._budget.count_checkpoint(time.monotonic() - began)

    @contextlib.contextmanager
    def _timing_validation(self) -> Iterator[None]:
        """Tell the budget how long the block takes, and how much of that goes to compiling."""
        compiling_before = seconds_compiling()
        began = time.monotonic()
        yield
        seconds = time.monotonic() - began
        self._budget.count_validation(seconds, compiling=seconds_compiling() - compiling_before)

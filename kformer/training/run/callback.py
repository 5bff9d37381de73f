"""The Keras callback that follows a run from step to step, shows how it goes, and ends it."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

import keras

from kformer.backend.compiling import seconds_compiling
from kformer.backend.devices import Devices
from kformer.data.batching import BatchStream
from kformer.storage.model_folder import Stored
from kformer.support.messages import KformerError, say
from kformer.support.progress import Bar, clock
from kformer.training.run.best_model import RunFolder
from kformer.training.run.checkpoints import RunState, Validation
from kformer.training.run.time_budget import TimeBudget
from kformer.training.schedule import UNPLANNED

_LOG_STEPS = 50
_SECONDS_BETWEEN_LINES = 10
_NOT_VALIDATED = Validation(
    step=0, bleu=0, perplexity=math.inf
)  # a callback may fail without `val_loss`


def usable_callbacks(callbacks: Iterable[Any] | keras.callbacks.Callback) -> list[Any]:
    """Return the user's callbacks as a list. Those that Keras would stop at in the middle of the run are refused."""
    listed = [callbacks] if isinstance(callbacks, keras.callbacks.Callback) else list(callbacks)
    for callback in listed:
        if isinstance(
            callback, keras.callbacks.ReduceLROnPlateau | keras.callbacks.LearningRateScheduler
        ):
            raise KformerError(
                f"{type(callback).__name__} cannot set the learning rate of a run, which follows training.schedule; "
                "leave it out, or use compile and fit."
            )
    return listed


class RunCallback(keras.callbacks.Callback):
    """Only the first of several processes has a `folder`. The others train until it tells them to stop."""

    def __init__(
        self,
        state: RunState,
        stream: BatchStream,
        devices: Devices,
        folder: RunFolder | None,
        signals: list[int],
        budget: TimeBudget,
        bar: Bar,
    ) -> None:
        super().__init__()
        self.state, self._stream, self._devices, self._folder, self._signals = (
            state,
            stream,
            devices,
            folder,
            signals,
        )
        self._config = state.settings.training
        self._budget, self._progress = budget, Progress(budget, bar)
        self._batch_began, self._compiling = 0.0, False
        self._shapes, self._compiled = stream.fixed_shapes, set[tuple[int, int] | None]()
        self.failure: KformerError | None = None

    def reason_to_stop(self) -> str | None:
        if self.failure or self._signals:
            return "interrupted"
        if self.state.step >= self._budget.last_step:
            steps, minutes = self._config.steps, self._config.minutes
            return (
                f"{steps:,} steps are done"
                if steps and self.state.step >= steps
                else f"{minutes:g} minutes are up"
            )
        if self.state.out_of_patience:
            return f"no better score in {self._config.patience} validations"
        return None

    def begin_from(self, parent: Stored | None, model: keras.Model) -> None:
        """Check the model, and make a parent the best so far, so that the run cannot end with a worse one."""
        if not self._folder:
            return
        self._folder.check_faithful(model)
        if parent:
            self._budget.count_validation(
                *_timed_with_compiling(self._folder.validate_start, parent)
            )
            self.state.seconds = self._budget.seconds
            self._budget.count_checkpoint(_timed(self._folder.keep_start, parent, model))
        self._budget.models_per_validation = 2 if self._folder.averages_with_parent else 1

    def catch_up(self, model: keras.Model) -> None:
        """Before `fit`: a checkpoint may have been written just before a validation, and the limits may be new."""
        if self._folder and self._folder.validation_due:
            self._folder.validate(model)
        if self._budget.plan():
            self._budget.tell_schedule()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._batch_began, shape = time.monotonic(), self._stream.fixed_shape(self.state.batches)
        self._compiling = shape not in self._compiled and keras.backend.backend() != "torch"
        self._compiled.add(shape)
        if self._compiling:
            which = (
                f" for batch shape {len(self._compiled)} of {len(self._shapes)}" if shape else ""
            )
            say(f"compiling the training step{which}")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # Keras's running mean is over batches, and each holds its share of an update's loss.
        loss = float(logs["loss"]) * self._config.accumulate
        seconds = time.monotonic() - self._batch_began
        if self._compiling:
            self._budget.count_compilation(seconds, len(self._shapes) - len(self._compiled))
        else:
            self._progress.count(self._stream.target_tokens(self.state.batches), seconds)
        self.state.batches += 1
        self.state.seconds = self._budget.seconds
        if self.state.batches % self._config.accumulate:
            return
        self._budget.count_step()
        if self._budget.plan():
            _ = self.model  # on jax, using the model first brings its variables back from `fit`
            self._budget.tell_schedule()
        averaged = self.state.step % _LOG_STEPS == 0
        if self._folder:
            try:
                self._record(self._folder, loss, averaged)
            except (
                KformerError
            ) as error:  # raised after `fit`, so that other processes are not left waiting
                self.failure = error
        if (
            averaged
        ):  # on jax each use of `self.model` copies the state back, so it is not used at every step
            self.model.reset_metrics()
        if self._devices.any_process(self.reason_to_stop() is not None):
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        """Give later callbacks the latest validation scores. An epoch is the interval between validations."""
        logs["loss"] *= self._config.accumulate
        is_last = self.model.stop_training and not (self.failure or self._signals)
        if self._folder and is_last and not self.state.validated:
            try:
                self._folder.checkpoint(self.model)
                self._folder.validate(self.model)
            except KformerError as error:
                self.failure = error
        latest = self.state.validations[-1] if self.state.validations else _NOT_VALIDATED
        logs.update(
            val_loss=math.log(latest.perplexity),
            val_bleu=latest.bleu,
            val_perplexity=latest.perplexity,
        )

    def on_train_end(self, logs: Any = None) -> None:
        """Write the last checkpoint before a later callback can put earlier weights back, as `EarlyStopping` may."""
        if self._folder and not self.failure:
            try:
                self._folder.checkpoint(self.model)
            except KformerError as error:
                self.failure = error

    def _record(self, folder: RunFolder, loss: float, averaged: bool) -> None:
        if not math.isfinite(loss):
            raise folder.non_finite("loss")
        last = self.reason_to_stop() is not None
        self._progress.show(self.state, loss, averaged, last)
        checkpoint_due = folder.checkpoint_due(self._budget.last_step)
        if averaged or last or checkpoint_due or folder.validation_due:
            folder.log.add(
                self.state.step,
                seconds=self.state.seconds,
                loss=loss,
                learning_rate=float(keras.ops.convert_to_numpy(self.model.optimizer.learning_rate)),
                tokens_per_second=self._progress.tokens_per_second,
            )
        if checkpoint_due:
            self._budget.count_checkpoint(_timed(folder.checkpoint, self.model))
        if folder.validation_due and self._budget.has_time_to_validate:
            self._budget.count_validation(*_timed_with_compiling(folder.validate, self.model))


def _timed(work: Callable[..., None], *arguments: Any) -> float:
    began = time.monotonic()
    work(*arguments)
    return time.monotonic() - began


def _timed_with_compiling(work: Callable[..., None], *arguments: Any) -> tuple[float, float]:
    """Return the seconds that `work` takes, and how many of them go to compiling."""
    before = seconds_compiling()
    seconds = _timed(work, *arguments)
    return seconds, seconds_compiling() - before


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

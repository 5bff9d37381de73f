"""What a run keeps in its folder: the best model so far, checkpoints and the log."""

import time
from pathlib import Path

import keras

from kformer import model_folder
from kformer.corpus.reader import Pair
from kformer.messages import KformerError, say
from kformer.training.run import checkpoints
from kformer.training.run.log import Log
from kformer.training.run.state import RunState
from kformer.training.run.validation import Validator
from kformer.translator import translator_of


class RunFolder:
    """Saves and validates through `copy`, a float32 model on one device, however the real one is trained.

    A step's checkpoint is always written before its validation. A resumed run then repeats whatever came
    after its checkpoint, and ends as the unbroken run would have.
    """

    def __init__(self, run: Path, copy: model_folder.Stored, validation: list[Pair], state: RunState) -> None:
        self._run, self._copy, self._state, self._config = run, copy, state, state.settings.training
        self.translator = translator_of(copy)
        self._validator = Validator(self.translator, validation)
        self._saved_batches, self._saved_at = state.batches, time.monotonic()
        if not all((run / name).exists() for name in model_folder.FILES):  # the best was moved away, so find a new one
            state.validations.clear()
        self.log = Log(run, state.step, self._config.tensorboard)

    @property
    def validation_due(self) -> bool:
        return self._state.step > 0 and self._state.step % self._config.valid_steps == 0 and not self._state.validated

    def checkpoint_due(self, last_step: int) -> bool:
        """A model in the folder always has a checkpoint beside it, or the run could not be resumed."""
        is_first = self.validation_due and not self._saved_batches
        waited = time.monotonic() - self._saved_at
        return is_first or checkpoints.is_due(self._config, self._state.step, last_step, waited)

    def checkpoint(self, model: keras.Model) -> None:
        self._take_weights(model)
        if self._saved_batches != self._state.batches:
            checkpoints.write(self._run, self._copy, model, self._state)
        if not self._state.validations:  # with no best yet, the folder holds the latest
            model_folder.write(self._copy, self._run)
        self._saved_batches, self._saved_at = self._state.batches, time.monotonic()

    def validate(self, model: keras.Model) -> None:
        self._take_weights(model)
        result = self._validator(self._state.step, f"step {self._state.step}")
        self._state.validations.append(result)
        if self._state.best is result:
            model_folder.write(self._copy, self._run)
        self.log.add(result.step, val_bleu=result.bleu, val_perplexity=result.perplexity)

    def finish(self, model: keras.Model, interrupted: bool) -> None:
        """Leave the best of all validated weights and the average of the last checkpoints, in folder and `copy`."""
        if interrupted:
            if self._state.batches:
                self.checkpoint(model)
                say(f"saved step {self._state.step} in {self._run}; --resume continues from there")
            return
        self.checkpoint(model)
        if not self._state.validated:
            self.validate(model)
        best = self._state.best
        assert best
        kept = f"step {best.step}"
        paths = checkpoints.to_average(self._run, self._config)
        if len(paths) > 1:
            checkpoints.load_average(self._copy.model, paths)
            title = f"the mean of the last {len(paths)} checkpoints"
            if (mean := self._validator(self._state.step, title, samples=False)).rank > best.rank:
                model_folder.write(self._copy, self._run)
                best, kept = mean, title
        self._copy.model.load_weights(self._run / model_folder.WEIGHTS)
        self.log.draw()
        say(f"{self._run} holds {kept}, with validation BLEU {best.bleu:.2f}")

    def non_finite(self, what: str) -> KformerError:
        saved = checkpoints.steps(self._run)
        kept = f"{self._run} keeps the last good state, from step {saved[-1]}" if saved else "nothing was saved yet"
        return KformerError(
            f"The {what} became non-finite at step {self._state.step}, and {kept}; train again with a lower "
            "training.learning_rate, more training.warmup_steps or a training.clip_norm."
        )

    def _take_weights(self, model: keras.Model) -> None:
        if model_folder.non_finite_weight(model):  # a step's loss is from before its update, so it may look fine
            raise self.non_finite("weights")
        self._copy.model.set_weights(model.get_weights())

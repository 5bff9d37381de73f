"""What a run keeps in its folder: checkpoints, the log, and the best model so far."""

from pathlib import Path

import keras
import numpy as np

from kformer import model_folder
from kformer.corpus.reader import Pair
from kformer.messages import KformerError, say
from kformer.training.run import checkpoints
from kformer.training.run.log import Log
from kformer.training.run.state import RunState
from kformer.training.run.validation import Validator
from kformer.translator import translator_of


class Keeper:
    """Saves and validates through `copy`, a float32 model on one device, however the real one is trained.

    A step's checkpoint is always written before its validation. A resumed run then repeats whatever came
    after its checkpoint, and ends as the unbroken run would have.
    """

    def __init__(self, run: Path, copy: model_folder.Stored, validation: list[Pair], state: RunState) -> None:
        self._run, self._copy, self._state = run, copy, state
        self.translator = translator_of(copy)
        self._validator = Validator(self.translator, validation)
        self._saved_batches = state.batches
        if not all((run / name).exists() for name in model_folder.FILES):  # the best was moved away, so find a new one
            state.validations.clear()
        self.log = Log(run, state.step, state.settings.training.tensorboard)

    @property
    def has_work(self) -> bool:
        return self._due(self._state.settings.training.checkpoint_steps) or self._validation_due

    def work(self, model: keras.Model) -> None:
        """Write a checkpoint and validate, each if it is due."""
        if self._due(self._state.settings.training.checkpoint_steps) or not checkpoints.steps(self._run):
            self.checkpoint(model)
        if self._validation_due:
            self._validate(model)

    def checkpoint(self, model: keras.Model) -> None:
        self._take_weights(model)
        if self._saved_batches != self._state.batches:
            checkpoints.write(self._run, self._copy, model, self._state)
            self._saved_batches = self._state.batches
        if not self._state.validations:  # with no best yet, the folder holds the latest
            model_folder.write(self._copy, self._run)

    def finish(self, model: keras.Model) -> None:
        """Leave the best of all validated weights and the average of the last checkpoints, in folder and `copy`."""
        self.checkpoint(model)
        if not self._state.validated:
            self._validate(model)
        best = self._state.best
        assert best
        kept = f"step {best.step}"
        paths = checkpoints.to_average(self._run, self._state.settings.training)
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

    @property
    def _validation_due(self) -> bool:
        return self._due(self._state.settings.training.valid_steps) and not self._state.validated

    def _due(self, interval: int) -> bool:
        return self._state.step > 0 and self._state.step % interval == 0

    def _validate(self, model: keras.Model) -> None:
        self._take_weights(model)
        result = self._validator(self._state.step, f"step {self._state.step}")
        self._state.validations.append(result)
        if self._state.best is result:
            model_folder.write(self._copy, self._run)
        self.log.add(result.step, val_bleu=result.bleu, val_perplexity=result.perplexity)

    def _take_weights(self, model: keras.Model) -> None:
        weights = model.get_weights()
        if not all(np.isfinite(weight).all() for weight in weights):  # a step's loss is from before its update
            raise self.non_finite("weights")
        self._copy.model.set_weights(weights)

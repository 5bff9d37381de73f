"""Keeping a run's best model so far in its folder, beside the checkpoints and the log."""

import time
from collections.abc import Collection
from pathlib import Path

import keras

from kformer.config import METRIC_NAMES
from kformer.data.prepare import Data
from kformer.engine.fidelity import Unfaithful, check_cache, check_copy
from kformer.storage import model_folder
from kformer.storage.card import Training, write_card
from kformer.storage.description import FILES, WEIGHTS, read_description, update_description
from kformer.support.messages import KformerError, say, warn
from kformer.training.auto_settings import FEW_TO_VALIDATE
from kformer.training.compiling import FLOAT16_ADVICE
from kformer.training.run import checkpoints, parent
from kformer.training.run.checkpoints import RunState, Validation
from kformer.training.run.log import Log
from kformer.training.run.record import (
    Record,
    drop_record,
    read_record,
    write_record,
    write_with_record,
)
from kformer.training.run.validator import Validator
from kformer.translator import Translator, keras_engine, load, translator_of

_STARTING_MODEL = "the starting model"  # the title of a parent in messages and in the record


class RunFolder:
    """Writes a run's checkpoints, validates its weights, and keeps the best of them.

    All of that goes through `copy`, a float32 model on one device, however the real one is trained.

    A validated model in the folder is only ever replaced by one that validates better, in
    `_keep_if_best`. A step's checkpoint is always written before its validation. A resumed run
    then repeats whatever came after its checkpoint, and ends as the unbroken run would have.

    Args:
        run: the folder.
        copy: the float32 model, with its tokenizer and metadata.
        data: the training and validation pairs.
        state: the run's state, to which each validation is added.
        given: the names of the settings that the user has set.
        is_only_process: whether the run has one process, which can then call the model by itself.
    """

    def __init__(
        self,
        run: Path,
        copy: model_folder.Stored,
        data: Data,
        state: RunState,
        given: Collection[str],
        is_only_process: bool,
    ) -> None:
        self._run = run
        self._copy = copy
        self._state = state
        self._config = state.settings.training
        self._is_only_process = is_only_process
        self._training_pairs = len(data.training)
        if self.averages_with_parent:
            parent.check_weights(run)

        if state.validations:  # a resumed run ranks its models as it did before
            self._has_few_pairs = state.validations[0].has_few_pairs
        else:
            self._has_few_pairs = state.has_parent and len(data.validation) < FEW_TO_VALIDATE
        self._translator = translator_of(copy, run)
        self._validation_pairs = data.validation
        self._validator = self._validator_of(self._translator)
        self._saved_batches = state.batches
        self._saved_at = time.monotonic()
        self.log = Log(run, state.step, self._config.tensorboard)
        self._record = self._open_record(given)

    @property
    def averages_with_parent(self) -> bool:
        """Whether each validation also tries the average with the starting model."""
        is_wanted = bool(self._state.start and self._config.parent_share)
        return is_wanted and parent.is_kept(self._run)

    @property
    def validation_due(self) -> bool:
        """Whether this step ends an interval between validations, and has not been validated."""
        step = self._state.step
        ends_interval = step > 0 and step % self._config.valid_steps == 0
        return ends_interval and not self._state.validated

    def checkpoint_due(self, last_step: int) -> bool:
        """Return whether to write a checkpoint at this step.

        One is always due before the first validation. That puts a model in the folder, and without
        a checkpoint beside it the run could not be resumed.
        """
        if self.validation_due and not self._saved_batches:
            return True
        waited = time.monotonic() - self._saved_at
        return checkpoints.is_due(self._config, self._state.step, last_step, waited)

    def check_faithful(self, model: keras.Model) -> None:
        """Stop the run if the copy, which is what gets saved, computes or decodes differently."""
        try:
            if self._is_only_process:
                check_copy(model, self._copy.model)
            check_cache(self._copy.model)
        except Unfaithful as error:
            if not self._state.batches:
                raise Unfaithful(f"{error} So training did not begin.") from None
            self.checkpoint(model)
            kept = checkpoints.path_of(self._run, self._state.step)
            raise Unfaithful(f"{error} So training stopped; {kept} keeps the weights.") from None

    def validate_start(self, start: model_folder.Stored) -> None:
        """Validate the model to fine-tune as it came, without tokens that the run has added."""
        say("validating the starting model, which is kept unless training beats it")
        if self._has_few_pairs:
            say(
                f"with only {len(self._validation_pairs)} validation pairs, perplexity decides and "
                f"not {METRIC_NAMES[self._config.metric]}; so few pairs teach a model little, and "
                "`translate-file --memory` reuses them exactly"
            )
        # The run's own model still has the parent's weights, so its search is compiled only once.
        translator = translator_of(start)
        translator.engine = self._translator.engine
        with keras_engine(translator).with_vocabulary_of(len(start.tokenizer)):
            validation = self._validator_of(translator)(0, _STARTING_MODEL)
        self._state.validations.append(validation)
        self.log.add(0, **validation.figures)

    def keep_start(self, start: model_folder.Stored, model: keras.Model) -> None:
        """Write the checkpoint of step 0, and make the validated starting model the best so far."""
        if self._config.parent_share:
            parent.keep_weights(self._run, start.model)
        checkpoints.write(self._run, self._copy, model, self._state)
        if self._is_best(self._state.validations[0]):
            self._record = write_with_record(self._run, start, _STARTING_MODEL, self._state.start)
            write_card(self._run, start.metadata)
        self._saved_at = time.monotonic()

    def checkpoint(self, model: keras.Model) -> None:
        """Write this step's checkpoint. With no best model yet, the folder gets its weights too."""
        self._update_copy(model)
        if self._saved_batches != self._state.batches:
            checkpoints.write(self._run, self._copy, model, self._state)
        has_best = self._record is not None and self._record.validation is not None
        if not has_best:
            title = f"step {self._state.step}"
            self._record = write_with_record(self._run, self._copy, title, validation=None)
        self._saved_batches = self._state.batches
        self._saved_at = time.monotonic()

    def validate(self, model: keras.Model) -> None:
        """Validate the model's present weights, and keep them if they are the best so far."""
        self._update_copy(model)
        self.check_faithful(model)
        title = f"step {self._state.step}"
        validation = self._validator(self._state.step, title)
        self._keep_if_best(title, validation)
        self._state.validations.append(validation)
        self.log.add(validation.step, **validation.figures)

    def finish(self, model: keras.Model, interrupted: bool) -> Translator:
        """Save and validate the last weights and the checkpoints' mean, and return the best model.

        An `interrupted` run only saves, and returns its last weights.
        """
        if interrupted:
            if self._state.batches:
                self.checkpoint(model)
                say(f"saved step {self._state.step} in {self._run}; --resume continues from there")
            return self._translator
        self.checkpoint(model)
        if not self._state.validated:
            self.validate(model)
        self._validate_checkpoint_average()
        self.log.draw()
        self._say_what_is_kept()
        return self._best_translator()

    def non_finite_error(self, what: str) -> KformerError:
        """Return the error for a loss or weights that have become infinite or NaN."""
        saved_steps = checkpoints.steps(self._run)
        if saved_steps:
            kept = f"{self._run} keeps the last good state, from step {saved_steps[-1]}"
        else:
            kept = "nothing was saved yet"
        advice = (
            "train again with a lower training.learning_rate, more training.warmup_steps "
            "or a training.clip_norm"
        )
        if self._config.precision == "mixed_float16":
            advice = f"float16 overflows above 65,504, so {FLOAT16_ADVICE}, or else {advice}"
        return KformerError(
            f"The {what} became non-finite at step {self._state.step}, and {kept}; {advice}."
        )

    def _validator_of(self, translator: Translator) -> Validator:
        pairs = self._validation_pairs
        return Validator(translator, pairs, self._has_few_pairs, self._config.metric)

    def _open_record(self, given: Collection[str]) -> Record | None:
        """Return the record of the model that the folder already holds, if it holds one.

        That model first takes the decoding settings that are `given`. It is validated again if
        that changes it, or if it has no record, as an earlier release left it.
        """
        if not all((self._run / name).exists() for name in FILES):
            self._forget_validations()
            return None

        record = read_record(self._run)
        changes = {
            name: value for name, value in self._copy.decoding if f"decoding.{name}" in given
        }
        old_decoding = read_description(self._run).decoding
        decoding = old_decoding.replace(changes)
        if decoding != old_decoding:
            drop_record(self._run)
        update_description(self._run, languages=self._copy.metadata.languages, decoding=decoding)
        if record and decoding == old_decoding:
            return record

        title = record.title if record else "the model from before this resumption"
        validator = self._validator_of(load(self._run))
        validation = validator(self._state.step, title, samples=False)
        return write_record(self._run, title, validation)

    def _forget_validations(self) -> None:
        """Start the search for a best model anew, as any earlier one has been moved away."""
        if self._state.start and self._state.batches:
            warn(
                f"the best model is gone from {self._run}, so the run may now end below the "
                f"starting model's validation {self._state.start}"
            )
        self._state.validations.clear()

    def _update_copy(self, model: keras.Model) -> None:
        """Give the copy the model's weights, if they are all finite."""
        # A step's loss is from before its update, so it may look fine when the weights are not.
        if model_folder.non_finite_weight(model):
            raise self.non_finite_error("weights")
        model_folder.assign_weights(self._copy.model, model)

    def _validate_checkpoint_average(self) -> None:
        """Validate the mean of the last checkpoints (section 6.1), and keep it if it is best."""
        paths = checkpoints.to_average(self._run, self._config)
        if len(paths) < 2:
            return
        checkpoints.load_average(self._copy.model, paths)
        title = f"the mean of the last {len(paths)} checkpoints"
        validation = self._validator(self._state.step, title, samples=False)
        self._keep_if_best(title, validation)

    def _is_best(self, validation: Validation) -> bool:
        return self._record is None or self._record.is_beaten_by(validation)

    def _keep_if_best(self, title: str, validation: Validation) -> None:
        """Put the copy's weights in the folder, if they beat the model that is there.

        In fine-tuning, their average with the parent may compete in their place.
        """
        start = self._state.start
        if start and self.averages_with_parent:
            title, validation = self._try_average_with_parent(start, title, validation)
        if not self._is_best(validation):
            return
        self._record = write_with_record(self._run, self._copy, title, validation)
        training = Training(
            pairs=self._training_pairs,
            validation_pairs=len(self._validation_pairs),
            score=validation.score,
            metric=validation.metric,
            made={kind: made.pairs for kind, made in self._state.made.items()},
        )
        write_card(self._run, self._copy.metadata, training)

    def _try_average_with_parent(
        self, start: Validation, title: str, trained: Validation
    ) -> tuple[str, Validation]:
        """Average the copy with the parent, and undo that if it gives up much of the gain.

        Return the title and the scores of the weights that the copy is left with.
        """
        share = self._config.parent_share
        trained_weights = self._copy.model.get_weights()
        parent.average_into(self._copy.model, self._run, share)
        average_title = f"{title} averaged with {share:.0%} of {_STARTING_MODEL}"
        average = self._validator(self._state.step, average_title, samples=False)
        if parent.keeps_the_gain(start, trained, average):
            return average_title, average
        self._copy.model.set_weights(trained_weights)
        return title, trained

    def _say_what_is_kept(self) -> None:
        """Tell the user which model the folder holds, with a warning if training did not help."""
        assert self._record and self._record.validation
        kept = self._record.validation
        start = self._state.start
        if start and (self._record.title == _STARTING_MODEL or start.rank == kept.rank):
            trained = self._state.validations[1:]
            best_trained = max(trained, key=lambda validation: validation.rank, default=start)
            warn(
                f"training never beat {_STARTING_MODEL}, so {self._run} holds that, with "
                f"validation {kept}; the best trained one, step {best_trained.step}, "
                f"had {best_trained.score:.2f}. Try a lower training.learning_rate, more pairs or "
                "more time"
            )
            return
        line = f"{self._run} holds {self._record.title}, with validation {kept}"
        if start:
            line += f"; {_STARTING_MODEL} had {start.score:.2f}"
        say(line)

    def _best_translator(self) -> Translator:
        """Return a translator for the folder's model.

        If that differs from the copy only in weights, the copy serves, as its search is compiled.
        """
        kept = read_description(self._run)
        if kept.model != self._copy.model.config or kept.metadata != self._copy.metadata:
            return load(self._run)
        self._copy.model.load_weights(self._run / WEIGHTS)
        return self._translator

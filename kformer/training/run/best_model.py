"""Validating as a run goes on, and keeping the best model so far in its folder, beside the checkpoints and the log."""

import math
import time
from collections.abc import Collection
from pathlib import Path

import keras

from kformer.config import MAX_TOKENS
from kformer.data.prepare import Data
from kformer.engine.fidelity import Unfaithful, check_cache, check_copy
from kformer.evaluation.scores import score
from kformer.storage import model_folder
from kformer.storage.card import Training, write_card
from kformer.storage.description import FILES, WEIGHTS, read_description, update_description
from kformer.support.messages import KformerError, say, warn
from kformer.text.chunks import search_all
from kformer.text.cleaning import Pair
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
from kformer.translator import (
    Translator,
    has_compiled,
    load,
    loss_per_token,
    sharing_compiled,
    translator_of,
)

_SAMPLES = 3  # translations that a validation shows
_START = "the starting model"


class RunFolder:
    """Saves and validates through `copy`, a float32 model on one device, however the real one is trained.

    A validated model in the folder is only ever replaced by one that validates better, in `_offer`. A step's
    checkpoint is always written before its validation. A resumed run then repeats whatever came after its checkpoint,
    and ends as the unbroken run would have.
    """

    def __init__(
        self,
        run: Path,
        copy: model_folder.Stored,
        data: Data,
        state: RunState,
        given: Collection[str],
        is_alone: bool,
    ) -> None:
        """Open the run's folder. `given` names the settings that the user has set.

        `is_alone` says that the run has one process, which can then call the model by itself.
        """
        self._run = run
        self._copy = copy
        self._state = state
        self._config = state.settings.training
        self._is_alone = is_alone
        self._pairs = len(data.training)
        if self.averages_with_parent:
            parent.check_weights(run)

        has_few = state.has_parent and len(data.validation) < FEW_TO_VALIDATE
        self._has_few = state.validations[0].has_few_pairs if state.validations else has_few
        self._translator = translator_of(copy, run)
        self._validator = Validator(self._translator, data.validation, self._has_few)
        self._saved_batches = state.batches
        self._saved_at = time.monotonic()
        self.log = Log(run, state.step, self._config.tensorboard)
        self._record = self._find_record(given)

    def _find_record(self, given: Collection[str]) -> Record | None:
        """Return the record of the folder's model, which first takes the decoding settings that are `given`.

        It is validated again if that changes it, or if it has no record, as an earlier release left it.
        """
        if not all((self._run / name).exists() for name in FILES):  # moved away, so find a new best
            if self._state.start and self._state.batches:
                warn(
                    f"the best model is gone from {self._run}, so the run may now end below the starting model's "
                    f"validation BLEU of {self._state.start.bleu:.2f}"
                )
            self._state.validations.clear()
            return None
        record = read_record(self._run)
        before = read_description(self._run).decoding
        decoding = before.replace(
            {name: value for name, value in self._copy.decoding if f"decoding.{name}" in given}
        )
        if decoding != before:
            drop_record(self._run)
        update_description(self._run, languages=self._copy.metadata.languages, decoding=decoding)
        if record and decoding == before:
            return record
        title = record.title if record else "the model from before this resumption"
        validator = Validator(load(self._run), self._validator.pairs, self._has_few)
        return write_record(self._run, title, validator(self._state.step, title, samples=False))

    @property
    def averages_with_parent(self) -> bool:
        return bool(self._state.start and self._config.parent_share) and parent.is_kept(self._run)

    @property
    def validation_due(self) -> bool:
        return (
            self._state.step > 0
            and self._state.step % self._config.valid_steps == 0
            and not self._state.validated
        )

    def checkpoint_due(self, last_step: int) -> bool:
        """A model in the folder always has a checkpoint beside it, or the run could not be resumed."""
        is_first = self.validation_due and not self._saved_batches
        waited = time.monotonic() - self._saved_at
        return is_first or checkpoints.is_due(self._config, self._state.step, last_step, waited)

    def check_faithful(self, model: keras.Model) -> None:
        """Refuse to go on if the copy, which is what gets saved, does not compute or decode as the model does."""
        try:
            if self._is_alone:
                check_copy(model, self._copy.model)
            check_cache(self._copy.model)
        except Unfaithful as error:
            if not self._state.batches:
                raise Unfaithful(f"{error} So training did not begin.") from None
            self.checkpoint(model)
            kept = checkpoints.path_of(self._run, self._state.step)
            raise Unfaithful(f"{error} So training stopped; {kept} keeps the weights.") from None

    def validate_start(self, start: model_folder.Stored) -> None:
        """`start` is the model to fine-tune as it came, without the tokens that the run may have added."""
        say("validating the starting model, which is kept unless training beats it")
        if self._has_few:
            say(
                f"with only {len(self._validator.pairs)} validation pairs, perplexity decides and not BLEU; so few "
                "pairs teach a model little, and `translate-file --memory` reuses them exactly"
            )
        with sharing_compiled(start, self._translator) as translator:
            result = Validator(translator, self._validator.pairs, self._has_few)(0, _START)
        self._state.validations.append(result)
        self.log.add(0, val_bleu=result.bleu, val_perplexity=result.perplexity)

    def keep_start(self, start: model_folder.Stored, model: keras.Model) -> None:
        if self._config.parent_share:
            parent.keep_weights(self._run, start.model)
        checkpoints.write(self._run, self._copy, model, self._state)
        if not self._record or self._record.is_beaten_by(self._state.validations[0]):
            self._record = write_with_record(self._run, start, _START, self._state.start)
            write_card(self._run, start.metadata)
        self._saved_at = time.monotonic()

    def checkpoint(self, model: keras.Model) -> None:
        self._take_weights(model)
        if self._saved_batches != self._state.batches:
            checkpoints.write(self._run, self._copy, model, self._state)
        if not (
            self._record and self._record.validation
        ):  # with no best yet, the folder holds the latest
            self._record = write_with_record(
                self._run, self._copy, f"step {self._state.step}", None
            )
        self._saved_batches = self._state.batches
        self._saved_at = time.monotonic()

    def validate(self, model: keras.Model) -> None:
        self._take_weights(model)
        self.check_faithful(model)
        title = f"step {self._state.step}"
        result = self._validator(self._state.step, title)
        self._offer(title, result)
        self._state.validations.append(result)
        self.log.add(result.step, val_bleu=result.bleu, val_perplexity=result.perplexity)

    def finish(self, model: keras.Model, interrupted: bool) -> Translator:
        """Save and validate the last weights and the mean of the last checkpoints, and return the folder's model."""
        if interrupted:
            if self._state.batches:
                self.checkpoint(model)
                say(f"saved step {self._state.step} in {self._run}; --resume continues from there")
            return self._translator
        self.checkpoint(model)
        if not self._state.validated:
            self.validate(model)
        if len(paths := checkpoints.to_average(self._run, self._config)) > 1:
            checkpoints.load_average(self._copy.model, paths)
            title = f"the mean of the last {len(paths)} checkpoints"
            self._offer(title, self._validator(self._state.step, title, samples=False))
        self.log.draw()
        self._say_what_is_kept()
        return self._kept_translator()

    def _offer(self, title: str, result: Validation) -> None:
        """Put the copy's weights in the folder, if they beat its record.

        In fine-tuning, their average with the parent is offered instead, unless that gives up much of the gain.
        The copy is left with the weights that were offered.
        """
        start = self._state.start
        if start and self.averages_with_parent:
            trained = self._copy.model.get_weights()
            parent.average_into(self._copy.model, self._run, self._config.parent_share)
            average_title = f"{title} averaged with {self._config.parent_share:.0%} of {_START}"
            average = self._validator(self._state.step, average_title, samples=False)
            if parent.keeps_the_gain(start, result, average):
                title = average_title
                result = average
            else:
                self._copy.model.set_weights(trained)
        if not self._record or self._record.is_beaten_by(result):
            self._record = write_with_record(self._run, self._copy, title, result)
            write_card(
                self._run,
                self._copy.metadata,
                Training(self._pairs, len(self._validator.pairs), result.bleu),
            )

    def _say_what_is_kept(self) -> None:
        assert self._record and self._record.validation
        kept = self._record.validation
        start = self._state.start
        if start and (self._record.title == _START or start.rank == kept.rank):
            trained = max(
                self._state.validations[1:] or [start], key=lambda validation: validation.rank
            )
            warn(
                f"training never beat {_START}, so {self._run} holds that, with validation BLEU {kept.bleu:.2f}; "
                f"the best trained one, step {trained.step}, had {trained.bleu:.2f}. Try a lower "
                "training.learning_rate, more pairs or more time"
            )
            return
        before = f"; {_START} had {start.bleu:.2f}" if start else ""
        say(f"{self._run} holds {self._record.title}, with validation BLEU {kept.bleu:.2f}{before}")

    def _kept_translator(self) -> Translator:
        """Return the folder's model: in the copy, whose search is compiled, unless it differs in more than weights."""
        kept = read_description(self._run)
        if kept.model != self._copy.model.config or kept.metadata != self._copy.metadata:
            return load(self._run)
        self._copy.model.load_weights(self._run / WEIGHTS)
        return self._translator

    def non_finite(self, what: str) -> KformerError:
        saved = checkpoints.steps(self._run)
        kept = (
            f"{self._run} keeps the last good state, from step {saved[-1]}"
            if saved
            else "nothing was saved yet"
        )
        advice = "train again with a lower training.learning_rate, more training.warmup_steps or a training.clip_norm"
        if self._config.precision == "mixed_float16":
            advice = f"float16 overflows above 65,504, so {FLOAT16_ADVICE}, or else {advice}"
        return KformerError(
            f"The {what} became non-finite at step {self._state.step}, and {kept}; {advice}."
        )

    def _take_weights(self, model: keras.Model) -> None:
        if model_folder.non_finite_weight(
            model
        ):  # a step's loss is from before its update, so it may look fine
            raise self.non_finite("weights")
        model_folder.assign_weights(self._copy.model, model)


class Validator:
    """BLEU by the search that users get, and perplexity per real target token, without label smoothing."""

    def __init__(
        self, translator: Translator, pairs: list[Pair], has_few_pairs: bool = False
    ) -> None:
        self.pairs = pairs
        self._translator = translator
        self._has_few = has_few_pairs
        self._signature = ""

    def __call__(self, step: int, title: str, samples: bool = True) -> Validation:
        if not has_compiled(self._translator) and keras.backend.backend() != "torch":
            say("compiling the beam search for validation")
        sources, references = zip(*self.pairs, strict=True)
        translations = [
            result.translation
            for result in search_all(self._translator.search, sources, "Validating")
        ]
        scores = score(translations, references)
        result = Validation(
            step=step, bleu=scores.bleu, perplexity=self._perplexity(), has_few_pairs=self._has_few
        )

        signature = "" if scores.signature == self._signature else f"  ({scores.signature})"
        self._signature = scores.signature
        say(
            f"{title}: validation BLEU {result.bleu:.2f}, perplexity {result.perplexity:.2f}{signature}"
        )
        for i in range(0, len(sources), math.ceil(len(sources) / _SAMPLES)) if samples else ():
            say(f"    {sources[i][:200]}\n  → {translations[i][:200]}")
        return result

    def _perplexity(self) -> float:
        pairs = [(source[:MAX_TOKENS], target[:MAX_TOKENS]) for source, target in self.pairs]
        loss = loss_per_token(self._translator, pairs)
        return math.exp(min(loss, 700))  # beyond that, `exp` overflows

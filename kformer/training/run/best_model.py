"""Validating as a run goes on, and keeping the best model so far in its folder, beside the checkpoints and the log."""

import math
import time
from pathlib import Path

import keras
from keras import ops

from kformer import model_folder
from kformer.backend import Tensor
from kformer.backend.compiling import compile_inference, needs_fixed_shapes
from kformer.card import Training, write_card
from kformer.config import MAX_TOKENS, PAD
from kformer.data.batching import BatchStream, Layout
from kformer.data.prepare import Data, EncodedPairs
from kformer.decoding.length_batches import BATCH_TOKENS
from kformer.description import FILES, WEIGHTS, relabel
from kformer.evaluation.scores import score
from kformer.messages import KformerError, say, warn
from kformer.text.chunks import search_all
from kformer.text.cleaning import Pair
from kformer.training.auto_settings import FEW_TO_VALIDATE
from kformer.training.compiling import FLOAT16_ADVICE
from kformer.training.run import checkpoints
from kformer.training.run.checkpoints import RunState, Validation
from kformer.training.run.log import Log
from kformer.translator import Translator, load, translator_of

_SAMPLES = 3  # translations that a validation shows
_GIVEN_UP = 0.2  # the share of its gain in BLEU that a run may pay for forgetting less


class RunFolder:
    """Saves and validates through `copy`, a float32 model on one device, however the real one is trained.

    A step's checkpoint is always written before its validation. A resumed run then repeats whatever came
    after its checkpoint, and ends as the unbroken run would have.
    """

    def __init__(self, run: Path, copy: model_folder.Stored, data: Data, state: RunState) -> None:
        self._run, self._copy, self._state, self._config = run, copy, state, state.settings.training
        self._translator = translator_of(copy, run)
        has_few = state.has_parent and len(data.validation) < FEW_TO_VALIDATE
        self._has_few = state.validations[0].has_few_pairs if state.validations else has_few
        self._validator, self._pairs = Validator(self._translator, data.validation, self._has_few), len(data.training)
        self._saved_batches, self._saved_at = state.batches, time.monotonic()
        self.log = Log(run, state.step, self._config.tensorboard)
        self._match_scores_to_folder()

    def _match_scores_to_folder(self) -> None:
        """A resumed run must know the score of the model in its folder, or it could replace that with a worse one."""
        state, row = self._state, self.log.row(self._state.step)
        if not all((self._run / name).exists() for name in FILES):  # moved away, so find a new best
            if state.start and state.batches:
                warn(
                    f"the best model is gone from {self._run}, so the run may now end below the starting model's "
                    f"validation BLEU of {state.start.bleu:.2f}"
                )
            state.validations.clear()
            return
        relabel(self._run, self._copy.metadata.languages)
        if "val_bleu" in row and not state.validated and not self.validation_due:  # the last, after its checkpoint
            last = Validation(
                step=state.step, bleu=row["val_bleu"], perplexity=row["val_perplexity"], has_few_pairs=self._has_few
            )
            state.validations.append(last)

    @property
    def validation_due(self) -> bool:
        return self._state.step > 0 and self._state.step % self._config.valid_steps == 0 and not self._state.validated

    def checkpoint_due(self, last_step: int) -> bool:
        """A model in the folder always has a checkpoint beside it, or the run could not be resumed."""
        is_first = self.validation_due and not self._saved_batches
        waited = time.monotonic() - self._saved_at
        return is_first or checkpoints.is_due(self._config, self._state.step, last_step, waited)

    def validate_start(self, start: model_folder.Stored) -> None:
        """`start` is the model to fine-tune as it came, without the tokens that the run may have added."""
        say("validating the starting model, which is kept unless training beats it")
        if self._has_few:
            say(
                f"with only {len(self._validator.pairs)} validation pairs, perplexity decides and not BLEU; so few "
                "pairs teach a model little, and `translate-file --memory` reuses them exactly"
            )
        result = Validator(translator_of(start), self._validator.pairs, self._has_few)(0, "the starting model")
        self._state.validations.append(result)
        self.log.add(0, val_bleu=result.bleu, val_perplexity=result.perplexity)

    def keep_start(self, start: model_folder.Stored, model: keras.Model) -> None:
        if self._config.parent_share:
            checkpoints.keep_parent(self._run, start.model)
        checkpoints.write(self._run, self._copy, model, self._state)
        model_folder.write(start, self._run)
        write_card(self._run, start.metadata)
        self._saved_at = time.monotonic()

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
            self._keep(result)
        self.log.add(result.step, val_bleu=result.bleu, val_perplexity=result.perplexity)

    def finish(self, model: keras.Model, interrupted: bool) -> Translator:
        """Leave the best of all validated weights and their averages, in folder and `copy`."""
        if interrupted:
            if self._state.batches:
                self.checkpoint(model)
                say(f"saved step {self._state.step} in {self._run}; --resume continues from there")
            return self._translator
        self.checkpoint(model)
        if not self._state.validated:
            self.validate(model)
        start, (trained, title) = self._state.start, self._best_trained()
        trained, title = (start and self._blend(model, start, trained)) or (trained, title)
        self.log.draw()
        if start and start.rank >= trained.rank:
            warn(
                f"training never beat the starting model, so {self._run} holds that, with validation BLEU "
                f"{start.bleu:.2f}; the best trained one, {title}, had {trained.bleu:.2f}. Try a lower "
                "training.learning_rate, more pairs or more time"
            )
            return load(self._run)  # its vocabulary may be smaller than the copy's
        self._copy.model.load_weights(self._run / WEIGHTS)
        before = f"; the starting model had {start.bleu:.2f}" if start else ""
        say(f"{self._run} holds {title}, with validation BLEU {trained.bleu:.2f}{before}")
        return self._translator

    def _best_trained(self) -> tuple[Validation, str]:
        """The best step, or the mean of the last checkpoints. The mean is saved if it beats the folder's model."""
        validations = self._state.validations
        best = max([v for v in validations if v.step] or validations, key=lambda v: v.rank)
        if len(paths := checkpoints.to_average(self._run, self._config)) > 1:
            checkpoints.load_average(self._copy.model, paths)
            title = f"the mean of the last {len(paths)} checkpoints"
            mean = self._validator(self._state.step, title, samples=False)
            if mean.rank > max(v.rank for v in validations):
                self._keep(mean)
            if mean.rank > best.rank:
                return mean, title
        return best, f"step {best.step}"

    def _blend(self, model: keras.Model, start: Validation, best: Validation) -> tuple[Validation, str] | None:
        """A step back towards the parent forgets far less of other text, which validation on this corpus cannot show.

        So it is kept unless it gives up much of what training gained.
        """
        if not checkpoints.load_blend(self._run, self._copy.model, model, share := self._config.parent_share):
            return None
        title = f"step {self._state.step} averaged with {share:.0%} of the starting model"
        blend = self._validator(self._state.step, title, samples=False)
        if blend.rank <= start.rank or best.rank[0] - blend.rank[0] > _GIVEN_UP * (best.rank[0] - start.rank[0]):
            return None
        self._keep(blend)
        return blend, title

    def _keep(self, result: Validation) -> None:
        model_folder.write(self._copy, self._run)
        write_card(self._run, self._copy.metadata, Training(self._pairs, len(self._validator.pairs), result.bleu))

    def non_finite(self, what: str) -> KformerError:
        saved = checkpoints.steps(self._run)
        kept = f"{self._run} keeps the last good state, from step {saved[-1]}" if saved else "nothing was saved yet"
        advice = "train again with a lower training.learning_rate, more training.warmup_steps or a training.clip_norm"
        if self._config.precision == "mixed_float16":
            advice = f"float16 overflows above 65,504, so {FLOAT16_ADVICE}, or else {advice}"
        return KformerError(f"The {what} became non-finite at step {self._state.step}, and {kept}; {advice}.")

    def _take_weights(self, model: keras.Model) -> None:
        if model_folder.non_finite_weight(model):  # a step's loss is from before its update, so it may look fine
            raise self.non_finite("weights")
        model_folder.assign_weights(self._copy.model, model)


class Validator:
    """BLEU by the search that users get, and perplexity per real target token, without label smoothing."""

    def __init__(self, translator: Translator, pairs: list[Pair], has_few_pairs: bool = False) -> None:
        self._translator, self.pairs, self._has_few = translator, pairs, has_few_pairs
        encoded = EncodedPairs(((a[:MAX_TOKENS], b[:MAX_TOKENS]) for a, b in pairs), translator.tokenizer)
        self._batches = BatchStream(encoded, BATCH_TOKENS, 0, Layout(needs_fixed_shapes()))
        self._summed_loss = compile_inference(self._loss, translator.model, arguments=3)
        self._signature = ""

    def __call__(self, step: int, title: str, samples: bool = True) -> Validation:
        if not self._signature and keras.backend.backend() != "torch":
            say("compiling the beam search for validation")
        sources, references = zip(*self.pairs, strict=True)
        translations = [result.translation for result in search_all(self._translator.search, sources, "Validating")]
        scores = score(translations, references)
        result = Validation(step=step, bleu=scores.bleu, perplexity=self._perplexity(), has_few_pairs=self._has_few)

        signature = "" if scores.signature == self._signature else f"  ({scores.signature})"
        self._signature = scores.signature
        say(f"{title}: validation BLEU {result.bleu:.2f}, perplexity {result.perplexity:.2f}{signature}")
        for i in range(0, len(sources), math.ceil(len(sources) / _SAMPLES)) if samples else ():
            say(f"    {sources[i][:200]}\n  → {translations[i][:200]}")
        return result

    def _perplexity(self) -> float:
        total = tokens = 0.0
        for n in range(self._batches.batches_per_epoch):
            inputs, labels, _ = self._batches[n]
            labels[:, : len(self._translator.tokenizer.start) - 1] = PAD  # a language token is given, not predicted
            tables = [ids[:, : self._translator.model.config.position_limit] for ids in (*inputs.values(), labels)]
            total += float(self._summed_loss(*tables))
            tokens += int((tables[2] != PAD).sum())
        return math.exp(min(total / tokens, 700))  # beyond that, `exp` overflows

    def _loss(self, source: Tensor, target: Tensor, labels: Tensor) -> Tensor:
        logits = self._translator.model({"source": source, "target": target})
        # Not our own loss: TensorFlow keeps every graph that has a custom gradient, and with it the model's weights.
        losses = ops.sparse_categorical_crossentropy(labels, logits, from_logits=True)
        return ops.sum(ops.where(ops.equal(labels, PAD), 0.0, losses))

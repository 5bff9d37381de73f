"""Scoring a model on the validation pairs."""

import math
from collections.abc import Sequence

import keras

from kformer.config import MAX_TOKENS, Metric
from kformer.evaluation.scores import score
from kformer.support.messages import say
from kformer.text.chunks import search_all
from kformer.text.cleaning import Pair
from kformer.training.run.checkpoints import Validation
from kformer.translator import Translator, keras_engine

_SAMPLES = 3  # translations that a validation shows
_SHOWN_CHARACTERS = 200  # of each sample
_HIGHEST_LOSS = 700  # beyond that, `exp` overflows


class Validator:
    """Scores a translator on the validation pairs, for a run that goes by `metric`.

    Perplexity is per real target token, without label smoothing. The other scores come from the
    search that users get.
    """

    def __init__(
        self,
        translator: Translator,
        pairs: list[Pair],
        has_few_pairs: bool = False,
        metric: Metric = "bleu",
    ) -> None:
        self.pairs = pairs
        self._translator = translator
        self._engine = keras_engine(translator)
        self._has_few_pairs = has_few_pairs
        self._metric = metric
        self._shown_signature = ""

    def __call__(self, step: int, title: str, samples: bool = True) -> Validation:
        """Score the present weights and show the result, with a few translations if `samples`."""
        if not self._engine.has_compiled and keras.backend.backend() != "torch":
            say("compiling the beam search for validation")
        sources, references = zip(*self.pairs, strict=True)
        results = search_all(self._translator.search, sources, "Validating")
        translations = [result.translation for result in results]
        scores = score(translations, [references])
        validation = Validation(
            step=step,
            bleu=scores.bleu,
            perplexity=self._perplexity(),
            chrf=scores.chrf,
            exact=scores.exact,
            cer=scores.cer,
            metric=self._metric,
            has_few_pairs=self._has_few_pairs,
        )
        self._show_scores(title, validation, scores.signature)
        if samples:
            _show_samples(sources, translations)
        return validation

    def _perplexity(self) -> float:
        pairs = [(source[:MAX_TOKENS], target[:MAX_TOKENS]) for source, target in self.pairs]
        loss = self._engine.loss_per_token(self._translator.tokenizer, pairs)
        return math.exp(min(loss, _HIGHEST_LOSS))

    def _show_scores(self, title: str, validation: Validation, signature: str) -> None:
        """Show the scores, and BLEU's signature if it differs from the one shown last."""
        if self._metric in ("exact", "cer"):
            shown = f"CER {validation.cer:.2f}%, exact {validation.exact:.2f}%"
        else:
            shown = f"BLEU {validation.bleu:.2f}"
        if self._metric == "chrf":
            shown = f"{validation}, {shown}"
        line = f"{title}: validation {shown}, perplexity {validation.perplexity:.2f}"
        if "BLEU" in shown and signature != self._shown_signature:
            line += f"  ({signature})"
            self._shown_signature = signature
        say(line)


def _show_samples(sources: Sequence[str], translations: Sequence[str]) -> None:
    """Show a few sources with their translations, spread evenly over the validation pairs."""
    stride = math.ceil(len(sources) / _SAMPLES)
    for source, translation in zip(sources[::stride], translations[::stride], strict=True):
        say(f"    {source[:_SHOWN_CHARACTERS]}\n  → {translation[:_SHOWN_CHARACTERS]}")

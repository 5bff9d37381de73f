"""Scoring the weights on the validation pairs."""

import math

from keras import ops

from kformer.backend.compiling import compile_inference, needs_fixed_shapes
from kformer.config import MAX_PIECES, PAD
from kformer.corpus.reader import Pair
from kformer.data.batching import BatchStream, Layout
from kformer.data.prepare import EncodedPairs
from kformer.decoding.decode import within_positions
from kformer.decoding.length_batches import BATCH_TOKENS
from kformer.evaluation import score
from kformer.layers.base import Tensor
from kformer.messages import say
from kformer.training.losses import SmoothedCrossEntropy
from kformer.training.run.state import Validation
from kformer.translator import Translator

_SAMPLES = 3


class Validator:
    """BLEU by the search that users get, and perplexity per real target token, without label smoothing."""

    def __init__(self, translator: Translator, pairs: list[Pair]) -> None:
        self._translator, self._pairs = translator, pairs
        encoded = EncodedPairs(((a[:MAX_PIECES], b[:MAX_PIECES]) for a, b in pairs), translator.tokenizer)
        self._batches = BatchStream(encoded, BATCH_TOKENS, 0, Layout(needs_fixed_shapes()))
        self._summed_loss = compile_inference(self._loss, translator.model, arguments=3)
        self._signature = ""

    def __call__(self, step: int, title: str, samples: bool = True) -> Validation:
        sources, references = zip(*self._pairs, strict=True)
        translations = [result.translation for result in self._translator.search(sources)]
        scores = score(translations, references)
        result = Validation(step=step, bleu=scores.bleu, perplexity=self._perplexity())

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
            tables = within_positions(self._translator.model, inputs["source"], inputs["target"], labels)
            total += float(self._summed_loss(*tables))
            tokens += int((tables[2] != PAD).sum())
        return math.exp(min(total / tokens, 700))  # beyond that, `exp` overflows

    def _loss(self, source: Tensor, target: Tensor, labels: Tensor) -> Tensor:
        logits = self._translator.model({"source": source, "target": target})
        return ops.sum(ops.where(ops.equal(labels, PAD), 0.0, SmoothedCrossEntropy(0.0).call(labels, logits)))

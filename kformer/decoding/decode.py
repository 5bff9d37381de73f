"""What is asked of a model, from ids to ids: translations, their scores, and where it looked.

Each row of ids that comes in is a sentence's tokens, then END, then padding.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from keras import ops
from keras.tree import map_structure

from kformer.backend import Tensor
from kformer.backend.indexing import count
from kformer.config import PAD, DecodingConfig, Sampling
from kformer.decoding import rules
from kformer.decoding.beam_search import BeamSearch, Hypotheses, Rule, length_penalty
from kformer.decoding.translation_search import TranslationSearch
from kformer.layers import DecoderBlock
from kformer.layers.attention import KeysAndValues
from kformer.layers.stacks import Cache, Context
from kformer.model import Transformer
from kformer.text.tokenizer import Tokenizer


class Found(NamedTuple):
    """Each sentence's translations, the best first. One that was not found scores `IMPOSSIBLE`."""

    ids: Tensor  # [batch, beam, target], without END, padded
    score: Tensor  # [batch, beam]: the log-probability, END included, over the length penalty
    at_limit: Tensor  # [batch, beam]: whether the length limit ended it
    unknown: Tensor  # [batch, beam]: how probable `<unk>` was where it was likeliest, or 0


@dataclass(frozen=True)
class DecodingTask:
    """A model with its settings for decoding. The shapes of its inputs must be static."""

    model: Transformer
    tokenizer: Tokenizer
    config: DecodingConfig
    n_best: Tensor = 1
    sampling: Sampling | None = None
    hidden: Tensor = None  # [vocab]: IMPOSSIBLE for tokens that the model is to do without, else 0

    fixed_shapes: ClassVar[bool] = True

    def translate(self, source: Tensor, draws: Tensor = None) -> Found:
        """Search for the translations of `[batch, source]`. Only sampling needs `draws`."""
        search = TranslationSearch(self.config, self.rules(draws), self.n_best)
        return self.find(search, source, self.limit(source))

    def rules(self, draws: Tensor) -> list[Rule]:
        """Return the rules that the settings ask for."""
        chosen: list[Rule] = [rules.ProperText(self.tokenizer, self.model.config.vocab_size)]
        if self.config.no_repeat_ngram:
            chosen.append(rules.no_repeats(self.config.no_repeat_ngram))
        if self.sampling:
            chosen.append(rules.sampled(self.sampling, draws))
        return chosen

    def limit(self, source: Tensor) -> Tensor:
        """Return the most tokens that each translation may have: its source's, and some more (6.1).

        An empty source, which only fills up a batch, gets none.
        """
        length = count(source > PAD) - len(self.tokenizer.prefix) - 1  # without END
        limit = ops.where(length > 0, length + self.config.extra_length, 0)
        positions = self.model.config.position_limit
        if positions is None:
            return limit
        return ops.minimum(limit, positions - len(self.tokenizer.start))

    def find(self, search: BeamSearch, source: Tensor, limit: Tensor) -> Found:
        """Run a search, and say of each translation whether the limit ended it."""
        best = self.run(search, source, limit)
        ids = ops.where(ops.expand_dims(best.exist(), 2), best.ids, PAD)
        at_limit = count(ids > PAD) >= ops.expand_dims(ops.maximum(limit, 1), 1)
        return Found(ids, best.score, at_limit, best.notes["unknown"])

    def run(self, search: BeamSearch, source: Tensor, limit: Tensor) -> Hypotheses:
        """Encode the source once, and let the search call the decoder a position at a time."""
        batch, width = source.shape
        steps = width + self.config.extra_length
        context = self.model.encode(self.within_positions(source))
        context = map_structure(lambda x: ops.repeat(x, search.beam, axis=0), context)
        cache = self.first_cache(context, batch * search.beam, padding=steps)
        *given, first = self.tokenizer.start

        def extend(ids: Tensor, cache: Cache, time: Tensor) -> tuple[Tensor, Cache]:
            logits, longer = self.model.extend(ids, context, cache, len(given) + time)
            return self.scored(logits), map_structure(_without_oldest_slot, longer, cache)

        return search.run(extend, cache, search.start(first, limit, steps))

    def first_cache(self, context: Context, rows: Tensor, padding: Tensor) -> Cache:
        """Return the cache before a search's first step.

        A decoder may start from several tokens, such as START and the target language. It reads
        all but the last of them here.
        """
        cache = self.model.decoder.empty_cache(rows, padding)
        given = self.tokenizer.start[:-1]
        if not given:
            return cache
        ids = ops.zeros((rows, 1), "int32") + ops.array(given, "int32")
        _, cache = self.model.extend(ids, context, cache, 0)
        return cache

    def score(self, source: Tensor, target: Tensor) -> Tensor:
        """Return what the search would score each `target` if it found it, `[batch]`."""
        inputs = {"source": self.within_positions(source), "target": self._decoder_input(target)}
        logits = self.model(inputs)[:, len(self.tokenizer.start) - 1 :]
        log_probs = ops.log_softmax(self.scored(logits))  # [batch, target, vocab]
        target = target[:, : ops.shape(log_probs)[1]]  # as far as there are positions
        of_tokens = ops.take_along_axis(log_probs, target[:, :, None], axis=2)[:, :, 0]
        total = ops.sum(ops.where(target > PAD, of_tokens, 0.0), axis=1)
        return total / length_penalty(count(target > PAD), self.config.length_penalty)

    def attention(self, source: Tensor, target: Tensor) -> Tensor:
        """Return where the decoder looked, `[batch, blocks, heads, target, source]`."""
        context = self.model.encode(self.within_positions(source))
        return ops.stack(self.attention_maps(context, target), axis=1)

    def attention_maps(self, context: Context, target: Tensor) -> list[Tensor]:
        """Return each block's weights of cross-attention, `[batch, heads, target, source]`."""
        x = self.model.embedding(self._decoder_input(target))
        maps = []
        for block, source in zip(self.model.decoder.blocks, context.source, strict=True):
            weights = _cross_attention_weights(block, x, source, context.visible)
            maps.append(weights[:, :, len(self.tokenizer.start) - 1 :])
            x, _ = block(x, source, context.visible)
        return maps

    def within_positions(self, ids: Tensor) -> Tensor:
        """Cut off any padding that reaches past a model's learned positions."""
        positions = self.model.config.position_limit
        return ids if positions is None else ids[:, :positions]

    def scored(self, logits: Tensor) -> Tensor:
        """Return the logits in float32, with the tokens that stay out of the softmax impossible."""
        logits = ops.cast(logits, "float32")
        is_unscored = np.isin(range(logits.shape[-1]), self.tokenizer.unscored_ids)
        if self.hidden is not None:
            return logits + ops.add(rules.as_bans(~is_unscored), self.hidden)
        if is_unscored.any():
            return logits + rules.as_bans(~is_unscored)
        return logits

    def _decoder_input(self, target: Tensor) -> Tensor:
        """Return the target shifted right, after the tokens that the decoder starts from."""
        start = ops.zeros_like(target[:, :1]) + ops.array(self.tokenizer.start, "int32")
        return self.within_positions(ops.concatenate([start, target[:, :-1]], axis=1))


def _without_oldest_slot(longer: Tensor, before: Tensor) -> Tensor:
    """Keep a cached tensor's shape: if it has gained a position, drop a slot of padding."""
    return longer if longer.shape == before.shape else longer[:, :, 1:]


def _cross_attention_weights(
    block: DecoderBlock, x: Tensor, source: KeysAndValues, source_visible: Tensor
) -> Tensor:
    """Run a block up to its cross-attention, and return the weights of that."""
    recorded = []

    def self_attention(x: Tensor) -> Tensor:
        output, _ = block.self_attention.attend_causally(x, cache=None, start=0)
        return output

    def record(x: Tensor) -> Tensor:
        recorded.append(block.cross_attention.weights_of(x, source, source_visible))
        return x

    x = block.around_self(x, sublayer=self_attention)
    block.around_cross(x, sublayer=record)
    return recorded[0]

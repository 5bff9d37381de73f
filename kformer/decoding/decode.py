"""What is asked of a model, from ids to ids, in Python and in an export. Each row is tokens, END, then padding."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.kernels import count
from kformer.backend.top_k import as_bans
from kformer.config import PAD, DecodingConfig, Sampling
from kformer.decoding import rules
from kformer.decoding.beam_search import BeamSearch, Found, length_penalty
from kformer.layers.stacks import Cache, Context
from kformer.model import Transformer
from kformer.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class DecodingTask:
    model: Transformer
    tokenizer: Tokenizer
    config: DecodingConfig
    fixed_shapes: bool = False
    n_best: Tensor = 1
    sampling: Sampling | None = None
    hidden: Tensor = (
        None  # [vocab]: IMPOSSIBLE for the tokens that the model is to do without, and else 0
    )

    def translate(self, source: Tensor, draws: Tensor = None) -> Found:
        """`source` is `[batch, source]`. Only sampling needs `draws`."""
        search = self.new_search(BeamSearch, source, draws)
        return self.run(
            search, self.model.encode(self.within_positions(source)), self.limit(source)
        )

    def new_search(
        self, kind: Callable[..., BeamSearch], source: Tensor, draws: Tensor
    ) -> BeamSearch:
        bans, repeats = (
            rules.proper_text(self.tokenizer, self.model.config.vocab_size),
            self.config.no_repeat_ngram,
        )
        chosen = [rules.no_repeats(repeats)] if repeats else []
        chosen += [rules.sampled(self.sampling, draws, bans)] if self.sampling else []
        steps = source.shape[1] + self.config.extra_length if self.fixed_shapes else None
        return kind(self.config, bans, chosen, self.n_best, steps)

    def limit(self, source: Tensor) -> Tensor:
        """The most tokens that each translation may have (section 6.1). Rows of filler end at once."""
        length, positions = (
            count(source > PAD) - len(self.tokenizer.prefix) - 1,
            self.model.config.position_limit,
        )
        limit = ops.where(length > 0, length + self.config.extra_length, 0)
        return ops.minimum(limit, positions - len(self.tokenizer.start)) if positions else limit

    def run(self, search: BeamSearch, context: Context, limit: Tensor) -> Found:
        """The decoder reads all but the last of the tokens that it starts from, and the search takes it from there."""
        (*given, first), head = self.tokenizer.start, self.model.embedding.projection()
        padding = search.fixed_steps or 0 * ops.max(
            limit
        )  # a computed zero, or TensorFlow would fix the cache's size
        cache = self.model.decoder.empty_cache(ops.shape(limit)[0], padding)
        if given:
            _, cache = self.model.extend(
                0 * limit[:, None] + ops.array(given, "int32"), context, cache, 0, head=head
            )

        def extend(
            ids: Tensor, context: Context, cache: Cache, time: Tensor, beams: Beams
        ) -> tuple[Tensor, Cache]:
            logits, cache = self.model.extend(
                ids, context, cache, time + len(given) if given else time, beams, head
            )
            return self._scored(logits), cache

        return search.run(extend, context, cache, first, limit)

    def score(self, source: Tensor, target: Tensor) -> Tensor:
        """What the search would score each `target` if it found it, `[batch]`."""
        logits = self.model(
            {"source": self.within_positions(source), "target": self._decoder_input(target)}
        )
        log_probs = ops.log_softmax(self._scored(logits[:, len(self.tokenizer.start) - 1 :]))
        target = target[:, : ops.shape(log_probs)[1]]  # as far as there are positions
        of_tokens = ops.where(
            target > PAD, ops.take_along_axis(log_probs, target[:, :, None], axis=2)[:, :, 0], 0.0
        )
        return ops.sum(of_tokens, axis=1) / length_penalty(
            count(target > PAD), self.config.length_penalty
        )

    def attention(self, source: Tensor, target: Tensor) -> Tensor:
        """Where the decoder looked as it predicted each token of `target`: `[batch, blocks, heads, target, source]`."""
        return ops.stack(
            self.attention_maps(self.model.encode(self.within_positions(source)), target), axis=1
        )

    def attention_maps(self, context: Context, target: Tensor) -> list[Tensor]:
        x, maps = self.model.embedding(self._decoder_input(target)), []
        for block, seen in zip(self.model.decoder.blocks, context.source, strict=True):
            asking = block.around_cross.enter(block.look_back(x)[0])
            maps.append(block.cross_attention.weights_of(asking, seen, context.visible))
            x, _ = block(x, seen, context.visible)
        return [weights[:, :, len(self.tokenizer.start) - 1 :] for weights in maps]

    def within_positions(self, ids: Tensor) -> Tensor:
        """Padding to a fixed shape may reach past learned positions."""
        return ids[:, :limit] if (limit := self.model.config.position_limit) else ids

    def _decoder_input(self, target: Tensor) -> Tensor:
        start = 0 * target[:, :1] + ops.array(self.tokenizer.start, "int32")
        return self.within_positions(ops.concatenate([start, target[:, :-1]], axis=1))

    def _scored(self, logits: Tensor) -> Tensor:
        """Return the logits in float32, with the tokens that stay out of the softmax made impossible."""
        logits = ops.cast(logits, "float32")
        is_unscored = np.isin(range(logits.shape[-1]), self.tokenizer.unscored_ids)
        if self.hidden is not None:
            return logits + ops.add(as_bans(~is_unscored), self.hidden)
        return logits + as_bans(~is_unscored) if is_unscored.any() else logits

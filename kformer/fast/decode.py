"""A `DecodingTask` that runs the shrinking search, for inputs of any shape."""

from collections.abc import Callable
from typing import Any, ClassVar

from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import take_all
from kformer.decoding.beam_search import BeamSearch, Hypotheses
from kformer.decoding.decode import DecodingTask
from kformer.fast.beams import Beams
from kformer.fast.kernels import flat_matmul
from kformer.fast.layers import FastAttention, SharedSource
from kformer.fast.search import run_shrinking
from kformer.layers import SharedEmbedding
from kformer.layers.stacks import Cache, Context
from kformer.model import Transformer


class FastTask(DecodingTask):
    """The task without XLA. It takes any model, but gains most with the fast layers."""

    fixed_shapes: ClassVar[bool] = False

    def run(self, search: BeamSearch, source: Tensor, limit: Tensor) -> Hypotheses:
        """Encode the source once, and let the search call the decoder for its live hypotheses."""
        model = self.model
        context = model.encode(self.within_positions(source))
        no_padding = 0 * ops.max(limit)  # computed, or TensorFlow would fix the cache's size
        cache = self.first_cache(context, ops.shape(limit)[0], no_padding)
        *given, first = self.tokenizer.start
        output_head = _output_head(model.embedding)

        def extend(
            ids: Tensor, context: Context, cache: Cache, time: Tensor, beams: Beams
        ) -> tuple[Tensor, Cache]:
            start = time + len(given) if given else time
            context = _for_rows(model, context, beams)
            embedded = model.embedding(ids, start=start)
            decoded, cache = model.decoder.extend(embedded, context, cache, start)
            return self.scored(output_head(decoded)), cache

        state = search.start(first, limit, steps=ops.max(limit) + 1)
        return run_shrinking(search, extend, context, cache, state)


def _for_rows(model: Transformer, context: Context, beams: Beams) -> Context:
    """Return the sentences' context as the live hypotheses need it: shared, or a copy for each."""
    attentions = [block.cross_attention for block in model.decoder.blocks]
    if not all(isinstance(attention, FastAttention) for attention in attentions):
        return take_all(context, beams.sentence)
    shared: Any = tuple(SharedSource(seen.keys, seen.values, beams) for seen in context.source)
    return context._replace(source=shared)


def has_plain_head(embedding: SharedEmbedding) -> bool:
    """Return whether nobody has replaced an embedding's `logits`."""
    return getattr(embedding.logits, "__func__", None) is SharedEmbedding.logits


def _output_head(embedding: SharedEmbedding) -> Callable[[Tensor], Tensor]:
    """Return `embedding.logits` with its table transposed now, and not at each step of a search."""
    if not has_plain_head(embedding):
        return embedding.logits
    projection = ops.cast(ops.transpose(embedding.output_table), embedding.compute_dtype)

    def logits(x: Tensor) -> Tensor:
        if embedding.config.scale_output:
            x = x * embedding.output_scale
        product = flat_matmul(x, projection)
        if embedding.bias is None:
            return product
        return product + ops.cast(embedding.bias, product.dtype)

    return logits

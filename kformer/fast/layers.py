"""Attention and the feed-forward network, with the paper's weights and values and fewer copies.

They also take vectors with no axis of positions, `[rows, d_model]`, as a search's step can be.
"""

import math
from typing import Any, NamedTuple

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import dense
from kformer.fast import kernels
from kformer.fast.beams import Beams
from kformer.layers import FeedForward
from kformer.layers.attention import KeysAndValues, Seen, causal_mask
from kformer.layers.variants.scoring import Score, ScoredAttention


class FlatDense(keras.layers.Dense):
    """`Dense`, as one large product. Quantisation and LoRA are Keras's own."""

    def call(self, x: Tensor) -> Tensor:
        """Return `xW + b`."""
        product = kernels.flat_matmul(x, self.kernel)
        # Added after the reshape, the bias is not fused with the product. oneDNN would compile the
        # fused operation for each shape.
        return ops.add(product, self.bias) if self.use_bias else product

    def quantize(
        self, mode: str | None = None, type_check: bool = True, config: Any = None
    ) -> None:
        """Quantise the kernel. With its check of the type, Keras would skip a subclass."""
        super().quantize(mode, type_check=False, config=config)


class FastFeedForward(FeedForward):
    """The feed-forward network on flat products."""

    def new_dense(self, inputs: int, outputs: int, name: str) -> FlatDense:
        """Return a built `FlatDense`."""
        return dense(inputs, outputs, name, self.config.bias, kind=FlatDense)


class SharedSource(NamedTuple):
    """A source's keys and values, held once for all the hypotheses of its sentence."""

    keys: Tensor  # [batch, heads, source, d_k]
    values: Tensor  # [batch, heads, source, d_v]
    beams: Beams


class FastAttention(ScoredAttention):
    """Attention on the quicker kernels, which can also attend to a `SharedSource`."""

    def new_dense(self, inputs: int, outputs: int, name: str) -> FlatDense:
        """Return a built `FlatDense`."""
        return dense(inputs, outputs, name, self.config.bias, kind=FlatDense)

    def new_score(self) -> Score:
        """Return the config's way of scoring, in its quicker form if it has one."""
        quicker = {"scaled_dot": _scaled_dot_product, "dot": _dot_product}
        return quicker.get(self.config.attention) or super().new_score()

    def call(
        self, x: Tensor, seen: KeysAndValues | SharedSource, visible: Tensor, start: Tensor = 0
    ) -> Tensor:
        """Attend. With a shared source, a sentence's hypotheses are simply its queries."""
        if isinstance(seen, SharedSource):
            queries = seen.beams.split_heads(self.query(x), self.heads)  # [batch, heads, beam, d_k]
            source = self.recall(KeysAndValues(seen.keys, seen.values), queries, start)
            outputs = seen.beams.join_heads(self.attend(queries, source, visible))
        else:
            queries = self.queries_of(x, start)
            outputs = self.attend(queries, self.recall(seen, queries, start), visible)
            if outputs.shape[2] != 1:
                outputs = ops.transpose(outputs, (0, 2, 1, 3))
        width = self.heads * outputs.shape[-1]
        return self.merge(ops.reshape(outputs, (-1, *ops.shape(x)[1:-1], width)))

    def queries_of(self, x: Tensor, start: Tensor = 0) -> Tensor:
        """Return the queries of `x`."""
        return _split_heads(self.query(x), self.heads)

    def project(self, x: Tensor, start: Tensor = 0) -> KeysAndValues:
        """Return the keys and values of `x`."""
        keys = _split_heads(self.key(x), self.key_heads)
        values = _split_heads(self.value(x), self.key_heads)
        return KeysAndValues(keys, values)

    def weigh(self, queries: Tensor, seen: Seen, visible: Tensor) -> Tensor:
        """Return how much of each value each query takes."""
        return kernels.masked_softmax(self.scores(queries, seen), visible)

    def attend(self, queries: Tensor, seen: Seen, visible: Tensor) -> Tensor:
        """Return each head's output."""
        weights = self.weigh(queries, seen, visible)
        return kernels.batched_matmul(ops.cast(weights, seen.values.dtype), seen.values)

    def attend_causally(
        self, x: Tensor, cache: KeysAndValues | None, start: Tensor
    ) -> tuple[Tensor, KeysAndValues]:
        """Attend to the positions so far, and return the output with the longer cache."""
        seen = self.project(x, start)
        if cache is not None:
            seen = cache.append(seen)
        visible = self.causal_mask(_length_of(x), ops.shape(seen.keys)[2], start)
        return self(x, seen, visible, start=start), seen

    def causal_mask(self, queries: Tensor, keys: Tensor, start: Tensor) -> Tensor:
        """Return the mask that hides later positions."""
        return causal_mask(queries, keys, start)


def _split_heads(x: Tensor, heads: int) -> Tensor:
    """Return `[batch, heads, length, d_head]`. With one position, nothing has to move."""
    length = _length_of(x)
    d_head = x.shape[-1] // heads
    if is_one(length):
        return ops.reshape(x, (-1, heads, 1, d_head))
    return ops.transpose(ops.reshape(x, (-1, length, heads, d_head)), (0, 2, 1, 3))


def is_one(length: Tensor) -> bool:
    """Return whether a length is known to be 1 before the graph runs."""
    return isinstance(length, int) and length == 1


def _length_of(x: Tensor) -> Tensor:
    return ops.shape(x)[1] if len(x.shape) == 3 else 1


def _dot_product(queries: Tensor, keys: Tensor) -> Tensor:
    return kernels.batched_matmul(queries, keys, transpose_b=True)


def _scaled_dot_product(queries: Tensor, keys: Tensor) -> Tensor:
    return _dot_product(queries / math.sqrt(queries.shape[-1]), keys)

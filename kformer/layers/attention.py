"""Attention and its masks (section 3.2)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.configured import ConfiguredLayer
from kformer.backend.fast_layers import Linear, join_heads, split_heads
from kformer.backend.kernels import batched_matmul, softmax
from kformer.config import PAD
from kformer.layers.variants.scoring import other_score


def scaled_dot_product(queries: Tensor, keys: Tensor) -> Tensor:
    """`QKᵀ / √d_k`, as `[batch, heads, target, source]`."""
    d_k = queries.shape[-1]
    return batched_matmul(queries / math.sqrt(d_k), keys, transpose_b=True)


def masked_softmax(scores: Tensor, visible: Tensor) -> Tensor:
    bias = ops.where(visible, 0.0, -1e9)  # not -inf, or a row of padding would give NaN
    return softmax(ops.cast(scores, "float32") + bias)


def scaled_dot_product_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    visible: Tensor,
    score: Callable[..., Tensor] = scaled_dot_product,
) -> Tensor:
    """`softmax(QKᵀ / √d_k) V` (3.2.1), over the keys that are `visible` to each query."""
    weights = masked_softmax(score(queries, keys), visible)
    return batched_matmul(ops.cast(weights, values.dtype), values)  # [batch, heads, target, d_head]


def padding_mask(ids: Tensor) -> Tensor:
    """Hide padding (3.2.3): `[batch, source]` to `[batch, 1, 1, source]`."""
    return ops.expand_dims(ops.expand_dims(ops.not_equal(ids, PAD), 1), 1)


def causal_mask(queries: Tensor, keys: Tensor, start: Tensor = None) -> Tensor:
    """Hide later positions (3.2.3): a triangle for so many `queries` and `keys`, from position `start` on.

    The last key is the last query's own. Keys that then fall before position 0 are the padding of a
    fixed-size cache, and are hidden too. With no `start`, there is no such padding.
    """
    start = keys - queries if start is None else start
    query_at = ops.arange(queries, dtype="int32") + start
    key_at = ops.arange(keys, dtype="int32") + (start + queries - keys)
    return ops.logical_and(key_at >= 0, key_at <= query_at[:, None])


class KeysAndValues(NamedTuple):
    """What attention looks at. A decoder keeps these between steps, so that it projects each position once."""

    keys: Tensor  # [batch, heads, source, d_k]
    values: Tensor  # [batch, heads, source, d_v]

    def append(self, new: "KeysAndValues") -> "KeysAndValues":
        return KeysAndValues(
            *(ops.concatenate(parts, axis=2) for parts in zip(self, new, strict=True))
        )


@keras.saving.register_keras_serializable("kformer")
class MultiHeadAttention(ConfiguredLayer):
    """Attention in several heads at once, concatenated and projected (3.2.2)."""

    def build(self, _: Any = None) -> None:
        d_model, bias, (d_k, d_v) = self.config.d_model, self.config.bias, self.config.head_sizes
        self.heads = self.config.heads  # each projection is for all of them, side by side
        self.query = Linear(d_model, self.heads * d_k, "query", bias)
        self.key = Linear(d_model, self.heads * d_k, "key", bias)
        self.value = Linear(d_model, self.heads * d_v, "value", bias)
        self.merge = Linear(self.heads * d_v, d_model, "merge", bias)
        self.score = other_score(self.config) or scaled_dot_product

    def project(self, x: Tensor) -> KeysAndValues:
        """The keys and values of `x`, `[batch, source, d_model]`."""
        return KeysAndValues(
            split_heads(self.key(x), self.heads), split_heads(self.value(x), self.heads)
        )

    def call(
        self, x: Tensor, seen: KeysAndValues, visible: Tensor, beams: Beams | None = None
    ) -> Tensor:
        """Let each position of `x`, `[batch, target, d_model]`, attend to `seen`.

        In a search, a sentence's hypotheses are simply its queries, so its keys and values are never repeated.
        """
        queries = split_heads(self.query(x), self.heads, beams)  # [batch, heads, target, d_k]
        return self.merge(join_heads(self.attend(queries, seen, visible), x, beams))

    def attend(self, queries: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Every head's output, `[batch, heads, target, d_head]`. Override this to try another kind of attention."""
        return scaled_dot_product_attention(queries, seen.keys, seen.values, visible, self.score)

    causal_mask = staticmethod(causal_mask)  # local attention replaces this and `attend`

    def weights_of(self, x: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Where each head looks, `[batch, heads, target, source]`."""
        return masked_softmax(
            self.score(split_heads(self.query(x), self.heads), seen.keys), visible
        )

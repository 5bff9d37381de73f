"""Attention and its masks (section 3.2)."""

import math
from typing import Any, NamedTuple

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer, dense
from kformer.config import PAD


def scaled_dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor
) -> Tensor:
    """Return `softmax(QKᵀ / √d_k) V` (equation 1), over the keys that each query may see."""
    scores = scaled_dot_product(queries, keys)  # [batch, heads, target, source]
    weights = masked_softmax(scores, visible)
    return ops.matmul(ops.cast(weights, values.dtype), values)  # [batch, heads, target, d_head]


def scaled_dot_product(queries: Tensor, keys: Tensor) -> Tensor:
    """Return `QKᵀ / √d_k`: how well each query matches each key."""
    d_k = queries.shape[-1]
    return ops.matmul(queries / math.sqrt(d_k), ops.swapaxes(keys, -1, -2))


def masked_softmax(scores: Tensor, visible: Tensor) -> Tensor:
    """Return weights that add up to 1 over the `visible` keys, and are 0 for the others."""
    penalty = ops.where(visible, 0.0, -1e9)  # not -inf, or a row of padding would give NaN
    scores = ops.cast(scores, "float32") + penalty
    if scores.shape[-1] == 1:  # Keras warns of a softmax over a single key
        return ops.ones_like(scores)
    return ops.softmax(scores)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """Cut `[batch, length, heads * d_head]` into `[batch, heads, length, d_head]`."""
    batch, length, width = ops.shape(x)
    x = ops.reshape(x, (batch, length, heads, width // heads))
    return ops.transpose(x, (0, 2, 1, 3))


def join_heads(x: Tensor) -> Tensor:
    """Put `[batch, heads, length, d_head]` side by side, as `[batch, length, heads * d_head]`."""
    batch, heads, length, d_head = ops.shape(x)
    x = ops.transpose(x, (0, 2, 1, 3))
    return ops.reshape(x, (batch, length, heads * d_head))


def padding_mask(ids: Tensor) -> Tensor:
    """Return the mask that hides the padding of `[batch, source]`, as `[batch, 1, 1, source]`."""
    is_token = ops.not_equal(ids, PAD)
    return ops.expand_dims(ops.expand_dims(is_token, 1), 1)


def causal_mask(queries: Tensor, keys: Tensor, start: Tensor = None) -> Tensor:
    """Return the triangle that hides later positions (3.2.3), for so many queries and keys.

    `queries` and `keys` are counts. The first query is at position `start`, and the last key is the
    last query's own. A search's cache starts full of padding, and drops its oldest slot at each
    step. What is left of that padding comes before position 0, and is hidden too.
    """
    if start is None:
        start = keys - queries
    query_at = ops.arange(queries, dtype="int32") + start
    key_at = ops.arange(keys, dtype="int32") + (start + queries - keys)
    return ops.logical_and(key_at >= 0, key_at <= query_at[:, None])  # [queries, keys]


class KeysAndValues(NamedTuple):
    """What attention looks at. A decoder caches these, so that it projects each position once."""

    keys: Tensor  # [batch, heads, source, d_k]
    values: Tensor  # [batch, heads, source, d_v]

    def append(self, new: "KeysAndValues") -> "KeysAndValues":
        """Return these positions, followed by the new ones."""
        keys = ops.concatenate([self.keys, new.keys], axis=2)
        values = ops.concatenate([self.values, new.values], axis=2)
        return KeysAndValues(keys, values)


@keras.saving.register_keras_serializable("kformer")
class MultiHeadAttention(ConfiguredLayer):
    """Attention in several heads at once, whose outputs are concatenated and projected (3.2.2)."""

    def build(self, _: Any = None) -> None:
        """Make `W^Q`, `W^K` and `W^V`, each for all the heads side by side, and `W^O`."""
        config = self.config
        d_k, d_v = config.head_sizes
        self.heads = config.heads
        self.query = dense(config.d_model, self.heads * d_k, "query", config.bias)
        self.key = dense(config.d_model, self.heads * d_k, "key", config.bias)
        self.value = dense(config.d_model, self.heads * d_v, "value", config.bias)
        self.merge = dense(self.heads * d_v, config.d_model, "merge", config.bias)

    def project(self, x: Tensor) -> KeysAndValues:
        """Return the keys and values of `x`, `[batch, source, d_model]`."""
        keys = split_heads(self.key(x), self.heads)
        values = split_heads(self.value(x), self.heads)
        return KeysAndValues(keys, values)

    def call(self, x: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Let each position of `x`, `[batch, target, d_model]`, attend to what is `seen`."""
        queries = split_heads(self.query(x), self.heads)  # [batch, heads, target, d_k]
        outputs = self.attend(queries, seen, visible)  # [batch, heads, target, d_v]
        return self.merge(join_heads(outputs))

    def attend(self, queries: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Return each head's output. Override this to try another kind of attention."""
        return scaled_dot_product_attention(queries, seen.keys, seen.values, visible)

    def attend_causally(
        self, x: Tensor, cache: KeysAndValues | None, start: Tensor
    ) -> tuple[Tensor, KeysAndValues]:
        """Let each position of `x` attend to itself and to those before it, as a decoder does.

        `x` begins at position `start`, and `cache` holds the keys and values of the positions
        before that. Return the output, and the cache with the new keys and values added.
        """
        seen = self.project(x)
        if cache is not None:
            seen = cache.append(seen)
        visible = causal_mask(ops.shape(x)[1], ops.shape(seen.keys)[2], start)
        return self(x, seen, visible), seen

    def weights_of(self, x: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Return where each head looks, `[batch, heads, target, source]`."""
        queries = split_heads(self.query(x), self.heads)
        return masked_softmax(scaled_dot_product(queries, seen.keys), visible)

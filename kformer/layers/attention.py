"""Attention and its masks (section 3.2)."""

import math
from typing import Any, Literal, NamedTuple

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer
from kformer.config import PAD, ModelConfig
from kformer.layers.positions import position_range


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
    query_at = position_range(queries, start)
    key_at = position_range(keys, start + queries - keys)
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


class Seen(NamedTuple):
    """The keys and values that some queries attend to, and where in their sentences both stand."""

    keys: Tensor  # [batch, heads, source, d_k]
    values: Tensor  # [batch, heads, source, d_v]
    query_positions: Tensor  # [target]
    key_positions: Tensor  # [source]; negative for a cache's padding, which the mask hides


Role = Literal["encoder", "decoder", "cross"]
"""Attention's three uses (3.2.3): the self-attention of each stack, and that over the source."""


@keras.saving.register_keras_serializable("kformer")
class MultiHeadAttention(ConfiguredLayer):
    """Attention in several heads at once, whose outputs are concatenated and projected (3.2.2).

    Wherever a method takes `x`, that is `[batch, length, d_model]` and begins at position `start`.
    """

    def __init__(self, config: ModelConfig, role: Role = "encoder", **kwargs: Any) -> None:
        self.role = role
        self.is_self_attention = role != "cross"
        super().__init__(config, **kwargs)

    @property
    def key_heads(self) -> int:
        """The number of heads of keys and values. In the paper, each head has its own."""
        return self.config.heads

    def build(self, _: Any = None) -> None:
        """Make `W^Q`, `W^K` and `W^V`, each for all the heads side by side, and `W^O`."""
        d_model = self.config.d_model
        d_k, d_v = self.config.head_sizes
        self.heads = self.config.heads
        self.query = self.new_dense(d_model, self.heads * d_k, "query")
        self.key = self.new_dense(d_model, self.key_heads * d_k, "key")
        self.value = self.new_dense(d_model, self.key_heads * d_v, "value")
        self.merge = self.new_dense(self.heads * d_v, d_model, "merge")

    def call(self, x: Tensor, seen: KeysAndValues, visible: Tensor, start: Tensor = 0) -> Tensor:
        """Let each position of `x` attend to what is `seen`."""
        queries = self.queries_of(x, start)  # [batch, heads, target, d_k]
        placed = self.recall(seen, queries, start)
        outputs = self.attend(queries, placed, visible)  # [batch, heads, target, d_v]
        return self.merge(join_heads(outputs))

    def queries_of(self, x: Tensor, start: Tensor = 0) -> Tensor:
        """Return the queries of `x`."""
        return split_heads(self.query(x), self.heads)

    def project(self, x: Tensor, start: Tensor = 0) -> KeysAndValues:
        """Return the keys and values of `x`."""
        keys = split_heads(self.key(x), self.key_heads)
        values = split_heads(self.value(x), self.key_heads)
        return KeysAndValues(keys, values)

    def recall(self, kept: KeysAndValues, queries: Tensor, start: Tensor) -> Seen:
        """Return what `project` gave, with the positions of the queries and of the keys.

        In self-attention, the last key is the last query's own.
        """
        query_count = ops.shape(queries)[2]
        key_count = ops.shape(kept.keys)[2]
        first_key = start + query_count - key_count if self.is_self_attention else 0
        query_positions = position_range(query_count, start)
        return Seen(kept.keys, kept.values, query_positions, position_range(key_count, first_key))

    def attend(self, queries: Tensor, seen: Seen, visible: Tensor) -> Tensor:
        """Return each head's output. Override this to try another kind of attention."""
        return scaled_dot_product_attention(queries, seen.keys, seen.values, visible)

    def attend_causally(
        self, x: Tensor, cache: KeysAndValues | None, start: Tensor
    ) -> tuple[Tensor, KeysAndValues]:
        """Let each position of `x` attend to itself and to those before it, as a decoder does.

        `cache` holds the keys and values of the positions before `start`. Return the output, and
        the cache with the new keys and values added.
        """
        seen = self.project(x, start)
        if cache is not None:
            seen = cache.append(seen)
        visible = causal_mask(ops.shape(x)[1], ops.shape(seen.keys)[2], start)
        return self(x, seen, visible, start=start), seen

    def empty_cache(self, batch: Tensor, padding: Tensor) -> KeysAndValues:
        """Return a cache with no positions, but `padding` slots that the causal mask hides.

        It has the heads and the widths of whatever `project` gives.
        """
        example = self.project(ops.zeros((1, 1, self.config.d_model), self.compute_dtype))
        return keras.tree.map_structure(
            lambda x: ops.zeros((batch, x.shape[1], padding, x.shape[3]), x.dtype), example
        )

    def weights_of(self, x: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Return where each head looks, `[batch, heads, target, source]`."""
        queries = self.queries_of(x)
        keys = self.recall(seen, queries, start=0).keys
        return masked_softmax(scaled_dot_product(queries, keys), visible)

    def get_config(self) -> dict[str, Any]:
        """Return what Keras needs to build this layer again."""
        return super().get_config() | {"role": self.role}

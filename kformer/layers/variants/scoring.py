"""Other ways to compare a query with a key: the two of section 3.2.1, and with a bias."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer, weight_seed
from kformer.config import ModelConfig
from kformer.layers.attention import (
    KeysAndValues,
    MultiHeadAttention,
    masked_softmax,
    scaled_dot_product,
    split_heads,
)

Score = Callable[[Tensor, Tensor], Tensor]
"""A function of queries and keys, which gives `[batch, heads, target, source]`."""


def dot_product(queries: Tensor, keys: Tensor) -> Tensor:
    """Return `QKᵀ`, whose values grow with `d_k` until the softmax has almost no gradient."""
    return ops.matmul(queries, ops.swapaxes(keys, -1, -2))


class AdditiveScore(ConfiguredLayer):
    """`vᵀ tanh(W₁q + W₂k)`, with a `v` for each head. `W₁` and `W₂` are the head's projections."""

    def build(self, _: Any = None) -> None:
        """Make the vectors `v`."""
        d_k, _ = self.config.head_sizes
        initializer = keras.initializers.GlorotUniform(weight_seed())
        self.v = self.add_weight((self.config.heads, d_k), initializer, name="v")

    def call(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Return the score of each query with each key."""
        sums = queries[:, :, :, None] + keys[:, :, None]  # [batch, heads, target, source, d_head]
        v = ops.reshape(self.v, (self.config.heads, 1, 1, -1))
        return ops.sum(ops.tanh(sums) * v, axis=-1)


def new_score(config: ModelConfig) -> Score:
    """Return the way of scoring that `model.attention` names."""
    if config.attention == "additive":
        return AdditiveScore(config, name="score")
    return dot_product if config.attention == "dot" else scaled_dot_product


class ScoredAttention(MultiHeadAttention):
    """Attention with the config's way of scoring, to which relative positions may add a bias."""

    position_bias: Score | None = None

    def build(self, _: Any = None) -> None:
        """Make the projections and the score."""
        super().build()
        self.score = new_score(self.config)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Return the score of each query with each key, `[batch, heads, target, source]`."""
        scores = self.score(queries, keys)
        if self.position_bias is None:
            return scores
        return ops.cast(scores, "float32") + self.position_bias(queries, keys)

    def attend(self, queries: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Return each head's output."""
        weights = masked_softmax(self.scores(queries, seen.keys), visible)
        return ops.matmul(ops.cast(weights, seen.values.dtype), seen.values)

    def weights_of(self, x: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Return where each head looks."""
        queries = split_heads(self.query(x), self.heads)
        return masked_softmax(self.scores(queries, seen.keys), visible)

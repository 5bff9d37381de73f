"""Other ways to compare a query with a key: the two of section 3.2.1, and with a bias."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer, weight_seed
from kformer.layers.attention import (
    KeysAndValues,
    MultiHeadAttention,
    Seen,
    masked_softmax,
    scaled_dot_product,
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


class ScoredAttention(MultiHeadAttention):
    """Attention in three steps, of which a subclass may change one: score, weigh and add up.

    It scores as the config says, and relative positions may add a bias.
    """

    position_bias: Callable[[Seen], Tensor] | None = None

    def build(self, _: Any = None) -> None:
        """Make the projections and the score."""
        super().build()
        self.score = self.new_score()

    def new_score(self) -> Score:
        """Return the way of scoring that `model.attention` names, or else the paper's."""
        if self.config.attention == "additive":
            return AdditiveScore(self.config, name="score")
        return dot_product if self.config.attention == "dot" else scaled_dot_product

    def scores(self, queries: Tensor, seen: Seen) -> Tensor:
        """Return each query's score with each key, `[batch, heads, target, source]`, in float32."""
        scores = ops.cast(self.score(queries, seen.keys), "float32")
        if self.position_bias is None:
            return scores
        return scores + self.position_bias(seen)

    def weigh(self, queries: Tensor, seen: Seen, visible: Tensor) -> Tensor:
        """Return how much of each value each query takes, `[batch, heads, target, source]`."""
        return masked_softmax(self.scores(queries, seen), visible)

    def attend(self, queries: Tensor, seen: Seen, visible: Tensor) -> Tensor:
        """Return each head's output."""
        weights = self.weigh(queries, seen, visible)
        return ops.matmul(ops.cast(weights, seen.values.dtype), seen.values)

    def weights_of(self, x: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Return where each head looks."""
        queries = self.queries_of(x)
        return self.weigh(queries, self.recall(seen, queries, start=0), visible)

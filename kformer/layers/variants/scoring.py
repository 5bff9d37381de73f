"""The two other ways of comparing a query with a key that the paper discusses (section 3.2.1)."""

from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer, weight_seed
from kformer.backend.kernels import batched_matmul
from kformer.config import ModelConfig


def dot_product(queries: Tensor, keys: Tensor) -> Tensor:
    """`QKᵀ`, whose values grow with `d_k` until the softmax has almost no gradient."""
    return batched_matmul(queries, keys, transpose_b=True)


class AdditiveScore(ConfiguredLayer):
    """`vᵀ tanh(W₁q + W₂k)`, with a `v` for each head. `W₁` and `W₂` are the head's own projections."""

    def build(self, _: Any = None) -> None:
        shape = (self.config.heads, self.config.head_sizes[0])
        self.v = self.add_weight(shape, keras.initializers.GlorotUniform(weight_seed()), name="v")

    def call(self, queries: Tensor, keys: Tensor) -> Tensor:
        joined = ops.tanh(
            queries[:, :, :, None] + keys[:, :, None]
        )  # [batch, heads, target, source, d_head]
        return ops.sum(joined * ops.reshape(self.v, (self.config.heads, 1, 1, -1)), axis=-1)


def other_score(config: ModelConfig) -> Any:
    """What takes the place of the scaled dot product, if anything does."""
    return (
        AdditiveScore(config, name="score")
        if config.attention == "additive"
        else {"dot": dot_product}.get(config.attention)
    )

"""The layers that change when a model's weights are folded for inference. `kformer.exporting.folding` fills them."""

from typing import Any

import keras
from keras import ops

from kformer.backend.kernels import euclidean_norm
from kformer.config import ModelConfig
from kformer.layers.attention import MultiHeadAttention, causal_mask
from kformer.layers.base import Tensor
from kformer.layers.embedding import SharedEmbedding
from kformer.layers.primitives import Linear


class FoldedConfig(ModelConfig):
    """A model made from this has the layers below. It is never trained, and never stored in a model folder."""


class UnitNorm(keras.layers.Layer):
    """What remains of a pre-norm: each vector to a length of 1. All else is in the weights before and after it."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(name="norm")
        self.epsilon = config.d_model * config.norm_epsilon if config.norm_kind == "rms" else 0.0
        self.supports_masking = True

    def call(self, x: Tensor) -> Tensor:
        length = euclidean_norm(x)
        return x * ops.rsqrt(ops.square(length) + self.epsilon) if self.epsilon else x / length


class JoinedAttention(MultiHeadAttention):
    """Self-attention with one kernel for queries, keys and values.

    Each of the three asks for the same product of the same tensors, so TensorFlow computes it once.
    """

    def projections(self, *widths: int) -> list[Any]:
        self.joined = Linear(self.config.d_model, sum(widths), "joined", self.config.bias)
        edges = [widths[0], widths[0] + widths[1]]
        return [lambda x, i=i: ops.split(self.joined(x), edges, axis=-1)[i] for i in range(3)]

    @staticmethod
    def hide_later(queries: Tensor, keys: Tensor, start: Tensor = None) -> Tensor:
        """A SavedModel's cache has no padding, so a search's one new position may see all of it."""
        return ops.convert_to_tensor(True) if isinstance(queries, int) and queries == 1 else causal_mask(queries, keys)


class FoldedEmbedding(SharedEmbedding):
    """Keeps the output head as `[d_model + 1, vocab]`, so that no request transposes it.

    The last row is the bias, which then takes no pass of its own over `[rows, vocab]`.
    """

    def call(
        self, x: Tensor, start: Tensor = 0, source: bool = False, reverse: bool = False, training: bool = False
    ) -> Tensor:
        """A search's step runs on `[rows, d_model]`, which spares two reshapes around every product."""
        vectors = super().call(x, start, source, reverse, training)
        return ops.squeeze(vectors, 1) if not (source or reverse) and x.shape[1] == 1 else vectors

    def new_output_table(self) -> keras.Variable:
        return self.add_weight((self.config.d_model + 1, self.config.vocab_size), "zeros", name="head")

    def logits(self, x: Tensor, projection: Tensor = None) -> Tensor:
        with_one = ops.pad(x, [(0, 0)] * (len(x.shape) - 1) + [(0, 1)], constant_values=1.0)
        return super().logits(with_one, projection)

    def projection(self) -> Tensor:
        return ops.convert_to_tensor(self.output_table)

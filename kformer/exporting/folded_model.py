"""The model that takes folded weights. It is never trained, and never stored in a model folder."""

from dataclasses import replace
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.config import ModelConfig
from kformer.fast.kernels import euclidean_norm, flat_matmul
from kformer.fast.layers import FastAttention, is_one
from kformer.fast.model import fast_parts
from kformer.layers import LayerNorm, SharedEmbedding
from kformer.model import Transformer


class UnitNorm(LayerNorm):
    """What remains of a pre-norm: each vector to a length of 1. The rest is in the weights."""

    def build(self, _: Any = None) -> None:
        """Make no weights."""
        self.epsilon = self.config.d_model * self.config.norm_epsilon

    def call(self, x: Tensor) -> Tensor:
        """Divide each vector by its length."""
        length = euclidean_norm(x)
        if not self.epsilon:
            return x / length
        return x * ops.rsqrt(ops.square(length) + self.epsilon)


class JoinedAttention(FastAttention):
    """Self-attention with one kernel for queries, keys and values.

    Each of the three asks for the same product of the same tensors, so TensorFlow computes it once.
    """

    def build(self, _: Any = None) -> None:
        """Make the joined projection, the output's, and the score."""
        config = self.config
        d_k, d_v = config.head_sizes
        self.heads = config.heads
        widths = [self.heads * d_k, self.key_heads * d_k, self.key_heads * d_v]
        self.joined = self.new_dense(config.d_model, sum(widths), "joined")
        self.merge = self.new_dense(self.heads * d_v, config.d_model, "merge")
        self.score = self.new_score()

        edges = [widths[0], widths[0] + widths[1]]

        def third(number: int) -> Any:
            return lambda x: ops.split(self.joined(x), edges, axis=-1)[number]

        self.query, self.key, self.value = map(third, range(3))

    def causal_mask(self, queries: Tensor, keys: Tensor, start: Tensor) -> Tensor:
        """Return the mask. A SavedModel's cache has no padding, so one new position sees it all."""
        if is_one(queries):
            return ops.convert_to_tensor(True)
        return super().causal_mask(queries, keys, start)


class FoldedEmbedding(SharedEmbedding):
    """Keeps the output head as `[d_model + 1, vocab]`, so that no request has to transpose it.

    The last row is the bias, which then takes no pass of its own over `[rows, vocab]`.
    """

    def new_table(self, name: str) -> keras.Variable:
        """Return a table, or for the output the head."""
        if name != "output_table":
            return super().new_table(name)
        shape = (self.config.d_model + 1, self.config.vocab_size)
        return self.add_weight(shape, "zeros", name="head")

    def call(
        self,
        x: Tensor,
        start: Tensor = 0,
        source: bool = False,
        reverse: bool = False,
        training: Any = None,
    ) -> Tensor:
        """Embed ids. A search's step gets `[rows, d_model]`, which spares many reshapes."""
        vectors = super().call(x, start, source, reverse)
        is_a_step = not (source or reverse) and x.shape[1] == 1
        has_only_fast_layers = not self.config.window
        return ops.squeeze(vectors, 1) if is_a_step and has_only_fast_layers else vectors

    def logits(self, x: Tensor) -> Tensor:
        """Return each token's score."""
        other_axes = [(0, 0)] * (len(x.shape) - 1)
        with_one = ops.pad(x, [*other_axes, (0, 1)], constant_values=1.0)
        return flat_matmul(with_one, ops.convert_to_tensor(self.output_table))


class FoldedTransformer(Transformer):
    """The Transformer of those layers."""

    embedding_class = FoldedEmbedding

    def __init__(self, config: ModelConfig) -> None:
        parts = fast_parts(config, self_attention=JoinedAttention)
        if config.norm == "pre":
            parts = replace(parts, norm=UnitNorm, last_norm=UnitNorm)
        self.parts = parts
        super().__init__(config, dtype="float32")

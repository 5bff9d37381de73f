"""Embeddings and the output projection (section 3.4)."""

import math
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import weight_seed
from kformer.backend.fast_layers import Dropout, matmul
from kformer.backend.kernels import look_up
from kformer.config import PAD
from kformer.layers.parts import Assembled


@keras.saving.register_keras_serializable("kformer")
class SharedEmbedding(Assembled):
    """One matrix that embeds the source, embeds the target, and turns the decoder's output into logits.

    With `tie="target"` the source has a matrix of its own, with `inputs` the output has, and with `none` both have.
    """

    def build(self, _: Any = None) -> None:
        config = self.config
        self.table = self._new_table("table")
        self.source_table = (
            self.table if config.tie in ("all", "inputs") else self._new_table("source_table")
        )
        self.output_table = (
            self.table if config.tie in ("all", "target") else self.new_output_table()
        )
        self.bias = (
            self.add_weight((config.vocab_size,), "zeros", name="bias")
            if config.output_bias
            else None
        )
        self.input_scale = math.sqrt(config.d_model) if config.scale_embeddings else 1.0
        self.output_scale = 1 / math.sqrt(config.d_model) if config.scale_output else 1.0
        self.positions = self.learned = self.parts.positions(
            config
        )  # `learned` is their path in saved weights
        self.dropout = Dropout(config.dropout)

    def call(
        self,
        x: Tensor,
        start: Tensor = 0,
        source: bool = False,
        reverse: bool = False,
        training: bool = False,
    ) -> Tensor:
        """Ids `[batch, length]`, the first at position `start`, to vectors `[batch, length, d_model]`.

        With `reverse`, such vectors to logits `[batch, length, vocab]`.
        """
        if reverse:
            return self.logits(x)
        words = look_up(self.source_table if source else self.table, x) * self.input_scale
        positions = ops.cast(self.positions.rows(ops.shape(x)[1], start), words.dtype)
        return self.dropout(words + positions, training=training)

    def logits(self, x: Tensor, projection: Tensor = None) -> Tensor:
        """The output head, which training, scoring and the search all use.

        A search passes in the `projection`, because TensorFlow is several times slower if it transposes at each step.
        """
        x = x * self.output_scale if self.config.scale_output else x
        logits = matmul(x, self.projection() if projection is None else projection)
        return logits if self.bias is None else logits + ops.cast(self.bias, logits.dtype)

    def projection(self) -> Tensor:
        """`[d_model, vocab]`."""
        return ops.cast(ops.transpose(self.output_table), self.compute_dtype)

    def new_output_table(self) -> keras.Variable:
        return self._new_table("output_table")

    def _new_table(self, name: str) -> keras.Variable:
        spread = (
            1.0 if self.config.scale_output else self.config.d_model**-0.5
        )  # either way, logits start near 1
        initializer = keras.initializers.RandomNormal(stddev=spread, seed=weight_seed())
        return self.add_weight(
            (self.config.vocab_size, self.config.d_model), initializer, name=name
        )

    def compute_mask(self, x: Tensor, mask: Tensor = None) -> Tensor:
        """Embedded ids carry a Keras mask that is false at padding, and logits keep the mask of their vectors."""
        return ops.not_equal(x, PAD) if len(x.shape) == 2 else mask

    def compute_output_spec(
        self, x: Tensor, *_: Any, reverse: bool = False, **__: Any
    ) -> keras.KerasTensor:
        width = self.config.vocab_size if reverse else self.config.d_model
        return keras.KerasTensor((*x.shape[:2], width), self.compute_dtype)

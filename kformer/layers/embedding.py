"""Embeddings and the output projection (section 3.4)."""

import math
from typing import Any

import keras
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.layers.base import ConfiguredLayer, Tensor
from kformer.layers.positions import sinusoidal_positions
from kformer.layers.primitives import Dropout, times


@keras.saving.register_keras_serializable("kformer")
class SharedEmbedding(ConfiguredLayer):
    """One matrix that embeds the source, embeds the target, and turns the decoder's output into logits."""

    def build(self, _: Any = None) -> None:
        config = self.config
        unit_after_scaling = keras.initializers.RandomNormal(stddev=config.d_model**-0.5)
        self.table = self.add_weight((config.vocab_size, config.d_model), unit_after_scaling, name="table")
        self.dropout = Dropout(config.dropout)

    def call(self, x: Tensor, start: Tensor = 0, reverse: bool = False, training: bool = False) -> Tensor:
        """Ids `[batch, length]`, the first at position `start`, to vectors `[batch, length, d_model]`.

        With `reverse`, such vectors to logits `[batch, length, vocab]`.
        """
        if reverse:
            return times(x, ops.transpose(self.table))
        d_model = self.config.d_model
        words = take_rows(ops.convert_to_tensor(self.table), x) * math.sqrt(d_model)
        positions = sinusoidal_positions(ops.shape(x)[1], d_model, start)
        return self.dropout(words + ops.cast(positions, words.dtype), training=training)

    def compute_output_spec(self, x: Tensor, *_: Any, reverse: bool = False, **__: Any) -> keras.KerasTensor:
        width = self.config.vocab_size if reverse else self.config.d_model
        return keras.KerasTensor((*x.shape[:2], width), self.compute_dtype)

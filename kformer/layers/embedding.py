"""Embeddings and the output projection (section 3.4)."""

import math
from typing import Any

import keras
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.config import PAD
from kformer.layers.base import ConfiguredLayer, Tensor, weight_seed
from kformer.layers.positions import LearnedPositions, sinusoidal_positions
from kformer.layers.primitives import Dropout, times


@keras.saving.register_keras_serializable("kformer")
class SharedEmbedding(ConfiguredLayer):
    """One matrix that embeds the source, embeds the target, and turns the decoder's output into logits.

    With `tie="target"` the source has a matrix of its own, and with `tie="none"` the output has one too.
    """

    def build(self, _: Any = None) -> None:
        config = self.config
        self.table = self._new_table("table")
        self.source_table = self.table if config.tie == "all" else self._new_table("source_table")
        self.output_table = self._new_table("output_table") if config.tie == "none" else self.table
        self.learned = LearnedPositions(config, name="learned") if config.positions == "learned" else None
        self.dropout = Dropout(config.dropout)

    def call(
        self, x: Tensor, start: Tensor = 0, source: bool = False, reverse: bool = False, training: bool = False
    ) -> Tensor:
        """Ids `[batch, length]`, the first at position `start`, to vectors `[batch, length, d_model]`.

        With `reverse`, such vectors to logits `[batch, length, vocab]`.
        """
        if reverse:
            return self.logits(x)
        length, d_model = ops.shape(x)[1], self.config.d_model
        words = take_rows(ops.convert_to_tensor(self.source_table if source else self.table), x) * math.sqrt(d_model)
        positions = self.learned.rows(length, start) if self.learned else sinusoidal_positions(length, d_model, start)
        return self.dropout(words + ops.cast(positions, words.dtype), training=training)

    def logits(self, x: Tensor, projection: Tensor = None) -> Tensor:
        """The output head, which training, scoring and the search all use.

        A search passes in the `projection`, because TensorFlow is several times slower if it transposes at each step.
        """
        return times(x, self.projection() if projection is None else projection)

    def projection(self) -> Tensor:
        """`[d_model, vocab]`."""
        return ops.cast(ops.transpose(self.output_table), self.compute_dtype)

    def _new_table(self, name: str) -> keras.Variable:
        unit_after_scaling = keras.initializers.RandomNormal(stddev=self.config.d_model**-0.5, seed=weight_seed())
        return self.add_weight((self.config.vocab_size, self.config.d_model), unit_after_scaling, name=name)

    def compute_mask(self, x: Tensor, mask: Tensor = None) -> Tensor:
        """Embedded ids carry a Keras mask that is false at padding, and logits keep the mask of their vectors."""
        return ops.not_equal(x, PAD) if len(x.shape) == 2 else mask

    def compute_output_spec(self, x: Tensor, *_: Any, reverse: bool = False, **__: Any) -> keras.KerasTensor:
        width = self.config.vocab_size if reverse else self.config.d_model
        return keras.KerasTensor((*x.shape[:2], width), self.compute_dtype)

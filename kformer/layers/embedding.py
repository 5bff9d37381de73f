"""Embeddings and the output projection (section 3.4)."""

import math
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import weight_seed
from kformer.backend.indexing import look_up
from kformer.config import PAD
from kformer.layers.parts import Assembled
from kformer.layers.residual import Dropout


@keras.saving.register_keras_serializable("kformer")
class SharedEmbedding(Assembled):
    """One matrix that embeds the source and the target, and turns the decoder's output into logits.

    That is the paper's way, `tie="all"`. With `target` the source has a matrix of its own, with
    `inputs` the output has, and with `none` both have.
    """

    def build(self, _: Any = None) -> None:
        """Make the tables, `[vocab, d_model]`, and the positions."""
        config = self.config
        self.table = self.new_table("table")
        shares_source = config.tie in ("all", "inputs")
        self.source_table = self.table if shares_source else self.new_table("source_table")
        shares_output = config.tie in ("all", "target")
        self.output_table = self.table if shares_output else self.new_table("output_table")
        self.input_scale = math.sqrt(config.d_model) if config.scale_embeddings else 1.0

        # The paper's logits have neither a scale nor a bias.
        self.output_scale = 1 / math.sqrt(config.d_model) if config.scale_output else 1.0
        self.bias = None
        if config.output_bias:
            self.bias = self.add_weight((config.vocab_size,), "zeros", name="bias")

        self.positions = self.parts.positions(config, name="learned")
        self.learned = self.positions  # saved files keep any weights of theirs under this name
        self.dropout = Dropout(config.dropout)

    def call(
        self,
        x: Tensor,
        start: Tensor = 0,
        source: bool = False,
        reverse: bool = False,
        training: bool = False,
    ) -> Tensor:
        """Embed ids `[batch, length]`, from position `start` on, as `[batch, length, d_model]`.

        With `reverse`, turn such vectors into logits instead.
        """
        if reverse:
            return self.logits(x)
        table = self.source_table if source else self.table
        words = look_up(table, x) * self.input_scale  # table[x] · √d_model
        positions = self.positions.rows(ops.shape(x)[1], start)  # [length, d_model]
        return self.dropout(words + ops.cast(positions, words.dtype), training=training)

    def logits(self, x: Tensor) -> Tensor:
        """Return `[batch, length, vocab]`: the dot product of `x` with each token's row."""
        table = ops.cast(self.output_table, self.compute_dtype)
        logits = ops.matmul(x * self.output_scale, ops.transpose(table))
        if self.bias is None:
            return logits
        return logits + ops.cast(self.bias, logits.dtype)

    def new_table(self, name: str) -> keras.Variable:
        """Return a random table, at a scale at which the first logits are about 1 in size."""
        config = self.config
        spread = 1.0 if config.scale_output else config.d_model**-0.5
        initializer = keras.initializers.RandomNormal(stddev=spread, seed=weight_seed())
        return self.add_weight((config.vocab_size, config.d_model), initializer, name=name)

    def compute_mask(self, x: Tensor, mask: Tensor = None) -> Tensor:
        """Return the Keras mask of the output: false at padding. Logits keep their input's."""
        is_ids = len(x.shape) == 2
        return ops.not_equal(x, PAD) if is_ids else mask

    def compute_output_spec(
        self, x: Tensor, *_: Any, reverse: bool = False, **__: Any
    ) -> keras.KerasTensor:
        """Tell Keras the shape of the output."""
        width = self.config.vocab_size if reverse else self.config.d_model
        return keras.KerasTensor((*x.shape[:2], width), self.compute_dtype)

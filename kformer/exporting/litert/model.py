"""The model that a `.tflite` file is traced from.

Its blocks are folded as a SavedModel's are. Its embeddings are not, so that a table which serves
as both the input and the output is stored once. A model with a user's own parts is not folded.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import take_rows
from kformer.config import IMPOSSIBLE, ModelConfig
from kformer.exporting import folding
from kformer.exporting.folded_model import JoinedAttention, UnitNorm
from kformer.fast.kernels import flat_matmul
from kformer.fast.model import fast_parts
from kformer.layers import SharedEmbedding
from kformer.model import Transformer
from kformer.storage.model_folder import Stored, assign_weights

# The settings that folding for a SavedModel changes, and folding for LiteRT does not.
_KEPT = ("d_ff", "tie", "scale_embeddings", "scale_output", "norm_epsilon")
_LOWEST = -1e30  # below any real value


class LiteEmbedding(SharedEmbedding):
    """Uses its tables in the two ways in which LiteRT can use one matrix of int8."""

    def call(
        self,
        x: Tensor,
        start: Tensor = 0,
        source: bool = False,
        reverse: bool = False,
        training: Any = None,
    ) -> Tensor:
        """Embed ids. They are looked up as one flat list."""
        if reverse:
            return self.logits(x)
        config = self.config
        table = self.source_table if source else self.table
        vectors = take_rows(ops.convert_to_tensor(table), ops.reshape(x, (-1,))) * self.input_scale

        # A search's step keeps `[rows, d_model]` where the layers allow, which spares reshapes.
        is_folded = not config.own_parts
        is_a_step = not source and x.shape[1] == 1
        if not (is_a_step and is_folded and not config.window):
            vectors = ops.reshape(vectors, (-1, ops.shape(x)[1], config.d_model))
        if config.adds_positions:
            vectors = vectors + self.positions.rows(ops.shape(x)[1], start)
        if is_folded and folding.is_centred(config):
            vectors = vectors - ops.mean(vectors, axis=-1, keepdims=True)
        return vectors

    def logits(self, x: Tensor) -> Tensor:
        """Return each token's score."""
        # This changes no value. Without it, the converter would fold the scale and the last norm's
        # gain into a second copy of the table.
        x = ops.maximum(x * self.output_scale, _LOWEST)
        product = flat_matmul(x, ops.transpose(self.output_table))
        return product if self.bias is None else product + self.bias


class LiteNorm(UnitNorm):
    """The same, in operations that XNNPACK takes over."""

    def call(self, x: Tensor) -> Tensor:
        """Divide each vector by its length."""
        return x * ops.rsqrt(ops.sum(ops.square(x), axis=-1, keepdims=True) + self.epsilon)


class LiteTransformer(Transformer):
    """The Transformer of those layers. Each stack keeps its last norm as it is."""

    embedding_class = LiteEmbedding

    def __init__(self, config: ModelConfig) -> None:
        self.parts = fast_parts(config)
        if not config.own_parts:
            self.parts = fast_parts(config, self_attention=JoinedAttention)
            if config.norm == "pre":
                self.parts = replace(self.parts, norm=LiteNorm)
        super().__init__(config, dtype="float32")


def for_litert(stored: Stored) -> Stored:
    """Return a model that gives the same logits, in the form that suits LiteRT."""
    model = stored.model
    if model.config.own_parts:
        lite = LiteTransformer(model.config)
        assign_weights(lite, model)
        return stored._replace(model=lite)

    kept = {name: getattr(model.config, name) for name in _KEPT}
    config = folding.folded_config(stored).model_copy(update=kept | {"output_bias": True})
    lite = LiteTransformer(config)
    folding.fold_blocks(model, lite)
    lite.decoder.last_norm.set_weights(model.decoder.last_norm.get_weights())
    _copy_embeddings(model.embedding, lite.embedding, stored.tokenizer.unscored_ids)

    tokenizer = copy.copy(stored.tokenizer)
    tokenizer.unscored_ids = ()  # the bias sees to them
    return stored._replace(model=lite, tokenizer=tokenizer)


def _copy_embeddings(old: Any, new: Any, unscored_ids: tuple[int, ...]) -> None:
    """Copy the tables and the positions. The tokens that pad the vocabulary are impossible."""
    vocab = old.config.vocab_size
    added = new.config.vocab_size - vocab
    for name in ("table", "source_table", "output_table"):
        table = ops.convert_to_numpy(getattr(old, name))
        getattr(new, name).assign(np.pad(table, [(0, added), (0, 0)]))
    if old.config.adds_positions:
        new.positions.table.assign(old.positions.rows(new.config.max_length))

    bias = np.zeros(vocab, np.float32) if old.bias is None else ops.convert_to_numpy(old.bias)
    bias = np.pad(bias, (0, added), constant_values=IMPOSSIBLE)
    bias[list(unscored_ids)] = IMPOSSIBLE
    new.bias.assign(bias)

"""The encoder and the decoder: stacks of identical blocks (section 3.1)."""

from typing import Any, NamedTuple

import keras
from keras import ops

from kformer.config import ModelConfig
from kformer.layers.attention import KeysAndValues
from kformer.layers.base import ConfiguredLayer, Tensor
from kformer.layers.blocks import DecoderBlock, EncoderBlock
from kformer.layers.primitives import LayerNorm

Past = tuple[KeysAndValues, ...]
"""Each decoder block's keys and values of the target so far."""


class Context(NamedTuple):
    """All that the decoder needs of the source, computed once for each sentence."""

    source: tuple[KeysAndValues, ...]  # for each block
    visible: Tensor  # [batch, 1, 1, source]


def _last_norm(config: ModelConfig) -> keras.layers.Layer:
    """Pre-norm blocks leave their sum unnormalised, so such a stack ends with a norm of its own."""
    return LayerNorm(config.d_model) if config.norm == "pre" else keras.layers.Identity()


@keras.saving.register_keras_serializable("kformer")
class Encoder(ConfiguredLayer):
    """The embedded source, `[batch, source, d_model]`, to the memory that the decoder attends to."""

    def build(self, _: Any = None) -> None:
        config = self.config
        self.blocks = [EncoderBlock(config, name=f"block_{i}") for i in range(config.encoder_layers)]
        self.last_norm = _last_norm(config)

    def call(self, x: Tensor, source_visible: Tensor, training: bool = False) -> Tensor:
        for block in self.blocks:
            x = block(x, source_visible, training=training)
        return self.last_norm(x)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape


@keras.saving.register_keras_serializable("kformer")
class Decoder(ConfiguredLayer):
    """The embedded target, `[batch, target, d_model]`, to vectors that predict each next token."""

    def build(self, _: Any = None) -> None:
        config = self.config
        self.blocks = [DecoderBlock(config, name=f"block_{i}") for i in range(config.decoder_layers)]
        self.last_norm = _last_norm(config)

    def call(self, x: Tensor, memory: Tensor, source_visible: Tensor, training: bool = False) -> Tensor:
        """Training is `extend` with no past."""
        return self.extend(x, self.read(memory, source_visible), None, 0, training)[0]

    def read(self, memory: Tensor, source_visible: Tensor) -> Context:
        return Context(tuple(block.cross_attention.project(memory) for block in self.blocks), source_visible)

    def extend(
        self, x: Tensor, context: Context, past: Past | None, start: Tensor, training: bool = False
    ) -> tuple[Tensor, Past]:
        """Decode the positions from `start` on, after those in `past`."""
        extended = []
        for i, block in enumerate(self.blocks):
            x, seen = block(
                x, context.source[i], context.visible, past=past and past[i], start=start, training=training
            )
            extended.append(seen)
        return self.last_norm(x), tuple(extended)

    def empty_past(self, rows: Tensor, filler: Tensor) -> Past:
        """A past with no position in it yet, and `filler` slots that the causal mask hides."""
        shape = (rows, self.config.heads, filler)
        empty = KeysAndValues(*(ops.zeros((*shape, d_head), self.compute_dtype) for d_head in self.config.head_sizes))
        return (empty,) * len(self.blocks)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape

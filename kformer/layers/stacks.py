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
"""The key/value cache: each decoder block's keys and values of the target so far."""


class Context(NamedTuple):
    """All that the decoder needs of the source, computed once for each sentence."""

    source: tuple[KeysAndValues, ...]  # for each block
    visible: Tensor  # [batch, 1, 1, source]


def _last_norm(config: ModelConfig) -> keras.layers.Layer:
    """Pre-norm blocks leave their sum unnormalised, so such a stack ends with a norm of its own."""
    return LayerNorm(config.d_model) if config.norm == "pre" else keras.layers.Identity(name="norm")


def _visible(x: Tensor, given: Tensor, keras_mask: Tensor) -> Tensor:
    """Which positions of `x` attention may look at: the mask that was given, or else the one that `x` carries."""
    mask = keras_mask if given is None else given
    mask = ops.cast(ops.ones_like(x[:, :, 0]) if mask is None else mask, "bool")
    one_row_a_sentence = len(mask.shape) == 2 and (given is None or mask.shape[0] == x.shape[0])
    return mask[:, None, None] if one_row_a_sentence else mask


@keras.saving.register_keras_serializable("kformer")
class Encoder(ConfiguredLayer):
    """The embedded source, `[batch, source, d_model]`, to the memory that the decoder attends to."""

    def build(self, _: Any = None) -> None:
        config = self.config
        self.blocks = [EncoderBlock(config, name=f"block_{i}") for i in range(config.encoder_layers)]
        self.last_norm = _last_norm(config)

    def call(self, x: Tensor, source_visible: Tensor = None, training: bool = False, mask: Tensor = None) -> Tensor:
        source_visible = _visible(x, source_visible, mask)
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

    def call(
        self,
        x: Tensor,
        memory: Tensor,
        source_visible: Tensor = None,
        training: bool = False,
        memory_mask: Tensor = None,
    ) -> Tensor:
        """Training is `extend` with no past. The target's padding comes last, so the causal mask hides it."""
        context = self.read(memory, _visible(memory, source_visible, memory_mask))
        return self.extend(x, context, None, 0, training)[0]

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

    def empty_past(self, rows: Tensor, padding: Tensor) -> Past:
        """A cache with no position in it yet, and `padding` slots that the causal mask hides."""
        shape = (rows, self.config.heads, padding)
        empty = KeysAndValues(*(ops.zeros((*shape, d_head), self.compute_dtype) for d_head in self.config.head_sizes))
        return (empty,) * len(self.blocks)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape

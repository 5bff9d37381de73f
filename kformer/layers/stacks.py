"""The encoder and the decoder: stacks of identical blocks (section 3.1)."""

from typing import Any, NamedTuple

import keras
from keras import ops

from kformer.config import ModelConfig
from kformer.layers.attention import KeysAndValues
from kformer.layers.base import ConfiguredLayer, Tensor
from kformer.layers.blocks import DecoderBlock, EncoderBlock
from kformer.layers.masks import encoder_mask, pass_on_mask, source_mask
from kformer.layers.variants.choice import layer_norm
from kformer.layers.variants.relative import relative_positions

Past = tuple[KeysAndValues, ...]
"""The key/value cache: each decoder block's keys and values of the target so far."""


class Context(NamedTuple):
    """All that the decoder needs of the source, computed once for each sentence."""

    source: tuple[KeysAndValues, ...]  # for each block
    visible: Tensor  # [batch, 1, 1, source]


def _last_norm(config: ModelConfig) -> keras.layers.Layer:
    """Pre-norm blocks leave their sum unnormalised, so such a stack ends with a norm of its own."""
    return layer_norm(config) if config.norm == "pre" else keras.layers.Identity(name="norm")


@keras.saving.register_keras_serializable("kformer")
class Encoder(ConfiguredLayer):
    """The embedded source, `[batch, source, d_model]`, to the memory that the decoder attends to."""

    def build(self, _: Any = None) -> None:
        config = self.config
        self.blocks = [EncoderBlock(config, name=f"block_{i}") for i in range(config.encoder_layers)]
        self.relative = relative_positions(config, self.blocks, causal=False)
        self.last_norm = _last_norm(config)

    def call(self, x: Tensor, source_visible: Tensor = None, training: bool = False, mask: Tensor = None) -> Tensor:
        visible = encoder_mask(x, source_visible, mask, local=bool(self.config.window))
        for block in self.blocks:
            x = block(x, visible, training=training)
        return pass_on_mask(self.last_norm(x), source_visible, visible)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape


@keras.saving.register_keras_serializable("kformer")
class Decoder(ConfiguredLayer):
    """The embedded target, `[batch, target, d_model]`, to vectors that predict each next token."""

    def build(self, _: Any = None) -> None:
        config = self.config
        self.blocks = [DecoderBlock(config, name=f"block_{i}") for i in range(config.decoder_layers)]
        self.relative = relative_positions(config, self.blocks, causal=True)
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
        context = self.read(memory, source_mask(memory, source_visible, memory_mask))
        return self.extend(x, context, None, 0, training)[0]

    def read(self, memory: Tensor, source_visible: Tensor) -> Context:
        return Context(tuple(block.cross_attention.project(memory) for block in self.blocks), source_visible)

    def extend(
        self, x: Tensor, context: Context, past: Past | None, start: Tensor, training: bool = False
    ) -> tuple[Tensor, Past]:
        """Decode the positions from `start` on, after those in `past`."""
        extended, beam = [], ops.shape(x)[0] // ops.shape(context.visible)[0]
        for i, block in enumerate(self.blocks):
            x, seen = block(
                x, context.source[i], context.visible, past=past and past[i], start=start, training=training, beam=beam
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

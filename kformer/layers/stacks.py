"""The encoder and the decoder: stacks of identical blocks (section 3.1)."""

from typing import Any, NamedTuple

import keras
from keras import ops
from keras.layers import Identity

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.configured import attention_mask, with_keras_mask
from kformer.layers.attention import KeysAndValues
from kformer.layers.blocks import DecoderBlock, EncoderBlock
from kformer.layers.parts import Assembled
from kformer.layers.variants.positions import relative_positions

Cache = tuple[KeysAndValues, ...]
"""The key/value cache: each decoder block's keys and values of the target so far."""


class Context(NamedTuple):
    """All that the decoder needs of the source, computed once for each sentence."""

    source: tuple[KeysAndValues, ...]  # for each block
    visible: Tensor  # [batch, 1, 1, source]


class Stack(Assembled):
    def stack(self, block: type, count: int, causal: bool) -> None:
        """Pre-norm blocks leave their sum unnormalised, so such a stack ends with a norm of its own."""
        config, is_pre_norm = self.config, self.config.norm == "pre"
        self.blocks = [block(config, self.parts, name=f"block_{i}") for i in range(count)]
        self.relative = relative_positions(
            config, self.blocks, causal
        )  # T5's, which rescore the blocks' attention
        self.last_norm = (
            self.parts.norm(config.d_model, config.norm_epsilon)
            if is_pre_norm
            else Identity(name="norm")
        )

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape


@keras.saving.register_keras_serializable("kformer")
class Encoder(Stack):
    """The embedded source, `[batch, source, d_model]`, to the memory that the decoder attends to."""

    def build(self, _: Any = None) -> None:
        self.stack(EncoderBlock, self.config.encoder_layers, causal=False)

    def call(
        self, x: Tensor, source_visible: Tensor = None, training: bool = False, mask: Tensor = None
    ) -> Tensor:
        visible = attention_mask(x, source_visible, mask)
        for block in self.blocks:
            x = block(x, visible, training=training)
        return with_keras_mask(self.last_norm(x), source_visible)


@keras.saving.register_keras_serializable("kformer")
class Decoder(Stack):
    """The embedded target, `[batch, target, d_model]`, to vectors that predict each next token."""

    def build(self, _: Any = None) -> None:
        self.stack(DecoderBlock, self.config.decoder_layers, causal=True)

    def call(
        self,
        x: Tensor,
        memory: Tensor,
        source_visible: Tensor = None,
        training: bool = False,
        memory_mask: Any = None,
    ) -> Tensor:
        """Training is `extend` with no cache. The target's padding comes last, so the causal mask hides it."""
        context = self.read(memory, attention_mask(memory, source_visible, memory_mask))
        return self.extend(x, context, None, 0, None, training)[0]

    def read(self, memory: Tensor, source_visible: Tensor) -> Context:
        return Context(
            tuple(block.cross_attention.project(memory) for block in self.blocks), source_visible
        )

    def extend(
        self,
        x: Tensor,
        context: Context,
        cache: Cache | None,
        start: Tensor,
        beams: Beams | None,
        training: bool,
    ) -> tuple[Tensor, Cache]:
        """Decode the positions from `start` on, after those in the `cache`."""
        extended = []
        for i, (block, source) in enumerate(zip(self.blocks, context.source, strict=True)):
            own = cache and cache[i]
            x, own = block(
                x, source, context.visible, cache=own, start=start, beams=beams, training=training
            )
            extended.append(own)
        return self.last_norm(x), tuple(extended)

    def empty_cache(self, rows: Tensor, padding: Tensor) -> Cache:
        """It has no position yet, but `padding` slots that the causal mask hides."""
        shape = (rows, self.config.heads, padding)
        empty = KeysAndValues(
            *(ops.zeros((*shape, d_head), self.compute_dtype) for d_head in self.config.head_sizes)
        )
        return (empty,) * len(self.blocks)

"""The encoder and the decoder: stacks of identical blocks (section 3.1)."""

from typing import Any, NamedTuple

import keras

from kformer.backend import Tensor
from kformer.backend.configured import attention_mask, with_keras_mask
from kformer.layers.attention import KeysAndValues
from kformer.layers.blocks import DecoderBlock, EncoderBlock
from kformer.layers.parts import Assembled

Cache = tuple[KeysAndValues, ...]
"""The key/value cache: each decoder block's keys and values of the target so far."""


class Context(NamedTuple):
    """All that the decoder needs of the source. It is computed once for each sentence."""

    source: tuple[KeysAndValues, ...]  # of the encoder's output, for each block
    visible: Tensor  # [batch, 1, 1, source]: false at padding


class Stack(Assembled):
    """What the encoder and the decoder have in common."""

    def build_blocks(self, block: type, count: int, causal: bool) -> None:
        """Make `count` blocks, and whatever else the parts give a stack."""
        config = self.config
        parts = self.parts
        self.blocks = parts.blocks(lambda name: block(config, parts, name=name), count)
        self.relative = None  # T5's position bias, which attaches itself to the blocks
        if parts.relative_positions:
            self.relative = parts.relative_positions(config, self.blocks, causal)
        self.last_norm = parts.last_norm(config, name="norm")

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        """Tell Keras that the output has the shape of the input."""
        return x_shape


@keras.saving.register_keras_serializable("kformer")
class Encoder(Stack):
    """Turns the embedded source into the memory that the decoder attends to."""

    def build(self, _: Any = None) -> None:
        """Make the blocks."""
        self.build_blocks(EncoderBlock, self.config.encoder_layers, causal=False)

    def call(
        self, x: Tensor, source_visible: Tensor = None, training: bool = False, mask: Tensor = None
    ) -> Tensor:
        """Encode `[batch, source, d_model]`. `source_visible`, or Keras's `mask`, hides padding."""
        visible = attention_mask(x, source_visible, mask)  # [batch, 1, 1, source]
        for block in self.blocks:
            x = block(x, visible, training=training)
        return with_keras_mask(self.last_norm(x), source_visible)


@keras.saving.register_keras_serializable("kformer")
class Decoder(Stack):
    """Turns the embedded target into vectors, each of which predicts the next token."""

    def build(self, _: Any = None) -> None:
        """Make the blocks."""
        self.build_blocks(DecoderBlock, self.config.decoder_layers, causal=True)

    def call(
        self,
        x: Tensor,
        memory: Tensor,
        source_visible: Tensor = None,
        training: bool = False,
        memory_mask: Tensor = None,
    ) -> Tensor:
        """Decode a whole target, `[batch, target, d_model]`, as in training.

        The target's padding needs no mask: it comes last, so the causal mask hides it.
        """
        visible = attention_mask(memory, source_visible, memory_mask)  # [batch, 1, 1, source]
        context = self.context_of(memory, visible)
        decoded, _ = self.extend(x, context, cache=None, start=0, training=training)
        return decoded

    def context_of(self, memory: Tensor, source_visible: Tensor) -> Context:
        """Project the encoder's output into each block's keys and values."""
        source = tuple(block.cross_attention.project(memory) for block in self.blocks)
        return Context(source, source_visible)

    def extend(
        self,
        x: Tensor,
        context: Context,
        cache: Cache | None,
        start: Tensor,
        training: bool = False,
    ) -> tuple[Tensor, Cache]:
        """Decode the positions from `start` on, and return them with the longer cache."""
        longer = []
        for i, block in enumerate(self.blocks):
            block_cache = cache[i] if cache else None
            x, block_cache = block(
                x,
                context.source[i],
                context.visible,
                cache=block_cache,
                start=start,
                training=training,
            )
            longer.append(block_cache)
        return self.last_norm(x), tuple(longer)

    def empty_cache(self, batch: Tensor, padding: Tensor) -> Cache:
        """Return a cache with no positions, but `padding` slots that the causal mask hides."""
        return tuple(block.self_attention.empty_cache(batch, padding) for block in self.blocks)

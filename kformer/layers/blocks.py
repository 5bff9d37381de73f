"""One layer of the encoder and one of the decoder (section 3.1). Here they are called blocks."""

from typing import Any

import keras

from kformer.backend import Tensor
from kformer.layers.attention import KeysAndValues
from kformer.layers.parts import Assembled


@keras.saving.register_keras_serializable("kformer")
class EncoderBlock(Assembled):
    """Self-attention, then feed-forward."""

    def build(self, _: Any = None) -> None:
        """Make the two sub-layers, and the connection around each."""
        config = self.config
        parts = self.parts
        self.self_attention = parts.encoder_attention(config, role="encoder", name="self_attention")
        self.around_self = parts.residual(config, parts.norm, name="around_self")
        self.feed_forward = parts.feed_forward(config, name="feed_forward")
        self.around_feed = parts.residual(config, parts.norm, name="around_feed")

    def call(self, x: Tensor, source_visible: Tensor, training: bool = False) -> Tensor:
        """Transform `[batch, source, d_model]` into the same shape."""

        def self_attention(x: Tensor) -> Tensor:
            return self.self_attention(x, self.self_attention.project(x), source_visible)

        x = self.around_self(x, sublayer=self_attention, training=training)
        x = self.around_feed(x, sublayer=self.feed_forward, training=training)
        return x


@keras.saving.register_keras_serializable("kformer")
class DecoderBlock(Assembled):
    """Causal self-attention, attention over the source, then feed-forward."""

    def build(self, _: Any = None) -> None:
        """Make the three sub-layers, and the connection around each."""
        config = self.config
        parts = self.parts
        self.self_attention = parts.decoder_attention(config, role="decoder", name="self_attention")
        self.around_self = parts.residual(config, parts.norm, name="around_self")
        self.cross_attention = parts.cross_attention(config, role="cross", name="cross_attention")
        self.around_cross = parts.residual(config, parts.norm, name="around_cross")
        self.feed_forward = parts.feed_forward(config, name="feed_forward")
        self.around_feed = parts.residual(config, parts.norm, name="around_feed")

    def call(
        self,
        x: Tensor,
        source: KeysAndValues,
        source_visible: Tensor,
        cache: KeysAndValues | None = None,
        start: Tensor = 0,
        training: bool = False,
    ) -> tuple[Tensor, KeysAndValues]:
        """Transform `[batch, target, d_model]`, and return it with the target's keys and values.

        `source` holds the keys and values of the encoder's output. In training, `x` is the whole
        target. In a search it is only the newest position, `start`, and `cache` holds the keys and
        values of those before it.
        """

        def causal_self_attention(x: Tensor) -> Tensor:
            nonlocal cache  # the residual connection passes on only the output
            output, cache = self.self_attention.attend_causally(x, cache, start)
            return output

        def cross_attention(x: Tensor) -> Tensor:
            return self.cross_attention(x, source, source_visible, start=start)

        x = self.around_self(x, sublayer=causal_self_attention, training=training)
        x = self.around_cross(x, sublayer=cross_attention, training=training)
        x = self.around_feed(x, sublayer=self.feed_forward, training=training)
        return x, cache  # type: ignore[return-value]

"""One layer of the encoder and one of the decoder (section 3.1), and the sub-layers around attention."""

from typing import Any

import keras
from keras import ops

from kformer.layers.attention import KeysAndValues
from kformer.layers.base import ConfiguredLayer, Tensor
from kformer.layers.primitives import Dropout, Linear, length_of
from kformer.layers.variants.activations import ACTIVATIONS
from kformer.layers.variants.choice import cross_attention, layer_norm, self_attention


@keras.saving.register_keras_serializable("kformer")
class FeedForward(ConfiguredLayer):
    """`max(0, xW₁ + b₁)W₂ + b₂` at each position (3.3)."""

    def build(self, _: Any = None) -> None:
        config = self.config
        self.inner = Linear(config.d_model, config.inner_width, "inner", config.bias)
        self.activation = ACTIVATIONS[config.activation]
        self.outer = Linear(config.d_ff, config.d_model, "outer", config.bias)

    def call(self, x: Tensor) -> Tensor:
        return self.outer(self.activation(self.inner(x)))


class Residual(ConfiguredLayer):
    """The connection around a sub-layer `f` (3.1, 5.4), written `residual(x, f(residual.enter(x)))`.

    That is the paper's `LN(x + Dropout(f(x)))`. `pre` is `x + Dropout(f(LN(x)))`, and `branch` `x + Dropout(LN(f(x)))`.
    """

    def build(self, _: Any = None) -> None:
        config = self.config
        self.norm = layer_norm(config)
        self.dropout = Dropout(config.dropout)

    def enter(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.config.norm == "pre" else x

    def call(self, x: Tensor, output: Tensor, training: bool = False) -> Tensor:
        output = self.norm(output) if self.config.norm == "branch" else output
        x = x + self.dropout(output, training=training)
        return self.norm(x) if self.config.norm == "post" else x


@keras.saving.register_keras_serializable("kformer")
class EncoderBlock(ConfiguredLayer):
    """Self-attention, then feed-forward, on `[batch, source, d_model]`."""

    def build(self, _: Any = None) -> None:
        config = self.config
        self.self_attention = self_attention(config, causal=False)
        self.around_self = Residual(config, name="around_self")
        self.feed_forward = FeedForward(config, name="feed_forward")
        self.around_feed = Residual(config, name="around_feed")

    def call(self, x: Tensor, source_visible: Tensor, training: bool = False) -> Tensor:
        h = self.around_self.enter(x)
        h = self.self_attention(h, self.self_attention.project(h), source_visible)
        x = self.around_self(x, h, training=training)

        h = self.feed_forward(self.around_feed.enter(x))
        return self.around_feed(x, h, training=training)


@keras.saving.register_keras_serializable("kformer")
class DecoderBlock(ConfiguredLayer):
    """Causal self-attention, attention over the source, then feed-forward, on `[batch, target, d_model]`."""

    def build(self, _: Any = None) -> None:
        config = self.config
        self.self_attention = self_attention(config, causal=True)
        self.around_self = Residual(config, name="around_self")
        self.cross_attention = cross_attention(config)
        self.around_cross = Residual(config, name="around_cross")
        self.feed_forward = FeedForward(config, name="feed_forward")
        self.around_feed = Residual(config, name="around_feed")

    def call(
        self,
        x: Tensor,
        source: KeysAndValues,
        source_visible: Tensor,
        past: KeysAndValues | None = None,
        start: Tensor = 0,
        training: bool = False,
        beam: Tensor = None,
    ) -> tuple[Tensor, KeysAndValues]:
        """Decode the positions from `start` on. `past` holds the earlier ones, and comes back with these added.

        `beam` is the number of rows of `x` for each source. The decoder works it out once for all its blocks.
        """
        x, past = self.look_back(x, past, start, training)

        beam = ops.shape(x)[0] // ops.shape(source_visible)[0] if beam is None else beam
        h = self.cross_attention(self.around_cross.enter(x), source, source_visible, beam=beam)
        x = self.around_cross(x, h, training=training)

        h = self.feed_forward(self.around_feed.enter(x))
        return self.around_feed(x, h, training=training), past

    def look_back(
        self, x: Tensor, past: KeysAndValues | None = None, start: Tensor = 0, training: bool = False
    ) -> tuple[Tensor, KeysAndValues]:
        """The first sub-layer: each position attends to itself and to those before it."""
        h = self.around_self.enter(x)
        new = self.self_attention.project(h)
        past = new if past is None else past.append(new)
        earlier = self.self_attention.hide_later(length_of(x), ops.shape(past.keys)[2], start)
        h = self.self_attention(h, past, earlier)
        return self.around_self(x, h, training=training), past

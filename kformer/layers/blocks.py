"""One layer of the encoder and one of the decoder (section 3.1), and the sub-layers around attention."""

from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.fast_layers import Dropout, Linear, length_of
from kformer.layers.attention import KeysAndValues
from kformer.layers.parts import Assembled


@keras.saving.register_keras_serializable("kformer")
class FeedForward(Assembled):
    """`max(0, xW₁ + b₁)W₂ + b₂` at each position (3.3)."""

    def build(self, _: Any = None) -> None:
        self.inner = Linear(
            self.config.d_model, self.config.inner_width, "inner", self.config.bias
        )  # d_ff wide
        self.outer = Linear(self.config.d_ff, self.config.d_model, "outer", self.config.bias)

    def call(self, x: Tensor) -> Tensor:
        return self.outer(self.parts.activation(self.inner(x)))


class Residual(Assembled):
    """The connection around a sub-layer `f` (3.1, 5.4), written `residual(x, f(residual.enter(x)))`.

    That is the paper's `LN(x + Dropout(f(x)))`. `pre` is `x + Dropout(f(LN(x)))`, and `branch` `x + Dropout(LN(f(x)))`.
    """

    def build(self, _: Any = None) -> None:
        self.norm = self.parts.norm(self.config.d_model, self.config.norm_epsilon)
        self.dropout = Dropout(self.config.dropout)

    def enter(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.config.norm == "pre" else x

    def call(self, x: Tensor, output: Tensor, training: bool = False) -> Tensor:
        output = self.norm(output) if self.config.norm == "branch" else output
        x = x + self.dropout(output, training=training)
        return self.norm(x) if self.config.norm == "post" else x


@keras.saving.register_keras_serializable("kformer")
class EncoderBlock(Assembled):
    """Self-attention, then feed-forward, on `[batch, source, d_model]`."""

    def build(self, _: Any = None) -> None:
        self.self_attention = self.parts.encoder_attention(self.config, name="self_attention")
        self.around_self = Residual(self.config, self.parts, name="around_self")
        self.feed_forward = FeedForward(self.config, self.parts, name="feed_forward")
        self.around_feed = Residual(self.config, self.parts, name="around_feed")

    def call(self, x: Tensor, source_visible: Tensor, training: bool = False) -> Tensor:
        h = self.around_self.enter(x)
        h = self.self_attention(h, self.self_attention.project(h), source_visible)
        x = self.around_self(x, h, training=training)
        return self.around_feed(x, self.feed_forward(self.around_feed.enter(x)), training=training)


@keras.saving.register_keras_serializable("kformer")
class DecoderBlock(Assembled):
    """Causal self-attention, attention over the source, then feed-forward, on `[batch, target, d_model]`."""

    def build(self, _: Any = None) -> None:
        self.self_attention = self.parts.decoder_attention(self.config, name="self_attention")
        self.around_self = Residual(self.config, self.parts, name="around_self")
        self.cross_attention = self.parts.cross_attention(self.config, name="cross_attention")
        self.around_cross = Residual(self.config, self.parts, name="around_cross")
        self.feed_forward = FeedForward(self.config, self.parts, name="feed_forward")
        self.around_feed = Residual(self.config, self.parts, name="around_feed")

    def call(
        self,
        x: Tensor,
        source: KeysAndValues,
        source_visible: Tensor,
        cache: KeysAndValues | None = None,
        start: Tensor = 0,
        beams: Beams | None = None,
        training: bool = False,
    ) -> tuple[Tensor, KeysAndValues]:
        """Decode the positions from `start` on, and add them to the `cache`."""
        x, cache = self.look_back(x, cache, start, training)
        h = self.cross_attention(self.around_cross.enter(x), source, source_visible, beams=beams)
        x = self.around_cross(x, h, training=training)
        return self.around_feed(
            x, self.feed_forward(self.around_feed.enter(x)), training=training
        ), cache

    def look_back(
        self,
        x: Tensor,
        cache: KeysAndValues | None = None,
        start: Tensor = 0,
        training: bool = False,
    ) -> tuple[Tensor, KeysAndValues]:
        """The first sub-layer: each position attends to itself and to those before it."""
        h = self.around_self.enter(x)
        new = self.self_attention.project(h)
        cache = new if cache is None else cache.append(new)
        earlier = self.self_attention.causal_mask(length_of(x), ops.shape(cache.keys)[2], start)
        return self.around_self(x, self.self_attention(h, cache, earlier), training=training), cache

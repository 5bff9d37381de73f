"""The classes that a model is assembled from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras

from kformer.backend.configured import ConfiguredLayer
from kformer.config import ModelConfig
from kformer.layers.attention import MultiHeadAttention
from kformer.layers.feed_forward import FeedForward
from kformer.layers.positions import Sinusoids
from kformer.layers.residual import LayerNorm, Residual
from kformer.layers.variants.choice import replacements


def _no_norm(_: ModelConfig) -> keras.layers.Layer:
    return keras.layers.Identity(name="norm")


@dataclass(frozen=True)
class Parts:
    """The paper's classes. A setting may replace some, and no block knows the difference."""

    positions: Callable[..., Any] = Sinusoids
    encoder_attention: type[MultiHeadAttention] = MultiHeadAttention
    decoder_attention: type[MultiHeadAttention] = MultiHeadAttention
    cross_attention: type[MultiHeadAttention] = MultiHeadAttention
    feed_forward: type[FeedForward] = FeedForward
    residual: type[Residual] = Residual
    norm: Callable[[ModelConfig], keras.layers.Layer] = LayerNorm
    # The paper's stacks have neither of these.
    last_norm: Callable[[ModelConfig], keras.layers.Layer] = _no_norm
    relative_positions: Callable[..., keras.layers.Layer] | None = None

    @classmethod
    def of(cls, config: ModelConfig) -> "Parts":
        """Return the parts that a config names."""
        return cls(**replacements(config))


class Assembled(ConfiguredLayer):
    """A layer that is made of `parts`, and hands them on to the layers inside it.

    Like every `ConfiguredLayer`, it keeps the `config`, and its constructor calls `build`.
    """

    def __init__(self, config: ModelConfig, parts: Parts | None = None, **kwargs: Any) -> None:
        self.parts = parts or Parts.of(config)
        super().__init__(config, **kwargs)

"""The classes that a model is assembled from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras

from kformer.backend.configured import ConfiguredLayer
from kformer.config import ModelConfig
from kformer.layers.attention import MultiHeadAttention
from kformer.layers.feed_forward import FeedForward
from kformer.layers.positions import PositionalEncoding
from kformer.layers.residual import LayerNorm, Residual
from kformer.layers.variants.choice import replacements


def _no_norm(_: ModelConfig, name: str) -> keras.layers.Layer:
    return keras.layers.Identity(name=name)


def _separate_blocks(new_block: Callable[[str], Any], count: int) -> list[Any]:
    return [new_block(f"block_{i}") for i in range(count)]


@dataclass(frozen=True)
class Parts:
    """The paper's classes. A setting may replace some, and no block knows the difference."""

    positions: type[PositionalEncoding] = PositionalEncoding
    encoder_attention: type[MultiHeadAttention] = MultiHeadAttention
    decoder_attention: type[MultiHeadAttention] = MultiHeadAttention
    cross_attention: type[MultiHeadAttention] = MultiHeadAttention
    feed_forward: type[FeedForward] = FeedForward
    residual: type[Residual] = Residual
    norm: type[LayerNorm] = LayerNorm
    blocks: Callable[..., list[Any]] = _separate_blocks
    # The paper's stacks have neither of these.
    last_norm: Callable[..., keras.layers.Layer] = _no_norm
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

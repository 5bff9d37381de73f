"""The classes that a model is assembled from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer
from kformer.backend.fast_layers import LayerNorm
from kformer.config import ModelConfig
from kformer.layers.attention import MultiHeadAttention
from kformer.layers.positions import Sinusoids
from kformer.layers.variants.choice import departures


@dataclass(frozen=True)
class Parts:
    """These are the paper's. A setting may replace some, and no block knows the difference."""

    positions: Callable[..., Any] = Sinusoids
    encoder_attention: type[MultiHeadAttention] = MultiHeadAttention
    decoder_attention: type[MultiHeadAttention] = MultiHeadAttention
    cross_attention: type[MultiHeadAttention] = MultiHeadAttention
    norm: Callable[[int, float], keras.layers.Layer] = LayerNorm
    activation: Callable[[Tensor], Tensor] = ops.relu


class Assembled(ConfiguredLayer):
    """A layer that is given its `parts`, and hands them on. The outermost one takes those that its config names."""

    def __init__(self, config: ModelConfig, parts: Parts | None = None, **kwargs: Any) -> None:
        self.parts = parts or Parts(**departures(config))
        super().__init__(config, **kwargs)

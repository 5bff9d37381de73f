"""The position-wise feed-forward network (section 3.3)."""

from typing import Any

import keras

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer
from kformer.layers.variants.activations import ACTIVATIONS


@keras.saving.register_keras_serializable("kformer")
class FeedForward(ConfiguredLayer):
    """`max(0, xW₁ + b₁)W₂ + b₂` (equation 2), the same at every position."""

    def build(self, _: Any = None) -> None:
        """Make the layer into the `d_ff` inner units, and the layer out of them."""
        config = self.config
        inner_width = config.inner_width  # d_ff, or twice that for a gated activation
        self.inner = self.new_dense(config.d_model, inner_width, "inner")
        self.outer = self.new_dense(config.d_ff, config.d_model, "outer")

    def call(self, x: Tensor) -> Tensor:
        """Transform `[batch, length, d_model]` into the same shape."""
        activation = ACTIVATIONS[self.config.activation]  # in the paper, ReLU
        return self.outer(activation(self.inner(x)))

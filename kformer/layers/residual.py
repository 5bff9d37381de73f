"""Figure 1's "Add & Norm": the residual connection, with its dropout and its layer norm."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer, dropout_seed
from kformer.config import ModelConfig

Sublayer = Callable[[Tensor], Tensor]
"""Attention or the feed-forward network, from `[batch, length, d_model]` to the same shape."""


class LayerNorm(ConfiguredLayer):
    """Brings each position's vector to mean 0 and variance 1, then applies a gain and a bias."""

    def build(self, _: Any = None) -> None:
        """Make the gain, `gamma`, and the bias, `beta`."""
        shape = (self.config.d_model,)
        self.gamma = self.add_weight(shape, "ones", autocast=False, name="gamma")
        self.beta = self.add_weight(shape, "zeros", autocast=False, name="beta")

    def call(self, x: Tensor) -> Tensor:
        """Normalise the last axis, in float32 whatever the precision of `x`."""
        wide = ops.cast(x, "float32")
        centred = wide - ops.mean(wide, axis=-1, keepdims=True)
        variance = ops.mean(ops.square(centred), axis=-1, keepdims=True)
        standard = centred * ops.rsqrt(variance + self.config.norm_epsilon)
        output = ops.add(ops.multiply(standard, self.gamma), self.beta)
        return ops.cast(output, x.dtype)


class Dropout(keras.layers.Layer):
    """Zeroes a share `rate` of the values in training, and scales up the rest (section 5.4)."""

    def __init__(self, rate: float) -> None:
        super().__init__(name="dropout")
        self.rate = rate
        self.supports_masking = True
        self.build()

    def build(self, _: Any = None) -> None:
        """Make the layer's own stream of random numbers, which a checkpoint stores."""
        self.seeds = keras.random.SeedGenerator(dropout_seed(), name="seeds")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        """Return `x`, with a new choice of its values dropped if the model is in training."""
        if not training or not self.rate:
            return x
        draws = keras.random.uniform(ops.shape(x), dtype="float32", seed=self.seeds)
        is_kept = ops.cast(draws >= self.rate, x.dtype)
        return x * (is_kept * (1 / (1 - self.rate)))


class Residual(ConfiguredLayer):
    """The connection around each sub-layer (sections 3.1 and 5.4)."""

    def __init__(self, config: ModelConfig, norm: Callable[..., Any], name: str) -> None:
        self._new_norm = norm
        super().__init__(config, name=name)

    def build(self, _: Any = None) -> None:
        """Make the norm and the dropout."""
        self.norm = self._new_norm(self.config, name="norm")
        self.dropout = Dropout(self.config.dropout)

    def call(self, x: Tensor, sublayer: Sublayer, training: bool = False) -> Tensor:
        """Return `LayerNorm(x + Dropout(Sublayer(x)))`."""
        return self.norm(x + self.dropout(sublayer(x), training=training))

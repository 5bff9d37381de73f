"""T5's simpler norm, and flan-t5's activation."""

import keras
from keras import ops

from kformer.backend import Tensor


class RMSNorm(keras.layers.Layer):
    """Each position's vector to a root mean square of 1, then a learnt gain (Zhang and Sennrich, 2019)."""

    def __init__(self, d_model: int, epsilon: float) -> None:
        super().__init__(name="norm")
        self.epsilon, self.supports_masking = epsilon, True
        self.build((d_model,))

    def build(self, shape: tuple[int]) -> None:
        self.gamma = self.add_weight(shape=shape, initializer="ones", autocast=False, name="gamma")

    def call(self, x: Tensor) -> Tensor:
        wide = ops.cast(x, "float32")
        scale = ops.rsqrt(ops.mean(ops.square(wide), axis=-1, keepdims=True) + self.epsilon)
        return ops.cast(ops.multiply(wide * scale, self.gamma), x.dtype)


def gated_gelu(x: Tensor) -> Tensor:
    """`GELU(xW) ⊙ xV` (Shazeer, 2020). `W` and `V` lie side by side in one kernel."""
    gate, values = ops.split(x, 2, axis=-1)
    return ops.gelu(gate, approximate=True) * values

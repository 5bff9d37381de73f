"""Other places for the norm than the paper's, and T5's simpler norm."""

from typing import Any

from keras import ops

from kformer.backend import Tensor
from kformer.layers.residual import LayerNorm, Residual, Sublayer


class PreNormResidual(Residual):
    """The norm before the sub-layer. The sum is not normalised, so such a stack ends in a norm."""

    def call(self, x: Tensor, sublayer: Sublayer, training: bool = False) -> Tensor:
        """Return `x + Dropout(Sublayer(LayerNorm(x)))`."""
        return x + self.dropout(sublayer(self.norm(x)), training=training)


class BranchNormResidual(Residual):
    """The norm after the sub-layer, but before the sum."""

    def call(self, x: Tensor, sublayer: Sublayer, training: bool = False) -> Tensor:
        """Return `x + Dropout(LayerNorm(Sublayer(x)))`."""
        return x + self.dropout(self.norm(sublayer(x)), training=training)


class RMSNorm(LayerNorm):
    """Brings each vector to a root mean square of 1, with a gain (Zhang and Sennrich, 2019)."""

    def build(self, _: Any = None) -> None:
        """Make the gain."""
        self.gamma = self.add_weight((self.config.d_model,), "ones", autocast=False, name="gamma")

    def call(self, x: Tensor) -> Tensor:
        """Normalise the last axis, in float32 whatever the precision of `x`."""
        wide = ops.cast(x, "float32")
        mean_square = ops.mean(ops.square(wide), axis=-1, keepdims=True)
        standard = wide * ops.rsqrt(mean_square + self.config.norm_epsilon)
        return ops.cast(ops.multiply(standard, self.gamma), x.dtype)

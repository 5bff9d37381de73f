"""Positional encoding (section 3.5)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kformer.backend.kernels import look_up
from kformer.layers.base import ConfiguredLayer, Tensor, weight_seed
from kformer.messages import KformerError


def sinusoidal_positions(length: Tensor, d_model: int, start: Tensor = 0, *, sines_first: bool = False) -> Tensor:
    """`PE[p, 2i] = sin(p / 10000^(2i/d))` and `PE[p, 2i+1] = cos(p / 10000^(2i/d))`, as `[length, d_model]`.

    Always float32: bfloat16 cannot tell positions above 256 apart. Marian orders the same columns `sines_first`.
    """
    column = np.r_[0:d_model:2, 1:d_model:2] if sines_first else np.arange(d_model)
    rates = ops.convert_to_tensor(10000.0 ** (-2 * (column // 2) / d_model), "float32")
    positions = ops.cast(ops.arange(length, dtype="int32") + start, "float32")
    angles = positions[:, None] * rates
    return ops.where(column % 2 == 0, ops.sin(angles), ops.cos(angles))


class LearnedPositions(ConfiguredLayer):
    """A vector for each position below `max_length`, in place of the sinusoids (Table 3, row E)."""

    def build(self, _: Any = None) -> None:
        as_large_as_sinusoids = keras.initializers.RandomNormal(stddev=0.5**0.5, seed=weight_seed())
        shape = (self.config.max_length, self.config.d_model)
        self.table = self.add_weight(shape, as_large_as_sinusoids, name="positions")

    def rows(self, length: Tensor, start: Tensor) -> Tensor:
        if isinstance(length, int) and length > self.config.max_length:
            raise KformerError(
                f"A sequence of {length} ids is longer than the {self.config.max_length} learned positions; "
                "shorten it, or build the model with a larger model.max_length."
            )
        return look_up(self.table, ops.arange(length, dtype="int32") + start)

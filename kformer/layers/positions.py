"""Positional encoding (section 3.5)."""

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.config import ModelConfig


def sinusoidal_positions(length: Tensor, d_model: int, start: Tensor = 0) -> Tensor:
    """`PE[p, 2i] = sin(p / 10000^(2i/d))` and `PE[p, 2i+1] = cos(p / 10000^(2i/d))`, as `[length, d_model]`."""
    column = np.arange(d_model)
    rates = ops.convert_to_tensor(10000.0 ** (-2 * (column // 2) / d_model), "float32")
    positions = ops.cast(
        ops.arange(length, dtype="int32") + start, "float32"
    )  # bfloat16 cannot count beyond 256
    angles = positions[:, None] * rates
    return ops.where(column % 2 == 0, ops.sin(angles), ops.cos(angles))


class Sinusoids:
    def __init__(self, config: ModelConfig) -> None:
        self.d_model = config.d_model

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        return sinusoidal_positions(length, self.d_model, start)

"""Positional encoding (section 3.5)."""

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.config import ModelConfig


def sinusoidal_positions(length: Tensor, d_model: int, start: Tensor = 0) -> Tensor:
    """Return the encodings of `length` positions from `start` on, as `[length, d_model]`.

    `PE[p, 2i] = sin(p / 10000^(2i/d_model))`, and `PE[p, 2i+1]` is the cosine of the same angle.
    """
    column = np.arange(d_model)
    rates = ops.convert_to_tensor(10000.0 ** (-2 * (column // 2) / d_model), "float32")
    positions = ops.arange(length, dtype="int32") + start
    angles = ops.cast(positions, "float32")[:, None] * rates  # bfloat16 cannot count beyond 256
    return ops.where(column % 2 == 0, ops.sin(angles), ops.cos(angles))


class Sinusoids:
    """The paper's positions, which have no weights."""

    def __init__(self, config: ModelConfig) -> None:
        self.d_model = config.d_model

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        """Return a vector for each of `length` positions from `start` on."""
        return sinusoidal_positions(length, self.d_model, start)

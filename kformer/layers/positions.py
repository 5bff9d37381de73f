"""Positional encoding (section 3.5)."""

from typing import Any

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer


def position_range(length: Tensor, start: Tensor = 0) -> Tensor:
    """Return `length` positions from `start` on."""
    return ops.arange(length, dtype="int32") + start


def sinusoidal_positions(length: Tensor, d_model: int, start: Tensor = 0) -> Tensor:
    """Return the encodings of `length` positions from `start` on, as `[length, d_model]`.

    `PE[p, 2i] = sin(p / 10000^(2i/d_model))`, and `PE[p, 2i+1]` is the cosine of the same angle.
    """
    column = np.arange(d_model)
    rates = ops.convert_to_tensor(10000.0 ** (-2 * (column // 2) / d_model), "float32")
    positions = position_range(length, start)
    angles = ops.cast(positions, "float32")[:, None] * rates  # bfloat16 cannot count beyond 256
    return ops.where(column % 2 == 0, ops.sin(angles), ops.cos(angles))


class PositionalEncoding(ConfiguredLayer):
    """The vectors that are added to the embeddings, to tell their order."""

    def build(self, _: Any = None) -> None:
        """Make nothing, since the paper's sinusoids have no weights."""

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        """Return a vector for each of `length` positions from `start` on."""
        return sinusoidal_positions(length, self.config.d_model, start)

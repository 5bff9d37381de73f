"""Positional encoding (section 3.5)."""

import numpy as np
from keras import ops

from kformer.layers.base import Tensor


def sinusoidal_positions(length: Tensor, d_model: int, start: Tensor = 0) -> Tensor:
    """`PE[p, 2i] = sin(p / 10000^(2i/d))` and `PE[p, 2i+1] = cos(p / 10000^(2i/d))`, as `[length, d_model]`.

    Always float32: bfloat16 cannot tell positions above 256 apart.
    """
    column = np.arange(d_model)
    rates = ops.convert_to_tensor(10000.0 ** (-2 * (column // 2) / d_model), "float32")
    positions = ops.cast(ops.arange(length, dtype="int32") + start, "float32")
    angles = positions[:, None] * rates
    return ops.where(column % 2 == 0, ops.sin(angles), ops.cos(angles))

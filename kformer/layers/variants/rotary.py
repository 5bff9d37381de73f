"""Rotary positions (Su et al., 2021): self-attention's scores depend on distance, not on place."""

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.layers.attention import KeysAndValues, MultiHeadAttention
from kformer.layers.positions import position_range

BASE = 10000.0
"""The slowest pair of columns turns by about one radian in so many positions."""


class RotaryAttention(MultiHeadAttention):
    """Turns each query and key by an angle that is proportional to its position.

    Their dot product then depends only on the difference of the two angles. A key is turned once,
    before it is cached. A target's position says little of a source's, so this is for
    self-attention.
    """

    def queries_of(self, x: Tensor, start: Tensor = 0) -> Tensor:
        """Return the turned queries of `x`."""
        return rotate(super().queries_of(x, start), start)

    def project(self, x: Tensor, start: Tensor = 0) -> KeysAndValues:
        """Return the turned keys of `x`, and its values as they are."""
        keys, values = super().project(x, start)
        return KeysAndValues(rotate(keys, start), values)


def rotate(x: Tensor, start: Tensor) -> Tensor:
    """Turn the vectors of `[batch, heads, length, d_head]`, of which the first is at `start`.

    Column `i` of the first half and column `i` of the second are a point in a plane. At position
    `p`, it is turned by `p / BASE^(2i/d_head)`. A last column that has no partner stays as it is.
    """
    if x.shape[-1] % 2:
        return ops.concatenate([rotate(x[..., :-1], start), x[..., -1:]], axis=-1)
    half = x.shape[-1] // 2
    rates = ops.convert_to_tensor(BASE ** (-np.arange(half) / half), "float32")
    positions = ops.cast(position_range(ops.shape(x)[2], start), "float32")
    angles = ops.expand_dims(positions, 1) * rates  # [length, d_head / 2]
    cos = ops.cast(ops.cos(angles), x.dtype)
    sin = ops.cast(ops.sin(angles), x.dtype)
    first, second = ops.split(x, 2, axis=-1)
    return ops.concatenate([first * cos - second * sin, first * sin + second * cos], axis=-1)

"""T5's relative positions (Raffel et al., 2020): a learned bias on self-attention's scores."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer, weight_seed
from kformer.backend.indexing import look_up, take_rows
from kformer.config import ModelConfig
from kformer.layers.attention import Seen


class RelativePositions(ConfiguredLayer):
    """A bias for each head and each bucket of distances, which all of a stack's `blocks` use."""

    def __init__(self, config: ModelConfig, blocks: Sequence[Any], causal: bool) -> None:
        super().__init__(config, name="relative")
        self._buckets = distance_buckets(config.relative_buckets, config.relative_distance, causal)
        for block in blocks:
            block.self_attention.position_bias = self.bias

    def build(self, _: Any = None) -> None:
        """Make the table of biases."""
        shape = (self.config.relative_buckets, self.config.heads)
        initializer = keras.initializers.RandomNormal(0, 1, weight_seed())
        self.table = self.add_weight(shape, initializer, name="table")

    def bias(self, seen: Seen) -> Tensor:
        """Return the bias, `[heads, target, source]`."""
        farthest = self.config.relative_distance
        distance = seen.key_positions - ops.expand_dims(seen.query_positions, 1)  # [target, source]
        clipped = ops.minimum(ops.maximum(distance, -farthest), farthest)
        bucket = take_rows(ops.convert_to_tensor(self._buckets), clipped + farthest)
        bias = look_up(self.table, bucket)  # [target, source, heads]
        return ops.cast(ops.transpose(bias, (2, 0, 1)), "float32")


def distance_buckets(buckets: int, farthest: int, causal: bool) -> np.ndarray:
    """Return the bucket of each distance from `-farthest` to `farthest`.

    A key before its query has a negative distance. Half of a direction's buckets hold one distance
    each, and the others grow logarithmically. A decoder looks only back, so that direction gets
    all the buckets. The logarithm is in float32, as T5's own boundaries were computed.
    """
    distance = np.arange(-farthest, farthest + 1)
    size = np.maximum(-distance, 0) if causal else abs(distance)
    count = buckets if causal else buckets // 2  # for one direction
    exact = count // 2

    logarithm = np.log(np.maximum(size / exact, 1), dtype=np.float32)
    growth = logarithm / math.log(farthest / exact) * (count - exact)
    far_bucket = np.minimum(exact + growth.astype(int), count - 1)
    bucket = np.where(size < exact, size, far_bucket)
    if not causal:
        bucket = np.where(distance > 0, bucket + count, bucket)
    return bucket.astype(np.int32)

"""Other positions than the paper's sinusoids."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import ConfiguredLayer, weight_seed
from kformer.backend.kernels import look_up, take_rows
from kformer.config import ModelConfig
from kformer.layers.attention import scaled_dot_product
from kformer.layers.positions import Sinusoids
from kformer.layers.variants.scoring import dot_product
from kformer.support.messages import KformerError


class LearnedPositions(ConfiguredLayer):
    """A vector for each position below `max_length` (Table 3, row E)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, name="learned")

    def build(self, _: Any = None) -> None:
        as_large_as_sinusoids = keras.initializers.RandomNormal(stddev=0.5**0.5, seed=weight_seed())
        shape = (self.config.max_length, self.config.d_model)
        self.table = self.add_weight(shape, as_large_as_sinusoids, name="positions")

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        if isinstance(length, int) and length > self.config.max_length:
            raise KformerError(
                f"A sequence of {length} ids is longer than the {self.config.max_length} learned positions; "
                "shorten it, or build the model with a larger model.max_length."
            )
        return look_up(self.table, ops.arange(length, dtype="int32") + start)


class SinesFirst(Sinusoids):
    """Marian's order of the same columns."""

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        order = np.r_[0 : self.d_model : 2, 1 : self.d_model : 2].astype("int32")
        return take_rows(super().rows(length, start), order, axis=1)


class FairseqPositions(Sinusoids):
    """M2M-100's: all sines before all cosines, at slightly lower frequencies, and counted from 2."""

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        half = self.d_model // 2
        rates = ops.convert_to_tensor(10000.0 ** (-np.arange(half) / max(half - 1, 1)), "float32")
        angles = ops.cast(ops.arange(length, dtype="int32") + start + 2, "float32")[:, None] * rates
        return ops.pad(
            ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=1),
            [(0, 0), (0, self.d_model % 2)],
        )


class NoPositions(Sinusoids):
    """Beside relative positions, which attention sees to."""

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        return ops.zeros((length, self.d_model))


class RelativePositions(ConfiguredLayer):
    """T5's (Raffel et al., 2020): a bias on self-attention's scores, for each head and each bucket of distances."""

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__(config, name="relative")
        self._buckets = distance_buckets(config.relative_buckets, config.relative_distance, causal)

    def build(self, _: Any = None) -> None:
        shape = (self.config.relative_buckets, self.config.heads)
        self.table = self.add_weight(
            shape, keras.initializers.RandomNormal(0, 1, weight_seed()), name="table"
        )

    def score(self, queries: Tensor, keys: Tensor) -> Tensor:
        """The dot product plus the bias, `[batch, heads, target, source]`. The last query stands at the last key."""
        key_at, farthest = (
            ops.arange(ops.shape(keys)[2], dtype="int32"),
            self.config.relative_distance,
        )
        distance = key_at - key_at[-ops.shape(queries)[2] :, None]
        place = ops.minimum(ops.maximum(distance, -farthest), farthest) + farthest
        bucket = take_rows(ops.convert_to_tensor(self._buckets), place)
        bias = ops.transpose(look_up(self.table, bucket), (2, 0, 1))
        product = dot_product if self.config.attention == "dot" else scaled_dot_product
        return ops.cast(product(queries, keys), "float32") + ops.cast(bias, "float32")


def relative_positions(
    config: ModelConfig, blocks: Sequence[Any], causal: bool
) -> RelativePositions | None:
    """A stack's one table, if it has any. The self-attention of all its `blocks` then scores with it."""
    if config.positions != "relative":
        return None
    positions = RelativePositions(config, causal)
    for block in blocks:
        block.self_attention.score = positions.score
    return positions


def distance_buckets(buckets: int, farthest: int, causal: bool) -> np.ndarray:
    """The bucket of each distance from `-farthest` to `farthest`, where a key before its query is negative.

    Half of a direction's buckets hold one distance each, and the others grow logarithmically. A decoder looks only
    back, so that direction gets all the buckets. In float32, as T5's own boundaries were computed.
    """
    distance, count = np.arange(-farthest, farthest + 1), buckets if causal else buckets // 2
    size, exact = np.maximum(-distance, 0) if causal else abs(distance), count // 2
    growth = (
        np.log(np.maximum(size / exact, 1), dtype=np.float32)
        / math.log(farthest / exact)
        * (count - exact)
    )
    bucket = np.where(size < exact, size, np.minimum(exact + growth.astype(int), count - 1))
    return (bucket if causal else bucket + count * (distance > 0)).astype(np.int32)

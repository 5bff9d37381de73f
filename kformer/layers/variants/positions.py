"""Other positions to add to the embeddings than the paper's sinusoids."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.configured import weight_seed
from kformer.backend.indexing import look_up, take_rows
from kformer.layers.positions import PositionalEncoding, position_range
from kformer.support.messages import KformerError


class LearnedPositions(PositionalEncoding):
    """A learned vector for each position below `max_length` (Table 3, row E)."""

    def build(self, _: Any = None) -> None:
        """Make the table, with values as large as those of sinusoids."""
        initializer = keras.initializers.RandomNormal(stddev=0.5**0.5, seed=weight_seed())
        shape = (self.config.max_length, self.config.d_model)
        self.table = self.add_weight(shape, initializer, name="positions")

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        """Return a vector for each of `length` positions from `start` on."""
        if isinstance(length, int) and length > self.config.max_length:
            raise KformerError(
                f"A sequence of {length} ids is longer than the {self.config.max_length} learned "
                "positions; shorten it, or build the model with a larger model.max_length."
            )
        return look_up(self.table, position_range(length, start))


class SinesFirst(PositionalEncoding):
    """Marian's positions: the paper's columns, with all sines before all cosines."""

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        """Return a vector for each of `length` positions from `start` on."""
        columns = np.arange(self.config.d_model, dtype="int32")
        order = np.concatenate([columns[0::2], columns[1::2]])
        return take_rows(super().rows(length, start), order, axis=1)


class FairseqPositions(PositionalEncoding):
    """M2M-100's positions: sines first, at slightly lower frequencies, and counted from 2."""

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        """Return a vector for each of `length` positions from `start` on."""
        half = self.config.d_model // 2
        rates = ops.convert_to_tensor(10000.0 ** (-np.arange(half) / max(half - 1, 1)), "float32")
        positions = position_range(length, start + 2)
        angles = ops.cast(positions, "float32")[:, None] * rates
        waves = ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=1)
        return ops.pad(waves, [(0, 0), (0, self.config.d_model % 2)])


class NoPositions(PositionalEncoding):
    """Adds nothing. Unless attention tells positions apart, the encoder then sees no order."""

    def rows(self, length: Tensor, start: Tensor = 0) -> Tensor:
        """Return zeros."""
        return ops.zeros((length, self.config.d_model))

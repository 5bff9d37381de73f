"""Adafactor (Shazeer and Stern, 2018), for models too large for Adam's two moments."""

import math
from collections.abc import Sequence

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.internals import weight_index
from kformer.training.run_optimizer import RunOptimizer

_EPSILON = 1e-30  # added to each squared gradient
_SMALLEST_SCALE = 1e-3  # a smaller weight takes steps as if it were of this size
_DECAY_EXPONENT = -0.8  # step t has the share t ** -0.8 of the running means


@keras.saving.register_keras_serializable("kformer")
class Adafactor(RunOptimizer):
    """Estimates the squared gradients of a matrix from their running means by row and by column.

    Keras's own Adafactor also stores the whole product of the two.
    """

    def build(self, variables: Sequence[keras.Variable]) -> None:
        """Create the running means. A weight's first axis is its rows, and the rest its columns."""
        super().build(variables)
        self.rows = [self.add_variable((_rows(weight), 1)) for weight in variables]
        self.columns = [self.add_variable((1, math.prod(weight.shape[1:]))) for weight in variables]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        """Update one weight, by a step in proportion to the weight's own size."""
        index = weight_index(self, variable)
        old_row_means = self.rows[index]  # [rows, 1]
        old_column_means = self.columns[index]  # [1, columns]
        gradient = ops.convert_to_tensor(gradient)
        gradient = ops.reshape(gradient, (_rows(variable), -1))  # [rows, columns]

        squares = gradient**2 + _EPSILON
        share = ops.cast(self.iterations + 1, "float32") ** _DECAY_EXPONENT

        def running_mean(old: Tensor, axis: int) -> Tensor:
            return (1 - share) * old + share * ops.mean(squares, axis, keepdims=True)

        row_means = running_mean(old_row_means, axis=1)
        column_means = running_mean(old_column_means, axis=0)
        update = gradient * ops.rsqrt(row_means / ops.mean(row_means)) * ops.rsqrt(column_means)

        weight_scale = ops.maximum(_root_mean_square(variable), _SMALLEST_SCALE)
        clipping = ops.maximum(_root_mean_square(update), 1)
        step_size = learning_rate * weight_scale / clipping
        self.assign(old_row_means, row_means)
        self.assign(old_column_means, column_means)
        self.assign_sub(variable, step_size * ops.reshape(update, variable.shape))


def _rows(weight: Tensor) -> int:
    """Return the length of a weight's first axis, or 1 for a single number."""
    return math.prod(weight.shape[:1])


def _root_mean_square(values: Tensor) -> Tensor:
    return ops.sqrt(ops.mean(ops.square(values)))

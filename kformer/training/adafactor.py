"""Adafactor (Shazeer and Stern, 2018), for models too large for Adam's two moments."""

import math
from collections.abc import Sequence

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.internals import weight_index
from kformer.training.run_optimizer import RunOptimizer


@keras.saving.register_keras_serializable("kformer")
class Adafactor(RunOptimizer):
    """It keeps the squared gradients' means by row and by column. Keras's own also stores their whole product."""

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self.rows = [self.add_variable((weight.shape[0], 1)) for weight in variables]
        self.columns = [self.add_variable((1, math.prod(weight.shape[1:]))) for weight in variables]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        rows, columns = (means[weight_index(self, variable)] for means in (self.rows, self.columns))
        gradient = ops.reshape(ops.convert_to_tensor(gradient), (variable.shape[0], -1))
        squares, share = gradient**2 + 1e-30, ops.cast(self.iterations + 1, "float32") ** -0.8
        by_row, by_column = (
            (1 - share) * old + share * ops.mean(squares, axis, True)
            for axis, old in ((1, rows), (0, columns))
        )
        update = gradient * ops.rsqrt(by_row / ops.mean(by_row)) * ops.rsqrt(by_column)
        rate = (
            learning_rate
            * ops.maximum(_root_mean_square(variable), 1e-3)
            / ops.maximum(_root_mean_square(update), 1)
        )
        self.assign(rows, by_row)
        self.assign(columns, by_column)
        self.assign_sub(variable, rate * ops.reshape(update, variable.shape))


def _root_mean_square(x: Tensor) -> Tensor:
    return ops.sqrt(ops.mean(ops.square(x)))

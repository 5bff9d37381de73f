"""Adam with a learning rate for each weight, in proportion to its size."""

import math

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.fast.kernels import sum_of_squares
from kformer.training.run_optimizer import RunOptimizer

_SMALLEST_SIZE = 0.01  # or a bias of zeros would never move


@keras.saving.register_keras_serializable("kformer")
class ScaledAdam(RunOptimizer, keras.optimizers.Adam):
    """Adam whose rate is a share of each weight's root mean square (Shazeer and Stern, 2018).

    Checkpoints differ greatly in scale: t5-small has matrices of 0.04 and of 23. So no one plain
    rate suits them all.
    """

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        """Update one weight."""
        super().update_step(gradient, variable, learning_rate * size_of(variable))


def size_of(weight: Tensor) -> Tensor:
    """Return the factor on a weight's learning rate: its root mean square, with a lower limit."""
    size = ops.sqrt(sum_of_squares(weight) / math.prod(weight.shape))
    return ops.maximum(size, _SMALLEST_SIZE)

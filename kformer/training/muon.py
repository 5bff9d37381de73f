"""Muon (Jordan et al., 2024), which learns more than Adam from each pass over a small corpus."""

import math
from collections.abc import Sequence

import keras
from keras import ops

from kformer.backend.adam import FusedAdam
from kformer.layers.base import Tensor

_MOMENTUM = 0.95
_ADAMS_SIZE = 0.2  # the root mean square of a typical Adam update, so that one learning rate suits both


@keras.saving.register_keras_serializable("kformer")
class Muon(FusedAdam):
    """Each kernel moves along its momentum with all singular values set to about 1. The other weights follow Adam.

    `keras.optimizers.Muon` makes the same updates, but its weight decay fails under MirroredStrategy, and its Adam
    is the slow one.
    """

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._is_kernel = tuple(variable.name == "kernel" for variable in variables)

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        if not self._is_kernel[index]:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = ops.add(gradient, ops.multiply(self._momentums[index], _MOMENTUM))
        self.assign(self._momentums[index], momentum)
        direction = orthogonalise(gradient + _MOMENTUM * momentum)
        self.assign_sub(variable, direction * (learning_rate * _ADAMS_SIZE * math.sqrt(max(variable.shape))))


def orthogonalise(x: Tensor) -> Tensor:
    """Roughly `UVᵀ` for `x = USVᵀ`, by five Newton-Schulz steps."""
    if x.shape[0] > x.shape[1]:  # so that the square below is the smaller one
        return ops.transpose(orthogonalise(ops.transpose(x)))
    x = x / (ops.sqrt(ops.sum(ops.square(x))) + 1e-7)
    for _ in range(5):
        square = x @ ops.transpose(x)
        x = 3.4445 * x + (-4.7750 * square + 2.0315 * (square @ square)) @ x
    return x

"""Muon (Jordan et al., 2024), which learns more than Adam from each epoch on a small corpus."""

import math
from collections.abc import Sequence

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.internals import moments, weight_index
from kformer.fast.adam import FusedAdam
from kformer.training.run_optimizer import RunOptimizer

_MOMENTUM = 0.95
_ADAMS_SIZE = (
    0.2  # the root mean square of a typical Adam update, so that one learning rate suits both
)

# Each is the minimax fit to 1 over the range that the one before leaves. Together they take any singular value from
# 0.01 to 1 to within 0.3 of 1. The usual five steps reach smaller values, but in equal time the model learns less.
_POLYNOMIALS = ((7.9424, -22.2874, 15.824), (3.631, -2.6904, 0.5243), (2.6709, -1.9663, 0.4435))


@keras.saving.register_keras_serializable("kformer")
class Muon(RunOptimizer, FusedAdam):
    """Each kernel moves along its momentum with all singular values set to about 1. The other weights follow Adam.

    `keras.optimizers.Muon` is the same but for two more steps in `orthogonalise`. On a CPU it is much slower, and
    its weight decay is not made for MirroredStrategy.
    """

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._is_kernel = tuple(variable.name == "kernel" for variable in variables)

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        if not self._is_kernel[weight_index(self, variable)]:
            super().update_step(gradient, variable, learning_rate)
            return
        stored, _ = moments(self, variable)
        momentum = ops.add(gradient, ops.multiply(stored, _MOMENTUM))
        self.assign(stored, momentum)
        direction = orthogonalise(gradient + _MOMENTUM * momentum)
        self.assign_sub(
            variable, direction * (learning_rate * _ADAMS_SIZE * math.sqrt(max(variable.shape)))
        )


def orthogonalise(x: Tensor) -> Tensor:
    """Roughly `UVᵀ` for `x = USVᵀ`, by Newton-Schulz steps, each an odd polynomial of `S`."""
    if x.shape[0] > x.shape[1]:  # so that the square below is the smaller one
        return ops.transpose(orthogonalise(ops.transpose(x)))
    x = x / (ops.sqrt(ops.sum(ops.square(x))) + 1e-7)
    for a, b, c in _POLYNOMIALS:
        square = x @ ops.transpose(x)
        x = a * x + (b * square + c * (square @ square)) @ x
    return x

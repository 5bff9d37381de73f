"""Muon (Jordan et al., 2024), which learns more than Adam from each epoch on a small corpus."""

import math
from collections.abc import Sequence

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.internals import moments, weight_index
from kformer.training.run_optimizer import RunOptimizer

_MOMENTUM = 0.95

# The root mean square of a typical Adam update. Muon's is scaled to it, so that one learning rate
# suits both.
_ADAM_UPDATE_SIZE = 0.2

# The coefficients of a·s + b·s³ + c·s⁵. Each polynomial is the minimax fit to 1 over the range that
# the one before leaves. Together they take any singular value from 0.01 to 1 to within 0.3 of 1.
# The usual five steps reach smaller values, but in equal time the model learns less.
_POLYNOMIALS = ((7.9424, -22.2874, 15.824), (3.631, -2.6904, 0.5243), (2.6709, -1.9663, 0.4435))


@keras.saving.register_keras_serializable("kformer")
class Muon(RunOptimizer, keras.optimizers.Adam):
    """Moves each kernel along its momentum, with all singular values set to about 1.

    The other weights follow Adam. `keras.optimizers.Muon` is the same but for two more steps in
    `orthogonalise`. On a CPU it is much slower, and its weight decay is not made for
    MirroredStrategy.
    """

    def build(self, variables: Sequence[keras.Variable]) -> None:
        """Create Adam's moments, and note which of the weights are kernels with two axes."""
        super().build(variables)
        self._is_kernel = tuple(
            weight.name == "kernel" and weight.ndim == 2 for weight in variables
        )

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        """Update one weight. A kernel keeps its momentum in the place of Adam's first moment."""
        if not self._is_kernel[weight_index(self, variable)]:
            super().update_step(gradient, variable, learning_rate)
            return
        stored_momentum, _ = moments(self, variable)
        momentum = ops.add(gradient, ops.multiply(stored_momentum, _MOMENTUM))
        self.assign(stored_momentum, momentum)

        nesterov_momentum = gradient + _MOMENTUM * momentum
        direction = orthogonalise(nesterov_momentum)

        # The root mean square of an orthogonal matrix is 1 over the root of its longer side.
        step_size = learning_rate * _ADAM_UPDATE_SIZE * math.sqrt(max(variable.shape))
        self.assign_sub(variable, direction * step_size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Return roughly `UVᵀ` for the matrix `USVᵀ`: the same with its singular values set to 1.

    It takes Newton-Schulz steps, each of which applies an odd polynomial to `S`.
    """
    if matrix.shape[0] > matrix.shape[1]:  # so that the Gram matrix below is the smaller one
        return ops.transpose(orthogonalise(ops.transpose(matrix)))
    norm = ops.sqrt(ops.sum(ops.square(matrix)))
    matrix = matrix / (norm + 1e-7)  # now no singular value is above 1
    for a, b, c in _POLYNOMIALS:
        gram = matrix @ ops.transpose(matrix)  # [rows, rows]
        matrix = a * matrix + (b * gram + c * (gram @ gram)) @ matrix
    return matrix

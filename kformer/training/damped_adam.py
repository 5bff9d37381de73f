"""Adam for fine-tuning, which leaves alone the values that the corpus says little about."""

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.gradients import as_dense
from kformer.backend.internals import moments
from kformer.training.run_optimizer import RunOptimizer
from kformer.training.scaled_adam import size_of


@keras.saving.register_keras_serializable("kformer")
class DampedAdam(RunOptimizer, keras.optimizers.Adam):
    """Adam with small steps for values whose gradients are far below their weight's mean.

    Adam moves every value about equally far, however faint its gradient. So it rewrites the
    embeddings of all the words that a small corpus lacks, and the model forgets them. Here, the
    mean of a weight's second moment is added to each value's own. The learning rate is a share of
    the weight's size, as in `ScaledAdam`.
    """

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        """Update one weight."""
        gradient = as_dense(gradient)
        first, second = moments(self, variable)
        self.assign_add(first, (1 - self.beta_1) * ops.subtract(gradient, first))
        self.assign_add(second, (1 - self.beta_2) * ops.subtract(ops.square(gradient), second))

        step = ops.cast(self.iterations + 1, "float32")
        bias_correction = ops.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        step_size = learning_rate * size_of(variable) * bias_correction
        damping = ops.mean(second) + self.epsilon**2
        direction = ops.multiply(first, ops.rsqrt(ops.add(second, damping)))
        self.assign_sub(variable, step_size * direction)

"""Adam in one operation for each weight, where the backend has one."""

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.internals import moments


class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, which on TensorFlow otherwise takes some 25 operations for each weight."""

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        """Update one weight and its two running means."""
        if keras.backend.backend() != "tensorflow":
            super().update_step(gradient, variable, learning_rate)
            return
        import tensorflow as tf

        momentum, velocity = moments(self, variable)
        step = ops.cast(self.iterations + 1, "float32")
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momentum.handle,
            v=velocity.handle,
            beta1_power=tf.pow(self.beta_1, step),
            beta2_power=tf.pow(self.beta_2, step),
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def adam_class() -> type[keras.optimizers.Adam]:
    """Return the backend's quickest Adam. On torch, Keras's updates all weights at once."""
    if keras.backend.backend() == "torch":
        return type(keras.optimizers.Adam())
    return FusedAdam

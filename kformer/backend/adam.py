"""Adam in one operation for each weight, where the backend has one."""

from typing import Any

import keras
from keras import ops

from kformer.backend.internals import moments


class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam takes some 25 TensorFlow operations for each weight, more than the rest of a step together."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if keras.backend.backend() != "tensorflow":
            super().update_step(gradient, variable, learning_rate)
            return
        import tensorflow as tf

        (momentum, velocity), step = (
            moments(self, variable),
            ops.cast(self.iterations + 1, "float32"),
        )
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
    """Return the backend's quickest Adam. On torch, Keras builds its own class, which updates all weights at once."""
    return type(keras.optimizers.Adam()) if keras.backend.backend() == "torch" else FusedAdam

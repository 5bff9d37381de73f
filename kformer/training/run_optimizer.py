"""What each of a run's optimisers has beyond Keras's. It is made in the class, so that a saved one loads with it."""

from collections.abc import Sequence
from typing import Any

import keras

from kformer.training.schedule import UNPLANNED, LinearSchedule


class RunOptimizer(keras.optimizers.Optimizer):
    """The base of a run's optimisers. It holds the run's last step for its schedule, and decays only matrices."""

    def __init__(self, learning_rate: Any = 0.001, **options: Any) -> None:
        super().__init__(learning_rate=learning_rate, **options)
        is_linear = isinstance(learning_rate, LinearSchedule)
        initializer = keras.initializers.Constant(
            learning_rate.last_step if is_linear else UNPLANNED
        )
        # Only the optimiser's own variables reach a compiled step on jax, every replica, and a checkpoint.
        # Keras's "int" is int64 on TensorFlow, which cannot keep an int32 variable on a GPU.
        self.last_step = self.add_variable((), initializer, "int", name="last_step")
        if is_linear:
            learning_rate.last_step = self.last_step

    def build(self, variables: Sequence[keras.Variable]) -> None:
        self.exclude_from_weight_decay([weight for weight in variables if weight.ndim < 2])
        super().build(variables)

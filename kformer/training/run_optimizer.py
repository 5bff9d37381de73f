"""What each of a run's optimisers has beyond Keras's own."""

from collections.abc import Sequence
from typing import Any

import keras

from kformer.backend import Tensor
from kformer.backend.gradients import as_dense
from kformer.training.schedule import UNPLANNED, LinearSchedule


class RunOptimizer(keras.optimizers.Optimizer):
    """Holds the run's last step for a linear schedule, and applies weight decay only to matrices.

    Both are in the class, so that an optimiser that was saved loads with them.
    """

    def __init__(self, learning_rate: Any = 0.001, **options: Any) -> None:
        super().__init__(learning_rate=learning_rate, **options)
        is_linear = isinstance(learning_rate, LinearSchedule)
        last_step = learning_rate.last_step if is_linear else UNPLANNED
        # Only an optimiser's own variables reach a compiled step on jax, every replica, and a
        # checkpoint. Keras's "int" is int64 on TensorFlow, which cannot keep an int32 on a GPU.
        initializer = keras.initializers.Constant(last_step)
        self.last_step = self.add_variable((), initializer, "int", name="last_step")
        if is_linear:
            learning_rate.last_step = self.last_step

    def build(self, variables: Sequence[keras.Variable]) -> None:
        """Make the state for these weights."""
        self.exclude_from_weight_decay([weight for weight in variables if weight.ndim < 2])
        super().build(variables)

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        """Update one weight. A repeated token's rows must be added up before they are squared."""
        super().update_step(as_dense(gradient), variable, learning_rate)

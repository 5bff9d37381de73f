"""Making MirroredStrategy's replicas train as one device does. Elsewhere these functions change nothing.

jax's DataParallel needs none of this: it runs one program on the whole batch.
"""

from collections.abc import Sequence
from typing import Any

import keras


def count() -> int:
    """The replicas of the TensorFlow strategy in scope."""
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    return tf.distribute.get_strategy().num_replicas_in_sync


def seed_states(model: keras.Model) -> list[keras.Variable]:
    """The `[seed, counter]` of each dropout layer. They are variables, but not weights, so Keras saves none."""
    weights = {id(weight) for weight in model.weights + model.metrics_variables}
    return [variable for variable in model.variables if id(variable) not in weights]


def separate_dropout(model: keras.Model) -> None:
    """Give each replica its own seeds. Keras mirrors them, so that all replicas would draw the same masks."""
    if count() == 1:
        return
    import tensorflow as tf

    for state in seed_states(model):
        first, *others = tf.distribute.get_strategy().experimental_local_results(state.value)
        for replica, other in enumerate(others, 1):
            other.assign(first + tf.constant([replica, 0], first.dtype))


def sum_gradients(gradients: Sequence[Any]) -> list[Any]:
    """Within a training step: the gradients of the whole batch, from this replica's share."""
    if count() == 1:
        return list(gradients)
    import tensorflow as tf

    return tf.distribute.get_replica_context().all_reduce("sum", [tf.convert_to_tensor(g) for g in gradients])

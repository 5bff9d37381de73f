"""TensorFlow's gradients for a model with a large table that is both looked up and multiplied."""

from collections.abc import Callable
from typing import Any

import keras


def loss_and_gradients(model: keras.Model, loss_of: Callable[[Any], Any], table: keras.Variable) -> tuple[Any, list]:
    """The value of `loss_of(table)`, and its gradients for the model's optimiser.

    The loss must use its argument for products, and the variable itself for lookups. The few rows of each lookup's
    gradient are then added in place. Left to itself, TensorFlow would fill a whole table of zeros for each.
    """
    import tensorflow as tf

    for_products = tf.identity(table.value)
    with tf.GradientTape() as tape:
        tape.watch(for_products)
        loss = loss_of(for_products)
        scaled = model.optimizer.scale_loss(loss)
    gradients, of_products = tape.gradient(scaled, (model.trainable_weights, for_products))

    def whole(of_lookups: Any) -> Any:
        if isinstance(of_lookups, tf.IndexedSlices):
            return tf.tensor_scatter_nd_add(of_products, of_lookups.indices[:, None], of_lookups.values)
        return of_products + of_lookups  # in mixed precision, the cast has made it a whole table

    return loss, [whole(g) if w is table else g for w, g in zip(model.trainable_weights, gradients, strict=True)]

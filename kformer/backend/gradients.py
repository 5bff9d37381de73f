"""Where the backends' optimisers differ."""

import keras

from kformer.backend import Tensor


def adam_class() -> type[keras.optimizers.Adam]:
    """Return the class of `keras.optimizers.Adam()`. On torch, that is one of Keras's own."""
    if keras.backend.backend() == "torch":
        return type(keras.optimizers.Adam())
    # Making one here would start the backend on import, before its threads and devices are set.
    return keras.optimizers.Adam


def as_dense(gradient: Tensor) -> Tensor:
    """Return a gradient as a whole table.

    On TensorFlow, that of a table which is only looked up is a list of rows, with repeats.
    """
    if keras.backend.backend() != "tensorflow":
        return gradient
    import tensorflow as tf

    return tf.convert_to_tensor(gradient)

"""Three of `keras.ops`, by way of the TensorFlow kernels that are quickest in a search. Each gives the same values.

oneDNN generates machine code for each new shape of a batched product or a softmax, and in a search the shapes
change at every step. TensorFlow does not hand these forms to it.
"""

from typing import Any

import keras
from keras import ops

_TENSORFLOW = keras.backend.backend() == "tensorflow"
if _TENSORFLOW:
    import tensorflow as tf


def batched_matmul(a: Any, b: Any, transpose_b: bool = False) -> Any:
    if _TENSORFLOW and a.dtype != tf.float16:  # which this kernel lacks on a CPU
        return tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=a.dtype, adj_y=transpose_b)
    return ops.matmul(a, ops.swapaxes(b, -1, -2) if transpose_b else b)


def softmax(x: Any) -> Any:
    if _TENSORFLOW:
        return tf.exp(tf.nn.log_softmax(x))
    return ops.ones_like(x) if x.shape[-1] == 1 else ops.softmax(x)  # Keras warns of one key, as in a first step


def take_rows(x: Any, rows: Any) -> Any:
    """`x[rows]`, without the four operations that Keras adds to allow negative indices."""
    return tf.gather(x, rows) if _TENSORFLOW else ops.take(x, rows, axis=0)

"""Some of `keras.ops`, by way of the TensorFlow kernels that are quickest on a CPU. Each gives the same values.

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
    return (
        ops.ones_like(x) if x.shape[-1] == 1 else ops.softmax(x)
    )  # Keras warns of one key, as in a first step


def take_rows(x: Any, rows: Any, axis: int = 0) -> Any:
    """`x[rows]`, without the four operations that Keras adds to allow negative indices."""
    return tf.gather(x, rows, axis=axis) if _TENSORFLOW else ops.take(x, rows, axis=axis)


def look_up(table: keras.Variable, rows: Any) -> Any:
    """`table[rows]`, with a dense gradient in float16.

    Keras's check for overflow reads only the last of a sparse gradient's repeated rows, and lets infinity through.
    """
    values = ops.convert_to_tensor(table)
    if _TENSORFLOW and values.dtype == tf.float16:  # the gradient of a reshape adds the rows up
        return tf.cast(
            tf.gather(tf.reshape(tf.cast(values, tf.float32), values.shape), rows), tf.float16
        )
    return take_rows(values, rows)


def take_each(x: Any, columns: Any) -> Any:
    """`x[row, columns[row]]` for every row. Both may have further axes."""
    if _TENSORFLOW:
        return tf.gather(x, columns, axis=1, batch_dims=1)
    size = ops.shape(x)
    rows = ops.reshape(ops.arange(size[0], dtype="int32"), (-1, *[1] * (len(columns.shape) - 1)))
    return take_rows(ops.reshape(x, (size[0] * size[1], *size[2:])), rows * size[1] + columns)


def take_all(tensors: Any, rows: Any) -> Any:
    return keras.tree.map_structure(lambda x: take_rows(x, rows), tensors)


def count(x: Any, axis: int = -1) -> Any:
    return ops.sum(ops.cast(x, "int32"), axis=axis)


def sum_of_squares(x: Any) -> Any:
    """In one pass, with no table of the squares."""
    return 2 * tf.nn.l2_loss(x) if _TENSORFLOW else ops.sum(ops.square(x))


def euclidean_norm(x: Any) -> Any:
    """Over the last axis, which is kept."""
    if _TENSORFLOW:
        return tf.math.reduce_euclidean_norm(x, axis=-1, keepdims=True)
    return ops.norm(x, axis=-1, keepdims=True)

"""Taking rows of a tensor, and counting.

`keras.ops.take` adds four operations to allow negative indices, which a search would pay for
dozens of times a step. So on TensorFlow these call its `gather` directly.
"""

from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor

_IS_TENSORFLOW = keras.backend.backend() == "tensorflow"
if _IS_TENSORFLOW:
    import tensorflow as tf


def take_rows(x: Tensor, rows: Tensor, axis: int = 0) -> Tensor:
    """Return `x[rows]`, or the same along another axis."""
    if _IS_TENSORFLOW:
        return tf.gather(x, rows, axis=axis)
    return ops.take(x, rows, axis=axis)


def take_all(tensors: Any, rows: Tensor) -> Any:
    """Return `x[rows]` for each `x` in a nest of tensors."""
    return keras.tree.map_structure(lambda x: take_rows(x, rows), tensors)


def take_each(x: Tensor, columns: Tensor) -> Tensor:
    """Return `x[row, columns[row]]` for every row. Both may have further axes."""
    if _IS_TENSORFLOW:
        return tf.gather(x, columns, axis=1, batch_dims=1)
    height, width, *rest = ops.shape(x)
    further_axes = (1,) * (len(columns.shape) - 1)
    row_starts = width * ops.reshape(ops.arange(height, dtype="int32"), (-1, *further_axes))
    return take_rows(ops.reshape(x, (height * width, *rest)), row_starts + columns)


def look_up(table: keras.Variable, rows: Tensor) -> Tensor:
    """Return `table[rows]`, for a table that is trained.

    In float16 its gradient is made dense. Keras's check for overflow reads only the last of a
    sparse gradient's repeated rows, and would let an infinity through.
    """
    values = ops.convert_to_tensor(table)
    if _IS_TENSORFLOW and values.dtype == tf.float16:
        wide = tf.reshape(tf.cast(values, tf.float32), values.shape)  # its gradient adds rows up
        return tf.cast(tf.gather(wide, rows), tf.float16)
    return take_rows(values, rows)


def true_places(x: Tensor) -> Tensor:
    """Return the indices at which a vector is true. LiteRT cannot convert `ops.nonzero`."""
    if _IS_TENSORFLOW:
        return tf.cast(tf.reshape(tf.where(x), (-1,)), tf.int32)
    return ops.cast(ops.nonzero(x)[0], "int32")


def count(x: Tensor, axis: int = -1) -> Tensor:
    """Return how many are true along an axis."""
    return ops.sum(ops.cast(x, "int32"), axis=axis)

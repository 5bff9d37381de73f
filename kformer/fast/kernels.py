"""Some of `keras.ops`, by way of the TensorFlow kernels that are quickest on a CPU.

oneDNN generates machine code for each new shape of a batched product or a softmax, and in a search
the shapes change at every step. TensorFlow does not hand the forms below to it.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.layers import attention

_IS_TENSORFLOW = keras.backend.backend() == "tensorflow"
if _IS_TENSORFLOW:
    import tensorflow as tf

_is_for_tensorflow = ContextVar("is_for_tensorflow", default=_IS_TENSORFLOW)


@contextlib.contextmanager
def usual_kernels() -> Iterator[None]:
    """Trace Keras's usual operations in this block, for an engine that lacks the quicker ones."""
    token = _is_for_tensorflow.set(False)
    try:
        yield
    finally:
        _is_for_tensorflow.reset(token)


def flat_matmul(x: Tensor, matrix: Tensor) -> Tensor:
    """Multiply `[batch, length, inputs]` by a matrix as one large product, not one per sentence."""
    if len(x.shape) == 2:
        return ops.matmul(x, matrix)
    inputs, outputs = matrix.shape
    product = ops.matmul(ops.reshape(x, (-1, inputs)), matrix)
    return ops.reshape(product, (-1, ops.shape(x)[1], outputs))


def batched_matmul(a: Tensor, b: Tensor, transpose_b: bool = False) -> Tensor:
    """Multiply two stacks of matrices."""
    if _is_for_tensorflow.get() and a.dtype != tf.float16:  # which this kernel lacks on a CPU
        return tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=a.dtype, adj_y=transpose_b)
    return ops.matmul(a, ops.swapaxes(b, -1, -2) if transpose_b else b)


def masked_softmax(scores: Tensor, visible: Tensor) -> Tensor:
    """Return weights that add up to 1 over the `visible` keys."""
    if not _is_for_tensorflow.get():
        return attention.masked_softmax(scores, visible)
    penalty = ops.where(visible, 0.0, -1e9)
    return tf.exp(tf.nn.log_softmax(ops.cast(scores, "float32") + penalty))


def euclidean_norm(x: Tensor) -> Tensor:
    """Return the length of each vector along the last axis, which is kept."""
    if _IS_TENSORFLOW:
        return tf.math.reduce_euclidean_norm(x, axis=-1, keepdims=True)
    return ops.norm(x, axis=-1, keepdims=True)


def sum_of_squares(x: Tensor) -> Tensor:
    """Return the sum of all the squares, in one pass and with no table of them."""
    if _IS_TENSORFLOW:
        return 2 * tf.nn.l2_loss(x)
    return ops.sum(ops.square(x))

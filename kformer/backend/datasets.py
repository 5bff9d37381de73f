"""Handing batches to `fit` in the form that each backend needs."""

from collections.abc import Callable
from typing import Any

import keras

_PEEKED = 5  # batches that Keras may read before it trains

BatchAt = Callable[[int], Any]
"""Returns the batch with a number."""


def as_dataset(batch_at: BatchAt, epoch_length: int | None) -> Any:
    """Return batches 0, 1, 2 and so on as a dataset, in epochs of `epoch_length` or without end."""
    if keras.backend.backend() == "tensorflow":
        return _as_tf_dataset(batch_at, epoch_length)
    return _Batches(batch_at, epoch_length)


def _as_tf_dataset(batch_at: BatchAt, epoch_length: int | None) -> Any:
    """Return a `tf.data.Dataset` whose batches may have any shape.

    From a `PyDataset`, TensorFlow would take the shapes of the first two batches for those of all.
    And `from_generator` tells glibc to give freed memory back at once, which slows training.
    """
    import tensorflow as tf

    example = batch_at(0)
    dtypes = [tensor.dtype for tensor in tf.nest.flatten(example)]
    fetch = _in_epochs(batch_at, epoch_length) if epoch_length else batch_at

    @tf.autograph.experimental.do_not_convert
    def batch(number: tf.Tensor) -> Any:
        tensors = tf.numpy_function(lambda n: tf.nest.flatten(fetch(int(n))), [number], dtypes)
        shaped = [tf.ensure_shape(tensor, (None, None)) for tensor in tensors]
        return tf.nest.pack_sequence_as(example, shaped)

    dataset = tf.data.Dataset.range(epoch_length or 2**62).map(batch)
    if not epoch_length:
        return dataset.prefetch(2)
    options = tf.data.Options()
    options.autotune.enabled = False  # it would read further ahead
    return dataset.with_options(options)


def _in_epochs(batch_at: BatchAt, length: int) -> BatchAt:
    """Return a function for the batches of the present epoch, which moves on after the last one.

    Under a strategy, Keras first peeks at a few batches, and that must not put it an epoch ahead.
    So an epoch that is short enough for a peek to finish it is just repeated.
    """
    done = 0

    def batch_in_epoch(number: int) -> Any:
        nonlocal done
        batch = batch_at(done + number)
        if number == length - 1 and length > _PEEKED:
            done += length
        return batch

    return batch_in_epoch


class _Batches(keras.utils.PyDataset):
    """The batches for jax and torch."""

    def __init__(self, batch_at: BatchAt, epoch_length: int | None) -> None:
        super().__init__()
        self._batch_at = batch_at
        self._epoch_length = epoch_length
        self._first = 0  # of the present epoch

    @property
    def num_batches(self) -> int | None:
        return self._epoch_length

    def __len__(self) -> int:
        if self._epoch_length is None:
            raise TypeError("these batches have no end")
        return self._epoch_length

    def __getitem__(self, index: int) -> Any:
        return self._batch_at(self._first + index)

    def on_epoch_end(self) -> None:
        self._first += self._epoch_length or 0

"""Handing batches to `fit` in the form that each backend needs."""

from collections.abc import Callable
from typing import Any

import keras

_PEEK = 5


def as_dataset(batch_at: Callable[[int], Any], epoch_length: int | None) -> Any:
    """Batches 0, 1, 2 and so on, in epochs of `epoch_length`, or without end."""
    if keras.backend.backend() != "tensorflow":
        return _Batches(batch_at, epoch_length)
    import tensorflow as tf

    # From a PyDataset, TensorFlow would take the lengths of the first two batches for those of all. And
    # `from_generator` tells glibc to give freed memory back at once, which undoes `keep_freed_memory`.
    example, fetch = batch_at(0), _in_epochs(batch_at, epoch_length) if epoch_length else batch_at
    dtypes = [x.dtype for x in tf.nest.flatten(example)]

    def batch(n: tf.Tensor) -> Any:
        parts = tf.numpy_function(lambda n: tf.nest.flatten(fetch(int(n))), [n], dtypes)
        return tf.nest.pack_sequence_as(
            example, [tf.ensure_shape(part, (None, None)) for part in parts]
        )

    dataset = tf.data.Dataset.range(epoch_length or 2**62).map(
        tf.autograph.experimental.do_not_convert(batch)
    )
    if not epoch_length:
        return dataset.prefetch(2)
    options = tf.data.Options()
    options.autotune.enabled = False  # it would read further ahead
    return dataset.with_options(options)


def _in_epochs(batch_at: Callable[[int], Any], length: int) -> Callable[[int], Any]:
    """Under a strategy Keras first peeks at a few batches, which must not put it an epoch ahead of one device.

    So only an epoch that is read to its end counts, and one so short that a peek could do that is just repeated.
    """
    done = 0

    def batch_in_epoch(n: int) -> Any:
        nonlocal done
        batch = batch_at(done + n)
        if n == length - 1 and length > _PEEK:
            done += length
        return batch

    return batch_in_epoch


class _Batches(keras.utils.PyDataset):
    def __init__(self, batch_at: Callable[[int], Any], epoch_length: int | None) -> None:
        super().__init__()
        self._batch_at, self._epoch_length, self._first = batch_at, epoch_length, 0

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

"""Handing batches to `fit` in the form that each backend needs."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras

_PEEK = 5


def as_dataset(batch_at: Callable[[int], Any], epoch_length: int | None) -> Any:
    """Batches 0, 1, 2 and so on, in epochs of `epoch_length`, or without end."""
    if keras.backend.backend() != "tensorflow":
        return _Batches(batch_at, epoch_length)
    import tensorflow as tf

    # From a PyDataset, TensorFlow would take the lengths of the first two batches for those of all.
    signature = keras.tree.map_structure(lambda x: tf.TensorSpec((None, None), x.dtype), batch_at(0))
    if not epoch_length:
        endless = tf.data.Dataset.from_generator(lambda: map(batch_at, itertools.count()), output_signature=signature)
        return endless.prefetch(2)
    dataset = tf.data.Dataset.from_generator(_epochs(batch_at, epoch_length), output_signature=signature)
    options = tf.data.Options()
    options.autotune.enabled = False  # it would read further ahead
    return dataset.apply(tf.data.experimental.assert_cardinality(epoch_length)).with_options(options)


def _epochs(batch_at: Callable[[int], Any], length: int) -> Callable[[], Iterator[Any]]:
    """Under a strategy Keras first peeks at a few batches, which must not put it an epoch ahead of one device.

    So only an epoch that is read to its end counts, and one so short that a peek could do that is just repeated.
    """
    done = 0

    def next_epoch() -> Iterator[Any]:
        nonlocal done
        numbers = range(done, done + length)
        for n in numbers:
            if n == numbers[-1] and length > _PEEK:
                done = numbers.stop
            yield batch_at(n)

    return next_epoch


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

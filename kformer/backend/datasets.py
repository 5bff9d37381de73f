"""Handing batches to `fit` in the form that each backend needs."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras


def as_dataset(batch_at: Callable[[int], Any], epoch_length: int | None) -> Any:
    """Batches 0, 1, 2 and so on, in epochs of `epoch_length`, or without end."""
    if keras.backend.backend() != "tensorflow":
        return _Batches(batch_at, epoch_length)
    import tensorflow as tf

    epochs = itertools.count()

    def next_epoch() -> Iterator[Any]:
        first = next(epochs) * (epoch_length or 0)
        return map(batch_at, range(first, first + epoch_length) if epoch_length else itertools.count())

    # From a PyDataset, TensorFlow would take the lengths of the first two batches for those of all.
    signature = keras.tree.map_structure(lambda x: tf.TensorSpec((None, None), x.dtype), batch_at(0))
    dataset = tf.data.Dataset.from_generator(next_epoch, output_signature=signature)
    length = epoch_length or tf.data.INFINITE_CARDINALITY
    return dataset.apply(tf.data.experimental.assert_cardinality(length)).prefetch(2)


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

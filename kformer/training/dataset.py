"""From pairs of sentences to what `fit` takes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np

from kformer.backend import replicas
from kformer.backend.datasets import as_dataset
from kformer.backend.devices import Devices, find_devices
from kformer.config import Settings
from kformer.corpus.reader import read_corpus
from kformer.data.batching import Batch, BatchStream, Layout
from kformer.data.encoded import EncodedPairs
from kformer.text.tokenizer import Tokenizer
from kformer.training.r_drop import twice


def batches(pairs: Iterable[Sequence[str]], tokenizer: Tokenizer, batch_tokens: int = 4096, seed: int = 0) -> Any:
    """`(inputs, labels, weights)` for `fit` or `evaluate`: every pair once in each epoch, in a new order.

    A batch holds pairs of similar length, and at most `batch_tokens` tokens a side, padding included.
    """
    Settings().replace({"training.batch_tokens": batch_tokens, "training.seed": seed})  # refuses bad values
    devices = find_devices()
    stream = BatchStream(EncodedPairs(read_corpus(pairs), tokenizer), batch_tokens, seed, layout_for(devices))
    return as_dataset(lambda n: _shard(stream[n], devices), stream.batches_per_pass)


def endless_batches(stream: BatchStream, first: int, devices: Devices, r_drop: bool) -> Any:
    def batch_at(n: int) -> Batch:
        return _shard(twice(stream[first + n]) if r_drop else stream[first + n], devices)

    return as_dataset(batch_at, None)


def layout_for(devices: Devices) -> Layout:
    """Keras trains through XLA on jax, and on TensorFlow with a single GPU."""
    backend = keras.backend.backend()
    xla = backend == "jax" or (backend == "tensorflow" and len(devices.names) == 1 and not devices.on_cpu)
    return Layout(fixed_shapes=xla, devices=math.lcm(len(devices.names), devices.lanes, replicas.count()))


def _shard(batch: Batch, devices: Devices) -> Batch:
    """This process's rows."""
    return keras.tree.map_structure(lambda x: np.split(x, devices.processes)[devices.process], batch)

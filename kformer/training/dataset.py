"""From pairs of sentences to what `fit` takes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np

from kformer.backend.datasets import as_dataset
from kformer.backend.devices import Devices, find_devices, replicas_in_sync
from kformer.config import Settings
from kformer.data.batching import Batch, BatchStream, Layout, SubwordDropout
from kformer.data.corpus import read_corpus
from kformer.data.prepare import Data, EncodedPairs
from kformer.text.tokenizer import Tokenizer
from kformer.training.r_drop import twice

_SMALL_BATCH = (
    2048  # tokens; so few leave an accelerator mostly idle, and padding costs less than compiling
)


def batches(
    pairs: Iterable[Sequence[str]], tokenizer: Tokenizer, batch_tokens: int = 4096, seed: int = 0
) -> Any:
    """`(inputs, labels, weights)` for `fit` or `evaluate`: every pair once in each epoch, in a new order.

    A batch holds pairs of similar length, and at most `batch_tokens` tokens a side, padding included.
    The weights are 0 at padding and add up to 1 over the batch, so a loss should sum the weighted tokens.
    """
    Settings().replace(
        {"training.batch_tokens": batch_tokens, "training.seed": seed}
    )  # refuses bad values
    devices = find_devices()
    stream = BatchStream(
        EncodedPairs(read_corpus(pairs), tokenizer), batch_tokens, seed, _layout(devices)
    )
    return as_dataset(lambda n: _shard(stream[n], devices), stream.batches_per_epoch)


def training_stream(data: Data, settings: Settings, devices: Devices) -> BatchStream:
    training, rate = settings.training, settings.data.subword_sampling
    layout = _layout(devices, training.xla)._replace(
        widest=settings.model.position_limit,
        fewer_shapes=training.batch_tokens <= _SMALL_BATCH
        and (training.xla == "true" or not devices.on_cpu),
    )
    dropout = SubwordDropout(data.tokenizer, rate) if rate else None
    return BatchStream(
        data.training, training.batch_tokens, training.seed, layout, training.accumulate, dropout
    )


def endless_batches(stream: BatchStream, first: int, devices: Devices, r_drop: bool) -> Any:
    def batch_at(n: int) -> Batch:
        return _shard(twice(stream[first + n]) if r_drop else stream[first + n], devices)

    return as_dataset(batch_at, None)


def _layout(devices: Devices, xla: str = "auto") -> Layout:
    fixed = devices.uses_xla(xla) or keras.backend.backend() == "jax"
    return Layout(
        fixed_shapes=fixed, devices=math.lcm(len(devices.names), devices.lanes, replicas_in_sync())
    )


def _shard(batch: Batch, devices: Devices) -> Batch:
    """This process's rows."""
    return keras.tree.map_structure(
        lambda x: np.split(x, devices.processes)[devices.process], batch
    )

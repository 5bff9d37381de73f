"""From pairs of sentences to what `fit` takes."""

import functools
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
from kformer.data.mixing import MixedStream, Stream
from kformer.data.prepare import Data, EncodedPairs
from kformer.support.messages import say
from kformer.text.tokenizer import Tokenizer
from kformer.training.auto_settings import real_share
from kformer.training.r_drop import twice

# So few tokens leave an accelerator mostly idle, and then padding costs less than compiling.
_SMALL_BATCH_TOKENS = 2048


def batches(
    pairs: Iterable[Sequence[str]], tokenizer: Tokenizer, batch_tokens: int = 4096, seed: int = 0
) -> Any:
    """Return a dataset of `(inputs, labels, weights)` for `fit` or `evaluate`.

    Each epoch has every pair once, in a new order. A batch holds pairs of similar length, and at
    most `batch_tokens` tokens a side, padding included. The weights are 0 at padding and add up to
    1 over the batch, so a loss should sum the weighted tokens.
    """
    # The settings refuse bad values.
    Settings().replace({"training.batch_tokens": batch_tokens, "training.seed": seed})
    devices = find_devices()
    encoded = EncodedPairs(read_corpus(pairs), tokenizer)
    stream = BatchStream(encoded, batch_tokens, seed, _layout(devices))
    return as_dataset(lambda index: _shard(stream[index], devices), stream.batches_per_epoch)


def training_stream(data: Data, settings: Settings, devices: Devices) -> Stream:
    """Return a run's batches, in shapes that suit its devices. Made pairs get their shares."""
    training = settings.training
    has_small_batches = training.batch_tokens <= _SMALL_BATCH_TOKENS
    compiling_is_costly = training.xla == "true" or not devices.on_cpu
    layout = _layout(devices, training.xla)._replace(
        widest=settings.model.position_limit,
        fewer_shapes=has_small_batches and compiling_is_costly,
    )
    rate = settings.data.subword_sampling
    subword_dropout = SubwordDropout(data.tokenizer, rate) if rate else None
    stream_of = functools.partial(
        BatchStream,
        batch_tokens=training.batch_tokens,
        seed=training.seed,
        layout=layout,
        accumulate=training.accumulate,
        subword_dropout=subword_dropout,
    )

    stream: Stream = stream_of(data.training)
    if "text" in data.made:
        made = data.made["text"]
        share = training.real_share or real_share(data.training.lengths.sum(), made.lengths.sum())
        of_all = share * (1 - training.replay_share) if "replay" in data.made else share
        say(f"beside {len(made):,} made pairs, the real ones get {of_all:.0%} of the batches")
        stream = MixedStream(stream, stream_of(made), 1 - share, training.accumulate)
    if "replay" in data.made:
        replay = stream_of(data.made["replay"])
        stream = MixedStream(stream, replay, training.replay_share, training.accumulate)
    return stream


def endless_batches(stream: Stream, first: int, devices: Devices, r_drop: bool) -> Any:
    """Return a dataset of the stream's batches from number `first` on, doubled for R-Drop."""

    def batch_at(index: int) -> Batch:
        batch = stream[first + index]
        if r_drop:
            batch = twice(batch)
        return _shard(batch, devices)

    return as_dataset(batch_at, None)


def _layout(devices: Devices, xla: str = "auto") -> Layout:
    """Return what these devices need of a batch's shape."""
    fixed_shapes = devices.uses_xla(xla) or keras.backend.backend() == "jax"
    shares = math.lcm(len(devices.names), devices.lanes, replicas_in_sync())
    return Layout(fixed_shapes=fixed_shapes, devices=shares)


def _shard(batch: Batch, devices: Devices) -> Batch:
    """Return the rows of a batch that this process trains on."""

    def own_rows(array: np.ndarray) -> np.ndarray:
        return np.split(array, devices.processes)[devices.process]

    return keras.tree.map_structure(own_rows, batch)

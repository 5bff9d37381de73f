"""Lanes: a share of each batch for each core, in place of a share of each operation.

A small model's operations take well under a millisecond, and cores that share one spend much of
that time waiting for each other. In lanes they meet once a step. This is for TensorFlow on a CPU.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras

from kformer.backend import Tensor
from kformer.support.cores import usable_cores

_MOST_CORES = 4  # each lane is a copy of the graph to trace, and gets a smaller share of the batch


def open_lanes() -> int:
    """Keep each operation on one core, if that is still possible, and return the number of lanes.

    TensorFlow's threads are set once for the whole process. `KFORMER_LANES=0` leaves them alone.
    """
    cores = usable_cores()
    is_off = os.environ.get("KFORMER_LANES") == "0"
    if is_off or cores > _MOST_CORES or not _is_tensorflow_on_cpu():
        return 1
    import tensorflow as tf

    if tf.config.threading.get_intra_op_parallelism_threads() > 1:  # the user's own choice
        return 1
    try:
        tf.config.threading.set_intra_op_parallelism_threads(1)
    except RuntimeError:  # TensorFlow has already run something
        return 1
    return cores


def shares(batch: Any, lanes: int, together: int = 1) -> list[Any]:
    """Cut a batch into one smaller batch for each lane, with similar work in each.

    Each is padded only to its own longest source and target. Each run of `together` rows stays in
    one share.
    """
    import tensorflow as tf

    if lanes == 1:
        return [batch]
    inputs, _, _ = batch
    widths = (_lengths(inputs["source"]) + _lengths(inputs["target"]))[::together]
    order = tf.argsort(widths, direction="DESCENDING", stable=True)
    sizes = _share_sizes(tf.gather(widths, order), lanes)
    result = []
    for runs in tf.split(order, sizes, num=lanes):
        rows = tf.reshape(runs[:, None] * together + tf.range(together), [-1])
        result.append(_share(batch, rows))
    return result


def _lengths(ids: Tensor) -> Tensor:
    import tensorflow as tf

    return tf.maximum(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32), 1)


def _share(batch: Any, rows: Tensor) -> Any:
    """Return some rows of a batch, without the columns that are padding in all of them."""
    import tensorflow as tf

    inputs, labels, weights = tf.nest.map_structure(lambda x: tf.gather(x, rows), batch)
    source = tf.reduce_max(_lengths(inputs["source"]))
    target = tf.reduce_max(_lengths(inputs["target"]))
    inputs = {"source": inputs["source"][:, :source], "target": inputs["target"][:, :target]}
    return inputs, labels[:, :target], weights[:, :target]


def _share_sizes(widest_first: Tensor, lanes: int) -> Tensor:
    """Return how many of these rows each lane gets, so that all have about as many padded tokens.

    Every size of the first share is tried at once. The other lanes get as many tokens as that
    share, and the smallest size with which they hold all the rows is taken.
    """
    import tensorflow as tf

    rows = tf.size(widest_first)
    tokens = tf.range(1, rows + 1) * widest_first[0]  # for each size of the first share
    edges = [tf.zeros_like(widest_first)]
    for lanes_after in reversed(range(lanes)):  # each of which needs a row
        fitting = tokens // tf.gather(widest_first, edges[-1])
        edges.append(tf.minimum(edges[-1] + fitting, rows - lanes_after))
    too_small = tf.math.count_nonzero(edges[-1] < rows, dtype=tf.int32)
    chosen = tf.stack(edges)[:, too_small]
    return chosen[1:] - chosen[:-1]


def map_over_cores(function: Callable[[Any], Any], batches: list[Any]) -> list[Any]:
    """Call a compiled function on several batches at once, outside Python's lock."""
    if len(batches) < 2 or not _is_tensorflow_on_cpu():
        return [function(batch) for batch in batches]
    with ThreadPoolExecutor(min(usable_cores(), _MOST_CORES)) as pool:
        return list(pool.map(function, batches))


def _is_tensorflow_on_cpu() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return not tf.config.list_physical_devices("GPU")

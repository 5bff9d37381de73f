"""A share of each batch for each core, which suits TensorFlow on a small CPU better than sharing each operation.

A small model's operations take well under a millisecond, and cores that share one spend much of that time
waiting for each other. In lanes they meet once a step.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras

_MOST_CORES = 4  # each lane is a copy of the graph to trace, and gets a smaller share of the batch


def open_lanes() -> int:
    """Keep each operation on one core, if that is still possible, and give the number of lanes to run.

    TensorFlow's threads are set once for the whole process. `KFORMER_LANES=0` leaves them alone.
    """
    cores = _cores()
    if (
        keras.backend.backend() != "tensorflow"
        or cores > _MOST_CORES
        or os.environ.get("KFORMER_LANES") == "0"
    ):
        return 1
    import tensorflow as tf

    if _has_gpu() or tf.config.threading.get_intra_op_parallelism_threads() > 1:
        return 1
    try:
        tf.config.threading.set_intra_op_parallelism_threads(1)
    except RuntimeError:  # TensorFlow has already run something
        return 1
    return cores


def shares(batch: Any, lanes: int, together: int = 1) -> list[Any]:
    """A batch's rows as `lanes` smaller batches of similar work, each cut to its own longest source and target.

    Each run of `together` rows stays in one share. A single lane takes the batch as it is.
    """
    import tensorflow as tf

    if lanes == 1:
        return [batch]

    def lengths(ids: Any) -> Any:
        return tf.maximum(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32), 1)

    def share(rows: Any) -> Any:
        inputs, labels, weights = tf.nest.map_structure(lambda x: tf.gather(x, rows), batch)
        source, target = (tf.reduce_max(lengths(inputs[side])) for side in ("source", "target"))
        inputs = {"source": inputs["source"][:, :source], "target": inputs["target"][:, :target]}
        return inputs, labels[:, :target], weights[:, :target]

    widths = (lengths(batch[0]["source"]) + lengths(batch[0]["target"]))[::together]
    order = tf.argsort(widths, direction="DESCENDING", stable=True)
    runs = tf.split(order, _share_sizes(tf.gather(widths, order), lanes), num=lanes)
    return [share(tf.reshape(run[:, None] * together + tf.range(together), [-1])) for run in runs]


def _share_sizes(widest_first: Any, lanes: int) -> Any:
    """Try every size of the first share, give the others as many padded tokens, and take the first that holds all."""
    import tensorflow as tf

    rows = tf.size(widest_first)
    tokens, edges = tf.range(1, rows + 1) * widest_first[0], [tf.zeros_like(widest_first)]
    for later in reversed(range(lanes)):  # each later lane needs a row
        edges.append(
            tf.minimum(edges[-1] + tokens // tf.gather(widest_first, edges[-1]), rows - later)
        )
    chosen = tf.stack(edges)[:, tf.math.count_nonzero(edges[-1] < rows, dtype=tf.int32)]
    return chosen[1:] - chosen[:-1]


def map_over_cores(function: Callable[[Any], Any], batches: list[Any]) -> list[Any]:
    """A compiled TensorFlow function runs outside Python's lock, so several batches can be searched at once."""
    if keras.backend.backend() != "tensorflow" or len(batches) < 2 or _has_gpu():
        return [function(batch) for batch in batches]
    with ThreadPoolExecutor(min(_cores(), _MOST_CORES)) as pool:
        return list(pool.map(function, batches))


def _has_gpu() -> bool:
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def loss_and_gradients(
    model: keras.Model, loss_of: Callable[[Any], Any], table: keras.Variable
) -> tuple[Any, list]:
    """The value of `loss_of(table)`, and its gradients for the model's optimiser.

    The loss must use its argument for products, and the variable itself for lookups. The few rows of each lookup's
    gradient are then added in place. Left to itself, TensorFlow would fill a whole table of zeros for each.
    """
    import tensorflow as tf

    for_products = tf.identity(table.value)
    with tf.GradientTape() as tape:
        tape.watch(for_products)
        loss = loss_of(for_products)
        scaled = model.optimizer.scale_loss(loss)
    gradients, of_products = tape.gradient(scaled, (model.trainable_weights, for_products))

    def whole(of_lookups: Any) -> Any:
        if isinstance(of_lookups, tf.IndexedSlices):
            return tf.tensor_scatter_nd_add(
                of_products, of_lookups.indices[:, None], of_lookups.values
            )
        return of_products + of_lookups  # in mixed precision, the cast has made it a whole table

    return loss, [
        whole(g) if w is table else g
        for w, g in zip(model.trainable_weights, gradients, strict=True)
    ]

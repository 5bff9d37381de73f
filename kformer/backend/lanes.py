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
    if keras.backend.backend() != "tensorflow" or cores > _MOST_CORES or os.environ.get("KFORMER_LANES") == "0":
        return 1
    import tensorflow as tf

    if tf.config.list_physical_devices("GPU") or tf.config.threading.get_intra_op_parallelism_threads() > 1:
        return 1
    try:
        tf.config.threading.set_intra_op_parallelism_threads(1)
    except RuntimeError:  # TensorFlow has already run something
        return 1
    return cores


def loss_and_gradients(model: keras.Model, loss_of: Callable[..., Any], batch: Any, lanes: int) -> tuple[Any, Any]:
    """The sum of `loss_of` over `lanes` independent shares of a batch's rows, and its gradients for the optimiser."""
    import tensorflow as tf

    def share(lane: int) -> Any:
        return tf.nest.map_structure(lambda x: tf.split(x, lanes)[lane], batch)

    with tf.GradientTape() as tape:
        loss = tf.add_n([loss_of(*share(lane)) for lane in range(lanes)])
        scaled = model.optimizer.scale_loss(loss)
    return loss, tape.gradient(scaled, model.trainable_weights)


def map_over_cores(function: Callable[[Any], Any], batches: list[Any]) -> list[Any]:
    """A compiled TensorFlow function runs outside Python's lock, so several batches can be searched at once."""
    if keras.backend.backend() != "tensorflow" or len(batches) < 2:
        return [function(batch) for batch in batches]
    with ThreadPoolExecutor(min(_cores(), _MOST_CORES)) as pool:
        return list(pool.map(function, batches))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

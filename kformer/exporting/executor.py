"""Running part of a graph on TensorFlow's single-threaded executor.

The usual executor hands ready operations to other threads, and turns a loop into five operations
for every tensor that it carries. Where operations take microseconds, as in one sentence's search,
that costs more than the work.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def on_one_thread(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a version of the function that runs on the single-threaded executor.

    The function must hold no conditional and call no other `tf.function`. Either would wait for a
    thread of the pool while holding one, so as many requests as threads would wait for ever.

    That executor also cannot share a graph between devices, so a server that has a GPU keeps the
    usual one.
    """
    # Asked here, because a loop that asks would run its iterations in turn.
    has_only_cpu = tf.equal(tf.raw_ops.DeviceIndex(device_names=["CPU"]), 0)

    def run(*arguments: Any) -> Any:
        def as_usual() -> Any:
            return apart(function, *arguments)

        def single_threaded() -> Any:
            executor = tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")
            with tf.device("CPU"), executor:
                return apart(function, *arguments)

        return tf.cond(has_only_cpu, single_threaded, as_usual)

    return run


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the function as a single operation of the graph, which is never inlined.

    Inlined, each of its own operations would cost time even in a branch that is not taken.
    """
    traced = tf.function(
        lambda: function(*arguments), autograph=False, experimental_attributes={"_noinline": True}
    )
    return traced()

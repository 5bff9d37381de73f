"""Finding the devices and processes that a run can use, and making several train as one does."""

import contextlib
import functools
import hashlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kformer.backend.lanes import open_lanes
from kformer.backend.startup import keep_freed_memory
from kformer.support.messages import KformerError, warn

_CLUSTER = tuple(
    f"KERAS_DISTRIBUTION_{name}" for name in ("JOB_ADDRESSES", "NUM_PROCESSES", "PROCESS_ID")
)


@dataclass(frozen=True)
class Devices:
    names: tuple[str, ...]  # of all processes together
    processes: int = 1
    process: int = 0
    lanes: int = 1  # shares of a batch that one CPU runs side by side

    @property
    def on_cpu(self) -> bool:
        return "cpu" in self.names[0].lower()

    @property
    def is_tensorflow_on_one_cpu(self) -> bool:
        return keras.backend.backend() == "tensorflow" and self.on_cpu and len(self.names) == 1

    @property
    def is_mirrored(self) -> bool:
        return keras.backend.backend() == "tensorflow" and len(self.names) > 1

    @property
    def supports_xla(self) -> bool:
        """Keras cannot compile a MirroredStrategy's step, and does not use XLA on torch."""
        return keras.backend.backend() != "torch" and not self.is_mirrored

    def uses_xla(self, setting: str = "auto") -> bool:
        """What `training.xla` means here. `auto` is Keras's own choice: on jax, and on TensorFlow with one GPU."""
        return self.supports_xla and (
            not self.is_tensorflow_on_one_cpu if setting == "auto" else setting == "true"
        )

    def __str__(self) -> str:
        processes = f" in {self.processes} processes" if self.processes > 1 else ""
        return f"{keras.backend.backend()} on {', '.join(self.names)}{processes}"

    def scope(self) -> contextlib.AbstractContextManager:
        """A model made and trained in here is spread over the devices. With one, a strategy would only turn XLA off."""
        return self._strategy.scope() if len(self.names) > 1 else contextlib.nullcontext()

    @functools.cached_property
    def _strategy(self) -> Any:
        if keras.backend.backend() == "jax":
            names = list(self.names) if self.processes == 1 else None
            return keras.distribution.DataParallel(devices=names, auto_shard_dataset=False)
        import tensorflow as tf

        return tf.distribute.MirroredStrategy(list(self.names))

    def any_process(self, flag: bool) -> bool:
        """Whether any process holds `flag`. All must ask at the same step."""
        return not self.least(not flag)

    def least(self, number: int) -> int:
        """The least of all processes' `number`."""
        if self.processes == 1:
            return number
        from jax.experimental import multihost_utils

        return int(multihost_utils.process_allgather(np.int32(number)).min())

    @contextlib.contextmanager
    def failing_together(self) -> Iterator[None]:
        """If one process meets a user error in this block, the others stop too, and do not wait for it."""
        try:
            yield
        except KformerError:
            self.any_process(True)
            raise
        if self.any_process(False):
            raise KformerError(
                "Another process of this run has stopped with an error; see its output."
            )

    def require_same(self, run: bytes) -> None:
        """Processes that differ in data, settings or checkpoint would train nonsense, or wait for ever."""
        if self.processes == 1:
            return
        from jax.experimental import multihost_utils

        digests = multihost_utils.process_allgather(
            np.frombuffer(hashlib.sha256(run).digest(), np.uint8)
        )
        if (digests != digests[0]).any():
            raise KformerError(
                "The processes of this run differ in data, settings or checkpoint; start each with the same "
                "command and corpus, and to resume, with an --out that all of them can read."
            )


def open_devices() -> Devices:
    """The devices to train on. This makes the process-wide settings that docs/python.md lists."""
    keep_freed_memory()
    grow_gpu_memory()
    join_cluster()
    warn_of_unused_gpu(devices := find_devices(lanes=open_lanes()))
    return devices


def grow_gpu_memory() -> None:
    """Let TensorFlow take GPU memory as it needs it, where by default it would take nearly the whole card."""
    if keras.backend.backend() == "tensorflow" and "TF_FORCE_GPU_ALLOW_GROWTH" not in os.environ:
        import tensorflow as tf

        with contextlib.suppress(
            RuntimeError, ValueError
        ):  # the GPUs are in use, or the caller has set their memory
            for gpu in tf.config.list_physical_devices("GPU"):
                tf.config.experimental.set_memory_growth(gpu, True)


def find_devices(lanes: int = 1) -> Devices:
    """Every accelerator that the backend sees, or else its CPU devices. torch uses one device."""
    if keras.backend.backend() == "jax":
        import jax

        names = tuple(f"{device.platform}:{device.id}" for device in jax.devices())
        return Devices(names, jax.process_count(), jax.process_index())
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        names = tuple(device.name.removeprefix("/device:") for device in found)
        return Devices(names, lanes=lanes if len(names) == 1 else 1)
    return Devices((str(keras.ops.zeros(1).device),))


@functools.cache
def accelerator_memory() -> int:
    """The bytes of the smallest GPU, or 0 on a CPU. One that NVIDIA's driver does not describe counts as 8 GB."""
    if find_devices().on_cpu:
        return 0
    sizes = _nvidia_smi("--query-gpu=memory.total", "--format=csv,noheader,nounits").split()
    return min((int(size) for size in sizes if size.isdecimal()), default=8192) << 20


def join_cluster() -> None:
    """Meet the other processes of a run, where Keras's environment variables name any."""
    if not any(name in os.environ for name in _CLUSTER):
        return
    if keras.backend.backend() != "jax":
        raise KformerError(
            "Only jax trains in several processes; add --backend jax, or unset KERAS_DISTRIBUTION_*."
        )
    if missing := [name for name in _CLUSTER if not os.environ.get(name)]:
        raise KformerError(
            f"A run in several processes also needs {' and '.join(missing)} in its environment."
        )
    addresses, processes, process = (os.environ[name] for name in _CLUSTER)
    if not (processes.isdigit() and process.isdigit() and int(process) < int(processes)):
        raise KformerError(
            f"{_CLUSTER[2]} must count from 0 to below {_CLUSTER[1]}, not {process} of {processes}."
        )
    import jax

    if not jax.distributed.is_initialized():
        keras.distribution.initialize(addresses, int(processes), int(process))


def warn_of_unused_gpu(devices: Devices) -> None:
    if devices.on_cpu and _nvidia_smi("-L").startswith("GPU"):
        builds = {"tensorflow": "tensorflow[and-cuda]", "jax": "jax[cuda12]", "torch": "torch"}
        warn(
            f"this machine has a GPU that {keras.backend.backend()} does not see, so training runs on the CPU; "
            f"check CUDA_VISIBLE_DEVICES, or install a CUDA build: pip install '{builds[keras.backend.backend()]}'"
        )


def _nvidia_smi(*arguments: str) -> str:
    try:
        return subprocess.run(
            ["nvidia-smi", *arguments], capture_output=True, text=True, timeout=10
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def replicas_in_sync() -> int:
    """The replicas of the TensorFlow strategy in scope."""
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    return tf.distribute.get_strategy().num_replicas_in_sync


def seed_states(model: keras.Model) -> list[keras.Variable]:
    """The `[seed, counter]` of each dropout layer. They are variables, but not weights, so Keras saves none."""
    weights = {id(weight) for weight in model.weights + model.metrics_variables}
    return [variable for variable in model.variables if id(variable) not in weights]


def separate_dropout(model: keras.Model) -> None:
    """Give each replica its own seeds. Keras mirrors them, so that all replicas would draw the same masks."""
    if replicas_in_sync() == 1:
        return
    import tensorflow as tf

    for state in seed_states(model):
        first, *others = tf.distribute.get_strategy().experimental_local_results(state.value)
        for replica, other in enumerate(others, 1):
            other.assign(first + tf.constant([replica, 0], first.dtype))


def sum_gradients(gradients: Sequence[Any]) -> list[Any]:
    """Within a training step: the gradients of the whole batch, from this replica's share."""
    if replicas_in_sync() == 1:
        return list(gradients)
    import tensorflow as tf

    return tf.distribute.get_replica_context().all_reduce(
        "sum", [tf.convert_to_tensor(g) for g in gradients]
    )

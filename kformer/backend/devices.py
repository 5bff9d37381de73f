"""Finding the devices that a run can use, and making several train as one does."""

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

from kformer.support.messages import KformerError, warn

_CUDA_BUILDS = {"tensorflow": "tensorflow[and-cuda]", "jax": "jax[cuda12]", "torch": "torch"}
_UNKNOWN_GPU = 8192  # MiB


@dataclass(frozen=True)
class Devices:
    """The devices of a run, which may be spread over several processes."""

    names: tuple[str, ...]  # of all processes together
    processes: int = 1
    process: int = 0
    lanes: int = 1  # shares of a batch that one CPU runs side by side

    @property
    def on_cpu(self) -> bool:
        """Whether there is no accelerator."""
        return "cpu" in self.names[0].lower()

    @property
    def is_tensorflow_on_one_cpu(self) -> bool:
        """Whether the fast path for training applies."""
        return keras.backend.backend() == "tensorflow" and self.on_cpu and len(self.names) == 1

    @property
    def is_mirrored(self) -> bool:
        """Whether the run uses TensorFlow's MirroredStrategy."""
        return keras.backend.backend() == "tensorflow" and len(self.names) > 1

    @property
    def supports_xla(self) -> bool:
        """Whether Keras can compile a step with XLA: not under a strategy, and not on torch."""
        return keras.backend.backend() != "torch" and not self.is_mirrored

    def uses_xla(self, setting: str = "auto") -> bool:
        """Return what `training.xla` means here. `auto` is on for jax, and for one GPU."""
        if not self.supports_xla:
            return False
        if setting == "auto":
            return not self.is_tensorflow_on_one_cpu
        return setting == "true"

    def __str__(self) -> str:
        processes = f" in {self.processes} processes" if self.processes > 1 else ""
        return f"{keras.backend.backend()} on {', '.join(self.names)}{processes}"

    def scope(self) -> contextlib.AbstractContextManager:
        """Return the context in which a model is spread over the devices.

        With one device, a strategy would only turn XLA off.
        """
        return self._strategy.scope() if len(self.names) > 1 else contextlib.nullcontext()

    @functools.cached_property
    def _strategy(self) -> Any:
        if keras.backend.backend() == "jax":
            names = list(self.names) if self.processes == 1 else None
            return keras.distribution.DataParallel(devices=names, auto_shard_dataset=False)
        import tensorflow as tf

        return tf.distribute.MirroredStrategy(list(self.names))

    def any_process(self, flag: bool) -> bool:
        """Return whether `flag` is true in any process. All must ask at the same step."""
        return not self.least(not flag)

    def least(self, number: int) -> int:
        """Return the least `number` of all processes. All must ask at the same step."""
        if self.processes == 1:
            return number
        from jax.experimental import multihost_utils

        return int(multihost_utils.process_allgather(np.int32(number)).min())

    @contextlib.contextmanager
    def failing_together(self) -> Iterator[None]:
        """Stop all processes if one meets a user's error in this block, so that none waits."""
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
        """Refuse processes that describe the run differently. They would train nonsense."""
        if self.processes == 1:
            return
        from jax.experimental import multihost_utils

        own = np.frombuffer(hashlib.sha256(run).digest(), np.uint8)
        digests = multihost_utils.process_allgather(own)
        if (digests != digests[0]).any():
            raise KformerError(
                "The processes of this run differ in data, settings or checkpoint; start each "
                "with the same command and corpus, and to resume, with an --out that all of them "
                "can read."
            )


def grow_gpu_memory() -> None:
    """Let TensorFlow take GPU memory as it needs it. By default it takes nearly the whole card."""
    if keras.backend.backend() != "tensorflow" or "TF_FORCE_GPU_ALLOW_GROWTH" in os.environ:
        return
    import tensorflow as tf

    # These errors mean that the GPUs are in use, or that the caller has set their memory.
    with contextlib.suppress(RuntimeError, ValueError):
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


def find_devices(lanes: int = 1) -> Devices:
    """Return every accelerator that the backend sees, or else its CPUs. torch uses one device."""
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
    """Return the bytes of the smallest GPU, or 0 on a CPU. One of unknown size counts as 8 GB."""
    if find_devices().on_cpu:
        return 0
    sizes = _nvidia_smi("--query-gpu=memory.total", "--format=csv,noheader,nounits").split()
    mebibytes = min((int(size) for size in sizes if size.isdecimal()), default=_UNKNOWN_GPU)
    return mebibytes << 20


def warn_of_unused_gpu(devices: Devices) -> None:
    """Warn if the machine has a GPU that the backend does not see."""
    if devices.on_cpu and _nvidia_smi("-L").startswith("GPU"):
        backend = keras.backend.backend()
        warn(
            f"this machine has a GPU that {backend} does not see, so training runs on the CPU; "
            "check CUDA_VISIBLE_DEVICES, or install a CUDA build: "
            f"pip install '{_CUDA_BUILDS[backend]}'"
        )


def _nvidia_smi(*arguments: str) -> str:
    """Return what NVIDIA's tool prints, or nothing if it is not there."""
    try:
        done = subprocess.run(
            ["nvidia-smi", *arguments], capture_output=True, text=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout


def replicas_in_sync() -> int:
    """Return the number of replicas of the TensorFlow strategy in scope."""
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    return tf.distribute.get_strategy().num_replicas_in_sync


def seed_states(model: keras.Model) -> list[keras.Variable]:
    """Return each dropout layer's `[seed, counter]`. They are no weights, so Keras saves none."""
    weights = {id(weight) for weight in model.weights + model.metrics_variables}
    return [variable for variable in model.variables if id(variable) not in weights]


def separate_dropout(model: keras.Model) -> None:
    """Give each replica its own seeds. Keras mirrors them, so all would draw the same masks."""
    if replicas_in_sync() == 1:
        return
    import tensorflow as tf

    for state in seed_states(model):
        first, *others = tf.distribute.get_strategy().experimental_local_results(state.value)
        for replica, other in enumerate(others, 1):
            other.assign(first + tf.constant([replica, 0], first.dtype))


def sum_gradients(gradients: Sequence[Any]) -> list[Any]:
    """Return the whole batch's gradients from this replica's share, within a training step."""
    if replicas_in_sync() == 1:
        return list(gradients)
    import tensorflow as tf

    dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
    return tf.distribute.get_replica_context().all_reduce("sum", dense)

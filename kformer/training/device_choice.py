"""How many of a machine's devices a run trains on."""

import dataclasses

import keras

from kformer.backend.devices import Devices
from kformer.config import TrainingConfig
from kformer.support.messages import KformerError, say, warn

# With less work than this for each replica, a step's time goes to launching thousands of small
# operations and to summing the gradients. On TensorFlow, several devices also cost the step its
# XLA.
_FEWEST_TOKENS = 2000
_LEAST_WORK = 10**11  # parameters times tokens


def choose_devices(found: Devices, config: TrainingConfig, parameters: int) -> Devices:
    """Return the devices to train on, and say so if there was a choice."""
    available = len(found.names)
    if found.processes > 1:
        if config.devices not in ("auto", "all", available):
            raise KformerError(
                "A run in several processes trains on all their devices; leave training.devices "
                "out."
            )
        return found
    if config.devices == "auto":
        count = min(available, _worth_using(config, parameters))
    elif config.devices == "all":
        count = available
    elif config.devices <= available:
        count = config.devices
    else:
        raise KformerError(
            f"training.devices is {config.devices}, but there is only {found}; lower it, or give "
            "all."
        )
    if available > 1:
        reason = _reason(config, leaves_some=count < available)
        say(f"using {count} of {available} devices, {reason}")
    return dataclasses.replace(found, names=found.names[:count])


def check_against_devices(config: TrainingConfig, devices: Devices) -> None:
    """Refuse or warn of settings that the chosen devices cannot follow."""
    if _needs_one_device(config) and devices.is_mirrored:
        raise KformerError(
            "training.precision=mixed_float16 is unsafe under MirroredStrategy, where Keras checks "
            "only the first replica for overflow; use mixed_bfloat16, or training.devices=1."
        )
    if config.xla == "true" and not devices.supports_xla:
        warn(f"training.xla=true has no effect, as Keras cannot use XLA with {devices}")


def _worth_using(config: TrainingConfig, parameters: int) -> int:
    """Return the most devices that would each have enough work."""
    if _needs_one_device(config):
        return 1
    by_tokens = config.batch_tokens // _FEWEST_TOKENS
    by_work = parameters * config.batch_tokens // _LEAST_WORK
    return max(1, min(by_tokens, by_work))


def _reason(config: TrainingConfig, leaves_some: bool) -> str:
    """Return why the run uses as many devices as it does, in words for the user."""
    if config.devices != "auto":
        return "as training.devices asks"
    if _needs_one_device(config):
        return "as mixed_float16 is unsafe on more"
    if leaves_some:
        return (
            "as more would probably be slower for this model and batch; training.devices=all uses "
            "them all"
        )
    return "as this model and batch are large enough for them; training.devices=1 uses only one"


def _needs_one_device(config: TrainingConfig) -> bool:
    """Return whether the run is in float16 on TensorFlow, which misses overflow on replicas."""
    return config.precision == "mixed_float16" and keras.backend.backend() == "tensorflow"

"""Joining the other processes of a run, on jax."""

import os

import keras

from kformer.support.messages import KformerError

_ADDRESSES = "KERAS_DISTRIBUTION_JOB_ADDRESSES"
_PROCESSES = "KERAS_DISTRIBUTION_NUM_PROCESSES"
_PROCESS = "KERAS_DISTRIBUTION_PROCESS_ID"
_VARIABLES = (_ADDRESSES, _PROCESSES, _PROCESS)


def join_cluster() -> None:
    """Meet the other processes of a run, if Keras's environment variables name any."""
    if not any(name in os.environ for name in _VARIABLES):
        return
    if keras.backend.backend() != "jax":
        raise KformerError(
            "Only jax trains in several processes; add --backend jax, or unset "
            "KERAS_DISTRIBUTION_*."
        )
    missing = [name for name in _VARIABLES if not os.environ.get(name)]
    if missing:
        raise KformerError(
            f"A run in several processes also needs {' and '.join(missing)} in its environment."
        )
    processes = os.environ[_PROCESSES]
    process = os.environ[_PROCESS]
    if not (processes.isdigit() and process.isdigit() and int(process) < int(processes)):
        raise KformerError(
            f"{_PROCESS} must count from 0 to below {_PROCESSES}, not {process} of {processes}."
        )
    import jax

    if not jax.distributed.is_initialized():
        keras.distribution.initialize(os.environ[_ADDRESSES], int(processes), int(process))

"""Compiling a function of a model for inference, in each backend's own way."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import keras
import numpy as np

from kformer.backend.devices import accelerator_memory
from kformer.backend.startup import collecting_rarely
from kformer.support.messages import KformerError

_OUT_OF_MEMORY = (
    "ResourceExhausted",
    "RESOURCE_EXHAUSTED",
    "OutOfMemory",
    "Out of memory",
    "can't allocate memory",
)

_compile_times: list[float] = []
_is_on_cpu = ContextVar("is_on_cpu", default=False)


@contextlib.contextmanager
def on_cpu() -> Iterator[None]:
    """Build and run models in this block as a server does: on the CPU, in float32, without XLA.

    A GPU rounds its products differently, and so does a program with a global mixed precision.
    """
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    token = _is_on_cpu.set(True)
    try:
        with keras.device("cpu:0"):
            yield
    finally:
        _is_on_cpu.reset(token)
        keras.config.set_dtype_policy(policy)


def seconds_compiling() -> float:
    """Return how long this process has spent on tracing and compiling for inference.

    A function's first call with a shape counts whole, as the backends do not say when it begins to
    run.
    """
    return sum(_compile_times)


def needs_fixed_shapes() -> bool:
    """Return whether XLA compiles inference, once for each shape, with none changing in a loop.

    That is always so on jax. On TensorFlow it is so with a GPU, which would otherwise wait for
    hundreds of small operations a token.
    """
    if keras.backend.backend() != "tensorflow":
        return keras.backend.backend() == "jax"
    if _is_on_cpu.get():
        return False
    asked = os.environ.get("KFORMER_XLA", "1" if accelerator_memory() else "0")
    return asked.lower() not in ("0", "false")


def compile_inference(
    function: Callable[..., Any],
    model: keras.Model,
    arguments: int = 1,
    variables: Sequence[keras.Variable] = (),
) -> Callable[..., Any]:
    """Compile a `function` of some `[batch, length]` ids, to run from NumPy to NumPy.

    The result sees later changes to the model's weights, and to the other `variables`.
    """
    backend = keras.backend.backend()
    is_fixed = needs_fixed_shapes()
    if backend == "tensorflow":
        compiled = _on_tensorflow(function, arguments, is_fixed)
    elif backend == "jax":
        compiled = _on_jax(function, [*model.weights, *variables])
    else:
        import torch

        compiled = torch.no_grad()(function)
    shapes_seen = set()

    def run(*ids: np.ndarray) -> Any:
        shapes = tuple(array.shape for array in ids) if is_fixed else ()
        compiles = shapes not in shapes_seen and backend != "torch"
        shapes_seen.add(shapes)
        with _counted_as_compiling() if compiles else contextlib.nullcontext():
            results = compiled(*map(keras.ops.convert_to_tensor, ids))
        return keras.tree.map_structure(keras.ops.convert_to_numpy, results)

    return run


def _on_tensorflow(function: Callable[..., Any], arguments: int, is_fixed: bool) -> Any:
    """Trace a function once for all shapes or, for XLA, once for each."""
    import tensorflow as tf

    traced = tf.function(lambda *ids: function(*ids), autograph=False, jit_compile=is_fixed)

    @functools.cache
    def for_shapes(*shapes: tuple) -> Any:
        specs = [tf.TensorSpec(shape, tf.int32) for shape in shapes]
        with collecting_rarely():
            return traced.get_concrete_function(*specs)

    def for_own_shapes(*ids: Any) -> Any:
        shapes = [tuple(tensor.shape) for tensor in ids]
        return for_shapes(*shapes)(*ids)

    if is_fixed:
        return for_own_shapes
    any_shapes = [(None, None)] * arguments
    with _counted_as_compiling():
        return for_shapes(*any_shapes)


def _on_jax(function: Callable[..., Any], variables: list[keras.Variable]) -> Any:
    """Compile a function with the variables as arguments, so that it does not keep their values."""
    import jax

    @jax.jit
    def pure(values: list[Any], *ids: Any) -> Any:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return function(*ids)

    return lambda *ids: pure([variable.value for variable in variables], *ids)


@contextlib.contextmanager
def _counted_as_compiling() -> Iterator[None]:
    began = time.monotonic()
    yield
    _compile_times.append(time.monotonic() - began)


@contextlib.contextmanager
def explaining_memory_errors() -> Iterator[None]:
    """Turn each backend's way of saying that training ran out of memory into advice."""
    try:
        yield
    except Exception as error:
        text = f"{type(error).__name__} {error}"
        if isinstance(error, MemoryError) or any(sign in text for sign in _OUT_OF_MEMORY):
            raise KformerError(
                "Out of memory; lower training.batch_tokens, and raise training.accumulate to "
                "keep an update's size."
            ) from error
        raise

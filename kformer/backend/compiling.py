"""Running a function of a model as fast as each backend can."""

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
    """Build and run models in this block as a server does: on the CPU, in float32 and without XLA.

    A GPU rounds its products differently, and so does a program that has set a global mixed precision.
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
    """Return how long this process has spent on tracing and compiling, in the functions of `compile_inference`.

    A function's first call with a shape counts whole, since the backends do not say when they begin to run it.
    """
    return sum(_compile_times)


def needs_fixed_shapes() -> bool:
    """Whether `compile_inference` compiles once for each shape, and allows none to change in a loop.

    That is XLA's way. Without it, TensorFlow would keep a GPU waiting for hundreds of small operations a token.
    """
    if keras.backend.backend() == "tensorflow":
        asked = os.environ.get("KFORMER_XLA", "1" if accelerator_memory() else "0")
        return asked.lower() not in ("0", "false") and not _is_on_cpu.get()
    return keras.backend.backend() == "jax"


def compile_inference(
    function: Callable[..., Any],
    model: keras.Model,
    arguments: int = 1,
    variables: Sequence[keras.Variable] = (),
) -> Callable[..., Any]:
    """Compile a `function` of some `[batch, length]` ids, to run from NumPy to NumPy.

    The result sees later changes to the model's weights, and to the other `variables` that `function` reads.
    """
    is_fixed = needs_fixed_shapes()
    shapes_seen = set()
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        traced = tf.function(lambda *ids: function(*ids), autograph=False, jit_compile=is_fixed)

        @functools.cache
        def for_shapes(*shapes: tuple) -> Any:
            with collecting_rarely():
                return traced.get_concrete_function(
                    *(tf.TensorSpec(shape, tf.int32) for shape in shapes)
                )

        def for_own_shapes(*ids: Any) -> Any:
            return for_shapes(*(tuple(x.shape) for x in ids))(*ids)

        with _counted_as_compiling():
            compiled = for_own_shapes if is_fixed else for_shapes(*[(None, None)] * arguments)
    elif keras.backend.backend() == "jax":
        import jax

        state = [*model.weights, *variables]

        @jax.jit
        def pure(values: list[Any], *ids: Any) -> Any:
            with keras.StatelessScope(list(zip(state, values, strict=True))):
                return function(*ids)

        def compiled(*ids: Any) -> Any:
            return pure([variable.value for variable in state], *ids)
    else:
        import torch

        compiled = torch.no_grad()(function)

    def run(*ids: np.ndarray) -> Any:
        shapes = tuple(x.shape for x in ids) if is_fixed else ()
        compiles = shapes not in shapes_seen and keras.backend.backend() != "torch"
        shapes_seen.add(shapes)
        with _counted_as_compiling() if compiles else contextlib.nullcontext():
            results = compiled(*map(keras.ops.convert_to_tensor, ids))
        return keras.tree.map_structure(keras.ops.convert_to_numpy, results)

    return run


@contextlib.contextmanager
def _counted_as_compiling() -> Iterator[None]:
    began = time.monotonic()
    yield
    _compile_times.append(time.monotonic() - began)


@contextlib.contextmanager
def explaining_memory_errors() -> Iterator[None]:
    """Each backend has its own way of saying that training ran out of memory."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or any(
            sign in f"{type(error).__name__} {error}" for sign in _OUT_OF_MEMORY
        ):
            raise KformerError(
                "Out of memory; lower training.batch_tokens, and raise training.accumulate to keep an update's size."
            ) from error
        raise

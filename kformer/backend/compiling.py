"""Running a function of a model as fast as each backend can."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np

from kformer.backend.devices import accelerator_memory
from kformer.backend.startup import collecting_rarely
from kformer.messages import KformerError

_OUT_OF_MEMORY = ("ResourceExhausted", "RESOURCE_EXHAUSTED", "OutOfMemory", "Out of memory", "can't allocate memory")


def needs_fixed_shapes() -> bool:
    """Whether `compile_inference` compiles once for each shape, and allows none to change in a loop.

    That is XLA's way. Without it, TensorFlow would keep a GPU waiting for hundreds of small operations a token.
    """
    if keras.backend.backend() == "tensorflow":
        return os.environ.get("KFORMER_XLA", "1" if accelerator_memory() else "0").lower() not in ("0", "false")
    return keras.backend.backend() == "jax"


def compile_inference(function: Callable[..., Any], model: keras.Model, arguments: int = 1) -> Callable[..., Any]:
    """`function` of some `[batch, length]` ids, from NumPy to NumPy. It sees later changes to the weights."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        is_fixed = needs_fixed_shapes()
        traced = tf.function(lambda *ids: function(*ids), autograph=False, jit_compile=is_fixed)

        @functools.cache
        def for_shapes(*shapes: tuple) -> Any:
            with collecting_rarely():
                return traced.get_concrete_function(*(tf.TensorSpec(shape, tf.int32) for shape in shapes))

        def for_own_shapes(*ids: Any) -> Any:
            return for_shapes(*(tuple(x.shape) for x in ids))(*ids)

        compiled = for_own_shapes if is_fixed else for_shapes(*[(None, None)] * arguments)
    elif keras.backend.backend() == "jax":
        import jax

        @jax.jit
        def pure(weights: list[Any], *ids: Any) -> Any:
            with keras.StatelessScope(list(zip(model.weights, weights, strict=True))):
                return function(*ids)

        def compiled(*ids: Any) -> Any:
            return pure([weight.value for weight in model.weights], *ids)
    else:
        import torch

        compiled = torch.no_grad()(function)

    def run(*ids: np.ndarray) -> Any:
        results = compiled(*map(keras.ops.convert_to_tensor, ids))
        return keras.tree.map_structure(keras.ops.convert_to_numpy, results)

    return run


@contextlib.contextmanager
def explaining_memory_errors() -> Iterator[None]:
    """Each backend has its own way of saying that training ran out of memory."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or any(sign in f"{type(error).__name__} {error}" for sign in _OUT_OF_MEMORY):
            raise KformerError(
                "Out of memory; lower training.batch_tokens, and raise training.accumulate to keep an update's size."
            ) from error
        raise

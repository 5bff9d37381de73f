"""The feed-forward network's activation, by the name that `model.activation` gives it."""

from collections.abc import Callable

from keras import ops

from kformer.backend import Tensor


def exact_gelu(x: Tensor) -> Tensor:
    """Return GELU by its definition, and not by the usual approximation."""
    return ops.gelu(x, approximate=False)


def gated_gelu(x: Tensor) -> Tensor:
    """Return `GELU(xW) ⊙ xV` (Shazeer, 2020), as in flan-t5. `xW` and `xV` come side by side."""
    gate, values = ops.split(x, 2, axis=-1)
    return ops.gelu(gate, approximate=True) * values


def swiglu(x: Tensor) -> Tensor:
    """Return `Swish(xW) ⊙ xV` (Shazeer, 2020), as in Llama. `xW` and `xV` come side by side."""
    gate, values = ops.split(x, 2, axis=-1)
    return ops.silu(gate) * values


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": ops.relu,
    "swish": ops.silu,
    "gelu": exact_gelu,
    "gated_gelu": gated_gelu,
    "swiglu": swiglu,
}

"""What other families put in place of the feed-forward network's ReLU."""

from collections.abc import Callable

from keras import ops

from kformer.layers.base import Tensor


def gated_gelu(x: Tensor) -> Tensor:
    """`GELU(xW) ⊙ xV` (Shazeer, 2020), as in flan-t5. `W` and `V` lie side by side in one kernel."""
    gate, values = ops.split(x, 2, axis=-1)
    return ops.gelu(gate, approximate=True) * values


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": ops.relu,
    "swish": ops.silu,
    "gelu": lambda x: ops.gelu(x, approximate=False),
    "gated_gelu": gated_gelu,
}

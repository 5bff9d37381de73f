"""The spans of a batch of sentences, as tables of ids."""

from typing import NamedTuple

from keras import ops

from kformer.layers.base import Tensor


class Marks(NamedTuple):
    """Each is `[batch, marks]`, in the order of the source, and padded. See `kformer.text.markers.Mark`."""

    kind: Tensor  # the code of the marker's character
    start: Tensor
    end: Tensor
    cost: Tensor

    def are(self, kinds: str) -> Tensor:
        """`kinds` are neighbours among the markers, such as all the tags."""
        return (self.kind >= ord(kinds[0])) & (self.kind <= ord(kinds[-1]))


def count(x: Tensor, axis: int = -1) -> Tensor:
    return ops.sum(ops.cast(x, "int32"), axis=axis)


def places_of(x: Tensor) -> Tensor:
    """0, 1, 2 and so on, along the last axis of `x`."""
    return ops.arange(ops.shape(x)[-1], dtype="int32")


def best_place(x: Tensor, allowed: Tensor) -> Tensor:
    """The first place along the last axis with the highest `x` of those `allowed`."""
    return ops.cast(ops.argmax(ops.where(allowed, ops.cast(x, "float32"), -1e30), axis=-1), "int32")

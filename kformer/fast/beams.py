"""A search's hypotheses in two layouts.

The search has a beam for each sentence, `[batch, beam]`, in which many places are empty. The
decoder has one row for each hypothesis that is live, `[rows]`.
"""

from typing import NamedTuple

from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import take_rows, true_places


class Beams(NamedTuple):
    """Where each hypothesis is in the one layout and in the other."""

    row: Tensor  # [batch, beam]: each hypothesis's row; an empty place borrows its neighbour's
    place: Tensor  # [rows]: each row's place among `batch * beam`

    @classmethod
    def of(cls, is_live: Tensor) -> "Beams":
        """Give a row to each live one of `[batch, beam]`."""
        flat = ops.reshape(is_live, (-1,))
        row = ops.maximum(ops.cumsum(ops.cast(flat, "int32")) - 1, 0)
        place = true_places(flat)
        return cls(ops.reshape(row, (-1, is_live.shape[1])), place)

    @property
    def sentence(self) -> Tensor:
        """Each row's sentence, `[rows]`."""
        return self.place // self.row.shape[1]

    def to_rows(self, x: Tensor) -> Tensor:
        """Turn `[batch, beam]` into `[rows]`."""
        return take_rows(ops.reshape(x, (-1,)), self.place)

    def to_beams(self, x: Tensor) -> Tensor:
        """Turn `[rows, ...]` into `[batch, beam, ...]`."""
        return take_rows(x, self.row)

    def split_heads(self, x: Tensor, heads: int) -> Tensor:
        """Turn `[rows, heads * d_head]` into `[batch, heads, beam, d_head]`, in one copy."""
        by_head = ops.reshape(x, (-1, x.shape[-1] // heads))  # [rows * heads, d_head]
        head = ops.arange(heads, dtype="int32")[:, None]
        return take_rows(by_head, ops.expand_dims(self.row * heads, 1) + head)

    def join_heads(self, x: Tensor) -> Tensor:
        """Turn `[batch, heads, beam, d_head]` into `[rows, heads, d_head]`, in one copy."""
        _, heads, _, d_head = x.shape
        beam = self.row.shape[1]
        first_head = self.place + self.sentence * (beam * (heads - 1))  # [rows]
        places = ops.expand_dims(first_head, 1) + beam * ops.arange(heads, dtype="int32")
        return take_rows(ops.reshape(x, (-1, d_head)), places)

"""A search's hypotheses in two layouts: a beam for each sentence, and rows for the decoder, which skips the dead."""

from typing import NamedTuple

from keras import ops

from kformer.backend import Tensor
from kformer.backend.kernels import take_rows


class Beams(NamedTuple):
    row: Tensor  # [batch, beam]: each hypothesis's row; a dead one borrows its neighbour's
    place: Tensor  # [rows]: each row's place in `batch * beam`

    @classmethod
    def of(cls, is_live: Tensor, fixed_shapes: bool = False) -> "Beams":
        """With `fixed_shapes`, the dead keep their rows."""
        flat = ops.reshape(is_live, (-1,))
        if fixed_shapes:
            row = place = ops.arange(flat.shape[0], dtype="int32")
        else:
            row = ops.maximum(ops.cumsum(ops.cast(flat, "int32")) - 1, 0)
            place = ops.cast(ops.nonzero(flat)[0], "int32")
        return cls(ops.reshape(row, (-1, is_live.shape[1])), place)

    def to_rows(self, x: Tensor) -> Tensor:
        """`[batch, beam]` to `[rows]`."""
        return take_rows(ops.reshape(x, (-1,)), self.place)

    def to_beams(self, x: Tensor) -> Tensor:
        """`[rows, ...]` to `[batch, beam, ...]`."""
        return take_rows(x, self.row)

    def split_heads(self, x: Tensor, heads: int) -> Tensor:
        """`[rows, heads * d_head]` to `[batch, heads, beam, d_head]`, in one copy."""
        each = ops.expand_dims(self.row * heads, 1) + ops.arange(heads, dtype="int32")[:, None]
        return take_rows(ops.reshape(x, (-1, x.shape[-1] // heads)), each)

    def join_heads(self, x: Tensor) -> Tensor:
        """`[batch, heads, beam, d_head]` to `[rows, heads, d_head]`."""
        heads, beam = x.shape[1], self.row.shape[1]
        first = ops.expand_dims(self.place + self.place // beam * (beam * (heads - 1)), 1)
        return take_rows(
            ops.reshape(x, (-1, x.shape[3])), first + beam * ops.arange(heads, dtype="int32")
        )

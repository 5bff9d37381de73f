"""Self-attention over a neighbourhood (section 4), in `O(r·n·d)`: it makes no table of `[n, n]`."""

from keras import ops

from kformer.backend import Tensor
from kformer.layers.attention import KeysAndValues, MultiHeadAttention, causal_mask

_LARGEST_BLOCK = 32


class LocalAttention(MultiHeadAttention):
    """A position sees itself, and `window` positions to either side.

    Queries go in blocks, and each block is a short sentence of its own, with the keys that it can reach.
    """

    looks_ahead = True

    def attend(self, queries: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """The last query stands at the last key. `visible` says only which keys are real."""
        length, keys, window = (
            ops.shape(queries)[2],
            ops.shape(seen.keys)[2],
            self.config.window or 0,
        )
        size = 1 if queries.shape[2] == 1 else min(window, _LARGEST_BLOCK)
        behind = (
            min(window, keys) if isinstance(keys, int) else ops.minimum(window, keys)
        )  # XLA needs an int
        ahead = behind if self.looks_ahead else 0

        starts = size * ops.arange((length + size - 1) // size, dtype="int32")[:, None]
        within, reach = (
            ops.arange(size, dtype="int32"),
            ops.arange(behind + size + ahead, dtype="int32") - behind,
        )
        query_at, key_at = (
            starts + within,
            starts + reach + (keys - length),
        )  # [blocks, size] and [blocks, reach]
        distance = reach - within[:, None]
        band = (distance >= -behind) & (distance <= ahead)  # [size, reach]

        real = ops.broadcast_to(visible, (ops.shape(queries)[0], 1, 1, keys))
        inside = ops.tile((key_at >= 0) & (key_at < keys), (ops.shape(queries)[0], 1))[
            :, None, None
        ]
        real = ops.swapaxes(_blocks(ops.swapaxes(real, 2, 3), key_at), 2, 3) & inside
        near = KeysAndValues(*(_blocks(x, key_at) for x in seen))
        heads = super().attend(
            _blocks(queries, query_at), near, real & band
        )  # [batch * blocks, heads, size, d_head]

        d_head = heads.shape[-1]
        in_order = ops.reshape(
            ops.swapaxes(heads, 1, 2), (ops.shape(queries)[0], -1, self.heads, d_head)
        )
        return ops.swapaxes(in_order[:, :length], 1, 2)

    def weights_of(self, x: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Only this, which is for looking at, makes the whole table."""
        key_at = ops.arange(ops.shape(seen.keys)[2], dtype="int32")
        distance, window = key_at - key_at[-ops.shape(x)[1] :, None], self.config.window or 0
        band = (distance >= -window) & (distance <= (window if self.looks_ahead else 0))
        return super().weights_of(x, seen, ops.logical_and(visible, band))


class CausalLocalAttention(LocalAttention):
    """A position sees itself, and the `window` positions before it."""

    looks_ahead = False

    @staticmethod
    def causal_mask(queries: Tensor, keys: Tensor, start: Tensor = 0) -> Tensor:
        """The band hides later positions, so only the last row of the triangle is needed, for the cache's padding."""
        return causal_mask(1, keys, start + queries - 1)


def _blocks(x: Tensor, places: Tensor) -> Tensor:
    """`[batch, heads, length, d]` at `[blocks, size]` places, to `[batch * blocks, heads, size, d]`."""
    places = ops.minimum(ops.maximum(places, 0), ops.shape(x)[2] - 1)
    taken = ops.swapaxes(ops.take(x, places, axis=2), 1, 2)
    return ops.reshape(taken, (-1, x.shape[1], ops.shape(places)[1], x.shape[3]))

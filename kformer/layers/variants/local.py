"""Self-attention over a neighbourhood (section 4), in `O(r·n·d)`: it makes no table of `[n, n]`."""

from keras import ops

from kformer.backend import Tensor
from kformer.layers.attention import KeysAndValues, Seen, causal_mask
from kformer.layers.variants.scoring import ScoredAttention

_LARGEST_CHUNK = 32  # queries


class LocalAttention(ScoredAttention):
    """A position sees itself, and `window` positions to either side.

    The queries are cut into chunks. Each chunk is then treated as a short sentence of its own, with
    just the keys that it can reach.
    """

    looks_ahead = True

    def attend(self, queries: Tensor, seen: Seen, visible: Tensor) -> Tensor:
        """Return each head's output. `visible` says only which keys are not padding.

        The last query stands at the last key.
        """
        batch, _, length, _ = ops.shape(queries)
        keys = ops.shape(seen.keys)[2]
        window = self.config.window or 0
        size = 1 if queries.shape[2] == 1 else min(window, _LARGEST_CHUNK)
        is_static = isinstance(keys, int)  # as XLA needs it to stay
        behind = min(window, keys) if is_static else ops.minimum(window, keys)
        ahead = behind if self.looks_ahead else 0

        # Where each chunk's queries and keys stand.
        starts = size * ops.arange((length + size - 1) // size, dtype="int32")[:, None]
        query_offset = ops.arange(size, dtype="int32")
        key_offset = ops.arange(behind + size + ahead, dtype="int32") - behind  # [reach]
        query_at = starts + query_offset  # [chunks, size]
        key_at = starts + key_offset + (keys - length)  # [chunks, reach]

        distance = key_offset - query_offset[:, None]
        is_near = (distance >= -behind) & (distance <= ahead)  # [size, reach]
        is_real = _are_real(ops.broadcast_to(visible, (batch, 1, 1, keys)), key_at)
        near = seen._replace(keys=_chunks(seen.keys, key_at), values=_chunks(seen.values, key_at))
        outputs = super().attend(_chunks(queries, query_at), near, is_real & is_near)

        by_position = ops.swapaxes(outputs, 1, 2)  # [batch * chunks, size, heads, d_head]
        in_order = ops.reshape(by_position, (batch, -1, self.heads, outputs.shape[-1]))
        return ops.swapaxes(in_order[:, :length], 1, 2)

    def weights_of(self, x: Tensor, seen: KeysAndValues, visible: Tensor) -> Tensor:
        """Return where each head looks. Only this, which is for pictures, makes the whole table."""
        window = self.config.window or 0
        ahead = window if self.looks_ahead else 0
        key_at = ops.arange(ops.shape(seen.keys)[2], dtype="int32")
        query_at = key_at[-ops.shape(x)[1] :]
        distance = key_at - query_at[:, None]
        is_near = (distance >= -window) & (distance <= ahead)
        return super().weights_of(x, seen, ops.logical_and(visible, is_near))


class CausalLocalAttention(LocalAttention):
    """A position sees itself, and the `window` positions before it."""

    looks_ahead = False

    def attend_causally(
        self, x: Tensor, cache: KeysAndValues | None, start: Tensor
    ) -> tuple[Tensor, KeysAndValues]:
        """Attend without the whole causal triangle, since the window hides later positions.

        The triangle's last row is enough to hide the cache's padding.
        """
        seen = self.project(x, start)
        if cache is not None:
            seen = cache.append(seen)
        last = start + ops.shape(x)[1] - 1
        visible = causal_mask(1, ops.shape(seen.keys)[2], last)
        return self(x, seen, visible, start=start), seen


def _are_real(visible: Tensor, key_at: Tensor) -> Tensor:
    """Return which of each chunk's keys are not padding, `[batch * chunks, 1, 1, reach]`."""
    batch, _, _, keys = ops.shape(visible)
    is_inside = ops.tile((key_at >= 0) & (key_at < keys), (batch, 1))[:, None, None]
    is_visible = ops.swapaxes(_chunks(ops.swapaxes(visible, 2, 3), key_at), 2, 3)
    return is_visible & is_inside


def _chunks(x: Tensor, places: Tensor) -> Tensor:
    """Take the positions at `[chunks, size]` places, as `[batch * chunks, heads, size, d]`."""
    places = ops.minimum(ops.maximum(places, 0), ops.shape(x)[2] - 1)
    taken = ops.swapaxes(ops.take(x, places, axis=2), 1, 2)  # [batch, chunks, heads, size, d]
    return ops.reshape(taken, (-1, x.shape[1], ops.shape(places)[1], x.shape[3]))

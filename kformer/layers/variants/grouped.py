"""Grouped-query attention (Ainslie et al., 2023): several heads share their keys and values."""

from keras import ops

from kformer.backend import Tensor
from kformer.layers.attention import KeysAndValues, MultiHeadAttention, Seen


class GroupedAttention(MultiHeadAttention):
    """Projects and caches only `kv_heads` heads of keys and values.

    Each serves a group of neighbouring heads of queries. With one group, this is multi-query
    attention (Shazeer, 2019).
    """

    @property
    def key_heads(self) -> int:
        """The number of groups."""
        return self.config.kv_heads or self.config.heads

    def recall(self, kept: KeysAndValues, queries: Tensor, start: Tensor) -> Seen:
        """Give each head of queries its group's keys and values."""
        group_size = self.heads // self.key_heads
        keys = ops.repeat(kept.keys, group_size, axis=1)  # [batch, heads, source, d_k]
        values = ops.repeat(kept.values, group_size, axis=1)
        return super().recall(KeysAndValues(keys, values), queries, start)

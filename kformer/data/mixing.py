"""Taking a run's batches from two streams, each with a fixed share."""

import math

from kformer.data.batching import Batch, BatchStream


class MixedStream:
    """The batches of `main`, with those of `added` spread evenly among them in a given `share`.

    All batches of one update come from one stream. As in a `BatchStream`, a batch depends only on
    its index.
    """

    def __init__(self, main: "Stream", added: "Stream", share: float, accumulate: int) -> None:
        self._main = main
        self._added = added
        self._share = share
        self._accumulate = accumulate

    def __getitem__(self, index: int) -> Batch:
        stream, own_index = self._locate(index)
        return stream[own_index]

    @property
    def fixed_shapes(self) -> set[tuple[int, int] | None]:
        """Every value that `fixed_shape` can have."""
        return self._main.fixed_shapes | self._added.fixed_shapes

    def fixed_shape(self, index: int) -> tuple[int, int] | None:
        """Return the rows and the width that a batch is padded to, if the layout fixes them."""
        stream, own_index = self._locate(index)
        return stream.fixed_shape(own_index)

    def target_tokens(self, index: int) -> int:
        """Return the number of real target tokens in a batch."""
        stream, own_index = self._locate(index)
        return stream.target_tokens(own_index)

    def _locate(self, index: int) -> tuple["Stream", int]:
        """Return the stream that a batch comes from, and its index there."""
        update, place = divmod(index, self._accumulate)
        added_before = math.floor(update * self._share)
        is_added = math.floor((update + 1) * self._share) > added_before
        if is_added:
            return self._added, added_before * self._accumulate + place
        return self._main, (update - added_before) * self._accumulate + place


Stream = BatchStream | MixedStream
"""An endless run of batches."""

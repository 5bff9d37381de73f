"""Batches of pairs of similar length, sized in tokens (section 5.1)."""

import math
from typing import NamedTuple

import numpy as np

from kformer.config import PAD, START
from kformer.data.prepare import EncodedPairs
from kformer.text.tokenizer import Tokenizer, pad

Batch = tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]
"""`({"source", "target"}, labels, weights)`. Each is `[batch, source]` or `[batch, target]`."""

_NARROWEST = 8  # tokens in a row of the first bucket


class SubwordDropout:
    """Undoes byte-pair merges at random, in the manner of BPE-dropout (Provilkov et al., 2020).

    SentencePiece's own sampler needs the text, and its random state cannot be saved for a resumed
    run. This one works on ids, and draws from the generator that it is given.
    """

    def __init__(self, tokenizer: Tokenizer, rate: float) -> None:
        self.rate = rate
        ids = {token: token_id for token_id, token in enumerate(tokenizer.pieces)}
        # The two tokens that each was merged from, or zeros for one that is no merge.
        self._halves = np.zeros((len(ids), 2), np.int32)  # [vocab, 2]
        for token, token_id in ids.items():
            for cut in range(1, len(token)):
                if token[:cut] in ids and token[cut:] in ids:
                    self._halves[token_id] = ids[token[:cut]], ids[token[cut:]]

    def split(self, ids: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Split each merged token in two with probability `rate`, and so on for the halves."""
        ids = ids.astype(np.int32)
        is_undecided = np.ones(len(ids), bool)
        while True:
            is_merge = self._halves[ids, 0] > 0
            is_drawn = generator.random(len(ids)) < self.rate
            splits = is_undecided & is_merge & is_drawn
            if not splits.any():
                return ids
            halves = self._halves[ids[splits]].ravel()
            places = 1 + splits  # a token that splits takes two
            ids = np.repeat(ids, places)
            is_undecided = np.repeat(splits, places)
            ids[is_undecided] = halves


class Layout(NamedTuple):
    """What the devices need of a batch's shape.

    It adds padding and rows of no weight, and changes no result.
    """

    fixed_shapes: bool = False  # one shape for each bucket, as XLA compiles once for each shape
    devices: int = 1  # the rows must divide among them
    widest: int | None = None  # what the model has positions for
    fewer_shapes: bool = False  # two buckets share each shape, which pads a batch by up to a third


class _Epoch(NamedTuple):
    """The random choices of one epoch."""

    pair_order: np.ndarray  # the pairs from longest to shortest, with ties shuffled
    batch_order: np.ndarray  # the order in which the batches, cut from that, are taken


def bucket_width(length: int) -> int:
    """Return the first of 8, 12, 16, 24, 32, 48... that holds `length`."""
    if length <= _NARROWEST:
        return _NARROWEST
    power = _next_power_of_two(int(length))
    three_quarters = power * 3 // 4
    return three_quarters if length <= three_quarters else power


def _next_power_of_two(number: int) -> int:
    """Return the least power of two that is at least `number`."""
    return 1 << (number - 1).bit_length()


class BatchStream:
    """An endless run of batches, shuffled anew for each epoch.

    A batch depends only on its index and the seed, so one number is a run's whole position in its
    data. `accumulate` batches in a row make one update.
    """

    def __init__(
        self,
        pairs: EncodedPairs,
        batch_tokens: int,
        seed: int,
        layout: Layout,
        accumulate: int = 1,
        subword_dropout: SubwordDropout | None = None,
    ) -> None:
        self._pairs = pairs
        self._batch_tokens = batch_tokens
        self._seed = seed
        self._layout = layout
        self._accumulate = accumulate
        self._subword_dropout = subword_dropout

        lengths = pairs.lengths.max(axis=1) + 1  # of each pair's longer side, with END
        if subword_dropout:  # which needs room for the tokens that it splits
            growth = 1 + 2 * subword_dropout.rate
            lengths = np.ceil(lengths * growth).astype(np.int32)
        self._lengths = lengths
        self._bounds = self._batch_bounds()
        self._epochs: dict[int, _Epoch] = {}
        self.batches_per_epoch = len(self._bounds) - 1

    def __getitem__(self, index: int) -> Batch:
        """Return a batch, with the decoder's input shifted right of its labels.

        A real token's weight is one over the real target tokens of the whole update. Summing the
        weighted losses of all replicas and accumulated batches then gives the mean over tokens.
        """
        first = index - index % self._accumulate
        update = [self._sequences(other) for other in range(first, first + self._accumulate)]
        update_tokens = sum(len(target) + 1 for _, targets in update for target in targets)
        sources, targets = update[index - first]

        shape = self.fixed_shape(index)
        source = self._padded(sources, shape)  # [batch, source]
        labels = self._padded(targets, shape)  # [batch, target]
        is_real = labels != PAD
        target = np.where(is_real, np.roll(labels, 1, axis=1), PAD)
        # Filler rows stay all padding, so that no metric counts them.
        target[: len(targets), 0] = START
        weights = (is_real / update_tokens).astype(np.float32)
        return {"source": source, "target": target}, labels, weights

    @property
    def fixed_shapes(self) -> set[tuple[int, int] | None]:
        """Every value that `fixed_shape` can have."""
        longest_in_batch = self._longest_first()[self._bounds[:-1]]
        return {self._shape(length) for length in set(longest_in_batch.tolist())}

    def fixed_shape(self, index: int) -> tuple[int, int] | None:
        """Return the rows and the width that a batch is padded to, if the layout fixes them."""
        longest_pair = self._members(index)[0]
        return self._shape(int(self._lengths[longest_pair]))

    def target_tokens(self, index: int) -> int:
        """Return the number of real target tokens in a batch, before any subword sampling."""
        target_lengths = self._pairs.lengths[self._members(index), 1] + 1  # with END
        return int(target_lengths.sum())

    def _padded(self, sequences: list[np.ndarray], shape: tuple[int, int] | None) -> np.ndarray:
        """Return the sequences with END as a matrix, whose rows divide among the devices."""
        if shape:
            rows, width = shape
        else:
            rows = len(sequences)
            width = max(map(len, sequences)) + 1
        devices = self._layout.devices
        return pad(sequences, math.ceil(rows / devices) * devices, width)

    def _shape(self, length: int) -> tuple[int, int] | None:
        """Return the fixed rows and width of a batch whose longest pair has this length."""
        if not self._layout.fixed_shapes:
            return None
        width = self._width(length)
        if not self._layout.fewer_shapes:
            return self._rows(width), width
        # Widths 24 and 32, say, share a shape: as many rows as 24 has, each 32 wide.
        power = _next_power_of_two(width)
        narrower = self._width(power * 3 // 4)
        return self._rows(narrower), self._width(power)

    def _width(self, length: int) -> int:
        """Return the width of the bucket for a length, within the model's positions."""
        width = bucket_width(length)
        return min(width, self._layout.widest) if self._layout.widest else width

    def _rows(self, width: int) -> int:
        """Return how many pairs of this width a batch holds."""
        return max(1, self._batch_tokens // width)

    def _longest_first(self) -> np.ndarray:
        return np.sort(self._lengths)[::-1]

    def _batch_bounds(self) -> list[int]:
        """Return where each batch begins among the pairs sorted by length, and where the last ends.

        Shorter pairs fill up a bucket's last batch, so only the very last is ragged.
        """
        lengths = self._longest_first()
        bounds = [0]
        while bounds[-1] < len(lengths):
            start = bounds[-1]
            width = self._width(lengths[start])
            bounds.append(start + self._rows(width))
        return bounds

    def _epoch(self, number: int) -> _Epoch:
        """Return an epoch's order of pairs and of batches, which is drawn on first use."""
        epoch = self._epochs.get(number)
        if epoch is not None:
            return epoch
        generator = np.random.default_rng([self._seed, number])
        tie_breakers = generator.random(len(self._pairs))
        target_lengths = self._pairs.lengths[:, 1]
        pair_order = np.lexsort((tie_breakers, -target_lengths, -self._lengths))  # last key first
        epoch = _Epoch(pair_order, generator.permutation(self.batches_per_epoch))
        # Batches are made a little ahead of their use, so the epoch before may still be asked for.
        adjacent = {other: kept for other, kept in self._epochs.items() if abs(other - number) == 1}
        self._epochs = adjacent | {number: epoch}
        return epoch

    def _members(self, index: int) -> np.ndarray:
        """Return the indices of a batch's pairs, the longest first."""
        number, place = divmod(index, self.batches_per_epoch)
        epoch = self._epoch(number)
        batch = epoch.batch_order[place]
        return epoch.pair_order[self._bounds[batch] : self._bounds[batch + 1]]

    def _sequences(self, index: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the ids of a batch's sources and of its targets, after any subword dropout."""
        members = self._members(index)
        sequences = [ids for member in members for ids in self._pairs[member]]  # sides alternate
        if self._subword_dropout:
            width = self._width(self._lengths[members[0]])
            generator = np.random.default_rng([self._seed, index, 1])
            for place, ids in enumerate(sequences):
                split = self._subword_dropout.split(ids, generator)
                if len(split) < width:  # it still fits, with END
                    sequences[place] = split
        return sequences[::2], sequences[1::2]

"""Batches of pairs of similar length, sized in tokens (section 5.1)."""

import math
from typing import NamedTuple

import numpy as np

from kformer.config import PAD, START
from kformer.data.prepare import EncodedPairs
from kformer.text.tokenizer import Tokenizer, pad

Batch = tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]
"""`({"source", "target"}, labels, weights)`, each `[batch, length]`."""


class SubwordDropout:
    """Undoes byte-pair merges at random, in the manner of BPE-dropout (Provilkov et al., 2020).

    SentencePiece's own sampler needs the text, and its random state cannot be saved for a resumed run.
    This one works on ids, and draws from the generator that it is given.
    """

    def __init__(self, tokenizer: Tokenizer, rate: float) -> None:
        self.rate = rate
        ids = {token: i for i, token in enumerate(tokenizer.pieces)}
        self._halves = np.zeros((len(ids), 2), np.int32)  # zeros for a token that is no merge
        for token, i in ids.items():
            for cut in range(1, len(token)):
                if token[:cut] in ids and token[cut:] in ids:
                    self._halves[i] = ids[token[:cut]], ids[token[cut:]]

    def split(self, ids: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Split each merged token in two with probability `rate`, and so on for the halves."""
        ids = ids.astype(np.int32)
        undecided = np.ones(len(ids), bool)
        while (
            chosen := undecided
            & (self._halves[ids, 0] > 0)
            & (generator.random(len(ids)) < self.rate)
        ).any():
            halves = self._halves[ids[chosen]].ravel()
            ids, undecided = np.repeat(ids, 1 + chosen), np.repeat(chosen, 1 + chosen)
            ids[undecided] = halves
        return ids


class Layout(NamedTuple):
    """What the devices need of a batch's shape. It adds padding and rows of no weight, and changes no result."""

    fixed_shapes: bool = (
        False  # XLA compiles once for each shape, so all of a bucket's batches get the same
    )
    devices: int = 1  # the rows must divide among them
    widest: int | None = None  # what the model has positions for
    fewer_shapes: bool = False  # two buckets share each shape, which pads a batch by up to a third


def bucket_width(length: int) -> int:
    """The first of 8, 12, 16, 24, 32, 48... that holds `length`."""
    power = max(8, 1 << (int(length) - 1).bit_length())
    return power * 3 // 4 if power > 8 and length <= power * 3 // 4 else power


class BatchStream:
    """An endless run of batches, shuffled anew for each epoch.

    Batch `n` depends only on `n` and the seed, so one number is a run's whole position in its data.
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
        self._pairs, self._batch_tokens, self._seed = pairs, batch_tokens, seed
        self._layout, self._accumulate, self._subword_dropout = layout, accumulate, subword_dropout
        self._longer_side = pairs.lengths.max(axis=1) + 1  # with END
        if subword_dropout:
            self._longer_side = np.ceil(self._longer_side * (1 + 2 * subword_dropout.rate)).astype(
                np.int32
            )
        self._bounds = self._cut(np.sort(self._longer_side)[::-1])
        self._epochs: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.batches_per_epoch = len(self._bounds) - 1

    def __getitem__(self, n: int) -> Batch:
        """The weights are one over the real target tokens of the whole update, whatever shares it.

        Summing the weighted losses of all replicas and accumulated batches then gives the mean over tokens.
        """
        first = n - n % self._accumulate
        update = [self._sequences(m) for m in range(first, first + self._accumulate)]
        tokens = sum(len(target) + 1 for _, targets in update for target in targets)
        sources, targets = update[n - first]

        rows, width = self.fixed_shape(n) or (len(sources), 0)
        rows = math.ceil(rows / self._layout.devices) * self._layout.devices
        source, labels = (
            pad(side, rows, width or max(map(len, side)) + 1) for side in (sources, targets)
        )
        real = labels != PAD
        target = np.where(real, np.roll(labels, 1, axis=1), PAD)
        target[: len(targets), 0] = (
            START  # filler rows stay all padding, so that no metric counts them
        )
        return {"source": source, "target": target}, labels, (real / tokens).astype(np.float32)

    @property
    def fixed_shapes(self) -> set[tuple[int, int] | None]:
        """Every value that `fixed_shape` can have."""
        return {
            self._shape(length)
            for length in set(np.sort(self._longer_side)[::-1][self._bounds[:-1]].tolist())
        }

    def fixed_shape(self, n: int) -> tuple[int, int] | None:
        """The rows and width that batch `n` is padded to, if the layout fixes them."""
        return self._shape(int(self._longer_side[self._members(n)[0]]))

    def target_tokens(self, n: int) -> int:
        """The real target tokens of batch `n`, before any subword sampling."""
        return int((self._pairs.lengths[self._members(n), 1] + 1).sum())

    def _shape(self, length: int) -> tuple[int, int] | None:
        narrow = wide = self._width(length)
        if (
            self._layout.fewer_shapes
        ):  # widths 24 and 32, say, share a shape: as many rows as 24 has, each 32 wide
            power = 1 << (wide - 1).bit_length()
            narrow, wide = self._width(power * 3 // 4), self._width(power)
        return (self._rows(narrow), wide) if self._layout.fixed_shapes else None

    def _width(self, length: int) -> int:
        return (
            min(bucket_width(length), self._layout.widest)
            if self._layout.widest
            else bucket_width(length)
        )

    def _rows(self, width: int) -> int:
        return max(1, self._batch_tokens // width)

    def _cut(self, longest_first: np.ndarray) -> list[int]:
        """Where batches begin. Shorter pairs fill up a bucket's last batch, so only the very last is ragged."""
        bounds = [0]
        while bounds[-1] < len(longest_first):
            bounds.append(bounds[-1] + self._rows(self._width(longest_first[bounds[-1]])))
        return bounds

    def _members(self, n: int) -> np.ndarray:
        number, place = divmod(n, self.batches_per_epoch)
        plan = self._epochs.get(number)
        if plan is None:
            generator = np.random.default_rng([self._seed, number])
            pair_order = np.lexsort(
                (generator.random(len(self._pairs)), -self._pairs.lengths[:, 1], -self._longer_side)
            )
            plan = pair_order, generator.permutation(self.batches_per_epoch)
            # Batches are made a little ahead of their use, so the epoch before may still be asked for.
            self._epochs = {k: v for k, v in self._epochs.items() if abs(k - number) == 1} | {
                number: plan
            }
        pair_order, batch_order = plan
        return pair_order[self._bounds[batch_order[place]] : self._bounds[batch_order[place] + 1]]

    def _sequences(self, n: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The sources and targets of batch `n`."""
        members = self._members(n)
        width = self._width(self._longer_side[members[0]])
        sequences = [ids for member in members for ids in self._pairs[member]]
        if self._subword_dropout:
            generator = np.random.default_rng([self._seed, n, 1])
            split = [self._subword_dropout.split(ids, generator) for ids in sequences]
            sequences = [
                new if len(new) < width else old for new, old in zip(split, sequences, strict=True)
            ]
        return sequences[::2], sequences[1::2]

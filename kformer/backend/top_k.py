"""Choosing tokens with few passes over `[rows, vocab]`.

The vocabulary is cut into blocks, whose maxima are far cheaper than `ops.top_k`. The `k` highest logits must lie in
the `k` blocks with the highest maxima, so offsets and bans are added only to the maxima and to those blocks.
"""

import math
from typing import NamedTuple

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.kernels import take_each, take_rows

IMPOSSIBLE = -1e9
"""Stands for the logarithm of zero, and stays finite in sums."""


def as_bans(allowed: np.ndarray) -> Tensor:
    """What to add to logits so that only the `allowed` ones count."""
    return ops.convert_to_tensor(np.where(allowed, np.float32(0), np.float32(IMPOSSIBLE)))


class BanTable:
    """The tokens that are `allowed` in each case, `[cases, vocab]`."""

    def __init__(self, allowed: np.ndarray) -> None:
        vocab = allowed.shape[1]
        allowed = np.pad(allowed, [(0, 0), (0, whole_blocks(vocab) - vocab)])
        allowed = allowed.reshape(len(allowed), -1, _block_size(vocab))  # [cases, blocks, size]
        some, every = allowed.max(axis=2), allowed.min(axis=2)
        is_mixed = (some & ~every).max(axis=0) | (
            np.arange(some.shape[1]) == 0
        )  # a few blocks, and never none
        self._count, self._mixed = (
            len(is_mixed),
            ops.convert_to_tensor(np.flatnonzero(is_mixed), "int32"),
        )
        order = np.where(is_mixed, self._count + is_mixed.cumsum() - 1, np.arange(self._count))
        self._order = ops.convert_to_tensor(order, "int32")
        self._whole, self._within_mixed = as_bans(some), as_bans(allowed[:, is_mixed])
        self._within = as_bans(np.concatenate(allowed))

    def maxima(self, blocks: Tensor, case: Tensor) -> Tensor:
        whole = ops.max(blocks, axis=2) + take_rows(self._whole, case)
        mixed = ops.max(
            take_rows(blocks, self._mixed, axis=1) + take_rows(self._within_mixed, case), axis=2
        )
        return take_rows(ops.concatenate([whole, mixed], axis=1), self._order, axis=1)

    def within(self, block: Tensor, case: Tensor) -> Tensor:
        return take_rows(self._within, case * self._count + block)

    def whole_rows(self, case: Tensor) -> Tensor:
        return take_rows(ops.reshape(self._within, (-1, self._count * self._within.shape[1])), case)


class Bans(NamedTuple):
    """What each hypothesis may not continue with."""

    table: BanTable
    case: Tensor  # [batch, beam]

    def added_to(self, logits: Tensor, beams: Beams) -> Tensor:
        """The plain way, which `best_tokens` avoids."""
        return logits + self.table.whole_rows(beams.to_rows(self.case))[:, : logits.shape[1]]


def best_tokens(
    logits: Tensor, beams: Beams, k: int, offsets: Tensor, bans: Bans | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Each sentence's `k` highest of `logits + offsets`, with an offset for each of `[batch, beam]`.

    Gives their values, their places in the beam and their tokens, each as `[batch, k]`, highest first.
    """
    blocks = _in_blocks(logits)
    _, count, size = blocks.shape
    maxima = (
        bans.table.maxima(blocks, beams.to_rows(bans.case)) if bans else ops.max(blocks, axis=2)
    )
    _, chosen = _top(beams.to_beams(maxima) + ops.expand_dims(offsets, 2), k)
    parent, block = chosen // count, chosen % count
    candidates = take_rows(
        ops.reshape(blocks, (-1, size)), take_each(beams.row, parent) * count + block
    )
    candidates += ops.expand_dims(take_each(offsets, parent), 2)  # [batch, k, size]
    values, places = _top(
        candidates + bans.table.within(block, take_each(bans.case, parent)) if bans else candidates,
        k,
    )
    which = places // size
    return values, take_each(parent, which), take_each(block, which) * size + places % size


def highest(logits: Tensor) -> Tensor:
    """Return each row's highest logit. A compiled search computes the blocks' maxima once, for all that use them."""
    return ops.max(ops.max(_in_blocks(logits), axis=2), axis=1)


def log_sum_exp(logits: Tensor) -> Tensor:
    """Return `log Σ exp` over the vocabulary."""
    top = highest(logits)
    return top + ops.log(ops.sum(ops.exp(logits - ops.expand_dims(top, 1)), axis=1))


def whole_blocks(vocab: int) -> int:
    """The width to which logits are padded."""
    return vocab + -vocab % _block_size(vocab)


def _block_size(vocab: int) -> int:
    """Near the square root, and a divisor if there is a good one, since padding copies all the logits."""
    size = max(n for n in range(1, math.isqrt(vocab) + 1) if vocab % n == 0)
    return size if 4 * size >= math.isqrt(vocab) else math.isqrt(vocab)


def _in_blocks(logits: Tensor) -> Tensor:
    vocab = logits.shape[1]
    if padding := whole_blocks(vocab) - vocab:
        logits = ops.pad(logits, [(0, 0), (0, padding)], constant_values=-math.inf)
    return ops.reshape(logits, (-1, (vocab + padding) // _block_size(vocab), _block_size(vocab)))


def _top(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    values, places = ops.top_k(ops.reshape(x, (-1, x.shape[1] * x.shape[2])), k)
    return values, ops.cast(places, "int32")

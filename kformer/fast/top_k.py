"""Choosing tokens with few passes over the logits, `[rows, vocab]`.

The vocabulary is cut into blocks, whose maxima cost far less than `ops.top_k`. The `k` highest
logits must lie in the `k` blocks with the highest maxima. So the hypotheses' scores and the bans
are added only to the maxima, and to those few blocks.
"""

import math

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import take_each, take_rows
from kformer.config import IMPOSSIBLE
from kformer.decoding.rules import as_bans
from kformer.fast.beams import Beams


class BanTable:
    """The tokens that are `allowed` in each case, `[cases, vocab]`, arranged by blocks.

    Most blocks are allowed or banned as a whole. A few are mixed, and only those are looked into.
    """

    def __init__(self, allowed: np.ndarray) -> None:
        cases, vocab = allowed.shape
        allowed = np.pad(allowed, [(0, 0), (0, whole_blocks(vocab) - vocab)])
        allowed = allowed.reshape(cases, -1, _block_size(vocab))  # [cases, blocks, size]
        self._blocks = allowed.shape[1]

        has_some = allowed.max(axis=2)  # [cases, blocks]
        is_mixed = (has_some & ~allowed.min(axis=2)).max(axis=0)  # [blocks]
        is_mixed[0] = True  # so that there is at least one
        self._mixed = ops.convert_to_tensor(np.flatnonzero(is_mixed), "int32")
        self._of_whole_blocks = as_bans(has_some)
        self._within_mixed = as_bans(allowed[:, is_mixed])
        self._allowed = ops.convert_to_tensor(np.concatenate(allowed))  # [cases * blocks, size]

        # Where each block's maximum is, once those of the mixed blocks stand after all the others.
        order = np.where(is_mixed, self._blocks + is_mixed.cumsum() - 1, np.arange(self._blocks))
        self._order = ops.convert_to_tensor(order, "int32")

    def maxima(self, blocks: Tensor, case: Tensor) -> Tensor:
        """Return the highest allowed logit in each block of `[rows, blocks, size]`."""
        whole = ops.max(blocks, axis=2) + take_rows(self._of_whole_blocks, case)
        mixed = take_rows(blocks, self._mixed, axis=1) + take_rows(self._within_mixed, case)
        both = ops.concatenate([whole, ops.max(mixed, axis=2)], axis=1)
        return take_rows(both, self._order, axis=1)

    def allows(self, block: Tensor, case: Tensor) -> Tensor:
        """Return whether each token of these blocks is allowed."""
        return take_rows(self._allowed, case * self._blocks + block)


def best_tokens(
    logits: Tensor, beams: Beams, offsets: Tensor, bans: BanTable, case: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each sentence's `beam` highest of the allowed `logits + offsets`.

    `offsets` and `case` are `[batch, beam]`. So are the results, highest first: the values, the
    places in the beam that they belong to, and the tokens.
    """
    beam = offsets.shape[1]
    blocks = _in_blocks(logits)
    _, count, size = blocks.shape

    maxima = beams.to_beams(bans.maxima(blocks, beams.to_rows(case)))  # [batch, beam, blocks]
    _, chosen = _top(maxima + ops.expand_dims(offsets, 2), beam)
    parent = chosen // count
    block = chosen % count

    all_blocks = ops.reshape(blocks, (-1, size))
    candidates = take_rows(all_blocks, take_each(beams.row, parent) * count + block)
    candidates += ops.expand_dims(take_each(offsets, parent), 2)  # [batch, beam, size]
    candidates = ops.where(bans.allows(block, take_each(case, parent)), candidates, IMPOSSIBLE)
    values, places = _top(candidates, beam)
    which = places // size
    return values, take_each(parent, which), take_each(block, which) * size + places % size


def highest(logits: Tensor) -> Tensor:
    """Return each row's highest logit. In a graph, the blocks' maxima are computed only once."""
    return ops.max(ops.max(_in_blocks(logits), axis=2), axis=1)


def log_sum_exp(logits: Tensor) -> Tensor:
    """Return each row's `log Σ exp`, which turns its logits into log-probabilities."""
    top = highest(logits)
    return top + ops.log(ops.sum(ops.exp(logits - ops.expand_dims(top, 1)), axis=1))


def whole_blocks(vocab: int) -> int:
    """Return the size of a vocabulary once it is padded to whole blocks."""
    return vocab + -vocab % _block_size(vocab)


def _block_size(vocab: int) -> int:
    """Return a size near the square root: a divisor if one is near, as padding is slow."""
    root = math.isqrt(vocab)
    divisor = max(n for n in range(1, root + 1) if vocab % n == 0)
    return divisor if 4 * divisor >= root else root


def _in_blocks(logits: Tensor) -> Tensor:
    vocab = logits.shape[1]
    size = _block_size(vocab)
    padding = whole_blocks(vocab) - vocab
    if padding:
        logits = ops.pad(logits, [(0, 0), (0, padding)], constant_values=-math.inf)
    return ops.reshape(logits, (-1, (vocab + padding) // size, size))


def _top(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the `k` highest over the last two axes, and their places."""
    values, places = ops.top_k(ops.reshape(x, (-1, x.shape[1] * x.shape[2])), k)
    return values, ops.cast(places, "int32")

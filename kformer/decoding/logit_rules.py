"""What may come next in a translation. Each rule makes some continuations impossible, and the search does the rest."""

import numpy as np
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.config import END, PAD, START, Sampling
from kformer.decoding.beam_search import IMPOSSIBLE, Live, Rule
from kformer.decoding.utf8 import WholeCharacters
from kformer.layers.base import Tensor
from kformer.text.tokenizer import Tokenizer

DRAWS = 2**20
"""A draw is a whole number below this."""


def proper_text(tokenizer: Tokenizer) -> Rule:
    """A translation is not empty, is valid UTF-8, holds no unknown token or control character, and ends at its limit.

    One row of a table says what is allowed in each case, so that all this takes a single pass over the vocabulary.
    """
    anywhere, at_start, after_space, at_limit = range(4)
    allowed = np.ones((4, len(tokenizer)), bool)
    allowed[:, tokenizer.unprintable_ids] = False
    allowed[[at_start, after_space], END] = False
    allowed[after_space, tokenizer.space_id] = False
    allowed[at_limit] = np.arange(len(tokenizer)) == END
    characters = WholeCharacters(allowed, tokenizer.byte_ids) if tokenizer.byte_ids else None
    bans = ops.convert_to_tensor(np.where(characters.allowed if characters else allowed, 0, IMPOSSIBLE), "float32")

    def rule(log_probs: Tensor, live: Live, time: Tensor) -> Tensor:
        case = ops.where(ops.equal(live.last, tokenizer.space_id), after_space, anywhere)
        case = ops.where(ops.equal(live.last, START), at_start, case)
        case = ops.where((time >= live.limit)[:, None], at_limit, case)
        return log_probs + take_rows(bans, characters.case(case, live, time) if characters else case)

    return rule


def no_repeats(n: int) -> Rule:
    """No `n` pieces in a row come twice."""

    def rule(log_probs: Tensor, live: Live, time: Tensor) -> Tensor:
        steps, vocab = ops.shape(live.ids)[2], log_probs.shape[2]
        ids = ops.reshape(live.ids, (-1, steps))  # [batch * beam, target]
        place = ops.arange(steps, dtype="int32")
        follows_the_same = place >= n - 1
        for back in range(1, n):
            earlier, latest = (ops.take(ids, ops.maximum(at - back, 0), axis=1) for at in (place, time))
            follows_the_same = follows_the_same & ops.equal(earlier, latest[:, None])
        banned = ops.where(follows_the_same, ids, PAD)  # which is never allowed anyway
        places = ops.reshape(banned + vocab * ops.arange(ops.shape(ids)[0], dtype="int32")[:, None], (-1, 1))
        flat = ops.scatter_update(
            ops.reshape(log_probs, (-1,)), places, ops.full_like(places[:, 0], IMPOSSIBLE, "float32")
        )
        return ops.reshape(flat, (-1, *log_probs.shape[1:]))

    return rule


def sampled(sampling: Sampling, draws: Tensor) -> Rule:
    """Allow each hypothesis a single piece, picked among the likeliest by the sentence's `draws`, `[batch, target]`.

    Each sentence has its own draws, so that its sample depends neither on its batch nor on the backend.
    """

    def rule(log_probs: Tensor, live: Live, time: Tensor) -> Tensor:
        vocab = log_probs.shape[2]
        values, pieces = ops.top_k(log_probs, min(sampling.top_k, vocab))  # [batch, beam, top_k]
        totals = ops.cumsum(ops.exp((values - values[:, :, :1]) / sampling.temperature), axis=2)
        share = ops.cast(take_rows(ops.take(draws, time, axis=1), live.row), "float32") / DRAWS
        rank = ops.sum(ops.cast(totals <= share[:, None, None] * totals[:, :, -1:], "int32"), axis=2, keepdims=True)
        piece = ops.cast(ops.take_along_axis(pieces, rank, axis=2), "int32")
        return ops.where(ops.equal(ops.arange(vocab, dtype="int32"), piece), log_probs, IMPOSSIBLE)

    return rule

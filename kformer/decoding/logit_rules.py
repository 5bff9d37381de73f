"""What may come next in a translation. Each rule makes some continuations impossible, and the search does the rest."""

import numpy as np
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.config import END, PAD, START, Sampling
from kformer.decoding.beam_search import IMPOSSIBLE, Live, Rule, continued
from kformer.decoding.top_k import BlockBans, as_bans, top_k
from kformer.decoding.utf8 import ROOMS, WholeCharacters
from kformer.layers.base import Tensor
from kformer.text.tokenizer import Tokenizer

DRAWS = 2**20
"""A draw is a whole number below this."""


class ProperText:
    """A translation is not empty, is valid UTF-8, holds no unknown token or control character, and ends at its limit.

    One row of a table says what is allowed in each case. Where no other rule is wanted, `choose` gives what this rule
    and the search's own choice would, without adding that row to all of the model's `width` logits.
    """

    def __init__(self, tokenizer: Tokenizer, width: int) -> None:
        anywhere, at_start, after_space = range(3)
        allowed = np.ones((3, ROOMS, len(tokenizer)), bool)  # by the last token, and by the room before the limit
        allowed[..., tokenizer.unprintable_ids] = False
        allowed[[at_start, after_space], :, END] = False
        allowed[after_space, :, tokenizer.space_id] = False
        allowed[:, 0] = np.arange(len(tokenizer)) == END
        first_case = np.full(len(tokenizer), anywhere * ROOMS, np.int32)
        first_case[[tokenizer.space_id, START]] = after_space * ROOMS, at_start * ROOMS

        self._characters = WholeCharacters(allowed, tokenizer.byte_ids) if tokenizer.byte_ids else None
        table = self._characters.allowed if self._characters else np.concatenate(allowed)
        self._first_case, self._bans = ops.convert_to_tensor(first_case), as_bans(table)
        self._block_bans = BlockBans(table, width)

    def __call__(self, logits: Tensor, live: Live, time: Tensor) -> Tensor:
        return logits + take_rows(self._bans, self._case(live, time))

    def choose(self, live: Live, logits: Tensor, time: Tensor) -> Live:
        log_prob, parent, last = top_k(logits, logits.shape[1], live.log_prob, self._block_bans, self._case(live, time))
        return continued(live, parent, last, log_prob, time)

    def _case(self, live: Live, time: Tensor) -> Tensor:
        case = take_rows(self._first_case, live.last) + ops.minimum(ops.maximum(live.limit - time, 0), ROOMS - 1)
        return self._characters.case(case, live, time) if self._characters else case


def no_repeats(n: int) -> Rule:
    """No `n` pieces in a row come twice."""

    def rule(logits: Tensor, live: Live, time: Tensor) -> Tensor:
        steps, vocab = ops.shape(live.ids)[2], logits.shape[2]
        ids = ops.reshape(live.ids, (-1, steps))  # [batch * beam, target]
        place = ops.arange(steps, dtype="int32")
        follows_the_same = place >= n - 1
        for back in range(1, n):
            earlier, latest = (ops.take(ids, ops.maximum(at - back, 0), axis=1) for at in (place, time))
            follows_the_same = follows_the_same & ops.equal(earlier, latest[:, None])
        banned = ops.where(follows_the_same, ids, PAD)  # which is never allowed anyway
        places = ops.reshape(banned + vocab * ops.arange(ops.shape(ids)[0], dtype="int32")[:, None], (-1, 1))
        flat = ops.scatter_update(
            ops.reshape(logits, (-1,)), places, ops.full_like(places[:, 0], IMPOSSIBLE, "float32")
        )
        return ops.reshape(flat, (-1, *logits.shape[1:]))

    return rule


def sampled(sampling: Sampling, draws: Tensor) -> Rule:
    """Allow each hypothesis a single piece, picked among the likeliest by the sentence's `draws`, `[batch, target]`.

    Each sentence has its own draws, so that its sample depends neither on its batch nor on the backend.
    """

    def rule(logits: Tensor, live: Live, time: Tensor) -> Tensor:
        vocab = logits.shape[2]
        values, pieces = ops.top_k(logits, min(sampling.top_k, vocab))  # [batch, beam, top_k]
        totals = ops.cumsum(ops.exp((values - values[:, :, :1]) / sampling.temperature), axis=2)
        share = ops.cast(take_rows(ops.take(draws, time, axis=1), live.row), "float32") / DRAWS
        rank = ops.sum(ops.cast(totals <= share[:, None, None] * totals[:, :, -1:], "int32"), axis=2, keepdims=True)
        piece = ops.cast(ops.take_along_axis(pieces, rank, axis=2), "int32")
        return ops.where(ops.equal(ops.arange(vocab, dtype="int32"), piece), logits, IMPOSSIBLE)

    return rule

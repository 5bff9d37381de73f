"""What may come next in a translation.

A rule makes some continuations impossible, and the search does the rest. It takes and returns
log-probabilities, `[batch, beam, vocab]`.
"""

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import count, take_rows
from kformer.config import DRAWS, END, IMPOSSIBLE, PAD, Sampling
from kformer.decoding.beam_search import Rule, State
from kformer.decoding.utf8 import ROOMS, WholeCharacters
from kformer.text.tokenizer import Tokenizer

_ANYWHERE, _AT_START, _AFTER_SPACE = range(3)


def as_bans(allowed: np.ndarray) -> Tensor:
    """Return what to add to logits so that only the `allowed` ones count."""
    return ops.convert_to_tensor(np.where(allowed, np.float32(0), np.float32(IMPOSSIBLE)))


class ProperText:
    """The rule that every search has.

    A translation is not empty, is valid UTF-8, holds no unknown token or control character, and
    ends at its length limit. What is allowed depends only on the last tokens and on the room before
    that limit. So each such case is one row of a table. `vocab` may go beyond the tokenizer's.
    """

    def __init__(self, tokenizer: Tokenizer, vocab: int) -> None:
        allowed = np.ones((3, ROOMS, vocab), bool)  # by the last token, and by the room
        allowed[..., [*tokenizer.unprintable_ids, *range(len(tokenizer), vocab)]] = False
        allowed[[_AT_START, _AFTER_SPACE], :, END] = False
        allowed[_AFTER_SPACE, :, tokenizer.space_id] = False
        allowed[:, 0] = np.arange(vocab) == END

        case_after = np.full(vocab, _ANYWHERE * ROOMS, np.int32)
        case_after[tokenizer.space_id] = _AFTER_SPACE * ROOMS
        case_after[tokenizer.start[-1]] = _AT_START * ROOMS
        self._case_after = ops.convert_to_tensor(case_after)

        self.allowed = np.concatenate(allowed)  # [cases, vocab]
        self._characters = None
        if tokenizer.byte_ids:
            self._characters = WholeCharacters(allowed, tokenizer.byte_ids)
            self.allowed = self._characters.allowed

    def __call__(self, log_probs: Tensor, state: State, time: Tensor) -> Tensor:
        """Make the tokens impossible that each hypothesis's case does not allow."""
        allowed = take_rows(ops.convert_to_tensor(self.allowed), self.case(state, time))
        return ops.where(allowed, log_probs, IMPOSSIBLE)

    def case(self, state: State, time: Tensor) -> Tensor:
        """Return each hypothesis's row of `allowed`, `[batch, beam]`."""
        room = ops.minimum(ops.maximum(state.limit - time, 0), ROOMS - 1)
        case = take_rows(self._case_after, state.last) + room
        if self._characters is None:
            return case
        return self._characters.case(case, state.live.ids, time)


def no_repeats(n: int) -> Rule:
    """Return the rule that no `n` tokens in a row come twice."""

    def rule(log_probs: Tensor, state: State, time: Tensor) -> Tensor:
        _, beam, vocab = log_probs.shape
        steps = ops.shape(state.live.ids)[2]
        ids = ops.reshape(state.live.ids, (-1, steps))  # [batch * beam, target]

        # A token is banned if it has once followed the n - 1 tokens that the hypothesis ends with.
        place = ops.arange(steps, dtype="int32")
        follows_the_same = place >= n - 1
        for back in range(1, n):
            earlier = ops.take(ids, ops.maximum(place - back, 0), axis=1)
            latest = ops.take(ids, ops.maximum(time - back, 0), axis=1)
            follows_the_same = follows_the_same & ops.equal(earlier, latest[:, None])
        banned = ops.where(follows_the_same, ids, PAD)  # PAD is never allowed anyway

        row_starts = vocab * ops.arange(ops.shape(ids)[0], dtype="int32")[:, None]
        places = ops.reshape(row_starts + banned, (-1, 1))
        bans = ops.full_like(places[:, 0], IMPOSSIBLE, "float32")
        flat = ops.scatter_update(ops.reshape(log_probs, (-1,)), places, bans)
        return ops.reshape(flat, (-1, beam, vocab))

    return rule


def sampled(sampling: Sampling, draws: Tensor) -> Rule:
    """Return the rule that allows a single token, drawn from the likeliest. It must come last.

    Each sentence brings its own `draws`, `[batch, target]`, so that its sample depends neither on
    its batch nor on the backend.
    """

    def rule(log_probs: Tensor, state: State, time: Tensor) -> Tensor:
        vocab = log_probs.shape[-1]
        likeliest, tokens = ops.top_k(log_probs, min(sampling.top_k, vocab))  # [batch, beam, top_k]
        weights = ops.exp((likeliest - likeliest[:, :, :1]) / sampling.temperature)
        totals = ops.cumsum(weights, axis=2)

        draw = take_rows(ops.take(draws, time, axis=1), state.sentence)  # [batch]
        share = ops.reshape(ops.cast(draw, "float32") / DRAWS, (-1, 1, 1))
        rank = ops.expand_dims(count(totals <= share * totals[:, :, -1:]), 2)
        token = ops.cast(ops.take_along_axis(tokens, rank, axis=2), "int32")  # [batch, beam, 1]
        is_drawn = ops.equal(ops.arange(vocab, dtype="int32"), token)
        return ops.where(is_drawn, log_probs, IMPOSSIBLE)

    return rule

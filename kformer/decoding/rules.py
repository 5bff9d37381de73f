"""What may come next in a translation. Each rule makes some continuations impossible, and the search does the rest."""

from collections.abc import Callable

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.kernels import take_rows
from kformer.backend.top_k import IMPOSSIBLE, Bans, BanTable
from kformer.config import END, PAD, Sampling
from kformer.decoding.beam_search import Live, Rule
from kformer.text.tokenizer import Tokenizer

DRAWS = 2**20
"""A draw is a whole number below this."""
# The Unicode Standard, table 3-7. A character's first byte says how many follow, and four narrow the second's range.
_FIRST_BYTES = {1: slice(0xC2, 0xE0), 2: slice(0xE0, 0xF0), 3: slice(0xF0, 0xF5)}
_FOLLOWING = slice(0x80, 0xC0)
_SECOND_BYTES = {
    0xE0: slice(0xA0, 0xC0),
    0xED: slice(0x80, 0xA0),
    0xF0: slice(0x90, 0xC0),
    0xF4: slice(0x80, 0x90),
}

ROOMS = 5
"""Rules tell apart room for 0, 1, 2, 3, and 4 or more tokens before the length limit. No character has more bytes."""


def proper_text(tokenizer: Tokenizer, vocab: int) -> Callable[[Live, Tensor], Bans]:
    """A translation is not empty, is valid UTF-8, holds no unknown token or control character, and ends at its limit.

    One row of a table says what is allowed in each case. The model's `vocab` may go beyond the tokenizer's.
    """
    anywhere, at_start, after_space = range(3)
    allowed = np.ones(
        (3, ROOMS, vocab), bool
    )  # by the last token, and by the room before the limit
    allowed[..., [*tokenizer.unprintable_ids, *range(len(tokenizer), vocab)]] = False
    allowed[[at_start, after_space], :, END] = False
    allowed[after_space, :, tokenizer.space_id] = False
    allowed[:, 0] = np.arange(vocab) == END
    first_case = np.full(vocab, anywhere * ROOMS, np.int32)
    first_case[[tokenizer.space_id, tokenizer.start[-1]]] = after_space * ROOMS, at_start * ROOMS
    characters = WholeCharacters(allowed, tokenizer.byte_ids) if tokenizer.byte_ids else None
    table, cases = (
        BanTable(characters.allowed if characters else np.concatenate(allowed)),
        ops.array(first_case),
    )

    def bans(live: Live, time: Tensor) -> Bans:
        case = take_rows(cases, live.last) + ops.minimum(
            ops.maximum(live.limit - time, 0), ROOMS - 1
        )
        return Bans(table, characters.case(case, live.ids, time) if characters else case)

    return bans


def no_repeats(n: int) -> Rule:
    """No `n` tokens in a row come twice."""

    def rule(logits: Tensor, live: Live, beams: Beams, time: Tensor) -> Tensor:
        steps, vocab = ops.shape(live.ids)[2], logits.shape[1]
        ids = take_rows(ops.reshape(live.ids, (-1, steps)), beams.place)  # [rows, target]
        place = ops.arange(steps, dtype="int32")
        follows_the_same = place >= n - 1
        for back in range(1, n):
            earlier, latest = (
                ops.take(ids, ops.maximum(at - back, 0), axis=1) for at in (place, time)
            )
            follows_the_same = follows_the_same & ops.equal(earlier, latest[:, None])
        banned = ops.where(follows_the_same, ids, PAD)  # which is never allowed anyway
        places = ops.reshape(
            banned + vocab * ops.arange(ops.shape(ids)[0], dtype="int32")[:, None], (-1, 1)
        )
        flat, bans = ops.reshape(logits, (-1,)), ops.full_like(places[:, 0], IMPOSSIBLE, "float32")
        return ops.reshape(ops.scatter_update(flat, places, bans), (-1, vocab))

    return rule


def sampled(sampling: Sampling, draws: Tensor, bans: Callable[[Live, Tensor], Bans]) -> Rule:
    """Allow each hypothesis a single token, picked among the likeliest by the sentence's `draws`, `[batch, target]`.

    Each sentence has its own draws, so that its sample depends neither on its batch nor on the backend.
    """

    def rule(logits: Tensor, live: Live, beams: Beams, time: Tensor) -> Tensor:
        logits, vocab = bans(live, time).added_to(logits, beams), logits.shape[1]
        values, tokens = ops.top_k(logits, min(sampling.top_k, vocab))  # [rows, top_k]
        totals = ops.cumsum(ops.exp((values - values[:, :1]) / sampling.temperature), axis=1)
        sentence = take_rows(live.row, beams.place // live.last.shape[1])
        share = ops.cast(take_rows(ops.take(draws, time, axis=1), sentence), "float32") / DRAWS
        rank = ops.sum(
            ops.cast(totals <= share[:, None] * totals[:, -1:], "int32"), axis=1, keepdims=True
        )
        token = ops.cast(ops.take_along_axis(tokens, rank, axis=1), "int32")
        return ops.where(ops.equal(ops.arange(vocab, dtype="int32"), token), logits, IMPOSSIBLE)

    return rule


class WholeCharacters:
    """For a vocabulary with byte tokens. Adds cases to a table of those `allowed`, `[cases, ROOMS, vocab]`.

    A character may begin only where there is room to end it. Within a character, only its next byte is allowed.
    """

    def __init__(self, allowed: np.ndarray, byte_ids: list[int]) -> None:
        ids = np.arange(allowed.shape[2])
        needs = np.zeros(len(ids), np.int32)  # the bytes that must follow each token
        for count, first in _FIRST_BYTES.items():
            needs[byte_ids[first]] = count
        may_begin = (needs > 0) | ~np.isin(ids, byte_ids[0x80:])
        between = [
            row & may_begin & (needs < max(room, 1))
            for rows in allowed
            for room, row in enumerate(rows)
        ]
        within = [
            np.isin(ids, byte_ids[following]) for following in (_FOLLOWING, *_SECOND_BYTES.values())
        ]
        self.allowed = np.array(between + within)

        case_after = np.full(len(ids), len(between), np.int32)
        case_after[[byte_ids[byte] for byte in _SECOND_BYTES]] += np.arange(
            1, len(within), dtype=np.int32
        )
        self._needs, self._case_after = (
            ops.convert_to_tensor(needs),
            ops.convert_to_tensor(case_after),
        )

    def case(self, given: Tensor, ids: Tensor, time: Tensor) -> Tensor:
        """Each hypothesis's row of `allowed`, `[batch, beam]`, from its row in the `given` table."""
        back = ops.convert_to_tensor([0, 1, 2], "int32")
        recent = take_rows(
            ids, ops.maximum(time - (1 + back), 0), axis=2
        )  # an earlier place repeats the first
        is_within = ops.any(take_rows(self._needs, recent) > back, axis=2)
        return ops.where(is_within, take_rows(self._case_after, recent[:, :, 0]), given)

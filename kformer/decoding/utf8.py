"""Keeping byte tokens to valid UTF-8, for a vocabulary that spells rare characters in bytes."""

import numpy as np
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.decoding.beam_search import Live
from kformer.layers.base import Tensor

# The Unicode Standard, table 3-7. A character's first byte says how many follow, and four narrow the second's range.
_FIRST_BYTES = {1: slice(0xC2, 0xE0), 2: slice(0xE0, 0xF0), 3: slice(0xF0, 0xF5)}
_FOLLOWING = slice(0x80, 0xC0)
_SECOND_BYTES = {0xE0: slice(0xA0, 0xC0), 0xED: slice(0x80, 0xA0), 0xF0: slice(0x90, 0xC0), 0xF4: slice(0x80, 0x90)}

ROOMS = 5
"""Rules tell apart room for 0, 1, 2, 3, and 4 or more tokens before the length limit. No character has more bytes."""


class WholeCharacters:
    """Adds cases to a table of the tokens that are `allowed`, `[cases, ROOMS, vocab]`, and flattens it.

    A character may begin only where there is room to end it. Within a character, only its next byte is allowed.
    """

    def __init__(self, allowed: np.ndarray, byte_ids: list[int]) -> None:
        ids = np.arange(allowed.shape[2])
        needs = np.zeros(len(ids), np.int32)  # the bytes that must follow each token
        for count, first in _FIRST_BYTES.items():
            needs[byte_ids[first]] = count
        may_begin = (needs > 0) | ~np.isin(ids, byte_ids[0x80:])
        between = [row & may_begin & (needs < max(room, 1)) for rows in allowed for room, row in enumerate(rows)]
        within = [np.isin(ids, byte_ids[following]) for following in (_FOLLOWING, *_SECOND_BYTES.values())]
        self.allowed = np.array(between + within)

        case_after = np.full(len(ids), len(between), np.int32)
        case_after[[byte_ids[byte] for byte in _SECOND_BYTES]] += np.arange(1, len(within), dtype=np.int32)
        self._needs, self._case_after = ops.convert_to_tensor(needs), ops.convert_to_tensor(case_after)

    def case(self, given: Tensor, live: Live, time: Tensor) -> Tensor:
        """Each hypothesis's row of `allowed`, `[batch, beam]`, from its row in the `given` table."""
        back = ops.convert_to_tensor([0, 1, 2], "int32")
        recent = take_rows(live.ids, ops.maximum(time - (1 + back), 0), axis=2)  # an earlier place repeats the first
        is_within = ops.any(take_rows(self._needs, recent) > back, axis=2)
        return ops.where(is_within, take_rows(self._case_after, live.last), given)

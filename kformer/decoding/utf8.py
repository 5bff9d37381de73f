"""Keeping byte tokens to valid UTF-8, for a vocabulary that spells rare characters byte by byte."""

import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import take_rows

ROOMS = 5
"""A hypothesis has room for 0, 1, 2, 3, or more tokens. No character has more than four bytes."""

# The Unicode Standard, table 3-7. A character's first byte says how many bytes follow, and four
# first bytes also narrow the range of the second.
_FIRST_BYTES = {1: slice(0xC2, 0xE0), 2: slice(0xE0, 0xF0), 3: slice(0xF0, 0xF5)}
_FOLLOWING = slice(0x80, 0xC0)
_SECOND_BYTES = {
    0xE0: slice(0xA0, 0xC0),
    0xED: slice(0x80, 0xA0),
    0xF0: slice(0x90, 0xC0),
    0xF4: slice(0x80, 0x90),
}


class WholeCharacters:
    """Narrows a table of the `allowed` tokens, `[cases, ROOMS, vocab]`, and adds cases to it.

    A character may begin only where there is room to end it. Within a character, only its next
    byte is allowed.
    """

    def __init__(self, allowed: np.ndarray, byte_ids: list[int]) -> None:
        ids = np.arange(allowed.shape[2])
        needs = np.zeros(len(ids), np.int32)  # the bytes that must follow each token
        for following, first in _FIRST_BYTES.items():
            needs[byte_ids[first]] = following
        may_begin = (needs > 0) | ~np.isin(ids, byte_ids[0x80:])

        between = []
        for rows in allowed:
            for room, row in enumerate(rows):
                between.append(row & may_begin & (needs < max(room, 1)))
        ranges = (_FOLLOWING, *_SECOND_BYTES.values())
        within = [np.isin(ids, byte_ids[following]) for following in ranges]
        self.allowed = np.array(between + within)  # [cases, vocab]

        case_after = np.full(len(ids), len(between), np.int32)
        for number, byte in enumerate(_SECOND_BYTES, 1):
            case_after[byte_ids[byte]] += number
        self._needs = ops.convert_to_tensor(needs)
        self._case_after = ops.convert_to_tensor(case_after)

    def case(self, between: Tensor, ids: Tensor, time: Tensor) -> Tensor:
        """Return each hypothesis's row of `allowed`, given its row `between` characters."""
        back = ops.convert_to_tensor([0, 1, 2], "int32")
        places = ops.maximum(time - (1 + back), 0)  # a place before the start repeats the first
        recent = take_rows(ids, places, axis=2)  # [batch, beam, 3], the newest first
        is_within = ops.any(take_rows(self._needs, recent) > back, axis=2)
        return ops.where(is_within, take_rows(self._case_after, recent[:, :, 0]), between)

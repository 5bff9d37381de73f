"""What the text of each token says about the edges of words, as tables for the search."""

import functools
from typing import NamedTuple

import numpy as np
import regex
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.layers.base import Tensor
from kformer.text.spans import SPACED_LETTER
from kformer.text.tokenizer import Tokenizer

OTHER, LETTER, DIGIT, INSIDE = range(4)  # INSIDE continues a character: a combining mark, or a later byte
_CLASSES = regex.compile(rf"({SPACED_LETTER})|(\p{{N}})|(\p{{M}})|(?s:.)|")
_OUTSIDE_CORE = regex.compile(r"[^\p{L}\p{M}\p{N}%{}]")


class Words(NamedTuple):
    """Each is `[vocab]`."""

    first: Tensor  # the class of the token's first character
    last: Tensor  # and of its last
    core: Tensor  # equal for tokens that differ only in case, spaces and punctuation, such as `▁2014.` and `(2014`
    twin: Tensor  # the same token with a space if it has none, and without if it has one; else the token itself

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "Words":
        return cls(*map(ops.convert_to_tensor, tables_of(tokenizer)))

    def joined(self, before: Tensor, after: Tensor) -> Tensor:
        """Whether two tokens in a row are of one word or number."""
        first = take_rows(self.first, after)
        return ops.equal(first, INSIDE) | ((first > OTHER) & ops.equal(first, take_rows(self.last, before)))


@functools.lru_cache(4)
def tables_of(tokenizer: Tokenizer) -> Words:
    ids = {text: i for i, text in enumerate(tokenizer.texts) if text}  # a byte comes before the token that equals it
    cores: dict[str | bytes, int] = {}
    rows = []
    for i, data in enumerate(tokenizer.texts):
        if text := data.decode(errors="ignore"):
            first, last = (_CLASSES.match(character).lastindex or OTHER for character in (text[0], text[-1]))
        else:  # the first bytes from C3 to E1 are those of alphabets
            first = INSIDE if b"\x80" <= data < b"\xc0" else LETTER if b"\xc3" <= data < b"\xe2" else OTHER
            last = LETTER if data else OTHER
        core = cores.setdefault(_OUTSIDE_CORE.sub("", text).lower() if text else data, len(cores))
        twin = ids.get(data[1:] if data.startswith(b" ") else b" " + data, i)
        rows.append((first, LETTER if last == INSIDE else last, core, twin))
    return Words(*np.array(rows, np.int32).T.copy())

"""What the constrained search knows of the spans and of each token, as tables of ids."""

import functools
from typing import NamedTuple

import numpy as np
import regex
from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import take_rows
from kformer.text.markers import NUMBER
from kformer.text.patterns import SPACED_LETTER
from kformer.text.tokenizer import Tokenizer

OTHER, LETTER, DIGIT, INSIDE = range(
    4
)  # INSIDE continues a character: a combining mark, or a later byte
_CLASSES = regex.compile(rf"({SPACED_LETTER})|(\p{{N}})|(\p{{M}})|(?s:.)|")
_OUTSIDE_CORE = regex.compile(r"[^\p{L}\p{M}\p{N}%{}]")
_MOST_DIGITS = 9  # as many as an int32 holds


class Marks(NamedTuple):
    """Each is `[batch, marks]`, in the order of the source, and padded. See `kformer.protection.stand_ins.Mark`."""

    kind: Tensor  # the code of the marker's character
    start: Tensor
    end: Tensor
    cost: Tensor

    def are(self, kinds: str) -> Tensor:
        """`kinds` are neighbours among the markers, such as all the tags."""
        return (self.kind >= ord(kinds[0])) & (self.kind <= ord(kinds[-1]))


def places_of(x: Tensor) -> Tensor:
    """0, 1, 2 and so on, along the last axis of `x`."""
    return ops.arange(ops.shape(x)[-1], dtype="int32")


def best_place(x: Tensor, allowed: Tensor) -> Tensor:
    """The first place along the last axis with the highest `x` of those `allowed`."""
    return ops.cast(ops.argmax(ops.where(allowed, ops.cast(x, "float32"), -1e30), axis=-1), "int32")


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
        return ops.equal(first, INSIDE) | (
            (first > OTHER) & ops.equal(first, take_rows(self.last, before))
        )


@functools.lru_cache(4)
def tables_of(tokenizer: Tokenizer) -> Words:
    ids = {
        text: i for i, text in enumerate(tokenizer.texts) if text
    }  # a byte comes before the token that equals it
    cores: dict[str | bytes, int] = {}
    rows = []
    for i, data in enumerate(tokenizer.texts):
        if text := data.decode(errors="ignore"):
            first, last = (
                _CLASSES.match(character).lastindex or OTHER for character in (text[0], text[-1])
            )
        else:  # the first bytes from C3 to E1 are those of alphabets
            first = (
                INSIDE
                if b"\x80" <= data < b"\xc0"
                else LETTER
                if b"\xc3" <= data < b"\xe2"
                else OTHER
            )
            last = LETTER if data else OTHER
        core = cores.setdefault(_OUTSIDE_CORE.sub("", text).lower() if text else data, len(cores))
        twin = ids.get(data[1:] if data.startswith(b" ") else b" " + data, i)
        rows.append((first, LETTER if last == INSIDE else last, core, twin))
    return Words(*np.array(rows, np.int32).T.copy())


class Amounts:
    """Recognises a number by its digits: English `100,000` may be one token, and German `100.000` two.

    A number is held as an integer with a 1 before its digits, which keeps its leading zeros.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._digits, self._count, self._continues = map(
            ops.convert_to_tensor, _digit_tables(tokenizer)
        )
        self._powers = ops.convert_to_tensor(10 ** np.arange(_MOST_DIGITS + 1), "int32")

    def of_marks(self, source: Tensor, marks: Marks) -> Tensor:
        """Each mark's number, `[batch, marks]`, or -1 if it is none, has letters or is too long."""
        inside = (places_of(source) >= marks.start[:, :, None]) & (
            places_of(source) < marks.end[:, :, None]
        )
        digits, count = (
            ops.where(inside, take_rows(x, source)[:, None], 0) for x in (self._digits, self._count)
        )
        total = ops.sum(count, axis=2)
        later = total[:, :, None] - ops.cumsum(count, axis=2)
        value = self._power(total) + ops.sum(digits * self._power(later), axis=2)
        return ops.where(marks.are(NUMBER) & (total > 0) & (total <= _MOST_DIGITS), value, -1)

    def after(self, last: Tensor, tokens: Tensor, time: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The number that a hypothesis ends with after each of `tokens`, or 0; where it begins; and whether it grew.

        `last` holds the first two for the hypotheses as they are, `[batch, beam, 2]`.
        """
        digits, count, continues = (
            take_rows(x, tokens) for x in (self._digits, self._count, self._continues)
        )
        has_digits, goes_on = (
            (count > 0) & (count <= _MOST_DIGITS),
            (last[:, :, :1] > 0) & (continues > 0),
        )
        value = (
            ops.where(goes_on, last[:, :, :1], ops.cast(has_digits, "int32")) * self._power(count)
            + digits
        )
        return value, ops.where(goes_on, last[:, :, 1:], time), has_digits

    def _power(self, exponent: Tensor) -> Tensor:
        return take_rows(self._powers, ops.minimum(exponent, _MOST_DIGITS))


@functools.lru_cache(4)
def _digit_tables(tokenizer: Tokenizer) -> np.ndarray:
    """Each token's digits, their count, and whether it can go on with a number. One with letters counts too many."""
    rows, letter, rest = (
        [],
        regex.compile(r"\p{L}"),
        regex.compile(r"[0-9.,]+[^\p{L}\p{N}]*| [0-9]{3}"),
    )
    for text in (data.decode(errors="ignore") for data in tokenizer.texts):
        digits = "".join(filter("0123456789".__contains__, text))
        is_other = letter.search(text) or len(digits) > _MOST_DIGITS
        rows.append(
            (0, _MOST_DIGITS + 1, 0)
            if is_other
            else (int(digits or 0), len(digits), bool(rest.fullmatch(text)))
        )
    return np.array(rows, np.int32).T.copy()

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

# The classes of characters. INSIDE continues a character: a combining mark, or a later byte.
OTHER, LETTER, DIGIT, INSIDE = range(4)

_CLASSES = regex.compile(rf"({SPACED_LETTER})|(\p{{N}})|(\p{{M}})")  # a group's number is its class
_OUTSIDE_CORE = regex.compile(r"[^\p{L}\p{M}\p{N}%{}]")
_ANY_LETTER = regex.compile(r"\p{L}")
_MORE_DIGITS = r"[0-9.,]+[^\p{L}\p{N}]*"  # such as `,000` or `17)`
_SPACED_THOUSANDS = " [0-9]{3}"
_CONTINUES_NUMBER = regex.compile(f"{_MORE_DIGITS}|{_SPACED_THOUSANDS}")
_MOST_DIGITS = 9  # as many as an int32 holds


class Marks(NamedTuple):
    """The spans of a batch of sentences: see `kformer.protection.stand_ins.Mark`.

    Each field is `[batch, marks]`, in the order of the source, and padded.
    """

    kind: Tensor  # the code of the marker's character
    start: Tensor
    end: Tensor
    cost: Tensor

    def are(self, kinds: str) -> Tensor:
        """Return whether each mark is of these kinds, which must be neighbours among the markers.

        All the tags are neighbours, for example, and so are all the phrases.
        """
        return (self.kind >= ord(kinds[0])) & (self.kind <= ord(kinds[-1]))


def places_of(values: Tensor) -> Tensor:
    """Return the indices of the last axis: 0, 1, 2 and so on."""
    return ops.arange(ops.shape(values)[-1], dtype="int32")


def best_place(values: Tensor, allowed: Tensor) -> Tensor:
    """Return the index of the highest allowed value along the last axis. The first wins a tie."""
    candidates = ops.where(allowed, ops.cast(values, "float32"), -1e30)
    return ops.cast(ops.argmax(candidates, axis=-1), "int32")


class Words(NamedTuple):
    """How each token takes part in a word. Each field is `[vocab]`.

    Tokens have the same `core` if they differ only in case, spaces and punctuation, as `▁2014.` and
    `(2014` do. A token's `twin` is the same token with a space if it has none, and without if it
    has one. If the vocabulary lacks that, it is the token itself.
    """

    first: Tensor  # the class of the token's first character
    last: Tensor  # and of its last
    core: Tensor
    twin: Tensor

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "Words":
        """Return the tables of a vocabulary as tensors."""
        return cls(*map(ops.convert_to_tensor, tables_of(tokenizer)))

    def joined(self, before: Tensor, after: Tensor) -> Tensor:
        """Return whether two tokens in a row are of one word or number."""
        first = take_rows(self.first, after)
        continues_character = ops.equal(first, INSIDE)
        continues_word = (first > OTHER) & ops.equal(first, take_rows(self.last, before))
        return continues_character | continues_word


@functools.lru_cache(4)
def tables_of(tokenizer: Tokenizer) -> Words:
    """Return the tables of a vocabulary as NumPy arrays."""
    # A byte comes before the token that equals it, so that token is the one that stays here.
    ids = {data: token for token, data in enumerate(tokenizer.texts) if data}
    cores: dict[str | bytes, int] = {}
    rows = []
    for token, data in enumerate(tokenizer.texts):
        first, last = _edge_classes(data)
        core = cores.setdefault(_core_text(data), len(cores))
        twin_data = data[1:] if data.startswith(b" ") else b" " + data
        rows.append((first, last, core, ids.get(twin_data, token)))
    return Words(*np.array(rows, np.int32).T.copy())


def _edge_classes(data: bytes) -> tuple[int, int]:
    """Return the classes of a token's first and last characters. The last is never `INSIDE`."""
    if not data:
        return OTHER, OTHER
    text = data.decode(errors="ignore")
    if not text:
        return _class_of_byte(data[0]), LETTER
    last = _class_of_character(text[-1])
    if last == INSIDE:
        last = LETTER
    return _class_of_character(text[0]), last


def _class_of_character(character: str) -> int:
    found = _CLASSES.match(character)
    return found.lastindex if found else OTHER


def _class_of_byte(byte: int) -> int:
    """Return the class of a byte that is only a part of a character in UTF-8."""
    if 0x80 <= byte < 0xC0:
        return INSIDE
    if 0xC3 <= byte <= 0xE1:  # these begin the letters of alphabets
        return LETTER
    return OTHER


def _core_text(data: bytes) -> str | bytes:
    """Return a token without case, spaces and punctuation. A part of a character stays as it is."""
    text = data.decode(errors="ignore")
    if not text:
        return data
    return _OUTSIDE_CORE.sub("", text).lower()


class Amounts:
    """Recognises a number by its digits, however it is split into tokens.

    English `100,000` may be one token, and German `100.000` two. A number is held as an integer
    with a 1 before its digits, which keeps its leading zeros: `007` is 1007.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        digits, digit_count, continues = _digit_tables(tokenizer)  # each [vocab]
        self._digits = ops.convert_to_tensor(digits)
        self._digit_count = ops.convert_to_tensor(digit_count)
        self._continues = ops.convert_to_tensor(continues)
        self._powers = ops.convert_to_tensor(10 ** np.arange(_MOST_DIGITS + 1), "int32")

    def of_marks(self, source: Tensor, marks: Marks) -> Tensor:
        """Return each mark's number, `[batch, marks]`.

        It is -1 for a mark that is no number, has letters or is too long. The tokens `▁48 17` give
        10000 + 48 * 100 + 17.
        """
        position = places_of(source)
        in_mark = (position >= marks.start[:, :, None]) & (position < marks.end[:, :, None])

        def within_marks(table: Tensor) -> Tensor:  # [vocab] to [batch, marks, source]
            return ops.where(in_mark, take_rows(table, source)[:, None], 0)

        digits = within_marks(self._digits)
        digit_count = within_marks(self._digit_count)
        total_digits = ops.sum(digit_count, axis=2)  # [batch, marks]
        digits_after = total_digits[:, :, None] - ops.cumsum(digit_count, axis=2)
        leading_one = self._power_of_ten(total_digits)
        number = leading_one + ops.sum(digits * self._power_of_ten(digits_after), axis=2)
        is_number = marks.are(NUMBER) & (total_digits > 0) & (total_digits <= _MOST_DIGITS)
        return ops.where(is_number, number, -1)

    def after(self, last: Tensor, tokens: Tensor, time: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Extend the number that each hypothesis ends with by each of the tokens that it offers.

        Return the new number, or 0; where it begins; and whether it grew. Like `tokens`, these are
        `[batch, beam, offers]`. `last` holds the first two for the hypotheses as they are,
        `[batch, beam, 2]`.
        """
        last_number = last[:, :, :1]
        last_begin = last[:, :, 1:]
        digit_count = take_rows(self._digit_count, tokens)
        has_digits = (digit_count > 0) & (digit_count <= _MOST_DIGITS)
        goes_on = (last_number > 0) & (take_rows(self._continues, tokens) > 0)

        so_far = ops.where(goes_on, last_number, ops.cast(has_digits, "int32"))  # or a leading 1
        number = so_far * self._power_of_ten(digit_count) + take_rows(self._digits, tokens)
        begin = ops.where(goes_on, last_begin, time)
        return number, begin, has_digits

    def _power_of_ten(self, exponent: Tensor) -> Tensor:
        return take_rows(self._powers, ops.minimum(exponent, _MOST_DIGITS))


@functools.lru_cache(4)
def _digit_tables(tokenizer: Tokenizer) -> np.ndarray:
    """Return what `_digits_of` gives for each token, as `[3, vocab]`."""
    rows = [_digits_of(data.decode(errors="ignore")) for data in tokenizer.texts]
    return np.array(rows, np.int32).T.copy()


def _digits_of(text: str) -> tuple[int, int, bool]:
    """Return a token's digits as an integer, their count, and whether it can continue a number.

    A token with letters counts as too many digits, so that no number can hold it.
    """
    digits = "".join(character for character in text if character in "0123456789")
    if _ANY_LETTER.search(text) or len(digits) > _MOST_DIGITS:
        return 0, _MOST_DIGITS + 1, False
    return int(digits or 0), len(digits), bool(_CONTINUES_NUMBER.fullmatch(text))

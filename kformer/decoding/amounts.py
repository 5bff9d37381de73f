"""Recognising a number by its digits, in whichever tokens the model writes it.

English `100,000` may be one token and German `100.000` two, so comparing tokens would not see that the number is there.
A number is held as an integer with a 1 before its digits, which keeps its leading zeros.
"""

import functools

import numpy as np
import regex
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.decoding.mark_tables import Marks, places_of
from kformer.layers.base import Tensor
from kformer.text.markers import NUMBER
from kformer.text.tokenizer import Tokenizer

_MOST_DIGITS = 9  # as many as an int32 holds


class Amounts:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._digits, self._count, self._continues = map(ops.convert_to_tensor, _tables_of(tokenizer))
        self._powers = ops.convert_to_tensor(10 ** np.arange(_MOST_DIGITS + 1), "int32")

    def of_marks(self, source: Tensor, marks: Marks) -> Tensor:
        """Each mark's number, `[batch, marks]`, or -1 if it is none, has letters or is too long."""
        inside = (places_of(source) >= marks.start[:, :, None]) & (places_of(source) < marks.end[:, :, None])
        digits, count = (ops.where(inside, take_rows(x, source)[:, None], 0) for x in (self._digits, self._count))
        total = ops.sum(count, axis=2)
        later = total[:, :, None] - ops.cumsum(count, axis=2)
        value = self._power(total) + ops.sum(digits * self._power(later), axis=2)
        return ops.where(marks.are(NUMBER) & (total > 0) & (total <= _MOST_DIGITS), value, -1)

    def after(self, last: Tensor, tokens: Tensor, time: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The number that a hypothesis ends with after each of `tokens`, or 0; where it begins; and whether it grew.

        `last` holds the first two for the hypotheses as they are, `[batch, beam, 2]`.
        """
        digits, count, continues = (take_rows(x, tokens) for x in (self._digits, self._count, self._continues))
        has_digits, goes_on = (count > 0) & (count <= _MOST_DIGITS), (last[:, :, :1] > 0) & (continues > 0)
        value = ops.where(goes_on, last[:, :, :1], ops.cast(has_digits, "int32")) * self._power(count) + digits
        return value, ops.where(goes_on, last[:, :, 1:], time), has_digits

    def _power(self, exponent: Tensor) -> Tensor:
        return take_rows(self._powers, ops.minimum(exponent, _MOST_DIGITS))


@functools.lru_cache(4)
def _tables_of(tokenizer: Tokenizer) -> np.ndarray:
    """Each token's digits, their count, and whether it can go on with a number. One with letters counts too many."""
    rows, letter, rest = [], regex.compile(r"\p{L}"), regex.compile(r"[0-9.,]+[^\p{L}\p{N}]*| [0-9]{3}")
    for text in (data.decode(errors="ignore") for data in tokenizer.texts):
        digits = "".join(filter("0123456789".__contains__, text))
        is_other = letter.search(text) or len(digits) > _MOST_DIGITS
        rows.append(
            (0, _MOST_DIGITS + 1, 0) if is_other else (int(digits or 0), len(digits), bool(rest.fullmatch(text)))
        )
    return np.array(rows, np.int32).T.copy()

"""Python's string methods as graph operations, on whole batches. No text can make one fail.

A graph has no lists of lists. So the items of all texts lie in one flat tensor, and a second tensor
gives each item's *owner*: the index of the text that it came from. See `Pieces`.
"""

from collections.abc import Iterable
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text

from kformer.text.cleaning import INVISIBLE, SPACES
from kformer.text.markers import MARKER

matches = tf.strings.regex_full_match

_CUT = "\x02"  # a control character, which the text no longer holds when it is split


def clean(text: tf.Tensor) -> tf.Tensor:
    """Return each text in NFC, with single spaces and without invisible characters."""
    text = replace(text, ((INVISIBLE, ""), (SPACES, " ")))
    return tensorflow_text.normalize_utf8(tf.strings.strip(text), "NFC")


def replace(text: tf.Tensor, rules: Iterable[tuple[str, str]]) -> tf.Tensor:
    """Apply each rule, a pattern and its replacement, in turn."""
    for pattern, replacement in rules:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text


def remove(text: tf.Tensor, pattern: str) -> tf.Tensor:
    """Return each text without the matches of a pattern."""
    return tf.strings.regex_replace(text, pattern, "")


def fit_to_cut(text: tf.Tensor) -> tf.Tensor:
    """Return each text with a space for the control character that `Pieces.at` cuts with."""
    return tf.strings.regex_replace(text, _CUT, " ")


def drop_invalid_bytes(text: tf.Tensor) -> tf.Tensor:
    """Return each text without the bytes that are not UTF-8."""
    return tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="ignore")


def lower(text: tf.Tensor) -> tf.Tensor:
    """Return each text in lower case, in any script."""
    return tf.strings.lower(text, "utf-8")


def upper(text: tf.Tensor) -> tf.Tensor:
    """Return each text in upper case, in any script."""
    return tf.strings.upper(text, "utf-8")


def length(text: tf.Tensor) -> tf.Tensor:
    """Return the number of characters in each text."""
    return tf.strings.length(text, "UTF8_CHAR")


def size(values: tf.Tensor) -> tf.Tensor:
    """Return the number of values as an int64, which is the type of all indices here."""
    return tf.size(values, tf.int64)


def segment_sum(values: tf.Tensor, owner: tf.Tensor, owner_count: tf.Tensor) -> tf.Tensor:
    """Return the sum of each owner's values, `[owner_count]`. True counts as 1."""
    return tf.math.unsorted_segment_sum(tf.cast(values, tf.int64), owner, owner_count)


def occurrences(indices: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Return how often each number below `count` is among the indices."""
    return segment_sum(tf.ones_like(indices), indices, count)


def select(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Return the values where the mask is true, like NumPy's `values[mask]`."""
    return tf.gather(values, tf.where(mask)[:, 0])


def spread(values: tf.Tensor, mask: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """Return `others` with the values in turn where the mask is true, like `others[mask] = values`.

    For example, `spread([x, y], [False, True, True], [a, b, c])` is `[a, x, y]`.
    """
    both = tf.concat([others, values], 0)
    value_index = size(others) + tf.cumsum(tf.cast(mask, tf.int64), exclusive=True)
    own_index = tf.range(size(others))
    return tf.gather(both, tf.where(mask, value_index, own_index))


def is_among(keys: tf.Tensor, owner: tf.Tensor, is_member: tf.Tensor) -> tf.Tensor:
    """Return, for each key, whether an equal key of the same owner is a member."""
    group, group_count = _group_equal(keys, owner)
    members = segment_sum(is_member, group, group_count)  # [groups]
    return tf.gather(members, group) > 0


def first_equal(keys: tf.Tensor, owner: tf.Tensor) -> tf.Tensor:
    """Return, for each key, the index of the first equal key of the same owner."""
    group, group_count = _group_equal(keys, owner)
    firsts = tf.math.unsorted_segment_min(tf.range(size(keys)), group, group_count)  # [groups]
    return tf.gather(firsts, group)


def _group_equal(keys: tf.Tensor, owner: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return each key's group, which its owner's equal keys share, and the number of groups."""
    distinct, group = tf.unique(tf.strings.as_string(owner) + " " + keys)
    return group, size(distinct)


class Pieces(NamedTuple):
    """Some texts, each cut into pieces.

    Cut at digits, `["a1b", "c"]` has the `text` `["a", "1", "b", "c"]`, the `owner` `[0, 0, 0, 1]`
    and the `place` `[0, 1, 2, 0]`.
    """

    text: tf.Tensor  # [pieces]
    owner: tf.Tensor  # [pieces]: the text that each belongs to
    place: tf.Tensor  # [pieces]: its index among the pieces of that text
    owner_count: tf.Tensor  # the number of texts

    @classmethod
    def between(cls, texts: tf.Tensor, separator: str, skip_empty: bool = False) -> "Pieces":
        """Cut the texts at a separator, which is left out."""
        if skip_empty:
            split = tf.raw_ops.StringSplit(input=texts, delimiter=separator, skip_empty=True)
        else:
            split = tf.raw_ops.StringSplitV2(input=texts, sep=separator)
        return cls(
            text=split.values,
            owner=split.indices[:, 0],
            place=split.indices[:, 1],
            owner_count=size(texts),
        )

    @classmethod
    def at(cls, pattern: str, texts: tf.Tensor, skip_empty: bool = False) -> "Pieces":
        """Cut the texts before and after each match, as `kformer.text.patterns.split_at` does.

        Unless empty pieces are skipped, the matches are at the odd places.
        """
        with_cuts = tf.strings.regex_replace(texts, pattern, rf"{_CUT}\0{_CUT}")
        return cls.between(with_cuts, _CUT, skip_empty)

    @property
    def is_match(self) -> tf.Tensor:
        """Whether each piece is a match of the pattern that the texts were cut at."""
        return tf.equal(self.place % 2, 1)

    def of_matches(self, values: tf.Tensor) -> tf.Tensor:
        """Return the values of the matches alone: `[pieces]` becomes `[matches]`."""
        return select(values, self.is_match)

    def joined(self, text: tf.Tensor, separator: str = "") -> tf.Tensor:
        """Put the texts together again, with `text` in place of their pieces."""
        return tf.strings.unsorted_segment_join(text, self.owner, self.owner_count, separator)

    def joined_with_matches(self, replacements: tf.Tensor) -> tf.Tensor:
        """Put the texts together again, with the replacements in place of the matches."""
        return self.joined(spread(replacements, self.is_match, self.text))

    def ragged(self, values: tf.Tensor) -> tf.RaggedTensor:
        """Group the pieces' values by text: `[pieces]` becomes `[texts, (pieces)]`."""
        return tf.RaggedTensor.from_value_rowids(
            values, self.owner, self.owner_count, validate=False
        )


class Marked(NamedTuple):
    """Texts with a marker in place of each span: `kformer.text.markers.Marked` for a batch."""

    text: tf.Tensor  # [batch]
    spans: tf.Tensor  # [spans]: those of all the texts, one after another

    def pieces(self) -> tuple[Pieces, tf.Tensor]:
        """Cut the texts at their markers. Also return each piece's text, with spans for markers."""
        pieces = Pieces.at(MARKER, self.text)
        return pieces, spread(self.spans, pieces.is_match, pieces.text)

    def spans_with_whole(self, is_whole: tf.Tensor) -> tf.Tensor:
        """Return the spans as they are once each text that `is_whole` has become a single span."""
        pieces, filled = self.pieces()
        in_whole = tf.gather(is_whole, pieces.owner)  # [pieces]

        # The first piece of such a text takes all of it, and the other pieces are dropped.
        is_first = in_whole & tf.equal(pieces.place, 0)
        wholes = select(pieces.joined(filled), is_whole)
        filled = spread(wholes, is_first, filled)
        return select(filled, is_first | (pieces.is_match & ~in_whole))

    def filled(self) -> tf.Tensor:
        """Return the texts with their spans back in place of the markers."""
        pieces, filled = self.pieces()
        return pieces.joined(filled)

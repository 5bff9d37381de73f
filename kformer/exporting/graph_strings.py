"""Python's string methods as graph operations, on whole batches. No text can make one of them fail."""

from collections.abc import Iterable
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text

from kformer.text.cleaning import INVISIBLE, SPACES
from kformer.text.markers import MARKER

matches = tf.strings.regex_full_match

_CUT = "\x02"  # a control character, which the text no longer holds when it is split


def clean(text: tf.Tensor) -> tf.Tensor:
    text = tf.strings.strip(replace(text, ((INVISIBLE, ""), (SPACES, " "))))
    return tensorflow_text.normalize_utf8(text, "NFC")


def replace(text: tf.Tensor, rules: Iterable[tuple[str, str]]) -> tf.Tensor:
    for pattern, replacement in rules:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text


def remove(text: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_replace(text, pattern, "")


def lower(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.lower(text, "utf-8")


def upper(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.upper(text, "utf-8")


def length(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(text, "UTF8_CHAR")


def size(x: tf.Tensor) -> tf.Tensor:
    return tf.size(x, tf.int64)


def total(x: tf.Tensor, owner: tf.Tensor, owners: tf.Tensor) -> tf.Tensor:
    """The sum of `x` for each owner."""
    return tf.math.unsorted_segment_sum(tf.cast(x, tf.int64), owner, owners)


def is_among(keys: tf.Tensor, owner: tf.Tensor, is_member: tf.Tensor) -> tf.Tensor:
    """Whether an equal key of the same owner is a member."""
    distinct, group = tf.unique(tf.strings.as_string(owner) + " " + keys)
    return tf.gather(total(is_member, group, size(distinct)), group) > 0


def first_equal(keys: tf.Tensor, owner: tf.Tensor) -> tf.Tensor:
    """Return, for each key, the place of the first equal key of the same owner."""
    distinct, group = tf.unique(tf.strings.as_string(owner) + " " + keys)
    firsts = tf.math.unsorted_segment_min(tf.range(size(keys)), group, size(distinct))
    return tf.gather(firsts, group)


class Pieces(NamedTuple):
    """Some texts, each cut into pieces. The first three are `[pieces]`."""

    text: tf.Tensor
    owner: tf.Tensor  # the text that each belongs to
    place: tf.Tensor  # among the pieces of that text
    owners: tf.Tensor

    @classmethod
    def between(cls, texts: tf.Tensor, separator: str, skip_empty: bool = False) -> "Pieces":
        if skip_empty:
            split = tf.raw_ops.StringSplit(input=texts, delimiter=separator, skip_empty=True)
        else:
            split = tf.raw_ops.StringSplitV2(input=texts, sep=separator)
        return cls(split.values, split.indices[:, 0], split.indices[:, 1], size(texts))

    @classmethod
    def at(cls, pattern: str, texts: tf.Tensor, skip_empty: bool = False) -> "Pieces":
        """As `kformer.text.patterns.split_at`: unless empty pieces are skipped, the matches are at the odd places."""
        return cls.between(
            tf.strings.regex_replace(texts, pattern, rf"{_CUT}\0{_CUT}"), _CUT, skip_empty
        )

    @property
    def is_match(self) -> tf.Tensor:
        return tf.equal(self.place % 2, 1)

    def joined(self, text: tf.Tensor, separator: str = "") -> tf.Tensor:
        """The texts again, with `text` for their pieces."""
        return tf.strings.unsorted_segment_join(text, self.owner, self.owners, separator)

    def ragged(self, values: tf.Tensor) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_value_rowids(values, self.owner, self.owners, validate=False)


class Marked(NamedTuple):
    """`kformer.text.markers.Marked` for a batch."""

    text: tf.Tensor  # [batch]
    spans: tf.Tensor  # of all the texts, one after another

    def pieces(self) -> tuple[Pieces, tf.Tensor]:
        """The texts cut at their markers, and the pieces' text with each span in place of its marker."""
        pieces = Pieces.at(MARKER, self.text)
        return pieces, spread(self.spans, pieces.is_match, pieces.text)

    def spans_with_whole(self, is_whole: tf.Tensor) -> tf.Tensor:
        """The spans, once each text that `is_whole` has become a single one."""
        pieces, texts = self.pieces()
        in_whole = tf.gather(is_whole, pieces.owner)
        is_first = in_whole & tf.equal(pieces.place, 0)
        texts = spread(select(pieces.joined(texts), is_whole), is_first, texts)
        return select(texts, is_first | (pieces.is_match & ~in_whole))

    def filled(self) -> tf.Tensor:
        pieces, texts = self.pieces()
        return pieces.joined(texts)


def spread(values: tf.Tensor, mask: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """`others`, with `values` in turn where the mask is true."""
    return tf.gather(
        tf.concat([others, values], 0),
        tf.where(
            mask,
            size(others) + tf.cumsum(tf.cast(mask, tf.int64), exclusive=True),
            tf.range(size(others)),
        ),
    )


def select(x: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    return tf.gather(x, tf.where(mask)[:, 0])

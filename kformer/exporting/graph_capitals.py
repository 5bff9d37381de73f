"""Reading and restoring capitals: `kformer.text.capitals` in graph operations."""

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Pieces, matches
from kformer.exporting.graph_tokens import AnyGraphTokenizer
from kformer.text.capitals import (
    ALL_LETTERS,
    AS_WRITTEN,
    FIRST_LETTER,
    HAS_DIGIT,
    IN_CAPITALS,
    SMALL_START,
    STARTS_WITH_CAPITAL,
    UP_TO_FIRST_LETTER,
)


def capitals_of(sentences: tf.Tensor) -> tf.Tensor:
    """Return `ALL_LETTERS`, `FIRST_LETTER` or `AS_WRITTEN` for each sentence, by its capitals."""
    capitals = tf.where(matches(sentences, STARTS_WITH_CAPITAL), FIRST_LETTER, AS_WRITTEN)
    return tf.where(matches(sentences, IN_CAPITALS), ALL_LETTERS, capitals)


def with_first_capital(text: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    """Make the first letter a capital, in the texts that are `wanted`."""
    head = tf.strings.regex_replace(text, SMALL_START, r"\1")
    rest = tf.strings.regex_replace(text, SMALL_START, r"\2")
    return tf.where(wanted & matches(text, SMALL_START), strings.upper(head) + rest, text)


def ordinary_case(sentences: tf.Tensor, tokenizer: AnyGraphTokenizer) -> tf.Tensor:
    """Write each word of sentences in capitals in the case that takes the fewest tokens.

    A sentence's first letter stays a capital, and a word with a digit stays as it is.
    """
    words = Pieces.between(sentences, " ", skip_empty=True)
    with_capital = _lower_after_first_letter(words.text)  # [words]
    best = tf.where(words.place > 0, strings.lower(words.text), with_capital)
    for other in (with_capital, words.text):
        is_shorter = tokenizer.encode(other).row_lengths() < tokenizer.encode(best).row_lengths()
        best = tf.where(is_shorter, other, best)
    best = tf.where(matches(words.text, HAS_DIGIT), words.text, best)
    return words.joined(best, " ")


def _lower_after_first_letter(words: tf.Tensor) -> tf.Tensor:
    rest = tf.strings.regex_replace(words, UP_TO_FIRST_LETTER, "", replace_global=False)
    rest_bytes = tf.strings.length(rest)
    head_bytes = tf.strings.length(words) - rest_bytes
    head = tf.strings.substr(words, 0 * rest_bytes, head_bytes)
    return head + strings.lower(rest)

"""`kformer.protection.spans` and `kformer.text.capitals` in graph operations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Marked, Pieces, is_among, matches, replace, select
from kformer.exporting.graph_tokens import AnyGraphTokenizer
from kformer.protection import markup, spans, words
from kformer.protection.guards import UNGUARDING
from kformer.text.capitals import HAS_DIGIT, SMALL_START, UP_TO_FIRST_LETTER
from kformer.text.markers import AFTER_WORD, BEFORE_WORD, CLOSE, OPEN, PLACEHOLDER, TAGS

Found = tuple[Pieces, tf.Tensor]
"""Texts cut into pieces, and which of those are spans."""


def lookup_table(entries: Mapping[str, str]) -> Any:
    """It gives an empty string for any other key."""
    keys, values = tf.constant(list(entries)), tf.constant(list(entries.values()))
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), "")


def hide(text: tf.Tensor, protect: bool, keep_lines: bool, characters: Any) -> Marked:
    """Mark the markup and layout of texts that hold no reserved character.

    `characters` is the `lookup_table` of `references.CHARACTERS`.
    """
    text = replace(text, (*spans.CLEARING, *markup.GUARDING))
    if not (protect or keep_lines):
        return Marked(replace(text, UNGUARDING), text[:0])
    pieces = Pieces.at(markup.span_pattern(protect, keep_lines), text)
    found = select(pieces.text, pieces.is_match)
    row = select(pieces.owner, pieces.is_match)

    character = characters.lookup(found)
    is_character = tf.not_equal(character, "")
    kinds = tf.where(is_character, "", first_kind(found, markup.KINDS, PLACEHOLDER))
    found = tf.where(is_character, character, found)
    kinds = _pair_up(found, kinds, row)
    kinds = _keep_order(found, kinds, row, pieces.owners)

    is_text = tf.equal(kinds, "")
    text = pieces.joined(
        strings.spread(tf.where(is_text, found, kinds), pieces.is_match, pieces.text)
    )
    return Marked(
        replace(text, spans.LEANING + UNGUARDING), replace(select(found, ~is_text), UNGUARDING)
    )


def first_kind(found: tf.Tensor, kinds: Sequence[tuple[str, str]], other: Any) -> tf.Tensor:
    for kind, pattern in reversed(kinds):
        other = tf.where(matches(found, pattern), kind, other)
    return other


def _pair_up(found: tf.Tensor, kinds: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
    is_closed = is_among(
        strings.lower(replace(found, markup.TAG_NAME)), row, tf.equal(kinds, CLOSE)
    )
    alone = tf.where(matches(found, markup.NO_TAG_IF_ALONE), "", AFTER_WORD)
    return tf.where(tf.equal(kinds, OPEN) & ~is_closed, alone, kinds)


def _keep_order(found: tf.Tensor, kinds: tf.Tensor, row: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    has_order = matches(found, markup.HAS_ORDER)
    ordered, tags = (
        strings.total(x, row, rows) for x in (has_order, has_order & matches(kinds, f"[{TAGS}]"))
    )
    single = replace(kinds, ((OPEN, BEFORE_WORD), (CLOSE, AFTER_WORD)))
    return tf.where(tf.gather((ordered > 1) & (tags > 0), row), single, kinds)


def mark_more(marked: Marked, kind: str, find: Callable[[tf.Tensor], Found]) -> Marked:
    outer, texts = marked.pieces()
    inner, is_new = find(outer.text)  # a marker comes through as a piece of its own
    is_old = tf.gather(outer.is_match, inner.owner)
    text = outer.joined(inner.joined(tf.where(is_new, kind, inner.text)))
    return Marked(
        text, select(tf.where(is_old, tf.gather(texts, inner.owner), inner.text), is_old | is_new)
    )


def mark_words(sentences: Marked, rules: words.CopiedWords, wanted: tf.Tensor) -> Marked:
    """Mark the words that are copied whole, in the sentences that are `wanted`."""
    sentences = sentences._replace(
        text=tf.where(wanted, replace(sentences.text, rules.plainer), sentences.text)
    )
    for word, is_copied in rules.passes:
        sentences = mark_whole(sentences, word, is_copied, wanted)
    return sentences._replace(text=replace(sentences.text, words.TOUCHING))


def mark_whole(texts: Marked, word: str, is_copied: str, wanted: tf.Tensor) -> Marked:
    """Make one span of each `word` that matches `is_copied`, in the texts that are `wanted`."""
    pieces = Pieces.at(word, texts.text)
    is_whole = pieces.is_match & tf.gather(wanted, pieces.owner) & matches(pieces.text, is_copied)
    kinds = first_kind(select(pieces.text, is_whole), words.KINDS, AFTER_WORD)
    text = pieces.joined(strings.spread(kinds, is_whole, pieces.text))
    return Marked(text, Marked(pieces.text, texts.spans).spans_with_whole(is_whole))


def with_first_capital(text: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    head, rest = (tf.strings.regex_replace(text, SMALL_START, group) for group in (r"\1", r"\2"))
    return tf.where(wanted & matches(text, SMALL_START), strings.upper(head) + rest, text)


def find_numbers(texts: tf.Tensor) -> Found:
    pieces = Pieces.at(markup.NUMBERS, texts)
    return pieces, pieces.is_match


def ordinary_case(sentences: tf.Tensor, tokenizer: AnyGraphTokenizer) -> tf.Tensor:
    each = Pieces.between(sentences, " ", skip_empty=True)
    rest = tf.strings.regex_replace(each.text, UP_TO_FIRST_LETTER, "", replace_global=False)
    head = tf.strings.substr(
        each.text, 0 * (size := tf.strings.length(rest)), tf.strings.length(each.text) - size
    )
    with_capital = head + strings.lower(rest)
    best = tf.where(each.place > 0, strings.lower(each.text), with_capital)
    for other in (with_capital, each.text):
        best = tf.where(
            tokenizer.encode(other).row_lengths() < tokenizer.encode(best).row_lengths(),
            other,
            best,
        )
    return each.joined(tf.where(matches(each.text, HAS_DIGIT), each.text, best), " ")

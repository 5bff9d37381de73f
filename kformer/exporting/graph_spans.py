"""`kformer.protection.spans` and `kformer.text.capitals` in graph operations."""

from collections.abc import Callable

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Marked, Pieces, is_among, matches, replace, select
from kformer.exporting.graph_tokens import AnyGraphTokenizer
from kformer.protection import spans
from kformer.text.capitals import UP_TO_FIRST_LETTER
from kformer.text.markers import AFTER_WORD, BEFORE_WORD, CLOSE, OPEN, PLACEHOLDER, TAGS

Found = tuple[Pieces, tf.Tensor]
"""Texts cut into pieces, and which of those are spans."""


def hide(text: tf.Tensor, protect: bool, keep_lines: bool) -> Marked:
    text = replace(text, spans.PREPARING)
    if not (protect or keep_lines):
        return Marked(replace(text, spans.FINISHING), text[:0])
    pieces = Pieces.at(spans.span_pattern(protect, keep_lines), text)
    found, row = (select(x, pieces.is_match) for x in (pieces.text, pieces.owner))
    found = replace(found, spans.UNGUARDING)
    kinds = tf.fill(tf.shape(found), PLACEHOLDER)
    for kind, pattern in reversed(spans.KINDS):
        kinds = tf.where(matches(found, pattern), kind, kinds)
    kinds = _keep_order(found, _pair_up(found, kinds, row), row, pieces.owners)
    is_text = tf.equal(kinds, "")
    text = pieces.joined(strings.spread(tf.where(is_text, found, kinds), pieces.is_match, pieces.text))
    return Marked(replace(text, spans.FINISHING), select(found, ~is_text))


def _pair_up(found: tf.Tensor, kinds: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
    is_closed = is_among(strings.lower(replace(found, spans.TAG_NAME)), row, tf.equal(kinds, CLOSE))
    alone = tf.where(matches(found, spans.NO_TAG_IF_ALONE), "", AFTER_WORD)
    return tf.where(tf.equal(kinds, OPEN) & ~is_closed, alone, kinds)


def _keep_order(found: tf.Tensor, kinds: tf.Tensor, row: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    has_order = matches(found, spans.HAS_ORDER)
    ordered, tags = (strings.total(x, row, rows) for x in (has_order, has_order & matches(kinds, f"[{TAGS}]")))
    single = replace(kinds, ((OPEN, BEFORE_WORD), (CLOSE, AFTER_WORD)))
    return tf.where(tf.gather((ordered > 1) & (tags > 0), row), single, kinds)


def mark_more(marked: Marked, kind: str, find: Callable[[tf.Tensor], Found]) -> Marked:
    outer, texts = marked.pieces()
    inner, is_new = find(outer.text)  # a marker comes through as a piece of its own
    is_old = tf.gather(outer.is_match, inner.owner)
    text = outer.joined(inner.joined(tf.where(is_new, kind, inner.text)))
    return Marked(text, select(tf.where(is_old, tf.gather(texts, inner.owner), inner.text), is_old | is_new))


def find_numbers(texts: tf.Tensor) -> Found:
    pieces = Pieces.at(spans.NUMBERS, texts)
    return pieces, pieces.is_match


def ordinary_case(sentences: tf.Tensor, tokenizer: AnyGraphTokenizer) -> tf.Tensor:
    words = Pieces.between(sentences, " ", skip_empty=True)
    rest = tf.strings.regex_replace(words.text, UP_TO_FIRST_LETTER, "", replace_global=False)
    head = tf.strings.substr(words.text, 0 * (size := tf.strings.length(rest)), tf.strings.length(words.text) - size)
    with_capital = head + strings.lower(rest)
    best = tf.where(words.place > 0, strings.lower(words.text), with_capital)
    for other in (with_capital, words.text):
        best = tf.where(tokenizer.encode(other).row_lengths() < tokenizer.encode(best).row_lengths(), other, best)
    return words.joined(best, " ")

"""Finding what must come out of a translation unchanged, and putting a marker in its place.

This is `kformer.protection.spans` and `kformer.protection.words` in graph operations.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Marked, Pieces, is_among, matches, replace, select
from kformer.protection import markup, spans, words
from kformer.protection.guards import UNGUARDING
from kformer.text.markers import AFTER_WORD, BEFORE_WORD, CLOSE, OPEN, PLACEHOLDER, TAGS

FoundSpans = tuple[Pieces, tf.Tensor]
"""Texts cut into pieces, and whether each piece is a span."""


def lookup_table(entries: Mapping[str, str]) -> Any:
    """Return the entries as a table in the graph, which gives an empty string for any other key."""
    keys = tf.constant(list(entries))
    values = tf.constant(list(entries.values()))
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), "")


def hide(
    text: tf.Tensor, protect: bool, keep_lines: bool, characters: Any
) -> tuple[Marked, tf.Tensor]:
    """Mark the markup and layout of texts that hold no reserved character.

    Also return the escapes that were read as characters, joined for each text. `characters` is the
    `lookup_table` of `spans.CHARACTERS`.
    """
    text = replace(text, (*spans.CLEARING, *markup.GUARDING))
    if not (protect or keep_lines):
        return Marked(replace(text, UNGUARDING), spans=text[:0]), tf.zeros_like(text)
    pieces = Pieces.at(markup.span_pattern(protect, keep_lines), text)
    found = pieces.of_matches(pieces.text)  # [matches]
    row = pieces.of_matches(pieces.owner)

    # A match that is prose after all has an empty kind. `&eacute;` is one, and becomes `é`.
    character = characters.lookup(found)
    is_character = tf.not_equal(character, "")
    kinds = tf.where(is_character, "", _first_kind(found, markup.KINDS, default=PLACEHOLDER))
    escapes = tf.where(is_character, found, "")
    escapes = tf.strings.unsorted_segment_join(escapes, row, pieces.owner_count)  # [batch]
    found = tf.where(is_character, character, found)
    kinds = _pair_up(found, kinds, row)
    kinds = _keep_order(found, kinds, row, pieces.owner_count)

    is_prose = tf.equal(kinds, "")
    text = pieces.joined_with_matches(tf.where(is_prose, found, kinds))
    hidden = select(found, ~is_prose)  # [spans]
    marked = Marked(replace(text, spans.LEANING + UNGUARDING), replace(hidden, UNGUARDING))
    return marked, replace(escapes, UNGUARDING)


def _first_kind(found: tf.Tensor, kinds: Sequence[tuple[str, str]], default: str) -> tf.Tensor:
    """Return, for each span, the first of the kinds whose pattern it matches."""
    chosen = default
    for kind, pattern in reversed(kinds):
        chosen = tf.where(matches(found, pattern), kind, chosen)
    return chosen


def _pair_up(found: tf.Tensor, kinds: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
    """Make an opening tag that nothing closes a single tag, as `<img>` is, or no tag at all."""
    names = strings.lower(replace(found, markup.TAG_NAME))
    is_closed = is_among(names, row, is_member=tf.equal(kinds, CLOSE))
    kind_if_alone = tf.where(matches(found, markup.NO_TAG_IF_ALONE), "", AFTER_WORD)
    return tf.where(tf.equal(kinds, OPEN) & ~is_closed, kind_if_alone, kinds)


def _keep_order(
    found: tf.Tensor, kinds: tf.Tensor, row: tf.Tensor, row_count: tf.Tensor
) -> tf.Tensor:
    """Turn a row's pairs of tags into single tags, if moving one could reorder its placeholders.

    A pair may move, which `<a href="%s">` must not do past another `%s`. Single tags keep their
    order.
    """
    has_order = matches(found, markup.HAS_ORDER)  # [matches]
    is_ordered_tag = has_order & matches(kinds, f"[{TAGS}]")
    ordered_spans = strings.segment_sum(has_order, row, row_count)  # [batch]
    ordered_tags = strings.segment_sum(is_ordered_tag, row, row_count)
    must_keep_order = (ordered_spans > 1) & (ordered_tags > 0)
    as_single = replace(kinds, ((OPEN, BEFORE_WORD), (CLOSE, AFTER_WORD)))
    return tf.where(tf.gather(must_keep_order, row), as_single, kinds)


def mark_more(marked: Marked, kind: str, find: Callable[[tf.Tensor], FoundSpans]) -> Marked:
    """Also mark what `find` finds between the markers, as spans of this kind."""
    outer, filled = marked.pieces()
    inner, is_new = find(outer.text)  # a marker comes through as a piece of its own
    is_old = tf.gather(outer.is_match, inner.owner)  # [inner pieces]
    text = outer.joined(inner.joined(tf.where(is_new, kind, inner.text)))
    contents = tf.where(is_old, tf.gather(filled, inner.owner), inner.text)
    return Marked(text, select(contents, is_old | is_new))


def mark_words(sentences: Marked, rules: words.CopiedWords, wanted: tf.Tensor) -> Marked:
    """Mark the words that are copied whole, in the sentences that are `wanted`."""
    plainer = tf.where(wanted, replace(sentences.text, rules.plainer), sentences.text)
    sentences = sentences._replace(text=plainer)
    for word, is_copied in rules.passes:
        sentences = mark_whole(sentences, word, is_copied, wanted)
    return sentences._replace(text=replace(sentences.text, words.TOUCHING))


def mark_whole(texts: Marked, word: str, is_copied: str, wanted: tf.Tensor) -> Marked:
    """Make one span of each `word` that matches `is_copied`, in the texts that are `wanted`."""
    pieces = Pieces.at(word, texts.text)
    is_wanted_word = pieces.is_match & tf.gather(wanted, pieces.owner)  # [pieces]
    is_whole = is_wanted_word & matches(pieces.text, is_copied)
    kinds = _first_kind(select(pieces.text, is_whole), words.KINDS, default=AFTER_WORD)
    text = pieces.joined(strings.spread(kinds, is_whole, pieces.text))
    marked_pieces = Marked(pieces.text, texts.spans)
    return Marked(text, marked_pieces.spans_with_whole(is_whole))


def find_numbers(texts: tf.Tensor) -> FoundSpans:
    """Cut the texts at their numbers, for `mark_more`."""
    pieces = Pieces.at(markup.NUMBERS, texts)
    return pieces, pieces.is_match

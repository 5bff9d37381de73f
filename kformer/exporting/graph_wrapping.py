"""Joining the lines of a wrapped sentence, and wrapping its translation again.

This is `kformer.protection.wrapping` in graph operations. Paragraphs are numbered through the whole
batch, so a *place* (see `_places`) also tells the row.
"""

from typing import NamedTuple

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Marked, Pieces, matches, replace, select
from kformer.protection import wrapping
from kformer.protection.wrapping import PARAGRAPH, UNSURE
from kformer.text.markers import LAYOUT, MARKERS, WRAP

_FAR = 2**60  # beyond every place


class Wraps(NamedTuple):
    """The line breaks that stood within sentences. Each field is `[wraps]`."""

    place: tf.Tensor
    text: tf.Tensor  # the line break, with the indent after it


def unwrap(rows: Marked) -> tuple[Marked, Wraps]:
    """Return the rows without the line breaks that stand within sentences, and those breaks."""
    text = _classify_breaks(rows)
    text = _settle_unsure_breaks(text)
    text = _keep_lists_apart(text)

    paragraphs = Pieces.at(LAYOUT, text)
    lines = Pieces.at(WRAP, paragraphs.text)
    is_wrap = _spans_are(WRAP, text)  # [spans]
    wraps = Wraps(place=lines.of_matches(_places(lines)), text=select(rows.spans, is_wrap))
    unwrapped = Marked(replace(text, wrapping.JOINING), select(rows.spans, ~is_wrap))
    return unwrapped, wraps


def _classify_breaks(rows: Marked) -> tf.Tensor:
    """Mark each line break as `WRAP`, `LAYOUT` or `UNSURE`, by the lines on either side of it."""
    pieces = Pieces.at(LAYOUT, rows.text)
    at = tf.where(pieces.is_match)[:, 0]  # [breaks]
    lines = tf.gather(pieces.text, at - 1) + "\n" + tf.gather(pieces.text, at + 1)
    breaks = select(rows.spans, _spans_are(LAYOUT, rows.text))

    # Each rule overrules those above it.
    kind = tf.where(matches(lines, wrapping.GOES_ON), WRAP, UNSURE)
    kind = tf.where(matches(lines, wrapping.ENDS), LAYOUT, kind)
    kind = tf.where(matches(lines, wrapping.AFTER_TITLE), WRAP, kind)
    kind = tf.where(matches(breaks, wrapping.BREAK), kind, LAYOUT)
    return pieces.joined_with_matches(kind)


def _settle_unsure_breaks(text: tf.Tensor) -> tf.Tensor:
    """Make an `UNSURE` break a wrap if it follows one in its paragraph, and else layout."""
    runs = Pieces.at(wrapping.WRAPPED, text)
    as_wraps = tf.strings.regex_replace(runs.text, UNSURE, WRAP)
    as_layout = tf.strings.regex_replace(runs.text, UNSURE, LAYOUT)
    return runs.joined(tf.where(runs.is_match, as_wraps, as_layout))


def _keep_lists_apart(text: tf.Tensor) -> tf.Tensor:
    """Turn a paragraph's wraps back into layout, unless its lines read as sentences."""
    paragraphs = Pieces.at(LAYOUT, text)
    is_prose = matches(paragraphs.text, wrapping.SENTENCES)
    apart = tf.strings.regex_replace(paragraphs.text, WRAP, LAYOUT)
    return paragraphs.joined(tf.where(is_prose, paragraphs.text, apart))


def rewrap(translation: Marked, wraps: Wraps) -> tf.Tensor:
    """Return the finished texts, with each line break at the gap that is nearest to its place."""
    paragraphs = Pieces.at(LAYOUT, translation.text)
    pieces = Pieces.at(wrapping.GAP, paragraphs.text)
    places = _places(pieces)  # [pieces]
    is_gap = pieces.is_match & (places % PARAGRAPH > 0)  # not at the very end
    wrap, has_wrap = _wrap_of_each_gap(select(places, is_gap), wraps.place)  # [gaps]

    marked_gaps = select(pieces.text, is_gap) + tf.where(has_wrap, WRAP, "")
    marked_pieces = strings.spread(marked_gaps, is_gap, pieces.text)
    text = paragraphs.joined(pieces.joined(marked_pieces))  # [batch]
    text = replace(text, wrapping.AROUND_WRAP)

    lines = Pieces.at(WRAP, Marked(text, translation.spans).filled())
    line_breaks = tf.gather(wraps.text, select(wrap, has_wrap))
    return lines.joined_with_matches(line_breaks)


def _wrap_of_each_gap(gaps: tf.Tensor, wraps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the first wrap that chooses each gap, and whether any does. Both are given as places.

    A wrap chooses the nearer of the gaps on either side of it, if that is in its own paragraph.
    A made-up gap at each end gives every wrap two neighbours, and the first takes the wraps whose
    paragraph has no gap.
    """
    far = tf.constant([_FAR], tf.int64)
    gaps = tf.concat([-far, gaps, far], 0)
    following = tf.searchsorted(gaps, wraps, out_type=tf.int64)  # [wraps]
    neighbours = tf.gather(gaps, following[:, None] - [1, 0])  # [wraps, 2]
    in_paragraph = tf.equal(neighbours // PARAGRAPH, wraps[:, None] // PARAGRAPH)
    distance = tf.where(in_paragraph, tf.abs(neighbours - wraps[:, None]), far)
    nearest = following - 1 + tf.cast(distance[:, 1] < distance[:, 0], tf.int64)  # [wraps]
    choice = tf.where(tf.reduce_any(in_paragraph, axis=1), nearest, 0)

    wrap_count = strings.size(choice)
    first_wrap = tf.math.unsorted_segment_min(tf.range(wrap_count), choice, strings.size(gaps))
    first_wrap = first_wrap[1:-1]  # [gaps], without the made-up ones
    return first_wrap, first_wrap < wrap_count


def _spans_are(kind: str, texts: tf.Tensor) -> tf.Tensor:
    """Return whether each span of the texts is of this kind."""
    pieces = Pieces.at(f"[{MARKERS}{WRAP}]", texts)
    return tf.equal(pieces.of_matches(pieces.text), kind)


def _places(pieces: Pieces) -> tf.Tensor:
    """Return the place at which each piece of some paragraphs ends.

    A place counts shares of its paragraph, so it means the same in a source and its translation.
    The middle of paragraph 3 is `3 * 2 * PARAGRAPH + PARAGRAPH / 2`.
    """
    paragraph = pieces.owner  # [pieces]
    lengths = tf.cast(strings.length(pieces.text), tf.int64)
    paragraph_lengths = strings.segment_sum(lengths, paragraph, pieces.owner_count)  # [paragraphs]
    paragraph_starts = tf.cumsum(paragraph_lengths, exclusive=True)
    ends = tf.cumsum(lengths) - tf.gather(paragraph_starts, paragraph)  # [pieces]
    shares = PARAGRAPH * ends // tf.maximum(tf.gather(paragraph_lengths, paragraph), 1)
    return 2 * PARAGRAPH * paragraph + shares

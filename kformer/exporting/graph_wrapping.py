"""`kformer.protection.wrapping` in graph operations. Paragraphs are numbered through the whole batch."""

from typing import NamedTuple

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Marked, Pieces, matches, replace, select
from kformer.protection import wrapping
from kformer.protection.wrapping import PARAGRAPH, UNSURE
from kformer.text.markers import LAYOUT, MARKERS, WRAP


class Wraps(NamedTuple):
    place: tf.Tensor
    text: tf.Tensor


def unwrap(row: Marked) -> tuple[Marked, Wraps]:
    pieces = Pieces.at(LAYOUT, row.text)
    at = tf.where(pieces.is_match)[:, 0]
    lines = tf.gather(pieces.text, at - 1) + "\n" + tf.gather(pieces.text, at + 1)
    kind = tf.where(matches(lines, wrapping.GOES_ON), WRAP, UNSURE)
    kind = tf.where(
        matches(lines, wrapping.AFTER_TITLE),
        WRAP,
        tf.where(matches(lines, wrapping.ENDS), LAYOUT, kind),
    )
    kind = tf.where(
        matches(select(row.spans, _are(LAYOUT, row.text)), wrapping.BREAK), kind, LAYOUT
    )
    runs = Pieces.at(
        wrapping.WRAPPED, pieces.joined(strings.spread(kind, pieces.is_match, pieces.text))
    )
    text = runs.joined(
        tf.where(runs.is_match, *(replace(runs.text, [(UNSURE, to)]) for to in (WRAP, LAYOUT)))
    )

    paragraphs = Pieces.at(LAYOUT, text)
    apart = tf.strings.regex_replace(paragraphs.text, WRAP, LAYOUT)
    text = paragraphs.joined(
        tf.where(matches(paragraphs.text, wrapping.SENTENCES), paragraphs.text, apart)
    )
    pieces, is_wrap = Pieces.at(WRAP, Pieces.at(LAYOUT, text).text), _are(WRAP, text)
    wraps = Wraps(select(_places(pieces), pieces.is_match), select(row.spans, is_wrap))
    return Marked(replace(text, wrapping.JOINING), select(row.spans, ~is_wrap)), wraps


def rewrap(translation: Marked, wraps: Wraps) -> tf.Tensor:
    paragraphs = Pieces.at(LAYOUT, translation.text)
    pieces = Pieces.at(wrapping.GAP, paragraphs.text)
    places = _places(pieces)
    is_gap = pieces.is_match & (places % PARAGRAPH > 0)
    far = tf.constant([2**60], tf.int64)
    gaps = tf.concat([-far, select(places, is_gap), far], 0)
    after = tf.searchsorted(gaps, wraps.place, out_type=tf.int64)
    near = after[:, None] - [1, 0]  # [wraps, 2]
    is_own = tf.equal(tf.gather(gaps, near) // PARAGRAPH, wraps.place[:, None] // PARAGRAPH)
    distance = tf.where(is_own, tf.abs(tf.gather(gaps, near) - wraps.place[:, None]), far)
    gap = tf.where(
        tf.reduce_any(is_own, axis=1),
        after - 1 + tf.cast(distance[:, 1] < distance[:, 0], tf.int64),
        0,
    )

    first = tf.math.unsorted_segment_min(tf.range(strings.size(gap)), gap, strings.size(gaps))[
        1:-1
    ]  # of each gap
    is_chosen = first < strings.size(gap)
    marked = strings.spread(
        select(pieces.text, is_gap) + tf.where(is_chosen, WRAP, ""), is_gap, pieces.text
    )
    text = replace(paragraphs.joined(pieces.joined(marked)), wrapping.AROUND_WRAP)
    pieces = Pieces.at(WRAP, translation._replace(text=text).filled())
    return pieces.joined(
        strings.spread(
            tf.gather(wraps.text, select(first, is_chosen)), pieces.is_match, pieces.text
        )
    )


def _are(kind: str, texts: tf.Tensor) -> tf.Tensor:
    """Whether each span of the texts is of this kind."""
    pieces = Pieces.at(f"[{MARKERS}{WRAP}]", texts)
    return tf.equal(select(pieces.text, pieces.is_match), kind)


def _places(pieces: Pieces) -> tf.Tensor:
    """Of the end of each piece of the paragraphs."""
    lengths = tf.cast(strings.length(pieces.text), tf.int64)
    whole = strings.total(lengths, pieces.owner, pieces.owners)
    ends = tf.cumsum(lengths) - tf.gather(tf.cumsum(whole, exclusive=True), pieces.owner)
    return 2 * PARAGRAPH * pieces.owner + PARAGRAPH * ends // tf.maximum(
        tf.gather(whole, pieces.owner), 1
    )

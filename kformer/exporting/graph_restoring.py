"""`kformer.protection.restoring` in graph operations."""

import itertools

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_spans import with_first_capital
from kformer.exporting.graph_spelling import respell
from kformer.exporting.graph_strings import Marked, Pieces, clean, matches, replace, select
from kformer.exporting.graph_text import Rows
from kformer.exporting.graph_tokens import GraphMarks
from kformer.exporting.graph_wrapping import rewrap
from kformer.protection import markup, restoring
from kformer.protection.guards import PERCENT
from kformer.protection.restoring import AMOUNT, LEAD, SEPARATORS, TRAIL
from kformer.protection.stand_ins import HAS_WORD
from kformer.text.capitals import ALL_LETTERS, AS_WRITTEN
from kformer.text.markers import CLOSE, LINK, NUMBER, OPEN, TERM
from kformer.text.sentences import JOINING


def write_rows(rows: Rows, tokens: tf.Tensor, places: tf.Tensor, protect: bool) -> tf.Tensor:
    """Return the translation of each row, with its spans put back.

    `tokens` is the text of each token, `[parts, target]`. `places` is each mark's begin, end and
    order, `[3, marks]`.
    """
    parts, numbers = _write_parts(rows, tokens, *tf.unstack(tf.cast(places, tf.int64), 3))
    text = tf.strings.unsorted_segment_join(parts.text, rows.row, tf.size(rows.truncated), "\n")
    text = clean(replace(text, JOINING))
    if protect:
        text = _without_invented(text, rows, numbers)
    text = clean(replace(text, restoring.SEPARATING))
    text = replace(text, restoring.AROUND_LAYOUT)
    if protect:
        text = respell(text, rows.spellings)
    translation = Marked(text, parts.spans)
    return rewrap(translation, rows.wraps) if rows.wraps else translation.filled()


def _write_parts(
    rows: Rows, tokens: tf.Tensor, begin: tf.Tensor, end: tf.Tensor, order: tf.Tensor
) -> tuple[Marked, GraphMarks]:
    count, width = tf.unstack(tf.shape(tokens, tf.int64))
    left_to_right = tf.argsort(rows.marks.owner * (tf.reduce_max(order) + 1) + order, stable=True)
    marks = GraphMarks(*(tf.gather(x, left_to_right) for x in rows.marks))
    begin, end = (tf.gather(x, left_to_right) + marks.owner * width for x in (begin, end))

    # The tokens of all parts are one line, on which every mark and every part's end is an edge.
    index, token = tf.range(strings.size(begin)), tf.range(count * width)
    edges = tf.sort(tf.concat([begin, end, (tf.range(count) + 1) * width], 0))
    segment = tf.searchsorted(edges, token, "right", tf.int64)
    texts = tf.strings.unsorted_segment_join(tf.reshape(tokens, [-1]), segment, strings.size(edges))
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", errors="ignore")
    owner = tf.repeat(
        tf.range(count), 2 * strings.total(tf.ones_like(index), marks.owner, count) + 1
    )
    is_mark = (
        strings.total(tf.ones_like(index), marks.owner + 2 * index + 1, strings.size(edges)) > 0
    )

    lead, middle, trail = _around(select(texts, is_mark), marks.shown)
    following, kinds = (
        tf.gather(texts, marks.owner + 2 * index + 2),
        tf.concat([marks.kind, [""]], 0),
    )
    is_pair = tf.equal(marks.kind, OPEN) & tf.equal(kinds[1:], CLOSE)
    is_pair &= tf.equal(tf.concat([marks.owner, [-1]], 0)[1:], marks.owner)
    words = tf.where(
        is_pair & matches(marks.after, HAS_WORD) & ~matches(following, HAS_WORD),
        " " + marks.after,
        "",
    )
    texts = strings.spread(lead + restoring.ESCAPE + marks.kind + trail + words, is_mark, texts)
    is_amount = tf.equal(marks.kind, NUMBER) & matches(middle, AMOUNT) & matches(marks.text, AMOUNT)
    is_same = is_amount & tf.equal(replace(middle, SEPARATORS), replace(marks.text, SEPARATORS))
    text = replace(tf.strings.unsorted_segment_join(texts, owner, count), restoring.SPACING)
    in_capitals, has_capital = tf.equal(rows.capitals, ALL_LETTERS), rows.capitals > AS_WRITTEN
    text = strings.spread(
        strings.upper(select(text, in_capitals)), in_capitals, with_first_capital(text, has_capital)
    )
    is_first = (
        tf.gather(has_capital, marks.owner)
        & tf.equal(marks.kind, TERM)
        & tf.equal(begin, marks.owner * width)
    )
    return Marked(text, tf.where(is_same, middle, with_first_capital(marks.text, is_first))), marks


def _around(written: tf.Tensor, shown: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    lead, own_lead = (strings.length(strings.remove(text, LEAD)) for text in (written, shown))
    trail, own_trail = (strings.length(strings.remove(text, TRAIL)) for text in (written, shown))
    size, begin = strings.length(written), tf.maximum(lead - own_lead, 0)
    end = tf.maximum(size - tf.maximum(trail - own_trail, 0), begin)
    padded = written + " "  # `substr` refuses to begin at the very end
    edges = tf.unstack(tf.stack([0 * size, begin, end, size]))
    return tuple(
        tf.strings.substr(padded, a, b - a, "UTF8_CHAR") for a, b in itertools.pairwise(edges)
    )


def _without_invented(text: tf.Tensor, rows: Rows, marks: GraphMarks) -> tf.Tensor:
    pieces, texts = rows.source.pieces()
    written = pieces.joined(tf.where(pieces.is_match & tf.not_equal(pieces.text, LINK), texts, ""))
    text = tf.strings.regex_replace(replace(text, restoring.PERCENT_SIGNS), markup.LINKS, " ")
    for signs, pattern in restoring.MARKUP:
        in_markup, in_text = (
            matches(x, f"(?s:.*[{signs}].*)") for x in (written, rows.source.text)
        )
        if pattern:
            text = tf.where(
                in_markup | ~in_text, tf.strings.regex_replace(text, pattern, " "), text
            )
        text = tf.where(in_markup & ~in_text, strings.remove(text, restoring.stray(signs)), text)

    pieces, is_number = Pieces.at(markup.NUMBERS, text), tf.equal(marks.kind, NUMBER)
    digits = strings.remove(tf.concat([pieces.text, marks.text], 0), r"\P{Nd}")
    owner = tf.concat([pieces.owner, tf.gather(rows.row, marks.owner)], 0)
    is_known = strings.is_among(
        digits, owner, tf.concat([tf.zeros_like(pieces.is_match), is_number], 0)
    )
    text = pieces.joined(
        tf.where(pieces.is_match & is_known[: tf.size(pieces.text)], " ", pieces.text)
    )
    return tf.strings.regex_replace(text, PERCENT, "%")

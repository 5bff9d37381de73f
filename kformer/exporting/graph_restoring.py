"""From the tokens that the search chose to the text of each row, with its spans put back.

This is `kformer.protection.restoring` in graph operations.
"""

from typing import NamedTuple

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_capitals import with_first_capital
from kformer.exporting.graph_quotes import escape
from kformer.exporting.graph_spelling import respell
from kformer.exporting.graph_stand_ins import GraphMarks
from kformer.exporting.graph_strings import Marked, Pieces, clean, matches, replace, select
from kformer.exporting.graph_text import Rows
from kformer.exporting.graph_wrapping import rewrap
from kformer.protection import markup, quotes, restoring
from kformer.protection.guards import PERCENT
from kformer.protection.restoring import AMOUNT, LEAD, SEPARATORS, TRAIL
from kformer.protection.stand_ins import HAS_WORD
from kformer.text.capitals import ALL_LETTERS, AS_WRITTEN, WITHOUT_MARKUP
from kformer.text.markers import CLOSE, LINK, NUMBER, OPEN, TERM
from kformer.text.sentences import JOINING


class _Segments(NamedTuple):
    """The text of the translated parts, cut where each mark begins and ends."""

    text: tf.Tensor  # [segments]
    part: tf.Tensor  # [segments]
    is_mark: tf.Tensor  # [segments]
    after_mark: tf.Tensor  # [marks]: the text of the segment that follows each


def write_rows(rows: Rows, tokens: tf.Tensor, places: tf.Tensor, protect: bool) -> tf.Tensor:
    """Return the translation of each row, with its spans put back.

    `tokens` is the text of each token, `[parts, target]`. `places` is each mark's begin, end and
    order, `[3, marks]`.
    """
    begin, end, order = tf.unstack(tf.cast(places, tf.int64), 3)
    parts, marks = _write_parts(rows, tokens, begin, end, order)
    row_count = tf.size(rows.truncated)
    text = tf.strings.unsorted_segment_join(parts.text, rows.row, row_count, "\n")  # [batch]
    text = clean(replace(text, JOINING))
    if protect:
        text = _without_invented(text, rows, marks)
    text = clean(replace(text, restoring.SEPARATING))
    text = replace(text, restoring.AROUND_LAYOUT)
    if protect:
        text = escape(respell(text, rows.spellings), rows.escaping)
    translation = Marked(text, parts.spans)
    if rows.wraps is None:
        return translation.filled()
    return rewrap(translation, rows.wraps)


def _write_parts(
    rows: Rows, tokens: tf.Tensor, begin: tf.Tensor, end: tf.Tensor, order: tf.Tensor
) -> tuple[Marked, GraphMarks]:
    """Return the translation of each part, with markers, and the marks from left to right."""
    part_count, width = tf.unstack(tf.shape(tokens, tf.int64))
    by_part_then_order = rows.marks.owner * (tf.reduce_max(order) + 1) + order  # [marks]
    left_to_right = tf.argsort(by_part_then_order, stable=True)
    marks = GraphMarks(*(tf.gather(field, left_to_right) for field in rows.marks))

    # From here on, tokens are counted through all the parts.
    part_start = marks.owner * width  # [marks]
    begin = tf.gather(begin, left_to_right) + part_start
    end = tf.gather(end, left_to_right) + part_start
    segments = _cut_at_marks(tokens, part_count, width, begin, end, marks.owner)

    lead, middle, trail = _split_off_signs(select(segments.text, segments.is_mark), marks.shown)
    words = _words_for_empty_pairs(marks, segments.after_mark)
    markers = lead + restoring.ESCAPE + marks.kind + trail + words  # [marks]
    segment_texts = strings.spread(markers, segments.is_mark, segments.text)
    text = tf.strings.unsorted_segment_join(segment_texts, segments.part, part_count)  # [parts]
    text = replace(text, restoring.SPACING)

    in_capitals = tf.equal(rows.capitals, ALL_LETTERS)  # [parts]
    has_capital = rows.capitals > AS_WRITTEN
    upper = strings.upper(select(text, in_capitals))
    text = strings.spread(upper, in_capitals, with_first_capital(text, has_capital))

    may_take_capital = tf.gather(has_capital, marks.owner) & tf.equal(marks.kind, TERM)  # [marks]
    spans = with_first_capital(marks.text, may_take_capital & tf.equal(begin, part_start))
    spans = tf.where(_is_same_amount(marks, middle), middle, spans)
    escaping = tf.gather(rows.escaping, tf.gather(rows.row, marks.owner))  # [marks, signs]
    spans = tf.where(_is_prose(marks), escape(spans, escaping), spans)
    return Marked(text, spans), marks


def _cut_at_marks(
    tokens: tf.Tensor,
    part_count: tf.Tensor,
    width: tf.Tensor,
    begin: tf.Tensor,
    end: tf.Tensor,
    owner: tf.Tensor,
) -> _Segments:
    """Join the tokens, `[part_count, width]`, into segments that lie between and under the marks.

    The tokens of all parts are one line, on which each mark's begin and end and each part's end is
    an edge. A part with two marks has five segments: text, mark, text, mark, text. So mark `i` of
    the batch, in part `p`, is segment `p + 2 * i + 1`.
    """
    part_ends = (tf.range(part_count) + 1) * width
    edges = tf.sort(tf.concat([begin, end, part_ends], 0))  # [segments]
    segment_count = strings.size(edges)
    segment_of_token = tf.searchsorted(edges, tf.range(part_count * width), "right", tf.int64)
    line = tf.reshape(tokens, [-1])  # [parts * target]
    text = tf.strings.unsorted_segment_join(line, segment_of_token, segment_count)  # [segments]
    text = strings.drop_invalid_bytes(text)

    segments_per_part = 2 * strings.occurrences(owner, part_count) + 1  # [parts]
    segment_of_mark = owner + 2 * tf.range(strings.size(begin)) + 1  # [marks]
    return _Segments(
        text=text,
        part=tf.repeat(tf.range(part_count), segments_per_part),
        is_mark=strings.occurrences(segment_of_mark, segment_count) > 0,
        after_mark=tf.gather(text, segment_of_mark + 1),
    )


def _split_off_signs(
    written: tf.Tensor, shown: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Split the text of each mark's tokens into what leads the span, the span, and what trails it.

    A span's first and last tokens may also hold a space, a quote or a full stop. If the model was
    shown `%s` and wrote ` (%s).`, the three are ` (`, `%s` and `).`.
    """

    def extra_signs(pattern: str) -> tf.Tensor:
        in_written = strings.length(strings.remove(written, pattern))
        in_shown = strings.length(strings.remove(shown, pattern))
        return tf.maximum(in_written - in_shown, 0)

    length = strings.length(written)
    begin = extra_signs(LEAD)
    end = tf.maximum(length - extra_signs(TRAIL), begin)
    zero, begin, end, length = tf.unstack(tf.stack([0 * length, begin, end, length]))  # one shape
    padded = written + " "  # `substr` refuses to begin at the very end

    def between(start: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        return tf.strings.substr(padded, start, stop - start, "UTF8_CHAR")

    return between(zero, begin), between(begin, end), between(end, length)


def _words_for_empty_pairs(marks: GraphMarks, following: tf.Tensor) -> tf.Tensor:
    """Return the source's words for each opening tag whose pair would enclose none, and else "".

    A link in the source's words beats an empty one. `following` is the translation's text after
    each mark.
    """
    next_kind = tf.concat([marks.kind, [""]], 0)[1:]
    next_owner = tf.concat([marks.owner, [-1]], 0)[1:]
    opens_pair = tf.equal(marks.kind, OPEN) & tf.equal(next_kind, CLOSE)
    opens_pair &= tf.equal(next_owner, marks.owner)
    lost_words = opens_pair & matches(marks.after, HAS_WORD) & ~matches(following, HAS_WORD)
    return tf.where(lost_words, " " + marks.after, "")


def _is_prose(marks: GraphMarks) -> tf.Tensor:
    """Return whether each span is a term, or quotation marks that the vocabulary cannot spell."""
    is_plain_term = tf.equal(marks.kind, TERM) & matches(marks.text, WITHOUT_MARKUP)
    return is_plain_term | matches(marks.text, quotes.ONLY_SIGNS)


def _is_same_amount(marks: GraphMarks, written: tf.Tensor) -> tf.Tensor:
    """Return whether the model wrote each mark's amount, perhaps with other separators."""
    is_number = tf.equal(marks.kind, NUMBER)
    are_amounts = is_number & matches(written, AMOUNT) & matches(marks.text, AMOUNT)
    return are_amounts & tf.equal(replace(written, SEPARATORS), replace(marks.text, SEPARATORS))


def _without_invented(text: tf.Tensor, rows: Rows, marks: GraphMarks) -> tf.Tensor:
    """Remove the links, the markup and the repeats of the source's numbers that the model wrote.

    The real ones are all markers at this point.
    """
    text = replace(text, restoring.PERCENT_SIGNS)  # hides those of prose as `PERCENT`
    text = tf.strings.regex_replace(text, markup.LINKS, " ")
    text = _without_markup(text, rows.source)
    text = _without_repeated_numbers(text, marks, tf.gather(rows.row, marks.owner))
    return tf.strings.regex_replace(text, PERCENT, "%")


def _without_markup(text: tf.Tensor, source: Marked) -> tf.Tensor:
    """Remove each kind of markup, unless the source has its signs in prose alone.

    If the source has them in markup alone, stray signs go too.
    """
    pieces, filled = source.pieces()
    is_markup = pieces.is_match & tf.not_equal(pieces.text, LINK)  # [pieces]
    source_markup = pieces.joined(tf.where(is_markup, filled, ""))  # [batch]
    for signs, pattern in restoring.MARKUP:
        has_sign = f"(?s:.*[{signs}].*)"
        in_markup = matches(source_markup, has_sign)
        in_prose = matches(source.text, has_sign)
        if pattern:
            without_markup = tf.strings.regex_replace(text, pattern, " ")
            text = tf.where(in_markup | ~in_prose, without_markup, text)
        without_signs = strings.remove(text, restoring.stray(signs))
        text = tf.where(in_markup & ~in_prose, without_signs, text)
    return text


def _without_repeated_numbers(text: tf.Tensor, marks: GraphMarks, mark_row: tf.Tensor) -> tf.Tensor:
    """Remove each number that has the same digits as a marked number of its row."""
    pieces = Pieces.at(markup.NUMBERS, text)
    digits = strings.remove(tf.concat([pieces.text, marks.text], 0), r"\P{Nd}")  # [pieces + marks]
    row = tf.concat([pieces.owner, mark_row], 0)
    is_marked_number = tf.concat([tf.zeros_like(pieces.is_match), tf.equal(marks.kind, NUMBER)], 0)
    is_known = strings.is_among(digits, row, is_marked_number)[: tf.size(pieces.text)]  # [pieces]
    return pieces.joined(tf.where(pieces.is_match & is_known, " ", pieces.text))

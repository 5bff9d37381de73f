"""`kformer.protection.rows` in graph operations. No row can make one of them fail, which would fail its whole batch."""

from typing import Any, NamedTuple

import tensorflow as tf

from kformer.config import DecodingConfig
from kformer.exporting import graph_spans, graph_tokens
from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_glossary import GraphGlossary
from kformer.exporting.graph_spans import mark_more
from kformer.exporting.graph_spelling import Spellings, spellings_of
from kformer.exporting.graph_strings import Marked, Pieces, clean, matches, replace, select
from kformer.exporting.graph_tokens import GraphMarks, graph_tokenizer
from kformer.exporting.graph_wrapping import Wraps, unwrap
from kformer.protection.glossary import Glossary
from kformer.protection.references import CHARACTERS
from kformer.protection.rows import AT_LAYOUT, HAS_LETTER, RowReader
from kformer.protection.words import ATTACHED
from kformer.text.capitals import (
    ALL_LETTERS,
    AS_WRITTEN,
    FIRST_LETTER,
    IN_CAPITALS,
    STARTS_WITH_CAPITAL,
    WITHOUT_MARKUP,
)
from kformer.text.markers import COPIED, LAYOUT, NUMBER, RESERVED, TERM
from kformer.text.sentences import INSIDE_WORD, LINES, MAX_ROW, SPLITTING
from kformer.text.tokenizer import Tokenizer

_CAPITALS: Any = ((ALL_LETTERS, IN_CAPITALS), (FIRST_LETTER, STARTS_WITH_CAPITAL))


class Rows(NamedTuple):
    """The parts of a batch of rows."""

    ids: tf.RaggedTensor  # [parts, (source)]
    row: tf.Tensor  # [parts]
    is_searched: tf.Tensor
    capitals: tf.Tensor
    marks: GraphMarks
    truncated: tf.Tensor  # [batch]
    source: Marked
    wraps: Wraps | None
    spellings: Spellings


class GraphText:
    def __init__(
        self,
        tokenizer: Tokenizer,
        config: DecodingConfig,
        position_limit: int | None = None,
        glossary: Glossary | None = None,
    ) -> None:
        self.tokenizer, self._prefix, self._config = (
            graph_tokenizer(tokenizer),
            tokenizer.prefix,
            config,
        )
        self._glossary = GraphGlossary(glossary) if glossary else None
        self._reader = RowReader(tokenizer, config, position_limit)
        self._token_texts = tf.constant(tokenizer.texts)
        self._characters = graph_spans.lookup_table(CHARACTERS)
        self.resources = [
            *self.tokenizer.resources,
            self._characters,
            *([self._glossary.table] if self._glossary else []),
        ]

    def sources(self, text: tf.Tensor) -> Rows:
        """Read a batch of rows as `RowReader.source` reads each."""
        text, truncated = _read(text)
        text = replace(text, ((RESERVED, "\ufffd"),))
        source = graph_spans.hide(
            text, self._config.protect, self._config.keep_lines, self._characters
        )
        if self._config.protect:
            source = graph_spans.mark_whole(source, *ATTACHED, wanted=tf.ones_like(text, tf.bool))
        source, wraps = unwrap(source) if self._config.keep_lines else (source, None)

        split = tf.where(
            self._is_copied(source.text), clean(source.text), self._marked(source.text)
        )
        lines = _lines(replace(split, AT_LAYOUT))
        sentences, is_copied = self._with_copies(Marked(lines.text, source.spans))
        capitals = graph_spans.first_kind(lines.text, _CAPITALS, AS_WRITTEN)  # [sentences]
        capitals = tf.where(~is_copied & self._config.recase, capitals, AS_WRITTEN)
        ids, marks = self._encode(sentences, capitals)

        parts, counts = self._cut(ids)
        marks = self._in_parts(marks, parts, counts)
        row, is_copied, capitals = (
            tf.repeat(x, counts) for x in (lines.owner, is_copied, capitals)
        )  # [parts]
        is_first = tf.equal(
            tf.range(parts.nrows()), tf.repeat(tf.cumsum(counts, exclusive=True), counts)
        )
        capitals = tf.where(is_first | tf.equal(capitals, ALL_LETTERS), capitals, AS_WRITTEN)
        cut_rows = self._rows_with_cut_word(parts, row, is_first)
        truncated |= strings.total(tf.ones_like(cut_rows), cut_rows, strings.size(text)) > 0
        spellings = spellings_of(text, self._characters)
        return Rows(
            self._with_prefix(parts),
            row,
            ~is_copied,
            capitals,
            marks,
            truncated,
            source,
            wraps,
            spellings,
        )

    def pairs(
        self, source: tf.Tensor, target: tf.Tensor
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        """Pairs as they are written: sentence for sentence where their numbers agree, and else each side whole."""
        (source, long_source), (target, long_target) = _read(source), _read(target)
        marked, (source, target) = (
            [self._marked(source), self._marked(target)],
            (clean(source), clean(target)),
        )
        agree = tf.equal(
            *((lines := _lines(text)).ragged(lines.text).row_lengths() for text in marked)
        )
        blank = tf.equal(source, "") & tf.equal(target, "")
        sides, truncated, most = [], long_source | long_target, self._reader.most_tokens
        for whole, split, is_target in zip((source, target), marked, (False, True), strict=True):
            # With the space, a blank side is still one part.
            parts = _lines(tf.where(blank, "", tf.where(agree, split, whole) + " "))
            ids = self.tokenizer.encode(tf.strings.strip(parts.text), is_target)
            truncated |= tf.reduce_any(parts.ragged(ids.row_lengths() > most), axis=1)
            sides.append(parts.ragged(ids[:, :most]))
        return sides[0].with_values(self._with_prefix(sides[0].values)), sides[1], truncated

    def _is_copied(self, text: tf.Tensor) -> tf.Tensor:
        return ~matches(text, HAS_LETTER) & self._config.protect

    def _with_copies(self, sentences: Marked) -> tuple[Marked, tf.Tensor]:
        """Marks terms and words. A sentence with no letters left is copied, and becomes a single span."""
        if self._glossary:
            sentences = mark_more(sentences, TERM, self._glossary.find)
        if self._reader.words:
            sentences = graph_spans.mark_words(
                sentences, self._reader.words, matches(sentences.text, HAS_LETTER)
            )
        is_layout = tf.equal(sentences.text, LAYOUT)
        is_copied = is_layout | self._is_copied(sentences.text)
        text = tf.where(is_copied & ~is_layout, COPIED, sentences.text)
        return Marked(text, sentences.spans_with_whole(is_copied)), is_copied

    def _encode(self, sentences: Marked, capitals: tf.Tensor) -> tuple[tf.RaggedTensor, GraphMarks]:
        in_capitals = tf.equal(capitals, ALL_LETTERS)
        if self._config.recase:
            ordinary = graph_spans.ordinary_case(
                select(sentences.text, in_capitals), self.tokenizer
            )
            sentences = sentences._replace(
                text=strings.spread(ordinary, in_capitals, sentences.text)
            )
        if self._config.protect:
            sentences = mark_more(sentences, NUMBER, graph_spans.find_numbers)
        pieces, starts_with_term = (
            sentences.pieces()[0],
            matches(sentences.text, f"{TERM}.*") & (capitals > AS_WRITTEN),
        )
        is_first = select(
            tf.equal(pieces.place, 1) & tf.gather(starts_with_term, pieces.owner), pieces.is_match
        )
        shown = sentences._replace(spans=graph_spans.with_first_capital(sentences.spans, is_first))
        ids, marks = graph_tokens.encode(shown, self._reader.stand_ins, self.tokenizer)
        is_upper = (
            tf.gather(in_capitals, marks.owner)
            & tf.equal(marks.kind, TERM)
            & matches(marks.text, WITHOUT_MARKUP)
        )
        return ids, marks._replace(
            text=tf.where(is_upper, strings.upper(sentences.spans), sentences.spans)
        )

    def _in_parts(self, marks: GraphMarks, parts: tf.RaggedTensor, counts: tf.Tensor) -> GraphMarks:
        """Give each mark to the part in which it starts, and count its tokens from there."""
        last_part = tf.gather(tf.cumsum(counts) - 1, marks.owner)  # of its sentence
        part = tf.minimum(
            tf.searchsorted(parts.row_splits, marks.start, "right", tf.int64) - 1, last_part
        )
        first = tf.gather(parts.row_splits, part)
        limit = tf.gather(parts.row_splits, part + 1)

        def within(place: tf.Tensor) -> tf.Tensor:
            return tf.minimum(tf.maximum(place, first), limit) - first + len(self._prefix)

        return marks._replace(start=within(marks.start), end=within(marks.end), owner=part)

    def _with_prefix(self, parts: tf.RaggedTensor) -> tf.RaggedTensor:
        return (
            tf.concat([tf.tile([self._prefix], [parts.nrows(), 1]), parts], axis=1)
            if self._prefix
            else parts
        )

    def _marked(self, text: tf.Tensor) -> tf.Tensor:
        """Clean, with a newline between sentences."""
        return (
            replace(clean(replace(text, LINES)), SPLITTING)
            if self._config.split_sentences
            else clean(text)
        )

    def _cut(self, sentences: tf.RaggedTensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """`Cutter.cut` for all sentences at once. Also gives the number of parts of each."""
        cutter, ids, lengths = self._reader.cutter, sentences.values, sentences.row_lengths()
        counts = tf.where(lengths > cutter.limit, -(-lengths // (cutter.limit - cutter.leeway)), 1)
        even = tf.ragged.range(tf.ones_like(counts), counts)  # [sentences, (cuts)]
        start, length, count = (
            tf.gather(x, even.value_rowids()) for x in (sentences.row_starts(), lengths, counts)
        )
        latest = start + even.values * length // count
        places = latest[:, None] - tf.range(cutter.leeway + 1, dtype=tf.int64)  # [cuts, choices]
        worth = tf.gather(cutter.after, tf.gather(ids, places - 1)) + tf.gather(
            cutter.before, tf.gather(ids, places)
        )
        splits = tf.sort(
            tf.concat([sentences.row_splits, latest - tf.argmax(worth, axis=1)], axis=0)
        )
        return tf.RaggedTensor.from_row_splits(ids, splits, validate=False), counts

    def _rows_with_cut_word(
        self, parts: tf.RaggedTensor, row: tf.Tensor, is_first: tf.Tensor
    ) -> tf.Tensor:
        """Return the row of each part that starts inside a word, as `sentences.is_inside_word` decides."""
        tokens = tf.gather(self._token_texts, parts.values)
        texts = tf.strings.unsorted_segment_join(
            tokens, parts.value_rowids(), parts.nrows()
        )  # [parts]
        later = tf.where(~is_first)[:, 0]  # [cuts]
        around = tf.gather(texts, later - 1) + "\n" + tf.gather(texts, later)
        around = tf.strings.unicode_transcode(around, "UTF-8", "UTF-8", errors="ignore")
        return select(tf.gather(row, later), matches(around, INSIDE_WORD))


def _read(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """As much as is translated, and whether there was more. Bytes that are not UTF-8 become U+FFFD."""
    text = tf.strings.substr(
        text, 0, 4 * (MAX_ROW + 1)
    )  # so that a huge row costs no more than a long one
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="replace")
    too_long = strings.length(text) > MAX_ROW
    return tf.strings.substr(text, 0, MAX_ROW, unit="UTF8_CHAR"), too_long


def _lines(text: tf.Tensor) -> Pieces:
    """A blank has none."""
    return Pieces.between(text, "\n", skip_empty=True)

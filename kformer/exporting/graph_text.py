"""From rows of text to the ids that a model takes: `kformer.protection.rows` in graph operations.

No row can make one of these operations fail, which would fail its whole batch.
"""

from typing import NamedTuple

import tensorflow as tf

from kformer.config import DecodingConfig
from kformer.exporting import graph_quotes, graph_spans, graph_stand_ins
from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_capitals import capitals_of, ordinary_case, with_first_capital
from kformer.exporting.graph_glossary import GraphGlossary
from kformer.exporting.graph_spans import mark_more
from kformer.exporting.graph_spelling import Spellings, spellings_of
from kformer.exporting.graph_stand_ins import GraphMarks
from kformer.exporting.graph_strings import Marked, Pieces, clean, matches, replace, select
from kformer.exporting.graph_tokens import graph_tokenizer
from kformer.exporting.graph_wrapping import Wraps, unwrap
from kformer.protection.glossary import Glossary
from kformer.protection.rows import AT_LAYOUT, HAS_LETTER, RowReader
from kformer.protection.spans import CHARACTERS
from kformer.protection.words import ATTACHED
from kformer.text.capitals import ALL_LETTERS, AS_WRITTEN, WITHOUT_MARKUP
from kformer.text.markers import COPIED, LAYOUT, MARKER, NUMBER, RESERVED, TERM
from kformer.text.sentences import INSIDE_WORD, LINES, MAX_ROW, SPLITTING
from kformer.text.tokenizer import Tokenizer

_MOST_BYTES = 4  # of a character in UTF-8


class Rows(NamedTuple):
    """A batch of rows, read as parts. A part is a sentence, or a share of a long one."""

    ids: tf.RaggedTensor  # [parts, (source)]
    row: tf.Tensor  # [parts]: the row that each is from
    is_searched: tf.Tensor  # [parts]: false for one that is copied
    capitals: tf.Tensor  # [parts]: which letters of its translation become capitals
    marks: GraphMarks
    truncated: tf.Tensor  # [batch]: whether a row's end was left out, or a word was cut in two
    source: Marked  # the rows, with their markup and layout marked
    wraps: Wraps | None  # None unless lines are kept
    spellings: Spellings
    escaping: tf.Tensor  # [batch, signs]: how a translation writes quotation marks and apostrophes


class GraphText:
    """A `RowReader` for whole batches, in the graph. Its `resources` must be saved with it."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        config: DecodingConfig,
        position_limit: int | None = None,
        glossary: Glossary | None = None,
    ) -> None:
        self.tokenizer = graph_tokenizer(tokenizer)
        self._prefix = tokenizer.prefix
        self._config = config
        self._glossary = GraphGlossary(glossary) if glossary else None
        self._reader = RowReader(tokenizer, config, position_limit)
        self._token_texts = tf.constant(tokenizer.texts)
        self._characters = graph_spans.lookup_table(CHARACTERS)
        self.resources = [*self.tokenizer.resources, self._characters]
        if self._glossary:
            self.resources.append(self._glossary.table)

    def sources(self, text: tf.Tensor) -> Rows:
        """Read a batch of rows as `RowReader.source` reads each."""
        text, truncated = _read(text)  # [batch]
        text = tf.strings.regex_replace(text, RESERVED, "\ufffd")
        source, wraps, escaping = self._hide_markup(text)

        lines = self._sentences(source.text)
        sentences = Marked(lines.text, source.spans)  # [sentences]
        sentences, is_copied = self._mark_copies(sentences, tf.gather(escaping, lines.owner))
        is_recased = ~is_copied & self._config.recase
        capitals = tf.where(is_recased, capitals_of(lines.text), AS_WRITTEN)
        ids, marks = self._encode(sentences, capitals)

        parts, part_counts = self._cut(ids)
        row = tf.repeat(lines.owner, part_counts)  # [parts]
        is_copied = tf.repeat(is_copied, part_counts)
        capitals = tf.repeat(capitals, part_counts)
        first_part = tf.repeat(tf.cumsum(part_counts, exclusive=True), part_counts)
        starts_sentence = tf.equal(tf.range(parts.nrows()), first_part)
        keeps_capitals = starts_sentence | tf.equal(capitals, ALL_LETTERS)

        cut_rows = self._rows_with_cut_word(parts, row, starts_sentence)
        truncated |= strings.occurrences(cut_rows, strings.size(text)) > 0
        return Rows(
            ids=self._with_prefix(parts),
            row=row,
            is_searched=~is_copied,
            capitals=tf.where(keeps_capitals, capitals, AS_WRITTEN),
            marks=self._marks_in_parts(marks, parts, part_counts),
            truncated=truncated,
            source=source,
            wraps=wraps,
            spellings=spellings_of(strings.fit_to_cut(text), self._characters),
            escaping=escaping,
        )

    def pairs(
        self, source: tf.Tensor, target: tf.Tensor
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        """Return the ids of both sides as they are written, and whether each pair was truncated.

        The ids are `[batch, (parts), (tokens)]`. The sides go sentence for sentence where they have
        as many sentences, and else each is one part.
        """
        source, is_long_source = _read(source)
        target, is_long_target = _read(target)
        split_source = self._sentence_per_line(source)
        split_target = self._sentence_per_line(target)
        whole_source = clean(source)
        whole_target = clean(target)
        counts_agree = tf.equal(_line_counts(split_source), _line_counts(split_target))
        both_blank = tf.equal(whole_source, "") & tf.equal(whole_target, "")

        def encode_side(
            split: tf.Tensor, whole: tf.Tensor, is_target: bool
        ) -> tuple[tf.RaggedTensor, tf.Tensor]:
            text = tf.where(counts_agree, split, whole) + " "  # so a blank side is still one part
            parts = _lines(tf.where(both_blank, "", text))
            ids = self.tokenizer.encode(tf.strings.strip(parts.text), is_target)
            most = self._reader.most_tokens
            is_cut = tf.reduce_any(parts.ragged(ids.row_lengths() > most), axis=1)  # [batch]
            return parts.ragged(ids[:, :most]), is_cut

        source_ids, is_cut_source = encode_side(split_source, whole_source, is_target=False)
        target_ids, is_cut_target = encode_side(split_target, whole_target, is_target=True)
        source_ids = source_ids.with_values(self._with_prefix(source_ids.values))
        truncated = is_long_source | is_long_target | is_cut_source | is_cut_target
        return source_ids, target_ids, truncated

    def _hide_markup(self, text: tf.Tensor) -> tuple[Marked, Wraps | None, tf.Tensor]:
        """Mark the rows' markup and layout, and take out the line breaks within sentences.

        Also return the `escaping_tables` of the rows.
        """
        config = self._config
        source, escapes = graph_spans.hide(
            text, config.protect, config.keep_lines, self._characters
        )
        escaping = graph_quotes.escaping_tables(escapes, source.text)
        if config.protect:
            source = graph_spans.mark_whole(source, *ATTACHED, wanted=tf.ones_like(text, tf.bool))
        wraps = None
        if config.keep_lines:
            source, wraps = unwrap(source)
        return source, wraps, escaping

    def _sentences(self, text: tf.Tensor) -> Pieces:
        """Cut marked rows into sentences. Each span of layout counts as a sentence of its own."""
        split = tf.where(self._is_copied(text), clean(text), self._sentence_per_line(text))
        return _lines(replace(split, AT_LAYOUT))

    def _sentence_per_line(self, text: tf.Tensor) -> tf.Tensor:
        """Clean the texts, and put a newline between their sentences if those are to be split."""
        if not self._config.split_sentences:
            return clean(text)
        return replace(clean(replace(text, LINES)), SPLITTING)

    def _is_copied(self, text: tf.Tensor) -> tf.Tensor:
        """Return whether each text is copied and not translated, for want of a letter."""
        return ~matches(text, HAS_LETTER) & self._config.protect

    def _mark_copies(self, sentences: Marked, escaping: tf.Tensor) -> tuple[Marked, tf.Tensor]:
        """Mark terms and copied words. Also return whether each sentence is copied whole.

        A sentence with no letters left is copied, and becomes a single span.
        """
        if self._glossary:
            sentences = mark_more(sentences, TERM, self._glossary.find)
        if self._reader.words:
            has_letter = matches(sentences.text, HAS_LETTER)
            sentences = graph_spans.mark_words(sentences, self._reader.words, has_letter)
        is_layout = tf.equal(sentences.text, LAYOUT)
        is_copied = is_layout | self._is_copied(sentences.text)
        text = tf.where(is_copied & ~is_layout, COPIED, sentences.text)
        escaped = sentences._replace(text=graph_quotes.escape(sentences.text, escaping))
        return Marked(text, escaped.spans_with_whole(is_copied)), is_copied

    def _encode(self, sentences: Marked, capitals: tf.Tensor) -> tuple[tf.RaggedTensor, GraphMarks]:
        """Return the ids of the sentences, in ordinary case and with stand-ins, and their marks."""
        in_capitals = tf.equal(capitals, ALL_LETTERS)  # [sentences]
        if self._config.recase:
            ordinary = ordinary_case(select(sentences.text, in_capitals), self.tokenizer)
            text = strings.spread(ordinary, in_capitals, sentences.text)
            sentences = sentences._replace(text=text)
        if self._config.protect:
            sentences = mark_more(sentences, NUMBER, graph_spans.find_numbers)

        shown = _with_capital_on_opening_term(sentences, capitals)
        ids, marks = graph_stand_ins.encode(shown, self._reader.stand_ins, self.tokenizer)

        # The translation gets each term as the glossary has it, or in capitals among capitals.
        is_term_among_capitals = tf.gather(in_capitals, marks.owner) & tf.equal(marks.kind, TERM)
        is_upper = is_term_among_capitals & matches(marks.text, WITHOUT_MARKUP)  # [marks]
        spans = tf.where(is_upper, strings.upper(sentences.spans), sentences.spans)
        return ids, marks._replace(text=spans)

    def _cut(self, sentences: tf.RaggedTensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """Cut long sentences as `Cutter.cut` does. Return the parts, and each sentence's number.

        The cuts are spaced evenly, and each then moves back to the best place within the leeway.
        """
        cutter = self._reader.cutter
        ids = sentences.values  # [tokens]
        lengths = sentences.row_lengths()  # [sentences]
        parts_if_long = -(-lengths // (cutter.limit - cutter.leeway))  # rounded up
        part_counts = tf.where(lengths > cutter.limit, parts_if_long, 1)

        cut_numbers = tf.ragged.range(tf.ones_like(part_counts), part_counts)  # [sentences, (cuts)]
        sentence = cut_numbers.value_rowids()  # [cuts]
        start = tf.gather(sentences.row_starts(), sentence)
        length = tf.gather(lengths, sentence)
        even_cuts = start + cut_numbers.values * length // tf.gather(part_counts, sentence)

        places = even_cuts[:, None] - tf.range(cutter.leeway + 1, dtype=tf.int64)  # [cuts, choices]
        worth_after = tf.gather(cutter.after, tf.gather(ids, places - 1))
        worth_before = tf.gather(cutter.before, tf.gather(ids, places))
        cuts = even_cuts - tf.argmax(worth_after + worth_before, axis=1)  # [cuts]
        splits = tf.sort(tf.concat([sentences.row_splits, cuts], axis=0))  # [parts + 1]
        return tf.RaggedTensor.from_row_splits(ids, splits, validate=False), part_counts

    def _marks_in_parts(
        self, marks: GraphMarks, parts: tf.RaggedTensor, part_counts: tf.Tensor
    ) -> GraphMarks:
        """Give each mark to the part in which it starts, and count its tokens from there."""
        last_part = tf.gather(tf.cumsum(part_counts) - 1, marks.owner)  # [marks]: of its sentence
        part = tf.searchsorted(parts.row_splits, marks.start, "right", tf.int64) - 1
        part = tf.minimum(part, last_part)
        part_start = tf.gather(parts.row_splits, part)
        part_end = tf.gather(parts.row_splits, part + 1)

        def within_part(token: tf.Tensor) -> tf.Tensor:
            token = tf.minimum(tf.maximum(token, part_start), part_end)
            return token - part_start + len(self._prefix)

        start = within_part(marks.start)
        end = within_part(marks.end)
        return marks._replace(start=start, end=end, owner=part)

    def _with_prefix(self, parts: tf.RaggedTensor) -> tf.RaggedTensor:
        """Put the tokenizer's prefix, if it has one, before the ids of each part."""
        if not self._prefix:
            return parts
        prefixes = tf.tile([self._prefix], [parts.nrows(), 1])  # [parts, prefix]
        return tf.concat([prefixes, parts], axis=1)

    def _rows_with_cut_word(
        self, parts: tf.RaggedTensor, row: tf.Tensor, starts_sentence: tf.Tensor
    ) -> tf.Tensor:
        """Return the row of each part that starts inside a word: see `sentences.is_inside_word`."""
        tokens = tf.gather(self._token_texts, parts.values)
        texts = tf.strings.unsorted_segment_join(tokens, parts.value_rowids(), parts.nrows())
        after_cut = tf.where(~starts_sentence)[:, 0]  # [cuts]
        around_cut = tf.gather(texts, after_cut - 1) + "\n" + tf.gather(texts, after_cut)
        is_inside_word = matches(strings.drop_invalid_bytes(around_cut), INSIDE_WORD)
        return select(tf.gather(row, after_cut), is_inside_word)


def _with_capital_on_opening_term(sentences: Marked, capitals: tf.Tensor) -> Marked:
    """Give a capital to a term that opens a sentence, if the sentence began with one."""
    opens_with_term = matches(sentences.text, f"{TERM}.*") & (capitals > AS_WRITTEN)  # [sentences]
    pieces = Pieces.at(MARKER, sentences.text)
    is_opening_term = tf.equal(pieces.place, 1) & tf.gather(opens_with_term, pieces.owner)
    spans = with_first_capital(sentences.spans, pieces.of_matches(is_opening_term))
    return sentences._replace(spans=spans)


def _read(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return as much of each row as is translated, and whether there was more.

    Bytes that are not UTF-8 become U+FFFD.
    """
    # Bytes are cut off first, so that a huge row costs no more than a long one.
    text = tf.strings.substr(text, 0, _MOST_BYTES * (MAX_ROW + 1))
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="replace")
    is_too_long = strings.length(text) > MAX_ROW
    return tf.strings.substr(text, 0, MAX_ROW, unit="UTF8_CHAR"), is_too_long


def _lines(text: tf.Tensor) -> Pieces:
    """Cut the texts into lines, and drop the empty ones. So a blank text has none."""
    return Pieces.between(text, "\n", skip_empty=True)


def _line_counts(text: tf.Tensor) -> tf.Tensor:
    lines = _lines(text)
    return lines.ragged(lines.text).row_lengths()

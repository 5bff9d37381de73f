"""Reading rows into the parts that a model translates.

A *row* is one input string, as a user gives it: it may have markup, several sentences and several
lines. A *part* is what the model is given at once: a sentence, or a piece of a long one.
"""

import bisect
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kformer.config import END, MAX_TOKENS, PAD, DecodingConfig
from kformer.protection import quotes, spans
from kformer.protection.glossary import Glossary
from kformer.protection.markup import NUMBERS
from kformer.protection.stand_ins import Mark, StandIns
from kformer.protection.words import ATTACHED, CopiedWords, mark_whole
from kformer.protection.wrapping import Wrap, unwrap
from kformer.support.messages import KformerError
from kformer.text import sentences
from kformer.text.capitals import (
    ALL_LETTERS,
    AS_WRITTEN,
    HAS_DIGIT,
    WITHOUT_MARKUP,
    capitals_of,
    ordinary_case,
    with_first_capital,
)
from kformer.text.cleaning import clean
from kformer.text.markers import COPIED, LAYOUT, MARKER, NUMBER, TERM, WORD, Marked
from kformer.text.patterns import compiled, matches, replace, split_at
from kformer.text.sentences import MAX_ROW
from kformer.text.tokenizer import Tokenizer

_UNKNOWN_LENGTH = 256  # for a model whose folder does not say what it was trained on

HAS_LETTER = rf"(?s:.*[\p{{L}}{TERM}].*)"
"""A text with something to translate: a letter or a glossary's term."""
AT_LAYOUT = ((f"[ \n]?{LAYOUT}[ \n]?", f"\n{LAYOUT}\n"),)
"""The rule that gives each layout marker a line of its own, between the lines of the sentences."""


class Part(NamedTuple):
    """What the model is given at once: a sentence, or a piece of a long one.

    A part that is only copied, such as a line break, has no ids and a single mark.
    """

    ids: list[int]
    marks: Sequence[Mark] = ()
    capitals: int = AS_WRITTEN  # which letters of its translation become capitals
    has_words: bool = True  # and so an END among the result's ids, even if all its words are copied
    starts_inside_word: bool = False

    @property
    def tables(self) -> list[list[int]]:
        """What the search takes: the ids, then the kinds, starts, ends and costs of any marks."""
        if not self.marks:
            return [self.ids]
        return [
            self.ids,
            [ord(mark.kind) for mark in self.marks],
            [mark.start for mark in self.marks],
            [mark.end for mark in self.marks],
            [mark.cost for mark in self.marks],
        ]

    @property
    def is_searched(self) -> bool:
        """Whether the model translates this part, which is otherwise copied."""
        return bool(self.ids) or not self.marks


class Row(NamedTuple):
    """An input string once it is read: its parts, and all that is needed to join them again."""

    parts: list[Part]  # none for a blank
    truncated: bool  # whether its end was left out, or a word was cut in two
    source: Marked = Marked("")  # with its markup and layout marked
    wraps: Sequence[Wrap] = ()  # the line breaks that were taken out of its sentences
    given: Marked = Marked("")  # as the user gave it, as far as it was read
    glossary: Glossary | None = None
    escaping: Mapping[int, str] = {}  # how its translation writes quotation marks and apostrophes

    @property
    def ids(self) -> list[list[int]]:
        """The ids of each part that the model sees."""
        return [part.ids for part in self.parts if part.is_searched]


class RowReader:
    """Reads rows into parts, for one vocabulary and one set of decoding settings.

    `position_limit` is the number of positions that the model has, if that is limited.
    """

    def __init__(
        self, tokenizer: Tokenizer, config: DecodingConfig, position_limit: int | None = None
    ) -> None:
        self._tokenizer = tokenizer
        self._config = config
        self.stand_ins = StandIns(tokenizer)
        self.words = CopiedWords(tokenizer) if config.protect else None
        self.most_tokens = MAX_TOKENS  # that the model can take in a part
        self._most_ids = 2 * MAX_TOKENS  # that a search can give for a part
        if position_limit:
            self._most_ids = position_limit - 1
            self.most_tokens = min(MAX_TOKENS, position_limit - 1 - len(tokenizer.prefix))
        trained_length = config.max_source_length or _UNKNOWN_LENGTH
        self.cutter = sentences.Cutter.of(tokenizer.pieces, min(trained_length, self.most_tokens))

    def source(self, given: str | Marked, glossary: Glossary | None = None) -> Row:
        """Read a row to be translated. Each sentence is a part, and a long one is several."""
        if isinstance(given, str):
            given = Marked.of([given[: MAX_ROW + 1]])  # one more, to show that it is too long
        is_too_long = len(given.text) > MAX_ROW
        given = given._replace(text=given.text[:MAX_ROW])

        marked, escapes = spans.hide_and_unescape(
            given, self._config.protect, self._config.keep_lines
        )
        escaping = quotes.escaping_table(escapes, marked.text)
        if self._config.protect and WORD in marked.text:
            marked = mark_whole(marked, *ATTACHED)
        wraps: list[Wrap] = []
        if self._config.keep_lines:
            marked, wraps = unwrap(marked)

        parts = []
        for sentence in self._marked_sentences(marked):
            parts += self._parts(sentence, glossary, escaping)
        truncated = is_too_long or any(part.starts_inside_word for part in parts)
        return Row(
            parts,
            truncated,
            source=marked,
            wraps=wraps,
            given=given,
            glossary=glossary,
            escaping=escaping,
        )

    def pair(
        self, source: str, target: str | Sequence[int], glossary: Glossary | None = None
    ) -> tuple[Row, Row]:
        """Read a source and its given translation as two rows with equally many parts.

        Texts are paired sentence for sentence if both have as many, and else each is one part.
        `target` may also be the ids of a result.
        """
        if not isinstance(target, str):
            source_row = self.source(source, glossary)
            return source_row, self._row_of_ids(target, source_row)
        source_texts = self._sentences(source)
        target_texts = self._sentences(target)
        if len(source_texts) != len(target_texts):
            source_texts = [clean(source[:MAX_ROW])]
            target_texts = [clean(target[:MAX_ROW])]
        source_row = self._plain_row(source, source_texts)
        target_row = self._plain_row(target, target_texts, target=True)
        return source_row, target_row

    def _is_copied(self, text: str) -> bool:
        """Return whether a text has nothing for the model to translate."""
        return self._config.protect and not matches(HAS_LETTER, text)

    def _sentences(self, text: str) -> list[str]:
        """Return a text's sentences, cleaned, or all of it as one if splitting is turned off."""
        if self._config.split_sentences:
            return sentences.split(text[:MAX_ROW])
        whole = clean(text[:MAX_ROW])
        return [whole] if whole else []

    def _marked_sentences(self, row: Marked) -> list[Marked]:
        """Return a row's sentences, each with its own spans. A layout marker counts as one."""
        texts = [clean(row.text)] if self._is_copied(row.text) else self._sentences(row.text)
        lines = replace("\n".join(texts), AT_LAYOUT).split("\n")
        remaining = iter(row.spans)
        marked = []
        for line in filter(None, lines):
            own_spans = [next(remaining) for _ in compiled(MARKER).findall(line)]
            marked.append(Marked(line, own_spans))
        return marked

    def _parts(
        self, sentence: Marked, glossary: Glossary | None, escaping: Mapping[int, str]
    ) -> list[Part]:
        """Mark a sentence's terms, copied words and numbers, and return it as one part or more."""
        capitals = capitals_of(sentence.text) if self._config.recase else AS_WRITTEN
        if glossary:
            sentence = spans.mark_more(sentence, TERM, glossary.split)
        has_words = matches(HAS_LETTER, sentence.text)
        if self.words and has_words:
            sentence = self.words.mark(sentence)

        is_layout = sentence.text == LAYOUT
        if is_layout or self._is_copied(sentence.text):
            escaped = sentence._replace(text=sentence.text.translate(escaping))
            mark = Mark(LAYOUT if is_layout else COPIED, escaped.filled())
            return [Part(ids=[], marks=[mark], has_words=has_words)]

        if capitals == ALL_LETTERS:
            sentence = sentence._replace(text=ordinary_case(sentence.text, self._tokenizer))
        if self._config.protect and matches(HAS_DIGIT, sentence.text):
            sentence = spans.mark_more(sentence, NUMBER, functools.partial(split_at, NUMBERS))
        ids, marks = self._encode(sentence, capitals)
        if capitals == ALL_LETTERS:
            marks = [_with_term_in_capitals(mark) for mark in marks]
        return self._cut(ids, marks, capitals)

    def _encode(self, sentence: Marked, capitals: int) -> tuple[list[int], list[Mark]]:
        """Return a sentence's ids and marks.

        If a term took the place of the sentence's first capital, it is shown with a capital.
        Otherwise the model would write one of its own before it.
        """
        if capitals == AS_WRITTEN or not sentence.text.startswith(TERM):
            return self.stand_ins.encode(sentence)
        term, *other_spans = sentence.spans
        shown = sentence._replace(spans=[with_first_capital(term), *other_spans])
        ids, marks = self.stand_ins.encode(shown)
        marks[0] = marks[0]._replace(text=term)
        return ids, marks

    def _cut(self, ids: list[int], marks: list[Mark], capitals: int) -> list[Part]:
        """Return a sentence as one part, or as several if it is too long for the model."""
        prefix = self._tokenizer.prefix
        pieces = self.cutter.cut(ids)
        marks_by_piece = _share_out(marks, pieces, offset=len(prefix))
        later_capitals = ALL_LETTERS if capitals == ALL_LETTERS else AS_WRITTEN

        parts = [Part([*prefix, *pieces[0]], marks_by_piece[0], capitals)]
        for index in range(1, len(pieces)):
            before = self._text(pieces[index - 1])
            after = self._text(pieces[index])
            part = Part(
                ids=[*prefix, *pieces[index]],
                marks=marks_by_piece[index],
                capitals=later_capitals,
                starts_inside_word=sentences.is_inside_word(before, after),
            )
            parts.append(part)
        return parts

    def _text(self, ids: list[int]) -> str:
        """Return the text of some tokens, with the space that the first may start with."""
        return b"".join(self._tokenizer.texts[i] for i in ids).decode(errors="ignore")

    def _plain_row(self, given: str, texts: list[str], target: bool = False) -> Row:
        """Return a row with one part for each of its `texts`, and no spans.

        A text that is too long loses its end.
        """
        encoded = [self._tokenizer.encode(text, target=target) for text in texts]
        truncated = len(given) > MAX_ROW or any(len(ids) > self.most_tokens for ids in encoded)
        prefix = () if target else self._tokenizer.prefix
        parts = [Part([*prefix, *ids[: self.most_tokens]]) for ids in encoded]
        return Row(parts, truncated)

    def _row_of_ids(self, target: Any, source: Row) -> Row:
        """Return a result's ids as a row, with one part for each searched part of its source."""
        ids = self._checked_ids(target)
        *closed, unclosed = _split_at_ends(ids)
        source_parts = [part for part in source.parts if part.has_words]
        is_too_long = any(len(part_ids) > self._most_ids for part_ids in closed)
        if len(closed) != len(source_parts) or unclosed or is_too_long:
            raise KformerError(
                f"The ids of a target must be {len(source_parts)} sentence(s), as its source has, "
                f"each closed by id {END}; pass a result's ids, or a string."
            )
        paired = zip(closed, source_parts, strict=True)
        parts = [Part(part_ids) for part_ids, source_part in paired if source_part.is_searched]
        return Row(parts, truncated=False)

    def _checked_ids(self, target: Any) -> list[int]:
        """Return a target as a list, or refuse it unless it holds only ids of the vocabulary."""
        if isinstance(target, Iterable) and not isinstance(target, bytes):
            ids = list(target)
            vocab_size = len(self._tokenizer)
            if all(isinstance(i, int | np.integer) and PAD < i < vocab_size for i in ids):
                return ids
        raise KformerError(
            "A target is neither text nor ids of this vocabulary; pass a string, or a result's ids."
        )


def as_list(texts: Iterable[Any], of_strings: bool = True) -> list[Any]:
    """Return a user's rows as a list, and refuse a single string or what is no collection.

    With `of_strings`, also refuse an item that is not text.
    """
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise KformerError(
            f"Expected a list of strings, not {type(texts).__name__}; pass the sentences as a list."
        )
    texts = list(texts)
    for number, text in enumerate(texts, 1):
        if of_strings and not isinstance(text, str | Marked):
            raise KformerError(
                f"Sentence {number} is of type {type(text).__name__}; pass strings only."
            )
    return texts


def _with_term_in_capitals(mark: Mark) -> Mark:
    """Return a mark with its text in capitals, if it is a term that holds no markup."""
    if mark.kind == TERM and matches(WITHOUT_MARKUP, mark.text):
        return mark._replace(text=mark.text.upper())
    return mark


def _share_out(marks: list[Mark], pieces: list[list[int]], offset: int) -> list[list[Mark]]:
    """Return the marks of each piece of a sentence's ids. A mark goes to the piece it starts in.

    Its positions then count from that piece, whose first token is at `offset`.
    """
    starts = [0, *itertools.accumulate(map(len, pieces))]
    shares: list[list[Mark]] = [[] for _ in pieces]
    for mark in marks:
        index = bisect.bisect_right(starts, mark.start) - 1
        index = min(index, len(pieces) - 1)  # a tag may stand after the last token
        piece_start = starts[index]
        piece_end = starts[index + 1]
        end = min(max(mark.end, piece_start), piece_end)
        shift = offset - piece_start
        shares[index].append(mark._replace(start=mark.start + shift, end=end + shift))
    return shares


def _split_at_ends(ids: list[int]) -> list[list[int]]:
    """Split ids at each END, as `str.split` would. The last list is what no END closes."""
    runs: list[list[int]] = [[]]
    for token_id in ids:
        if token_id == END:
            runs.append([])
        else:
            runs[-1].append(token_id)
    return runs

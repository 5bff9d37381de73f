"""Rows of text as people send them, as the sequences of ids that a model can take."""

import bisect
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kformer.config import END, MAX_TOKENS, PAD, DecodingConfig
from kformer.protection import spans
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
from kformer.text.patterns import compiled, replace, split_at
from kformer.text.sentences import MAX_ROW
from kformer.text.tokenizer import Tokenizer

_UNKNOWN_LENGTH = 256  # for a model whose folder does not say what it was trained on

HAS_LETTER = rf"(?s:.*[\p{{L}}{TERM}].*)"
AT_LAYOUT = ((f"[ \n]?{LAYOUT}[ \n]?", f"\n{LAYOUT}\n"),)


class Part(NamedTuple):
    """A sentence, or a share of a long one. One that is copied has no ids, and a single mark."""

    ids: list[int]
    marks: Sequence[Mark] = ()
    capitals: int = AS_WRITTEN
    has_words: bool = True  # and so an END among the result's ids, even if all its words are copied
    starts_inside_word: bool = False

    @property
    def tables(self) -> list[list[int]]:
        """What the search takes: the ids and, if there are marks, their kinds, starts, ends and costs."""
        return [
            self.ids,
            *map(
                list, zip(*((ord(m.kind), m.start, m.end, m.cost) for m in self.marks), strict=True)
            ),
        ]

    @property
    def is_searched(self) -> bool:
        return bool(self.ids or not self.marks)


class Row(NamedTuple):
    parts: list[Part]  # none for a blank
    truncated: bool  # whether its end was left out, or a word was cut in two
    source: Marked = Marked("")
    wraps: Sequence[Wrap] = ()
    given: Marked = Marked("")  # as far as it was read
    glossary: Glossary | None = None

    @property
    def ids(self) -> list[list[int]]:
        """Of the parts that the model sees."""
        return [part.ids for part in self.parts if part.is_searched]


class RowReader:
    def __init__(
        self, tokenizer: Tokenizer, config: DecodingConfig, position_limit: int | None = None
    ) -> None:
        self._tokenizer, self._config, self.stand_ins = tokenizer, config, StandIns(tokenizer)
        self.words = CopiedWords(tokenizer) if config.protect else None
        self.most_tokens = (
            min(MAX_TOKENS, position_limit - 1 - len(tokenizer.prefix))
            if position_limit
            else MAX_TOKENS
        )
        self._most_ids = (
            position_limit - 1 if position_limit else 2 * MAX_TOKENS
        )  # that a search can give
        longest = min(config.max_source_length or _UNKNOWN_LENGTH, self.most_tokens)
        self.cutter = sentences.Cutter.of(tokenizer.pieces, longest)

    def source(self, given: str | Marked, glossary: Glossary | None = None) -> Row:
        """Read a row as its sentences, with each long one in several parts."""
        text, known = Marked.of([given[: MAX_ROW + 1]]) if isinstance(given, str) else given
        read = Marked(text[:MAX_ROW], known)
        row = spans.hide(read, self._config.protect, self._config.keep_lines)
        if self._config.protect and WORD in row.text:
            row = mark_whole(row, *ATTACHED)
        row, wraps = unwrap(row) if self._config.keep_lines else (row, [])
        lines = [clean(row.text)] if self._is_copied(row.text) else self._sentences(row.text)
        remaining = iter(row.spans)
        parts = []
        for line in filter(None, replace("\n".join(lines), AT_LAYOUT).split("\n")):
            sentence = Marked(line, [next(remaining) for _ in compiled(MARKER).findall(line)])
            parts += self._parts(sentence, glossary)
        truncated = len(text) > MAX_ROW or any(part.starts_inside_word for part in parts)
        return Row(parts, truncated, row, wraps, read, glossary)

    def pair(
        self, source: str, target: str | Sequence[int], glossary: Glossary | None = None
    ) -> tuple[Row, Row]:
        """Two rows of as many parts: sentence for sentence where their numbers agree, and else each side whole."""
        if not isinstance(target, str):
            return self._with_ids(self.source(source, glossary), target)
        sides = [self._sentences(text) for text in (source, target)]
        if len(sides[0]) != len(sides[1]):
            sides = [[clean(text[:MAX_ROW])] for text in (source, target)]
        return self._whole(source, sides[0]), self._whole(target, sides[1], target=True)

    def _is_copied(self, text: str) -> bool:
        return self._config.protect and not compiled(HAS_LETTER).fullmatch(text)

    def _sentences(self, text: str) -> list[str]:
        if self._config.split_sentences:
            return sentences.split(text[:MAX_ROW])
        return [whole] if (whole := clean(text[:MAX_ROW])) else []

    def _parts(self, sentence: Marked, glossary: Glossary | None) -> list[Part]:
        capitals = capitals_of(sentence.text) if self._config.recase else AS_WRITTEN
        if glossary:
            sentence = spans.mark_more(sentence, TERM, glossary.split)
        has_words = bool(compiled(HAS_LETTER).fullmatch(sentence.text))
        if self.words and has_words:
            sentence = self.words.mark(sentence)
        if sentence.text == LAYOUT or self._is_copied(sentence.text):
            return [
                Part(
                    [],
                    [Mark(LAYOUT if sentence.text == LAYOUT else COPIED, sentence.filled())],
                    has_words=has_words,
                )
            ]
        if capitals == ALL_LETTERS:
            sentence = sentence._replace(text=ordinary_case(sentence.text, self._tokenizer))
        if self._config.protect and compiled(HAS_DIGIT).fullmatch(sentence.text):
            sentence = spans.mark_more(sentence, NUMBER, functools.partial(split_at, NUMBERS))
        if capitals and sentence.text.startswith(
            TERM
        ):  # or the model would write a capital of its own before it
            first, *others = sentence.spans
            ids, marks = self.stand_ins.encode(
                sentence._replace(spans=[with_first_capital(first), *others])
            )
            marks[0] = marks[0]._replace(text=first)
        else:
            ids, marks = self.stand_ins.encode(sentence)
        if capitals == ALL_LETTERS:
            marks = [
                mark._replace(text=mark.text.upper()) if _takes_capitals(mark) else mark
                for mark in marks
            ]
        return self._cut(ids, marks, capitals)

    def _cut(self, ids: list[int], marks: list[Mark], capitals: int) -> list[Part]:
        parts, prefix = self.cutter.cut(ids), self._tokenizer.prefix
        starts = [0, *itertools.accumulate(map(len, parts))]
        shares: list[list[Mark]] = [[] for _ in parts]
        for mark in marks:
            i = min(bisect.bisect_right(starts, mark.start), len(parts)) - 1
            shift, end = len(prefix) - starts[i], min(max(mark.end, starts[i]), starts[i + 1])
            shares[i].append(mark._replace(start=mark.start + shift, end=end + shift))
        later = ALL_LETTERS if capitals == ALL_LETTERS else AS_WRITTEN
        found = [Part([*prefix, *parts[0]], shares[0], capitals)]
        for (previous, part), share in zip(itertools.pairwise(parts), shares[1:], strict=True):
            is_inside = sentences.is_inside_word(self._text(previous), self._text(part))
            found.append(Part([*prefix, *part], share, later, starts_inside_word=is_inside))
        return found

    def _text(self, ids: list[int]) -> str:
        """Return the text of some tokens, with the space that the first may start with."""
        return b"".join(self._tokenizer.texts[i] for i in ids).decode(errors="ignore")

    def _whole(self, text: str, parts: list[str], target: bool = False) -> Row:
        encoded = [self._tokenizer.encode(part, target=target) for part in parts]
        truncated = len(text) > MAX_ROW or any(len(ids) > self.most_tokens for ids in encoded)
        prefix = () if target else self._tokenizer.prefix
        return Row([Part([*prefix, *ids[: self.most_tokens]]) for ids in encoded], truncated)

    def _with_ids(self, source: Row, ids: Any) -> tuple[Row, Row]:
        ids = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, bytes) else [None]
        if not all(isinstance(i, int | np.integer) and PAD < i < len(self._tokenizer) for i in ids):
            raise KformerError(
                "A target is neither text nor ids of this vocabulary; pass a string, or a result's ids."
            )
        ends = [-1, *(place for place, i in enumerate(ids) if i == END)]
        parts = [ids[a + 1 : b] for a, b in itertools.pairwise(ends)]
        is_too_long = any(len(part) > self._most_ids for part in parts)
        own = [part for part in source.parts if part.has_words]
        if len(parts) != len(own) or ends[-1] != len(ids) - 1 or is_too_long:
            raise KformerError(
                f"The ids of a target must be {len(own)} sentence(s), as its source has, each closed by id "
                f"{END}; pass a result's ids, or a string."
            )
        return source, Row(
            [Part(ids) for ids, part in zip(parts, own, strict=True) if part.is_searched], False
        )


def _takes_capitals(mark: Mark) -> bool:
    return mark.kind == TERM and bool(compiled(WITHOUT_MARKUP).fullmatch(mark.text))


def as_list(texts: Iterable[Any], of_strings: bool = True) -> list[Any]:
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

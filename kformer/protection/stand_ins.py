"""What the model is shown in place of each span, and which tokens of the source those are."""

import bisect
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from kformer.config import UNKNOWN
from kformer.text.imported import ImportedTokenizer
from kformer.text.markers import (
    AFTER_WORD,
    JOINT,
    LINK,
    MARKER,
    NUMBER,
    PHRASES,
    TERM,
    WORD,
    Marked,
)
from kformer.text.patterns import SPACED_LETTER, any_of, compiled, holding, replace, split_at
from kformer.text.tokenizer import Tokenizer

LONGEST_SPAN, LONGEST_TERM = 8, 32
"""A span of more tokens than this is shown as a stand-in."""

PLAIN_NUMBER = "[0-9][0-9.,]*"
HAS_WORD = holding(r"[\p{L}\p{N}]")

_NUMERIC_PRINTF = (
    r"%(?:\([^()%]*\))?[-+#'0-9.*$]*[hlLqjzt]{0,2}[diufFeEgGn][A-Za-z]{0,2}\b"  # with a unit
)
_NUMERIC_BRACES = r"\{[^{}:,]*(?::[^{}A-Za-z]*[dfneDFN%][0-9]?\}|, ?number\b)"
STATES_NUMBER = any_of(
    holding(any_of(_NUMERIC_PRINTF, _NUMERIC_BRACES)), "#", r"[^\p{L}\p{N}%{\[]*\p{N}[^\p{L}]*"
)
"""A span whose own syntax states a number, such as `%d`, `{0:.2f}`, ICU's `#` or `12:30`."""

PADDING = (
    (rf"([\p{{L}}\p{{M}}\p{{N}}{PHRASES}])([{TERM}{LINK}{WORD}])", r"\1 \2"),
    (rf"([{TERM}{LINK}{WORD}])([\p{{L}}\p{{N}}{PHRASES}])", r"\1 \2"),
    (
        rf"([{PHRASES.replace(NUMBER, '')}{AFTER_WORD}{JOINT}])({SPACED_LETTER}|[\p{{N}}{PHRASES}])",
        r"\1 \2",
    ),
)
"""Spaces that keep a span from sharing a token with its neighbours."""

_DIGITS = "23456789"  # a plural fits these
_LETTERS = "XYZQKJVWxyzqkjvw"


class Mark(NamedTuple):
    """A span, and where it stands among the tokens of its sentence."""

    kind: str
    text: str  # what the translation gets
    shown: str = ""  # what the model gets: the same, a stand-in, or nothing
    start: int = 0
    end: int = 0
    cost: int = 0  # the tokens that a term takes from the length limit
    after: str = ""  # the source's text up to the next mark


class StandIns:
    """A model is shown a span as written if its vocabulary spells it in a few tokens, and else a short stand-in.

    A vocabulary that was learnt on placeholders has tokens that begin one, such as `▁%`. With any other, a placeholder
    begins with a bare space, and the model does better with a stand-in.

    That is a digit, which any model copies. An imported model does better with a letter, unless the
    span states a number. Names do worse than both. `docs/protection.md` has the figures.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self.space_id = tokenizer.space_id
        self.unfamiliar = frozenset([UNKNOWN, *tokenizer.byte_ids])
        digits = self._familiar(_DIGITS)
        letters = self._familiar(_LETTERS)
        if isinstance(tokenizer, ImportedTokenizer) and digits:
            self.choices = digits
            self.letters = letters[:8]  # for what states no number
        else:
            self.choices = (digits + letters or list(_DIGITS + _LETTERS))[:12]
            self.letters = []

    def encode(self, sentence: Marked) -> tuple[list[int], list[Mark]]:
        """The ids of a sentence as the model sees it, and its marks."""
        if not sentence.spans:
            return self._tokenizer.encode(sentence.text), []
        pieces = split_at(MARKER, replace(sentence.text, PADDING))
        marks = self._marks(pieces[1::2], sentence)
        marks = [
            mark._replace(after=after) for mark, after in zip(marks, pieces[2::2], strict=True)
        ]
        pieces[1::2] = [mark.shown for mark in marks]
        ids, widths = self._tokenizer.measure(" ".join("".join(pieces).split()))
        ends = list(itertools.accumulate(widths))  # of each token, in characters other than spaces
        starts = [end - width for end, width in zip(ends, widths, strict=True)]
        at = list(itertools.accumulate(sum(self._tokenizer.measure(piece)[1]) for piece in pieces))
        return ids, [
            mark._replace(
                start=bisect.bisect_right(ends, at[2 * i]),
                end=bisect.bisect_left(starts, at[2 * i + 1]),
            )
            for i, mark in enumerate(marks)
        ]

    def _familiar(self, characters: str) -> list[str]:
        return [
            each for each in characters if self.unfamiliar.isdisjoint(self._tokenizer.encode(each))
        ]

    def _marks(self, kinds: list[str], sentence: Marked) -> list[Mark]:
        """Decide what the model is shown for each span."""
        is_plain = [
            kind == TERM or bool(compiled(PLAIN_NUMBER).fullmatch(span))
            for kind, span in zip(kinds, sentence.spans, strict=True)
        ]
        seen = " ".join([sentence.text, *itertools.compress(sentence.spans, is_plain)])
        choices = _in_turn(self.choices, seen)
        letters = _in_turn(self.letters, seen)
        marks = []
        for kind, span, plain in zip(kinds, sentence.spans, is_plain, strict=True):
            if kind not in PHRASES:
                marks.append(Mark(kind, span))
                continue
            ids = self._tokenizer.encode(span)
            starts_well = plain or kind == NUMBER or ids[:1] != [self.space_id]
            if starts_well and self._is_spelled(kind, span, ids):
                shown = span
            elif self.letters and kind != NUMBER and not compiled(STATES_NUMBER).fullmatch(span):
                shown = next(letters)
            else:
                shown = next(choices)
            cost = max(len(ids) - 1, 0) if kind == TERM else 0
            marks.append(Mark(kind, span, shown, cost=cost))
        return marks

    def _is_spelled(self, kind: str, span: str, ids: list[int]) -> bool:
        """Return whether a span has a letter or a digit, and takes only a few, familiar tokens."""
        longest = LONGEST_TERM if kind == TERM else LONGEST_SPAN
        return (
            len(ids) <= longest
            and self.unfamiliar.isdisjoint(ids)
            and bool(compiled(HAS_WORD).fullmatch(span))
        )


def _in_turn(choices: list[str], sentence: str) -> Iterator[str]:
    """Cycle through the choices that a sentence lacks, or through all if it lacks none."""
    unused = [choice for choice in choices if not compiled(with_word(choice)).fullmatch(sentence)]
    return itertools.cycle(unused or choices)


def with_word(choice: str) -> str:
    """The pattern of a text that has this stand-in: a letter as a word, or a digit anywhere, as in `2D`."""
    if choice.isdigit():
        return f"(?s:.*{choice}.*)"
    return rf"(?s:.*[^\p{{L}}\p{{N}}])?(?i:{choice})(?s:[^\p{{L}}\p{{N}}].*)?"

"""Choosing what the model is shown in place of each span, and finding which tokens those are."""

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
from kformer.text.patterns import SPACED_LETTER, any_of, holding, matches, replace, split_at
from kformer.text.tokenizer import Tokenizer

# A span or a term of more tokens than this is shown as a stand-in.
LONGEST_SPAN = 8
LONGEST_TERM = 32

PLAIN_NUMBER = "[0-9][0-9.,]*"
HAS_WORD = holding(r"[\p{L}\p{N}]")

_BEFORE_CONVERSION = r"%(?:\([^()%]*\))?[-+#'0-9.*$]*[hlLqjzt]{0,2}"
_NUMERIC_PRINTF = rf"{_BEFORE_CONVERSION}[diufFeEgGn][A-Za-z]{{0,2}}\b"  # perhaps with a unit
_NUMERIC_BRACES = r"\{[^{}:,]*(?::[^{}A-Za-z]*[dfneDFN%][0-9]?\}|, ?number\b)"
_DIGITS_AND_SIGNS = r"[^\p{L}\p{N}%{\[]*\p{N}[^\p{L}]*"
STATES_NUMBER = any_of(holding(any_of(_NUMERIC_PRINTF, _NUMERIC_BRACES)), "#", _DIGITS_AND_SIGNS)
"""A span whose own syntax states a number, such as `%d`, `{0:.2f}`, ICU's `#` or `12:30`."""

_WORD_LIKE = f"[{TERM}{LINK}{WORD}]"
_PHRASES_BUT_NUMBERS = PHRASES.replace(NUMBER, "")
_BEFORE_SPACE = f"[{_PHRASES_BUT_NUMBERS}{AFTER_WORD}{JOINT}]"
PADDING = (
    (rf"([\p{{L}}\p{{M}}\p{{N}}{PHRASES}])({_WORD_LIKE})", r"\1 \2"),
    (rf"({_WORD_LIKE})([\p{{L}}\p{{N}}{PHRASES}])", r"\1 \2"),
    (rf"({_BEFORE_SPACE})({SPACED_LETTER}|[\p{{N}}{PHRASES}])", r"\1 \2"),
)
"""The rules that add spaces to keep a span from sharing a token with its neighbours."""

_DIGITS = "23456789"  # a plural fits these
_LETTERS = "XYZQKJVWxyzqkjvw"


class Mark(NamedTuple):
    """A span, and where it stands among the tokens of its sentence."""

    kind: str  # its marker
    text: str  # what the translation gets
    shown: str = ""  # what the model gets: the same, a stand-in, or nothing
    start: int = 0  # it is shown as `ids[start:end]`
    end: int = 0
    cost: int = 0  # the tokens that a term takes from the length limit
    after: str = ""  # the source's text up to the next mark


class StandIns:
    """Encodes sentences, with a short stand-in for each span that the vocabulary spells badly.

    A span is shown as written if it takes only a few tokens. A vocabulary that was learnt on
    placeholders has tokens that begin one, such as `▁%`. With any other, a placeholder begins with
    a bare space, and the model does better with a stand-in.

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
        """Return the ids of a sentence as the model sees it, and a mark for each span."""
        if not sentence.spans:
            return self._tokenizer.encode(sentence.text), []
        pieces = split_at(MARKER, replace(sentence.text, PADDING))
        marks = self._marks(pieces[1::2], sentence)
        pieces[1::2] = [mark.shown for mark in marks]
        shown_text = " ".join("".join(pieces).split())
        ids, widths = self._tokenizer.measure(shown_text)

        # Tokens and pieces are lined up by counting their characters other than spaces.
        token_ends = list(itertools.accumulate(widths))
        token_starts = [end - width for end, width in zip(token_ends, widths, strict=True)]
        piece_ends = list(itertools.accumulate(map(self._width, pieces)))
        located = []
        for number, mark in enumerate(marks):
            index = 2 * number + 1  # among the pieces
            start = bisect.bisect_right(token_ends, piece_ends[index - 1])
            end = bisect.bisect_left(token_starts, piece_ends[index])
            located.append(mark._replace(start=start, end=end, after=pieces[index + 1]))
        return ids, located

    def _width(self, text: str) -> int:
        """Return how many characters other than spaces the tokenizer reads in a text."""
        _, widths = self._tokenizer.measure(text)
        return sum(widths)

    def _familiar(self, characters: str) -> list[str]:
        """Return those of the characters that have a token of their own."""
        encode = self._tokenizer.encode
        return [each for each in characters if self.unfamiliar.isdisjoint(encode(each))]

    def _marks(self, kinds: list[str], sentence: Marked) -> list[Mark]:
        """Return a mark for each span, which says what the model is shown for it."""
        spans = list(zip(kinds, sentence.spans, strict=True))
        plain_spans = [span for kind, span in spans if _is_plain(kind, span)]
        visible_text = " ".join([sentence.text, *plain_spans])
        choices = _in_turn(self.choices, visible_text)
        letters = _in_turn(self.letters, visible_text)
        marks = []
        for kind, span in spans:
            if kind not in PHRASES:  # a tag, which the model is not shown
                marks.append(Mark(kind, span))
                continue
            ids = self._tokenizer.encode(span)
            if self._is_shown_as_written(kind, span, ids):
                shown = span
            elif self.letters and kind != NUMBER and not matches(STATES_NUMBER, span):
                shown = next(letters)
            else:
                shown = next(choices)
            cost = max(len(ids) - 1, 0) if kind == TERM else 0
            marks.append(Mark(kind, span, shown, cost=cost))
        return marks

    def _is_shown_as_written(self, kind: str, span: str, ids: list[int]) -> bool:
        """Return whether a span has a letter or a digit, and takes only a few, familiar tokens.

        Unless it is a term or a number, it also must not begin with a bare space.
        """
        starts_with_bare_space = ids[:1] == [self.space_id]
        if starts_with_bare_space and kind != NUMBER and not _is_plain(kind, span):
            return False
        longest = LONGEST_TERM if kind == TERM else LONGEST_SPAN
        return len(ids) <= longest and self.unfamiliar.isdisjoint(ids) and matches(HAS_WORD, span)


def _is_plain(kind: str, span: str) -> bool:
    """Return whether a span reads as ordinary text: it is a term, or a plain number."""
    return kind == TERM or matches(PLAIN_NUMBER, span)


def _in_turn(choices: list[str], sentence: str) -> Iterator[str]:
    """Cycle through the choices that a sentence lacks, or through all if it lacks none."""
    unused = [choice for choice in choices if not matches(with_word(choice), sentence)]
    return itertools.cycle(unused or choices)


def with_word(choice: str) -> str:
    """Return the pattern of a text that already has this stand-in.

    A letter counts only as a word, and a digit anywhere, as in `2D`.
    """
    if choice.isdigit():
        return f"(?s:.*{choice}.*)"
    return rf"(?s:.*[^\p{{L}}\p{{N}}])?(?i:{choice})(?s:[^\p{{L}}\p{{N}}].*)?"

"""What the model is shown in place of each span, and which tokens of the source those are."""

import bisect
import itertools
from typing import NamedTuple

from kformer.config import UNKNOWN
from kformer.text.markers import AFTER_WORD, JOINT, LINK, MARKER, NUMBER, PHRASES, TERM, WORD, Marked
from kformer.text.patterns import SPACED_LETTER, compiled, replace, split_at
from kformer.text.tokenizer import Tokenizer

LONGEST_SPAN, LONGEST_TERM = 8, 32
"""A span of more tokens than this is shown as a stand-in."""

PLAIN_NUMBER = "[0-9][0-9.,]*"
HAS_WORD = r"(?s:.*[\p{L}\p{N}].*)"

PADDING = (
    (rf"([\p{{L}}\p{{M}}\p{{N}}{PHRASES}])([{TERM}{LINK}{WORD}])", r"\1 \2"),
    (rf"([{TERM}{LINK}{WORD}])([\p{{L}}\p{{N}}{PHRASES}])", r"\1 \2"),
    (rf"([{PHRASES.replace(NUMBER, '')}{AFTER_WORD}{JOINT}])({SPACED_LETTER}|[\p{{N}}{PHRASES}])", r"\1 \2"),
)
"""Spaces that keep a span from sharing a token with its neighbours."""

# Digits do best: a model copies them, and a plural fits most placeholders. The letters are for a vocabulary with none.
_CANDIDATES = "23456789XYZQKJVWxyzqkjvw"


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
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self.space_id = tokenizer, tokenizer.space_id
        self.unfamiliar = frozenset([UNKNOWN, *tokenizer.byte_ids])
        known = [text for text in _CANDIDATES if self.unfamiliar.isdisjoint(tokenizer.encode(text))]
        self.choices = (known or list(_CANDIDATES))[:12]

    def encode(self, sentence: Marked) -> tuple[list[int], list[Mark]]:
        """The ids of a sentence as the model sees it, and its marks."""
        if not sentence.spans:
            return self._tokenizer.encode(sentence.text), []
        pieces = split_at(MARKER, replace(sentence.text, PADDING))
        marks = self._marks(pieces[1::2], sentence)
        marks = [mark._replace(after=after) for mark, after in zip(marks, pieces[2::2], strict=True)]
        pieces[1::2] = [mark.shown for mark in marks]
        ids, widths = self._tokenizer.measure(" ".join("".join(pieces).split()))
        ends = list(itertools.accumulate(widths))  # of each token, in characters other than spaces
        starts = [end - width for end, width in zip(ends, widths, strict=True)]
        at = list(itertools.accumulate(sum(self._tokenizer.measure(piece)[1]) for piece in pieces))
        return ids, [
            mark._replace(start=bisect.bisect_right(ends, at[2 * i]), end=bisect.bisect_left(starts, at[2 * i + 1]))
            for i, mark in enumerate(marks)
        ]

    def _marks(self, kinds: list[str], sentence: Marked) -> list[Mark]:
        """A stand-in is one that the sentence does not hold already, as long as there are such."""
        is_seen = [
            kind == TERM or bool(compiled(PLAIN_NUMBER).fullmatch(x))
            for kind, x in zip(kinds, sentence.spans, strict=True)
        ]
        whole = " ".join([sentence.text, *itertools.compress(sentence.spans, is_seen)])
        unused = [choice for choice in self.choices if not compiled(with_word(choice)).fullmatch(whole)]
        choices, marks = itertools.cycle(unused or self.choices), []
        for kind, span, seen in zip(kinds, sentence.spans, is_seen, strict=True):
            ids = self._tokenizer.encode(span) if kind in PHRASES else []
            fits = len(ids) <= (LONGEST_TERM if kind == TERM else LONGEST_SPAN) and self.unfamiliar.isdisjoint(ids)
            fits = fits and (seen or kind == NUMBER or ids[:1] != [self.space_id])
            shown = "" if kind not in PHRASES else span if fits and compiled(HAS_WORD).fullmatch(span) else None
            cost = max(len(ids) - 1, 0) if kind == TERM else 0
            marks.append(Mark(kind, span, next(choices) if shown is None else shown, cost=cost))
        return marks


def with_word(choice: str) -> str:
    """The pattern of a text that has this stand-in: a letter as a word, or a digit anywhere, as in `2D`."""
    if choice.isdigit():
        return f"(?s:.*{choice}.*)"
    return rf"(?s:.*[^\p{{L}}\p{{N}}])?(?i:{choice})(?s:[^\p{{L}}\p{{N}}].*)?"

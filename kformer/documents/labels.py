"""A text without branches, as a row for the model and what must be done to its translation."""

import functools
import itertools
from dataclasses import dataclass

import regex

from kformer.protection import markup
from kformer.protection.spans import hide
from kformer.text.accelerators import find_accelerator
from kformer.text.markers import ORDERED, PLACEHOLDER, Marked, Span
from kformer.text.patterns import SPACED_LETTER, compiled
from kformer.text.sentences import STOPS, split

_ENDING = regex.compile(r"(?r)(?: ?(?:[:：…]|\.{3}))?\s*$")
_NO_STOP = regex.compile(r"[.。．](?=(?:</\w+>|[\"'“”»)])*$)")
_PLACEHOLDER = regex.compile(f"{markup.PRINTF}|{markup.BRACES}")
_COUNT = regex.compile(r"(?i)[diun]$|count|num|total|\{n\W")


@dataclass(frozen=True)
class Label:
    """A message's accelerator, closing colon and edges are kept from the model, and put back afterwards."""

    source: Marked
    is_message: bool = True
    may_have_accelerator: bool = True
    uses_underscores: bool = False
    numbers: tuple[tuple[str, str], ...] = ()  # placeholders, and the number that the model is shown for each

    @functools.cached_property
    def row(self) -> Marked:
        if not self.is_message:
            return self.source
        text, at = self.source.text, self._accelerator
        text = text if at is None else text[:at] + text[at + 1 :]
        text = text.replace("&&", "&") if self.may_have_accelerator else text
        row = Marked(_ENDING.sub("", text, count=1).strip() or text, self.source.spans)
        for placeholder, number in self._numbers:
            row = _with_number(row, placeholder, number)
        return row

    def finished(self, translation: str) -> str:
        """gettext demands the source's leading and trailing newlines, and programs rely on its spaces too."""
        source, text = self.source.text, translation.strip()
        if not (self.is_message and text):
            return text
        if "\xa0" in source and not regex.search(r"\p{L}", hide(self.source, protect=True, keep_lines=False).text):
            return self.source.filled()  # only spacing, which a translation would lose
        for placeholder, number in self._numbers:
            text = regex.sub(_as_number(number), lambda _, found=placeholder: found, text, count=1)
        ending = _ENDING.search(source)[0] if _ENDING.sub("", source, count=1).strip() else ""
        if ending.strip():
            text = _ENDING.sub("", text, count=1)
        if not regex.search(rf"[{STOPS}]\W*$", self.row.text) and len(split(f"{text.rpartition(' ')[2]} A")) > 1:
            text = _NO_STOP.sub("", text)
        at = self._accelerator
        if self.may_have_accelerator and ("&&" in source or (at is not None and source[at] == "&")):
            text = regex.sub(r"&(?!#?\w+;)", "&&", text)
        if at is not None:
            text = _with_accelerator(text, source[at], source[at + 1])
        return source[: len(source) - len(source.lstrip())] + text + ending

    @property
    def _accelerator(self) -> int | None:
        return find_accelerator(self.source.text, self.uses_underscores) if self.may_have_accelerator else None

    @property
    def _numbers(self) -> list[tuple[str, str]]:
        """Those that can be told apart again."""
        text, distinct = self.source.filled(), {number: placeholder for placeholder, number in self.numbers}
        bare = _PLACEHOLDER.sub(" ", text)
        return [(own, n) for n, own in distinct.items() if own in text and not regex.search(_as_number(n), bare)]


def count_of(singular: str, plural: str) -> str | None:
    """The placeholder for the number that chooses a plural form: the nearest before the last word that differs."""
    found = [each for each in _PLACEHOLDER.finditer(plural) if each[0] != "%%"]
    found = [each for each in found if _COUNT.search(each[0])] or found
    same_end = len(list(itertools.takewhile(bool, map(str.__eq__, singular[::-1], plural[::-1]))))
    return next((each[0] for each in [*(x for x in found[::-1] if x.start() < len(plural) - same_end), *found]), None)


def _with_number(row: Marked, placeholder: str, number: str) -> Marked:
    pieces = row.pieces()
    for i, piece in enumerate(pieces):
        if isinstance(piece, Span) and piece.text == placeholder:
            is_ordinal = regex.match(r"(?:st|nd|rd|th)\b", str(pieces[i + 1]))  # the model must see `2nd` as a word
            return Marked.of([*pieces[:i], number if is_ordinal else piece._replace(text=number), *pieces[i + 1 :]])
        if isinstance(piece, str) and placeholder in piece:
            kind = ORDERED if compiled(markup.HAS_ORDER).fullmatch(placeholder) else PLACEHOLDER
            before, _, after = piece.partition(placeholder)
            return Marked.of([*pieces[:i], before, Span(kind, number), after, *pieces[i + 1 :]])
    return row


def _as_number(number: str) -> str:
    return rf"(?<![\d%{{$]|\d[.,]){regex.escape(number)}(?![\d$]|[.,]\d)"


def _with_accelerator(text: str, mark: str, letter: str) -> str:
    """Before the same letter if a word has it, and else before the first. Other scripts get it in brackets."""
    prose = text
    for span in hide(text, protect=True, keep_lines=False).spans:
        prose = prose.replace(span, " " * len(span))
    words = regex.finditer(rf"""(?<![^\s"'(«„“‚¿¡/-])(?:(?!\p{{Hangul}}){SPACED_LETTER})+(?![\w(]|\.\w)""", prose)
    places = [
        (text[at].lower() != letter.lower(), at > word.start(), at) for word in words for at in range(*word.span())
    ]
    return f"{text[: min(places)[2]]}{mark}{text[min(places)[2] :]}" if places else f"{text}({mark}{letter.upper()})"

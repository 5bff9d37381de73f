"""A text without branches as a row for the model, and what is then done to its translation."""

import functools
import os
from dataclasses import dataclass

import regex

from kformer.protection import markup
from kformer.protection.spans import hide
from kformer.text.accelerators import NO_ACCELERATORS, Accelerators
from kformer.text.markers import ORDERED, PLACEHOLDER, Marked, Span
from kformer.text.patterns import SPACED_LETTER, compiled
from kformer.text.sentences import STOPS, split

_ENDING = regex.compile(r"(?r)(?: ?(?:[:：…]|\.{3}))?\s*$")  # a colon or an ellipsis, and spaces
_ENDS_IN_A_STOP = regex.compile(rf"(?r)[{STOPS}]\W*$")
_LAST_STOP = regex.compile(r"[.。．](?=(?:</\w+>|[\"'“”»)])*$)")
_PLACEHOLDER = regex.compile(f"{markup.PRINTF}|{markup.BRACES}")
_COUNT = regex.compile(r"(?i)[diun]$|count|num|total|\{n\W")
_ORDINAL_SUFFIX = regex.compile(r"(?:st|nd|rd|th)\b")
_BARE_AMPERSAND = regex.compile(r"&(?!#?\w+;)")
_WORD_START = r"""(?<![^\s"'(«„“‚¿¡/-])"""
_MAY_TAKE_A_MARK = regex.compile(
    rf"{_WORD_START}(?:(?!\p{{Hangul}}){SPACED_LETTER})++(?![\w(]|\.\w)"
)


@dataclass(frozen=True)
class Label:
    """A text to translate, and what must be kept from the model.

    A message's accelerator, closing colon and edges are taken off, and put back afterwards.
    """

    source: Marked
    is_message: bool = True
    accelerators: Accelerators = NO_ACCELERATORS
    # Placeholders, and the number that the model is shown for each.
    numbers: tuple[tuple[str, str], ...] = ()

    @functools.cached_property
    def row(self) -> Marked:
        """What the model is given."""
        if not self.is_message:
            return self.source
        text = self.source.text
        if self._mark_at is not None:
            text = text[: self._mark_at] + text[self._mark_at + 1 :]
        text = self.accelerators.unescaped(text)
        row = Marked(_without_ending(text).strip() or text, self.source.spans)
        for placeholder, number in self._shown_numbers:
            row = _with_number(row, placeholder, number)
        return row

    def finished(self, translation: str) -> str:
        """Return the translation of `row` as a translation of `source`.

        gettext demands the source's leading and trailing newlines, and programs rely on its spaces.
        """
        source = self.source.text
        text = translation.strip()
        if not (self.is_message and text):
            return text
        is_only_spacing = "\xa0" in source and not has_prose(self.source)
        if is_only_spacing:  # which a translation would lose
            return self.source.filled()

        for placeholder, number in self._shown_numbers:
            text = regex.sub(_as_number(number), placeholder.replace("\\", r"\\"), text, count=1)
        body = _without_ending(source)
        ending = source[len(body) :] if body.strip() else ""
        if ending.strip():
            text = _without_ending(text)
        if not _ENDS_IN_A_STOP.search(self.row.text) and _ends_a_sentence(text):
            text = _LAST_STOP.sub("", text)
        indent = source[: len(source) - len(source.lstrip())]
        return indent + self._with_marks(text) + ending

    def _with_marks(self, text: str) -> str:
        """Return the text with the source's accelerator, and with other ampersands doubled."""
        source = self.source.text
        if self.accelerators.mark == "&" and (self._mark_at is not None or "&&" in source):
            text = _BARE_AMPERSAND.sub("&&", text)
        if self._mark_at is None:
            return text
        return _with_accelerator(text, self.accelerators.mark, letter=source[self._mark_at + 1])

    @functools.cached_property
    def _mark_at(self) -> int | None:
        return self.accelerators.find(self.source.text)

    @functools.cached_property
    def _shown_numbers(self) -> list[tuple[str, str]]:
        """Those of `numbers` that can be told from the text's own numbers in a translation."""
        text = self.source.filled()
        prose = _PLACEHOLDER.sub(" ", text) if self.numbers else ""
        distinct = {number: placeholder for placeholder, number in self.numbers}
        return [
            (placeholder, number)
            for number, placeholder in distinct.items()
            if placeholder in text and not regex.search(_as_number(number), prose)
        ]


def has_prose(text: str | Marked) -> bool:
    """Return whether a text has a letter outside its placeholders, tags and links."""
    return bool(regex.search(r"\p{L}", hide(text, protect=True, keep_lines=False).text))


def count_of(singular: str, plural: str) -> str | None:
    """Return the placeholder for the number that chooses a plural form.

    Of those that look like a count, it is the nearest before the last word that differs.
    """
    placeholders = [found for found in _PLACEHOLDER.finditer(plural) if found[0] != "%%"]
    counts = [found for found in placeholders if _COUNT.search(found[0])] or placeholders
    if not counts:
        return None
    common_end = os.path.commonprefix([singular[::-1], plural[::-1]])  # noqa: RUF071 (these are no paths)
    before = [found for found in counts if found.start() < len(plural) - len(common_end)]
    return before[-1][0] if before else counts[0][0]


def _without_ending(text: str) -> str:
    return _ENDING.sub("", text, count=1)


def _ends_a_sentence(text: str) -> bool:
    """Return whether a text ends in a stop that is not an abbreviation's."""
    last_word = text.rpartition(" ")[2]
    return len(split(f"{last_word} A")) > 1


def _with_number(row: Marked, placeholder: str, number: str) -> Marked:
    """Return the row with a number in the place of a placeholder."""
    pieces = row.pieces()
    for i, piece in enumerate(pieces):
        if isinstance(piece, Span) and piece.text == placeholder:
            # The model must see `2nd` as a word.
            is_ordinal = _ORDINAL_SUFFIX.match(str(pieces[i + 1]))
            pieces[i] = number if is_ordinal else piece._replace(text=number)
            return Marked.of(pieces)
        if isinstance(piece, str) and placeholder in piece:
            kind = ORDERED if compiled(markup.HAS_ORDER).fullmatch(placeholder) else PLACEHOLDER
            before, _, after = piece.partition(placeholder)
            pieces[i : i + 1] = [before, Span(kind, number), after]
            return Marked.of(pieces)
    return row


def _as_number(number: str) -> str:
    """Return the pattern of a number that is no part of another, nor of a placeholder."""
    return rf"(?<![\d%{{$]|\d[.,]){regex.escape(number)}(?![\d$]|[.,]\d)"


def _with_accelerator(text: str, mark: str, letter: str) -> str:
    """Put the mark before the same letter if a word has it, and else before the first letter.

    A text with no such word, as in Chinese, gets the mark and the letter in brackets.
    """
    prose = text
    for span in hide(text, protect=True, keep_lines=False).spans:
        prose = prose.replace(span, " " * len(span))
    places = []
    for word in _MAY_TAKE_A_MARK.finditer(prose):
        for at in range(*word.span()):
            is_other_letter = text[at].lower() != letter.lower()
            is_inside_word = at > word.start()
            places.append((is_other_letter, is_inside_word, at))
    if not places:
        return f"{text}({mark}{letter.upper()})"
    *_, best = min(places)
    return text[:best] + mark + text[best:]

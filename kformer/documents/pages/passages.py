"""What Markdown and HTML share: a passage is a row of pieces, each of them prose or markup."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kformer.documents.pages.templates import LETTER, QUOTE, STATEMENT, WORD, Foreign, outermost
from kformer.formats.document import Original, Unit
from kformer.text.markers import CLOSE, LAYOUT, OPEN, PLACEHOLDER

PROSE = ""  # the kind of a piece that is no span
REFERENCE = r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
STRAY_BRACE = "it has a brace whose partner is elsewhere, so it may be code"

# Icons and emoji by name, such as `:material-check:` or `:+1:`, but no part of a time or a URL.
_ICON_NAME = r"[+-]?[a-z0-9][a-z0-9_+-]*+"
ICON = re.compile(rf"(?<![A-Za-z0-9:/=#\\])(?::{_ICON_NAME}:(?!//))++")

_MARKUP = re.compile(f"(?P<word>{WORD}+|{ICON.pattern})|[{STATEMENT}{QUOTE}]+")
_REFERENCE = re.compile(REFERENCE)
_SHOWN = 40  # characters of a block that is left


class Piece(NamedTuple):
    """A range of a page that is all prose, or is one piece of markup."""

    kind: str  # of span, or PROSE
    start: int
    stop: int


@dataclass(eq=False, kw_only=True)
class Passage(Unit):
    """A unit whose translation replaces a range of the page."""

    start: int
    stop: int
    # The letters that the source writes as references, as a table for `str.translate`.
    spellings: dict[int, str] = field(default_factory=dict)


def split_at_markup(mask: str, start: int, stop: int) -> Iterator[Piece]:
    """Yield a range of text as its prose, its template tags and its icons."""
    position = start
    for markup in _MARKUP.finditer(mask, start, stop):
        if position < markup.start():
            yield Piece(PROSE, position, markup.start())
        kind = PLACEHOLDER if markup["word"] else LAYOUT
        yield Piece(kind, *markup.span())
        position = markup.end()
    if position < stop:
        yield Piece(PROSE, position, stop)


def trimmed(pieces: Sequence[Piece], mask: str) -> list[Piece]:
    """Return the pieces without the white space and the layout at both ends. Some must be prose."""
    spaces = " \t\r\n"

    def is_content(piece: Piece) -> bool:
        return piece.kind != LAYOUT and bool(mask[piece.start : piece.stop].strip(spaces))

    content = [index for index, piece in enumerate(pieces) if is_content(piece)]
    kept = list(pieces[content[0] : content[-1] + 1])

    first = kept[0]
    length = len(mask[first.start : first.stop].lstrip(spaces))
    kept[0] = first._replace(start=first.stop - length)

    last = kept[-1]
    length = len(mask[last.start : last.stop].rstrip(spaces))
    kept[-1] = last._replace(stop=last.start + length)
    return kept


def with_tokens(pieces: Iterable[Piece]) -> Iterator[tuple[Piece, str]]:
    """Yield each piece with what stands for it in the passage's source, if it is markup."""
    opened = []
    for number, piece in enumerate(pieces):
        if piece.kind == OPEN:
            opened.append(number)
            yield piece, f"<g{number}>"
        elif piece.kind == CLOSE:
            yield piece, f"</g{opened.pop()}>"
        else:
            yield piece, f"<x{number}/>"


def has_words(prose: str) -> bool:
    """Return whether prose, as it is written, has letters outside its references and icons."""
    without_icons = ICON.sub("", prose)
    return bool(LETTER.search(_REFERENCE.sub("", without_icons)))


def letter_of(reference: str) -> str | None:
    """Return the accented letter or the apostrophe that a reference stands for, if it does.

    These are part of a word, so the model is shown the character. The translation gets the
    reference.
    """
    character = html.unescape(reference)
    is_accented = len(character) == 1 and character.isalpha() and not character.isascii()
    return character if is_accented or character in ("'", "’") else None


def left_out(original: Original, start: int, stop: int, problem: str) -> Passage:
    """Return a unit that only reports why a range is not translated."""
    beginning = original.text[start : min(stop, start + _SHOWN)]
    return Passage(
        line=original.line_at(start),
        source=beginning,
        forms=[""],
        problem=problem,
        start=start,
        stop=stop,
    )


def reports(original: Original, foreign: Iterable[Foreign]) -> list[Passage]:
    """Return a unit for each masked range that may hold prose."""
    problems = [found for found in outermost(foreign) if found.problem]
    return [left_out(original, found.start, found.stop, found.problem) for found in problems]

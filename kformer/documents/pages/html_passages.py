"""The passages of HTML: each block with its inline tags, and the attributes that people read."""

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

from kformer.documents.pages.html_events import (
    INLINE,
    MAX_HTML_DEPTH,
    Event,
    OpenElements,
    read_events,
)
from kformer.documents.pages.passages import (
    PROSE,
    REFERENCE,
    STRAY_BRACE,
    Passage,
    Piece,
    has_words,
    letter_of,
    split_at_markup,
    trimmed,
    with_tokens,
)
from kformer.formats.document import Edit, Original
from kformer.formats.inline import Codes
from kformer.support.languages import language_of
from kformer.text.markers import AFTER_WORD, CLOSE, LAYOUT, OPEN, PLACEHOLDER

_NAME = r"""[^\s"'>/=]+"""
_VALUE = "|".join([r'"[^"]*(?=")', r"'[^']*(?=')", r"[^\s>]+"])  # without a closing quote
_ATTRIBUTE = re.compile(rf"""[\s"'/](?P<name>{_NAME})\s*=\s*(?P<value>{_VALUE})""")
_SUMMARY = re.compile(r"(?:\w+:)?(?:description|title)")
_LINK = re.compile(r"(?i)<a[\s>]")
_KEPT_IN_PROSE = re.compile(rf"({REFERENCE}|&#[0-9]{{1,7}}|&#[xX][0-9A-Fa-f]{{1,6}}|\xa0)")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "{": "&#123;", "}": "&#125;"})


@dataclass(eq=False, kw_only=True)
class HtmlPassage(Passage):
    """A block with its inline tags, or the value of an attribute."""

    quote: str | None  # an attribute's, which may be empty; None for a block
    tags: dict[str, Piece]  # for each token

    def escaped(self, text: str) -> str:
        """Return a translation with its markup, and with references where its place needs them."""
        escapes = _ESCAPES | self.spellings
        if self.quote is not None:
            quote = self.quote or '"'
            escapes.setdefault(ord(quote), html.escape(quote))
        written = self.codes.filled(text, lambda prose: prose.translate(escapes))
        return f'"{written}"' if self.quote == "" else written


class Reader:
    """A collector of a file's passages. `mask` is the file's text with its templates masked."""

    def __init__(self, original: Original, mask: str) -> None:
        self.passages: list[HtmlPassage] = []
        self.language: str | None = None
        self.language_places: list[Edit] = []  # whose text has `{}` for the language
        self.elements = OpenElements()
        self._original = original
        self._mask = mask
        self._run: list[Piece] = []  # the text and inline tags since the last block's edge

    def read(self, start: int, stop: int) -> None:
        """Add the passages of a range, within the elements that earlier ranges left open."""
        for event in read_events(self._original, self._mask, start, stop):
            if event.kind in ("start", "void"):
                self.elements.end_before(event.tag)
                self._find_attributes(event)
            was_translated = self.elements.is_translated
            if event.kind == "start":
                self.elements.open(event)
            elif event.kind == "end":
                self.elements.close(event.tag)
            if len(self.elements) > MAX_HTML_DEPTH:
                line = self._original.line_at(event.start)
                raise self._original.notes.error(line, f"nests over {MAX_HTML_DEPTH} deep")
            self._extend_run(event, was_translated)
        self._end_run()

    def _extend_run(self, event: Event, was_translated: bool) -> None:
        """Add an event to the current run of text and inline tags, or end that run."""
        is_translated = self.elements.is_translated
        is_block = bool(event.tag) and event.tag not in INLINE
        if was_translated and not is_block:
            self._run.append(Piece(_kind_of(event, is_translated), event.start, event.stop))
            return
        # An inline element with no prose, such as `<code>`, is one piece up to its end tag.
        is_in_piece = not was_translated and bool(self._run) and self._run[-1].kind == PLACEHOLDER
        is_its_end = event.kind == "end" and not is_block
        if is_in_piece and (is_its_end or not is_translated):
            self._run[-1] = self._run[-1]._replace(stop=event.stop)
        else:
            self._end_run()

    def _find_attributes(self, event: Event) -> None:
        """Add a passage for each attribute that people read, and note where the language goes."""
        names = _attributes_for_people(event) if self.elements.allows(event) else set()
        for found in _ATTRIBUTE.finditer(self._mask, event.start, event.stop):
            name = found["name"].lower()
            quote = found["value"][0] if found["value"][0] in "\"'" else ""
            value = Piece(PROSE, found.start("value") + len(quote), found.end())
            written = self._original.text[value.start : value.stop]
            is_as_written = self._mask[value.start : value.stop] == written
            if event.tag == "html" and name in ("lang", "xml:lang") and is_as_written:
                self.language = language_of(event.attributes.get(name))
                self.language_places.append(Edit(value.start, value.stop, "{}"))
            elif name in names and self._has_words(value):
                self._add([value], quote)
        if event.tag == "html" and not event.attributes.keys() & {"lang", "xml:lang"}:
            after_name = event.start + len("<html")
            self.language_places.append(Edit(after_name, after_name, ' lang="{}"'))

    def _end_run(self) -> None:
        """Add a block's passages. A tag with no partner divides it, and so do a menu's links."""
        run = self._run
        self._run = []
        partners = _partners(run)
        paired = {*partners, *partners.values()}
        worded_before = list(accumulate(map(self._has_words, run), initial=0))

        def is_lone_tag(index: int) -> bool:
            return run[index].kind in (OPEN, CLOSE) and index not in paired

        def holds_words(index: int) -> bool:
            end = partners.get(index, index) + 1
            return worded_before[end] > worded_before[index]

        ranges = [(0, len(run))]
        while ranges:
            first, last = ranges.pop()
            outer = list(_outermost(first, last, partners))
            lone = [index for index in outer if is_lone_tag(index)]
            worded = [index for index in outer if holds_words(index)]
            if lone:
                starts = [first, *(index + 1 for index in lone)]
                stops = [*lone, last]
                ranges += zip(starts, stops, strict=True)
            elif self._is_one_text([run[index] for index in worded]):
                self._add(run[first:last], quote=None)
            else:
                ranges += [(index + 1, partners[index]) for index in worded]

    def _is_one_text(self, worded: list[Piece]) -> bool:
        """Return whether these texts and elements, all with words, are translated together."""
        if any(piece.kind == PROSE for piece in worded):
            return True
        are_links = [bool(_LINK.match(self._mask, piece.start)) for piece in worded]
        is_menu = any(one and other for one, other in pairwise(are_links))
        return len(worded) > 1 and not is_menu

    def _has_words(self, piece: Piece) -> bool:
        return piece.kind == PROSE and has_words(self._mask[piece.start : piece.stop])

    def _add(self, run: list[Piece], quote: str | None) -> None:
        """Add the passage for a run of pieces. `quote` is None unless it is an attribute."""
        pieces: list[Piece] = []
        for piece in run:
            if piece.kind == PROSE:
                pieces += split_at_markup(self._mask, piece.start, piece.stop)
            else:
                pieces.append(piece)
        if quote != "":  # a value with no quotes is replaced whole, since it gains them
            pieces = trimmed(pieces, self._mask)

        codes = Codes()
        spellings: dict[int, str] = {}
        tags = {}
        source = []
        for piece, token in with_tokens(pieces):
            written = self._original.text[piece.start : piece.stop]
            if piece.kind == PROSE:
                source.append(_prose(written, codes, spellings))
            else:
                source.append(codes.add(token, written, piece.kind))
                tags[token] = piece
        text = "".join(source)
        passage = HtmlPassage(
            line=self._original.line_at(pieces[0].start),
            source=text,
            forms=[""],
            codes=codes,
            problem=STRAY_BRACE if "{" in text or "}" in text else "",
            start=pieces[0].start,
            stop=pieces[-1].stop,
            spellings=spellings,
            quote=quote,
            tags=tags,
        )
        self.passages.append(passage)


def _kind_of(event: Event, is_translated: bool) -> str:
    """Return the kind of span for a text or an inline tag."""
    if event.tag == "br":
        return LAYOUT
    if event.kind == "start":
        return OPEN if is_translated else PLACEHOLDER
    return {"text": PROSE, "end": CLOSE}.get(event.kind, AFTER_WORD)


def _attributes_for_people(event: Event) -> set[str]:
    """Return the names of a tag's attributes that hold prose."""
    if event.tag in ("link", "style"):  # whose `title` names a set of style sheets
        return set()
    names = {"alt", "title", "placeholder", "aria-label"}
    if event.tag == "input" and event.attributes.get("type") in ("button", "submit", "reset"):
        names.add("value")
    if event.tag in ("optgroup", "option", "track"):
        names.add("label")
    subject = event.attributes.get("name") or event.attributes.get("property", "")
    if event.tag == "meta" and _SUMMARY.fullmatch(subject):
        names.add("content")
    return names


def _partners(run: list[Piece]) -> dict[int, int]:
    """Return the index of each start tag's end tag."""
    partners = {}
    opened = []
    for index, piece in enumerate(run):
        if piece.kind == OPEN:
            opened.append(index)
        elif piece.kind == CLOSE and opened:
            partners[opened.pop()] = index
    return partners


def _outermost(index: int, stop: int, partners: Mapping[int, int]) -> Iterator[int]:
    """Yield the index of each piece in a range that is inside none of its elements."""
    while index < stop:
        yield index
        index = partners.get(index, index) + 1


def _prose(written: str, codes: Codes, spellings: dict[int, str]) -> str:
    """Return text on one line, and record its references for the rules for rows."""
    parts = _KEPT_IN_PROSE.split(re.sub(r"[ \t\r\n]+", " ", written))
    parts[::2] = map(html.unescape, parts[::2])  # such as `&copy` with no semicolon
    for index in range(1, len(parts), 2):
        kept = parts[index]
        token = "&nbsp;" if kept == "\xa0" else kept.removesuffix(";") + ";"
        letter = letter_of(token)
        if letter:
            spellings[ord(letter)] = token
            parts[index] = letter
        else:
            parts[index] = codes.add(token, kept)
    return "".join(parts)

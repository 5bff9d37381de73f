"""A paragraph, heading or cell of Markdown as a unit, and the spelling of its translation."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import regex

from kformer.documents.pages.markdown_events import Event, read_events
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
from kformer.documents.pages.templates import MASKS, SENTENCE_ENDS
from kformer.formats.document import Original, Unfit
from kformer.formats.inline import Codes
from kformer.text.markers import AFTER_WORD, CLOSE, LAYOUT, OPEN, PLACEHOLDER

_PAIRS = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")
_LEAVES = {
    "Code": PLACEHOLDER,
    "InlineMath": PLACEHOLDER,
    "DisplayMath": LAYOUT,
    "FootnoteReference": AFTER_WORD,
}
INLINE = (*_PAIRS, *_LEAVES, "Text", "InlineHtml", "SoftBreak", "HardBreak")

# Two kinds of piece beside prose and spans.
_SPACE = "space"  # a line break within a sentence
_HTML = "html"  # an inline tag, which the rules for rows know

_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_ESCAPE = re.compile(rf"\\{_PUNCTUATION}")
_URL = re.compile(rf"https?://(?:(?!{REFERENCE})[^\s<\\])+(?<![.,;:!?)])")
_AS_WRITTEN = re.compile(f"{_ESCAPE.pattern}|(?P<reference>{REFERENCE})|{_URL.pattern}")
_BROKEN_TAG = re.compile(r"<[A-Za-z][\w.-]*\s+[\w:-]+=")
_MASKED = re.compile(f"[{MASKS}]+")

# The signs to escape in a translation: always, and if it would otherwise gain markup.
_ESCAPING_BACKSLASH = rf"\\(?={_PUNCTUATION}|$)"
_REFERENCE_START = r"&(?=#?\w+;)"
_CLOSING_HASH = r"(?<![^\s#])#$"
_ALWAYS_SYNTAX = rf"{_ESCAPING_BACKSLASH}|{_REFERENCE_START}|[{{}}]|{_CLOSING_HASH}"
_EDGE_UNDERSCORE = r"(?<![^\W_])_|_(?![^\W_])"
_BLOCK_START = r"^[-+>#=]|(?<=^\d{1,9})[.)]"
_MAY_BE_SYNTAX = rf"{_ALWAYS_SYNTAX}|[`*\[\]<~$]|{_EDGE_UNDERSCORE}|{_BLOCK_START}"
_REFERENCES = {"<": "&lt;", "&": "&amp;"}
_PUNCTUATION_AFTER_OPENING = regex.compile(r"(?<=\w)(<g\d+>)((?:(?![&\\])\p{P})+)")
_PUNCTUATION_BEFORE_CLOSING = regex.compile(r"(?r)(?<!\\|&#?\w+)(\p{P}+)(</g\d+>)(?=\w)")


@dataclass(eq=False, kw_only=True)
class MarkdownPassage(Passage):
    """The inline content of a paragraph, a heading or a cell."""

    starts_line: bool  # so that its first sign could start a block
    is_cell: bool
    masked_codes: Codes  # its markup as the parser saw it
    labels: list[str]  # of its reference links

    def escaped(self, text: str) -> str:
        """Return the plainest spelling of a translation that has the source's structure."""
        spelling, signs = self._spelling(text)
        return self._written(self.codes, spelling, signs)

    def parsed(self, text: str) -> list[Event]:
        """Return the events of a translation as it is written."""
        return self._events(self._written(self.masked_codes, *self._spelling(text)))

    def _spelling(self, text: str) -> tuple[str, str]:
        """Return the text to write, and the signs to escape in it.

        Punctuation may have to leave an emphasis, since `**Hinweis:**x` is not bold.
        """
        source = self.masked_codes.filled(self.source, str)
        structure = _structure(self._events(f"x {source}"))
        moved = _PUNCTUATION_AFTER_OPENING.sub(r"\2\1", text)
        moved = _PUNCTUATION_BEFORE_CLOSING.sub(r"\2\1", moved)
        attempts = [(text, _ALWAYS_SYNTAX), (text, _MAY_BE_SYNTAX), (moved, _MAY_BE_SYNTAX)]
        for spelling, signs in attempts:
            written = self._written(self.masked_codes, spelling, signs)
            if _structure(self._events(written)) == structure:
                return spelling, signs
        raise Unfit("its translation would change the Markdown's structure")

    def _written(self, codes: Codes, text: str, signs: str) -> str:
        """Return a text with its markup in place of its tokens, and with `signs` escaped."""
        pattern = regex.compile(rf"{signs}|\|" if self.is_cell else signs)

        def escape(prose: str) -> str:
            escaped = pattern.sub(lambda sign: _REFERENCES.get(sign[0], f"\\{sign[0]}"), prose)
            return escaped.translate(self.spellings)

        return codes.filled(text, escape)

    def _events(self, written: str) -> list[Event]:
        """Parse a passage alone, without the indents and the `>` of the blocks around it."""
        alone = re.sub(r"[\r\n][\s>]*", "\n", written)
        if not self.starts_line:
            alone = f"&#32; {alone}"  # no block starts after this, and it adds no word
        definitions = [f"[{label}]: x" for label in self.labels]
        return read_events("\n\n".join([alone, *definitions]))


def _structure(events: list[Event]) -> Counter[str]:
    """Return how many elements of each kind there are."""
    ignored = ("End", "Text", "SoftBreak", "FootnoteReference")
    return Counter(event.name for event in events if event.kind not in ignored)


class Inline:
    """The inline events of one block, as pieces. `mask` is the page's text as it was parsed."""

    def __init__(self, mask: str, events: list[Event]) -> None:
        self._mask = mask
        self._events = list(_joined(mask, events))
        self._labels: list[str] = []
        # The labels of links such as `[label]`, by where their closing bracket stands.
        self._added_labels: dict[int, str] = {}
        self._pieces: list[Piece] = []

        line_start = self._events[0].start
        opened: list[Event] = []
        for index, event in enumerate(self._events):
            if event.kind == "Start":
                opened.append(event)
                self._pieces.append(Piece(OPEN, event.start, self._events[index + 1].start))
            elif event.kind == "End":
                self._add_end(opened.pop(), content_stop=self._events[index - 1].stop)
            elif event.name in ("SoftBreak", "HardBreak"):
                line_start = self._add_break(index, line_start)
            elif event.name == "Text":
                self._add_text(event)
            elif event.name == "InlineHtml":
                self._pieces.append(Piece(_HTML, event.start, event.stop))
            else:
                kind = _LEAVES.get(event.name, PLACEHOLDER)
                self._pieces.append(Piece(kind, event.start, event.stop))

    def passage(self, original: Original, block: Event) -> MarkdownPassage | None:
        """Return the unit, if there are words to translate."""
        texts = [self._mask[start:stop] for kind, start, stop in self._pieces if kind == PROSE]
        prose = " ".join(texts)
        if not has_words(_URL.sub("", prose)):
            return None
        pieces = trimmed(self._pieces, self._mask)
        codes = Codes()
        masked_codes = Codes()
        spellings = {}

        def keep(found: re.Match[str]) -> str:
            """Record an escape, a reference or a URL, and return what the source has for it."""
            letter = letter_of(found[0]) if found["reference"] else None
            if letter:
                spellings[ord(letter)] = found[0]
                return letter
            masked_codes.add(found[0], found[0])
            return codes.add(found[0], found[0])

        source = []
        for piece, token in with_tokens(pieces):
            written = original.text[piece.start : piece.stop]
            mask = self._mask[piece.start : piece.stop]
            if piece.kind == _SPACE:
                source.append(" ")
            elif piece.kind == PROSE:
                source.append(_AS_WRITTEN.sub(keep, written))
            elif piece.kind == _HTML:
                tag = _MASKED.sub(f"x{len(source)}", mask)
                source.append(codes.add(tag, written))
                masked_codes.add(tag, mask)
            else:
                source.append(codes.add(token, self._labelled(piece, written), piece.kind))
                masked_codes.add(token, self._labelled(piece, mask))
        return MarkdownPassage(
            line=original.line_at(pieces[0].start),
            source="".join(source),
            forms=[""],
            codes=codes,
            problem=_problem(prose),
            start=pieces[0].start,
            stop=pieces[-1].stop,
            spellings=spellings,
            starts_line=self._starts_line(pieces[0], block),
            is_cell=block.name == "TableCell",
            masked_codes=masked_codes,
            labels=self._labels,
        )

    def _starts_line(self, first: Piece, block: Event) -> bool:
        """Return whether a sign at the start of the passage could start a block."""
        is_after_hash = block.name == "Heading" and self._mask.startswith("#", block.start)
        before = self._mask[self._pieces[0].start : first.start].rstrip(" \t")
        return not (is_after_hash or block.name == "TableCell" or before.endswith(SENTENCE_ENDS))

    def _add_text(self, event: Event) -> None:
        """Add prose and template tags. Braces that touch an element's end may be its attributes."""
        for piece in split_at_markup(self._mask, event.start, event.stop):
            last = self._pieces[-1] if self._pieces else Piece(_SPACE, piece.start, piece.start)
            if piece.kind == PLACEHOLDER and last.kind in (CLOSE, PLACEHOLDER):
                self._pieces[-1] = last._replace(stop=piece.stop)
            elif last.kind == PROSE and _ends_in_escape(self._mask[last.start : last.stop]):
                # The backslash of `\<Name>` goes with what it escapes.
                self._pieces[-1] = last._replace(stop=last.stop - 1)
                self._pieces.append(piece._replace(start=piece.start - 1))
            else:
                self._pieces.append(piece)

    def _add_end(self, element: Event, content_stop: int) -> None:
        """Add the markup that closes an element, and record a reference link's label."""
        if element.name not in ("Link", "Image"):
            self._pieces.append(Piece(CLOSE, content_stop, element.stop))
            return
        start = self._mask.index("]", content_stop)
        self._pieces.append(Piece(CLOSE, start, element.stop))
        label = element.value["id"]
        if label:
            self._labels.append(label)
        if element.value["link_type"] in ("Shortcut", "Collapsed"):
            self._added_labels[start] = label

    def _add_break(self, index: int, line_start: int) -> int:
        """Add a line break, which stays beside a statement, and return the next line's start."""
        event = self._events[index]
        following = self._events[index + 1 : index + 2]
        next_start = event.stop
        if following and following[0].kind != "End":
            next_start = following[0].start
        line_stop = self._pieces[-1].stop if self._pieces else event.start
        first = self._mask[line_start]
        last = self._mask[line_stop - 1]
        next_first = self._mask[next_start : next_start + 1]
        is_beside_statement = any(edge in SENTENCE_ENDS for edge in (first, last, next_first))
        is_kept = event.name == "HardBreak" or is_beside_statement
        self._pieces.append(Piece(LAYOUT if is_kept else _SPACE, event.start, next_start))
        return next_start

    def _labelled(self, piece: Piece, written: str) -> str:
        """Return a piece's markup. A link whose text was its label needs that label written out."""
        if piece.start not in self._added_labels:
            return written
        after = written.removeprefix("]").removeprefix("[]")
        return f"][{self._added_labels[piece.start]}]{after}"


def _joined(mask: str, events: list[Event]) -> Iterator[Event]:
    """Yield one event for each run of text, and for each link whose text is not for translation."""
    text: Event | None = None
    skipped_to = 0
    for index, event in enumerate(events):
        if event.stop <= skipped_to:
            continue
        if event.name == "Text":
            text = text or _with_backslash(mask, event)
            text = text._replace(stop=event.stop)
            continue
        if text:
            yield text
            text = None
        if event.kind == "Start" and event.name in ("Link", "Image"):
            event = _with_whole_range(mask, event)
            if _is_whole(mask, event, events[index + 1]):
                event = event._replace(kind=event.name)
                skipped_to = event.stop
        yield event
    if text:
        yield text


def _with_backslash(mask: str, text: Event) -> Event:
    """Return a text with the backslash that escapes its first sign. The parser leaves that out."""
    if mask[text.start - 1 : text.start] == "\\":
        return text._replace(start=text.start - 1)
    return text


def _with_whole_range(mask: str, link: Event) -> Event:
    """Return a link with its whole range. The parser leaves out the `[]` of `[label][]`."""
    if link.value["link_type"] == "Collapsed" and mask.startswith("[]", link.stop):
        return link._replace(stop=link.stop + len("[]"))
    return link


def _is_whole(mask: str, link: Event, following: Event) -> bool:
    """Return whether a link's text is no prose: it is empty, an address, or a template."""
    link_type = link.value["link_type"]
    if link_type in ("Shortcut", "Collapsed"):
        return bool(_MASKED.search(mask, link.start, link.stop))
    return link_type in ("Autolink", "Email") or following.kind == "End"


def _ends_in_escape(prose: str) -> bool:
    """Return whether prose ends in a backslash that is not itself escaped."""
    backslashes = len(prose) - len(prose.rstrip("\\"))
    return backslashes % 2 == 1


def _problem(prose: str) -> str:
    """Return why prose may be code, if it may."""
    unescaped = _ESCAPE.sub("", prose)
    if "{" in unescaped or "}" in unescaped:
        return STRAY_BRACE
    if _BROKEN_TAG.search(unescaped):
        return "it has a tag that is not HTML"
    return ""

"""The tags and the text of some HTML, each with its place, and the elements that are open there."""

import re
from html.parser import HTMLParser
from itertools import accumulate
from typing import Literal, NamedTuple

from kformer.formats.document import MAX_DEPTH, Original

MAX_HTML_DEPTH = 5 * MAX_DEPTH


def _names(names: str) -> frozenset[str]:
    """Return the set of the names that stand between spaces."""
    return frozenset(names.split())


INLINE = _names(
    "a abbr acronym b bdi bdo big br cite code data del dfn em font i img input ins kbd mark math "
    "nobr q s samp small span strike strong sub sup svg time tt u var wbr"
)
_VOID = _names("area base br col embed hr img input link meta source track wbr")
_NO_PROSE = _names("code kbd math pre samp script style svg textarea tt var")
_WITHIN_PARAGRAPH = INLINE | _names("button label select")
# For an element whose end tag may be left out, the start tags that end it.
_ENDED_BY = {
    "li": _names("li"),
    "option": _names("option"),
    "dd": _names("dd dt"),
    "dt": _names("dd dt"),
    "td": _names("td th tr"),
    "th": _names("td th tr"),
    "tr": _names("tr"),
}
# A script reads the text of these classes, as a diagram or as the name of an icon.
_KEEPS_TEXT = re.compile(r"(?<!\S)(?:notranslate|mermaid|material-(?:icons|symbols)\S*)(?!\S)")

Kind = Literal["start", "void", "end", "text", "other"]


class Event(NamedTuple):
    """A tag, a run of text or a comment, with its range in the page."""

    kind: Kind
    tag: str
    attributes: dict[str, str]  # in lower case
    start: int
    stop: int


class OpenElements:
    """The elements that are open at a place, each with whether its text is translated."""

    def __init__(self) -> None:
        self._tags = [""]
        self._are_translated = [True]

    def __len__(self) -> int:
        return len(self._tags) - 1

    @property
    def is_translated(self) -> bool:
        """Whether the text of the innermost open element is translated."""
        return self._are_translated[-1]

    def allows(self, event: Event) -> bool:
        """Return whether the element that starts here is for translation, by its attributes."""
        if _KEEPS_TEXT.search(event.attributes.get("class", "")):
            return False
        if "translate" in event.attributes:
            return event.attributes["translate"] != "no"
        return self.is_translated

    def end_before(self, tag: str) -> None:
        """Close the elements whose end tags may be left out before this start tag."""
        while _is_ended_by(self._tags[-1], tag):
            self.close(self._tags[-1])

    def open(self, event: Event) -> None:
        """Open the element that starts here."""
        self._are_translated.append(self.allows(event) and event.tag not in _NO_PROSE)
        self._tags.append(event.tag)

    def close(self, tag: str) -> None:
        """Close the innermost element of this name, and all within it."""
        if tag and tag in self._tags:
            index = len(self._tags) - 1 - self._tags[::-1].index(tag)
            del self._tags[index:]
            del self._are_translated[index:]


def _is_ended_by(element: str, tag: str) -> bool:
    """Return whether a start tag ends an open element, as `<li>` ends the item before it."""
    if element == "p":
        return tag not in _WITHIN_PARAGRAPH
    return tag in _ENDED_BY.get(element, ())


def read_events(original: Original, mask: str, start: int, stop: int) -> list[Event]:
    """Return the events in a range of `mask`, the file's text with its templates masked."""
    text = mask[start:stop]
    parser = _Parser(text, start)
    try:
        parser.feed(f"{text}<hr>")  # with no `close`, since what is never closed is no prose
    except (AssertionError, ValueError):
        # A marked section of no known kind, or a reference of thousands of digits.
        line = original.line_at(parser.place())
        raise original.notes.error(line, "is not valid HTML; correct it") from None

    events = [event for event in parser.events if event.start < stop]
    stops = [event.start for event in events[1:]] + [min(parser.place(), stop)]
    return [event._replace(stop=end) for event, end in zip(events, stops, strict=False)]


class _Parser(HTMLParser):
    """A parser that records where each event starts."""

    def __init__(self, text: str, offset: int) -> None:
        super().__init__()
        self.events: list[Event] = []
        line_lengths = (len(line) + 1 for line in text.split("\n"))
        self._line_starts = list(accumulate(line_lengths, initial=offset))

    def place(self) -> int:
        """Return the offset in the page that the parser has reached."""
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._record("void" if tag in _VOID else "start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._record("void", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._record("end", tag, [])

    def handle_data(self, data: str) -> None:
        if not self.events or self.events[-1].kind != "text":
            self._record("text", "", [])

    def handle_comment(self, data: str) -> None:
        self._record("other", "", [])

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _record(self, kind: Kind, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: (value or "").lower() for name, value in attrs}
        self.events.append(Event(kind, tag, attributes, self.place(), self.place()))

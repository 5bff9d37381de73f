"""The events of a CommonMark parser, each with its range of characters."""

import re
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

from kformer.documents.pages.templates import QUOTE, STATEMENT, WORD

_OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_MATH
)
# Masks are shown as letters, so that `<a {...props}>` is still a tag. Quotes are shown as they
# are, so that `"_Title_"` is still emphasis.
_FOR_PARSER = str.maketrans({WORD: "x", STATEMENT: "x", QUOTE: '"'})


class Event(NamedTuple):
    """The start or the end of an element, or a leaf such as a text, with its range."""

    kind: str  # `Start`, `End`, or the same as `name`
    name: str
    value: Any
    start: int  # an `End` has the range of its whole element
    stop: int


def with_line_feeds(text: str) -> str:
    """Return the text with LF for each lone CR, which the parser does not take for a line's end."""
    return re.sub(r"\r(?!\n)", "\n", text)


def read_events(mask: str, offset: int = 0) -> list[Event]:
    """Return the events of a masked text, which is parsed from `offset` on."""
    text = mask[offset:].translate(_FOR_PARSER)
    parsed = list(pyromark.events_with_range(text, options=_OPTIONS))

    data = text.encode()  # the parser counts bytes
    edges = sorted({0, *(edge for _, place in parsed for edge in (place["start"], place["end"]))})
    lengths = (len(data[start:stop].decode()) for start, stop in pairwise(edges))
    offset_of_byte = dict(zip(edges, accumulate(lengths, initial=offset), strict=True))

    events = []
    for event, place in parsed:
        kind, value = _variant(event)
        name = kind
        if kind in ("Start", "End"):
            name, value = _variant(value)
        start = offset_of_byte[place["start"]]
        stop = offset_of_byte[place["end"]]
        events.append(Event(kind, name, value, start, stop))
    return events


def _variant(event: Any) -> tuple[str, Any]:
    """Return the name and the value of one of Rust's enumerations."""
    if isinstance(event, str):
        return event, None
    return next(iter(event.items()))

"""Reading an ICU message into text, arguments and choices, and quoting text for one."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from kformer.text.markers import MARKER, PLACEHOLDER, Marked, Span

_DEEPEST = 10  # choices within choices

_NAME = r"[\w.-]++"
_CHOICE_START = rf"\{{\s*+(?P<name>{_NAME})\s*+,\s*+(?P<kind>plural|selectordinal|select)\s*+,"
HAS_BRANCHES = regex.compile(_CHOICE_START)
_CHOICE = regex.compile(rf"{_CHOICE_START}\s*+(?:offset:\s*+(?P<offset>\d{{1,9}}))?")
_BRANCH = regex.compile(rf"\s*+(?P<selector>=?{_NAME})\s*+\{{")
_END = regex.compile(r"\s*+\}")
_ARGUMENT = regex.compile(rf"\{{\s*+(?P<name>{_NAME})\s*+(?:,[^{{}}]*+)?\}}")

# An apostrophe before a sign of the syntax quotes all up to the next single one.
_INSIDE = r"(?:''|[^'])*+"
_QUOTED_TAG = r"'[<>][^'{}]*+'"  # only FormatJS has tags, so this must be closed to count
_QUOTED = regex.compile(rf"(?:'[{{}}]{_INSIDE}'?|{_QUOTED_TAG}(?:[\w/]*+{_QUOTED_TAG})*+)")
_QUOTED_IN_PLURAL = regex.compile(rf"{_QUOTED.pattern}|'#{_INSIDE}'?")
_BEFORE_SYNTAX = regex.compile(r"'(?=[{}#<>|']|$)")


class Argument(NamedTuple):
    """A value that the program puts in, such as `{name}` or a plural's `#`."""

    name: str
    text: str
    offset: int = 0


class Choice(NamedTuple):
    """A `plural`, `selectordinal` or `select`, with its branches by their selectors."""

    name: str
    kind: str
    offset: int
    branches: dict[str, list["Part"]]

    @property
    def is_by_number(self) -> bool:
        """Whether `#` stands for a number directly within its branches."""
        return self.kind != "select"


Part = str | Span | Argument | Choice


def parse(message: Marked) -> list[Part]:
    """Return the parts of a message. Raises `ValueError` if it is not valid."""
    parser = _Parser(message)
    parts = parser.parts(within=None, depth=0)
    if not parser.is_done:
        raise ValueError("it has an unmatched brace")
    return parts


class _Parser:
    """Reads a message from left to right."""

    def __init__(self, message: Marked) -> None:
        self._text = message.text
        self._spans = iter(message.spans)
        self._at = 0

    @property
    def is_done(self) -> bool:
        return self._at >= len(self._text)

    def parts(self, within: Choice | None, depth: int) -> list[Part]:
        """Read up to the end of the message, or of a branch of the choice `within`."""
        parts: list[Part] = []
        while not self.is_done:
            head = self._take(_CHOICE)
            part = self._choice(head, depth) if head else self._simple(within)
            if part is None:
                break
            parts.append(part)
        return parts

    def _take(self, pattern: regex.Pattern[str]) -> regex.Match[str] | None:
        """Match a pattern at the present place, and step over what it matched."""
        found = pattern.match(self._text, self._at)
        if found:
            self._at = found.end()
        return found

    def _choice(self, head: regex.Match[str], depth: int) -> Choice:
        """Read the branches of the choice that begins with `head`, and its closing brace."""
        choice = Choice(head["name"], head["kind"], int(head["offset"] or 0), {})
        while depth < _DEEPEST and (branch := self._take(_BRANCH)):
            choice.branches[branch["selector"]] = self.parts(choice, depth + 1)
            self._take(_END)
        is_angulars = choice.name.startswith("VAR_SELECT")  # which shows nothing if no branch fits
        has_default = "other" in choice.branches or (is_angulars and choice.branches)
        if not has_default or not self._take(_END):
            raise ValueError(f"its {choice.kind} is not closed, or has no branch named other")
        return choice

    def _simple(self, within: Choice | None) -> Part | None:
        """Read one part that is no choice. A brace that begins no argument gives None."""
        plural = within if within and within.is_by_number else None
        if self._text.startswith("''", self._at):
            self._at += 2
            return "'"
        if quoted := self._take(_QUOTED_IN_PLURAL if plural else _QUOTED):
            return Span(PLACEHOLDER, self._with_spans(quoted[0]))
        if argument := self._take(_ARGUMENT):
            return Argument(argument["name"], self._with_spans(argument[0]))
        return self._character(plural)

    def _character(self, plural: Choice | None) -> Part | None:
        """Read one character, which may be a plural's `#` or a span's marker. A brace stays."""
        character = self._text[self._at]
        if character in "{}":
            return None
        self._at += 1
        if plural and character == "#":
            return Argument(plural.name, "#", plural.offset)
        if regex.match(MARKER, character):
            return Span(character, next(self._spans))
        return character

    def _with_spans(self, text: str) -> str:
        """Return a text that was just read, with each marker replaced by its span."""
        return regex.sub(MARKER, lambda _: next(self._spans), text)


def quoted(translation: str, spans: Sequence[str], message: str) -> str:
    """Return a sentence's translation with no apostrophe that would quote what follows it.

    If the `message` doubles its apostrophes, so does this. Otherwise such an apostrophe becomes a
    typographic one, which is safe whether or not the program unescapes. Quoted `spans` stay.
    """
    kept = sorted((span for span in set(spans) if span.startswith("'")), key=len, reverse=True)
    pieces = [translation]
    if kept:
        any_kept = "|".join(map(regex.escape, kept))
        pieces = regex.split(f"({any_kept})", translation)
    is_doubled = "''" in message
    for i in range(0, len(pieces), 2):
        if is_doubled:
            pieces[i] = pieces[i].replace("'", "''")
        else:
            pieces[i] = _BEFORE_SYNTAX.sub("’", pieces[i])
        if i > 0:  # or it would go on the quoted span before it
            pieces[i] = regex.sub("^''?", "’", pieces[i])
    return "".join(pieces)

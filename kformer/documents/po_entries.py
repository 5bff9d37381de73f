"""A catalogue's entries with the lines that they stand on.

polib reads each entry and formats new strings. It never writes the file, as it would wrap every line again, sort the
header and move obsolete entries to the end.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from string import digits

import polib

from kformer.documents.source import Edit, Source

_COMMENT = re.compile(r"#(?!,)")  # any but the flags
_STRING = re.compile(r'(?:(msgctxt|msgid|msgid_plural|msgstr|msgstr\[\d\])\s*)?("(?:[^"\\]|\\.)*+")')
_KEYWORDS = re.compile(r"(msgctxt )?msgid (msgstr |msgid_plural (msgstr\[\d\] )+)")


@dataclass(frozen=True)
class Entry:
    message: polib.POEntry
    start: int  # where its comments begin
    lines: list[str]

    @property
    def line(self) -> int:
        """The number of its `msgid` line."""
        return self.start + self._index("msgid") + 1

    @property
    def forms(self) -> list[str]:
        """Its `msgstr`, or each `msgstr[n]`."""
        return list(self.message.msgstr_plural.values()) or [self.message.msgstr]

    @property
    def has_rare_escapes(self) -> bool:
        """polib leaves `\\a`, `\\033` and `\\x1b` undecoded, and would write them back with a second backslash."""
        strings = "".join(line for line in self.lines if not line.lstrip().startswith("#"))
        return not set(re.findall(r"\\(.)", strings)) <= set('\\"ntrvbf')

    def holding(self, forms: list[str]) -> Edit:
        """The edit that makes `forms` the translation."""
        is_plural = bool(self.message.msgstr_plural)
        new = polib.POEntry(msgstr_plural=dict(enumerate(forms))) if is_plural else polib.POEntry(msgstr=forms[0])
        lines = new.__unicode__(0 if "no-wrap" in self.message.flags else 78).split("\n")[1:-1]  # after `msgid ""`
        return Edit(self.start + self._index("msgstr"), self.start + len(self.lines), lines)

    def marked_fuzzy(self) -> list[Edit]:
        if self.message.fuzzy:
            return []
        flags = [index for index, line in enumerate(self.lines) if line.lstrip().startswith("#,")]
        index = flags[-1] if flags else self._index("#|", "msg")
        line = self.lines[index]
        lines = [line.replace("#,", "#, fuzzy,", 1).rstrip(", ")] if flags else ["#, fuzzy", line]
        return [Edit(self.start + index, self.start + index + 1, lines)]

    def _index(self, *starts: str) -> int:
        return next(index for index, line in enumerate(self.lines) if line.lstrip().startswith(starts))


def read_entries(source: Source) -> Iterator[Entry]:
    """Every entry that is not obsolete. The header is the one with no context and an empty `msgid`."""
    start, stop, is_complete = 0, 0, False
    for index, line in enumerate(map(str.strip, source.lines)):
        if is_complete and line and not line.startswith(('"', "msgstr")):
            yield _parse(source, start, stop)
            start, is_complete = index, False
        if line.startswith("#~") and stop <= start:  # the flags above belong to this obsolete entry
            start = index + 1
        elif line and not line.startswith("#"):
            stop, is_complete = index + 1, is_complete or line.startswith("msgstr")
    if stop > start:
        yield _parse(source, start, stop)


def _parse(source: Source, start: int, stop: int) -> Entry:
    """polib is lenient: it takes any last character for the closing quote, and lets keywords be missing."""
    flags, keywords, strings, first = [], [], [], 0
    for number, line in enumerate(map(str.strip, source.lines[start:stop]), start + 1):
        if line.startswith("#,"):
            flags += line[2:].replace(",", " ").split()
        elif found := _STRING.fullmatch(line):
            first = first or number
            keywords += [f"{found[1]} "] if found[1] else []
            strings.append(f"{found[1] or ''} {found[2]}")
        elif line and not _COMMENT.match(line):
            raise source.notes.error(number, "is not valid gettext; check the file with msgfmt")
    numbers = "".join(re.findall(r"\d", "".join(keywords)))
    if not (_KEYWORDS.fullmatch("".join(keywords)) and strings[0].startswith("msg") and digits.startswith(numbers)):
        raise source.notes.error(first, "starts an entry that is not valid gettext; check the file with msgfmt")
    return Entry(_message(strings, flags), start, source.lines[start:stop])


def _message(strings: list[str], flags: list[str]) -> polib.POEntry:
    """polib ends a line at U+2028 and its like, so it gets them as lone surrogates, which no decoded text holds."""
    hidden = {ord(end): 0xD800 + index for index, end in enumerate("\r\v\f\x1c\x1d\x1e\x85\u2028\u2029")}
    shown = {stand_in: end for end, stand_in in hidden.items()}
    text = "\n".join(strings).translate(hidden)
    (message,) = polib.pofile(f'{text}\nmsgid ""\nmsgstr ""\n', encoding="utf-8")  # it takes the last header away
    message.flags = flags
    for field in ("msgid", "msgid_plural", "msgstr"):
        setattr(message, field, getattr(message, field).translate(shown))
    message.msgstr_plural = {index: form.translate(shown) for index, form in message.msgstr_plural.items()}
    return message

"""What every file that can be filled has in common: units to translate, and edits that leave all other bytes alone."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, Literal, NamedTuple, Protocol

from kformer.formats.lines import CHUNK, TextFile
from kformer.formats.notes import Notes, NumberedPair
from kformer.formats.plurals import Plurals
from kformer.languages import Languages
from kformer.messages import KformerError
from kformer.text.markers import Marked

MAX_DOCUMENT, MAX_LINES = 1 << 26, 1 << 22  # bytes and lines; a document is held in memory


@dataclass(eq=False, kw_only=True)
class Unit:
    """A text with its present translation."""

    line: int
    source: str
    forms: list[str]  # the translation, or one for each plural form; those that are missing are empty
    state: Literal["approved", "fuzzy", "obsolete"] = "approved"  # of the forms that are there
    key: str | None = None  # or context, which tells equal sources apart
    plural: str | None = None  # the source for more than one
    row: Marked | None = None  # the source with its markup, where the format's parser knows that
    flags: Sequence[str] = ()  # such as `c-format`
    is_message: bool = True  # a program's, as opposed to prose


class Document(Protocol):
    original: "Original"
    units: Sequence[Any]  # of its own subclass of `Unit`, which knows its place in the text
    languages: Languages
    done: str  # what a summary says of the units that were filled

    def plurals(self, language: str | None) -> Plurals | None: ...

    def written(self, translations: Mapping[Any, list[str]], language: str | None) -> bytes:
        """The file with these forms for its units."""


def approved_pairs(units: Iterable[Unit], plurals: Plurals, notes: Notes) -> Iterator[NumberedPair]:
    """To train on. A unit with plural forms gives two, with the forms for one and for three, as two may be a dual."""
    for unit in units:
        if unit.state != "approved":
            notes.count(f"skipped, {unit.state} entry", unit.line)
            continue
        forms, one = dict(enumerate(unit.forms)), 0 if unit.plural is None else plurals.forms[1]
        for source, target in (unit.source, forms.get(one)), (unit.plural, forms.get(plurals.forms[3])):
            if source and target and has_stray_bytes(source + target):
                notes.count("skipped, escapes that are not text in the file's charset", unit.line)
            elif source and target:
                yield unit.line, source, target
            elif source:
                notes.count("skipped, untranslated message", unit.line)


def has_stray_bytes(text: str) -> bool:
    return bool(re.search("[\udc80-\udcff]", text))


class Edit(NamedTuple):
    """Puts `text` in the place of a document's `text[start:stop]`."""

    start: int
    stop: int
    text: str


class Original:
    """A file's text as it was read."""

    def __init__(self, file: TextFile, notes: Notes, other_end: str = "(?!)") -> None:
        self.text, self.notes = "".join(islice(chunks := file.text(), MAX_DOCUMENT // CHUNK + 1)), notes
        if next(chunks, None) is not None or max(map(self.text.count, "\r\n")) > MAX_LINES:
            raise KformerError(f"{notes.name} has over {MAX_DOCUMENT >> 20} MiB or {MAX_LINES:,} lines; split it.")
        parts = re.split(rf"(\r{{0,2}}\n|{other_end})" if "\n" in self.text else rf"(\r|{other_end})", self.text)
        self._numbers = list(accumulate((end[0] in "\r\n" for end in parts[1::2]), initial=1))
        self.lines, self.ends = parts[::2], [*parts[1::2], ""]  # LF, CRLF or CR, and nothing for the last line
        self._starts = [0, *accumulate(map(len, parts)), len(self.text)][::2]
        self.codec = file.codec()
        self.has_bom = self.codec in ("utf-8-sig", "utf-16", "utf-32")

    def number(self, index: int) -> int:
        """Of a line, as an editor shows it."""
        return self._numbers[index]

    def line_end(self, index: int) -> str:
        """For new lines beside this one."""
        return self.ends[index] or self.ends[0] or "\n"

    def with_line(self, index: int, line: str) -> Edit:
        """The edit that replaces a line or, for an empty `line`, removes it."""
        start = self._starts[index]
        return Edit(start if line else start - len(self.ends[index - 1]), start + len(self.lines[index]), line)

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text after edits that do not overlap."""
        parts, done = [], 0
        for start, stop, text in sorted(edits, key=lambda edit: edit.start):
            parts += [self.text[done:start], text]
            done = stop
        return "".join([*parts, self.text[done:]])

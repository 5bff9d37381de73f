"""What every file that can be filled has in common: units to translate, and edits that leave all other bytes alone."""

import bisect
import copy
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from typing import Any, Literal, NamedTuple, Protocol

from kformer.formats.inline import Codes
from kformer.formats.lines import CHUNK, TextFile
from kformer.formats.notes import Notes, NumberedPair
from kformer.formats.plurals import Plurals
from kformer.languages import Languages
from kformer.messages import KformerError

MAX_DOCUMENT, MAX_LINES = 1 << 26, 1 << 22  # bytes and lines; a document is held in memory
MAX_DEPTH = 100
NO_ACCELERATORS = "no-accelerators"  # a flag, for text in which `&` is only a word
ONLY_A_KEY = "its source is only a key; give the source language's file, with this one as --out"
NOTE = "kformer:"  # how a comment of ours begins


class Unfit(Exception):
    """Why a unit is left as it is."""


@dataclass(eq=False, kw_only=True)
class Unit:
    """A text with its present translation."""

    line: int
    source: str
    forms: list[str]  # the translation, or one for each plural form; those that are missing are empty
    state: Literal["approved", "fuzzy", "unreviewed", "obsolete"] = "approved"  # only fuzzy ones may be done again
    key: str | None = None  # or context, which tells equal sources apart
    plural: str | None = None  # the source for more than one
    codes: Codes = field(default_factory=Codes)  # its markup, where the format's parser knows that
    flags: Sequence[str] = ()  # such as `c-format`
    is_message: bool = True  # a label or a sentence of its own, as opposed to speech
    group: Any = None  # units that share one, such as the items of a list, are filled together or not at all
    problem: str = ""  # why it cannot be filled
    is_own_draft: bool = False

    def forms_in(self, plurals: Plurals) -> list[str]:
        """`forms`, for a format that stores them by name and not in order."""
        return self.forms

    def escaped(self, text: str) -> str:
        """A translation as its place needs it. Raises `Unfit` if there is no such spelling."""
        return text


class Filled(NamedTuple):
    forms: list[str]
    origin: str  # the model, or a memory
    confidence: float = math.inf  # the model's lowest

    @property
    def note(self) -> str:
        return f"{NOTE} from {self.origin}" + f", confidence {self.confidence:.2f}" * (self.confidence <= 1)


class Document(Protocol):
    original: "Original"  # in which the units have their lines
    result: "Original"  # that is edited: the same, or the translation so far
    units: Sequence[Any]  # of its own subclass of `Unit`, which knows its place in the text
    languages: Languages
    done: str  # what a summary says of the units that were filled
    is_resumable: bool  # whether a later run can tell the filled units from the others

    def plurals(self, language: str | None) -> Plurals | None: ...

    def written(self, translations: Mapping[Any, Filled], language: str | None) -> bytes:
        """The file with these translations of its units."""


def approved_pairs(units: Iterable[Unit], plurals: Plurals, notes: Notes) -> Iterator[NumberedPair]:
    """To train on. A unit with plural forms gives two, with the forms for one and for three, as two may be a dual."""
    for unit in units:
        if unit.state != "approved" or unit.problem == ONLY_A_KEY:
            notes.count("skipped, only a key" if unit.problem else f"skipped, {unit.state} entry", unit.line)
            continue
        forms, one = dict(enumerate(unit.forms_in(plurals))), 0 if unit.plural is None else plurals.forms[1]
        for source, target in (unit.source, forms.get(one)), (unit.plural, forms.get(plurals.forms[3])):
            if source and target and has_stray_bytes(source + target):
                notes.count("skipped, escapes that are not text in the file's charset", unit.line)
            elif source and target:
                yield unit.line, source, target
            elif source:
                notes.count("skipped, untranslated message", unit.line)


def has_stray_bytes(text: str) -> bool:
    return bool(re.search("[\ud800-\udfff]", text))


class Edit(NamedTuple):
    """Puts `text` in the place of a document's `text[start:stop]`."""

    start: int
    stop: int
    text: str
    unit: Unit | None = None  # whose translation it holds


class Original:
    """A file's text as it was read."""

    def __init__(self, file: TextFile, notes: Notes, other_end: str = "(?!)") -> None:
        text, self.notes = "".join(islice(chunks := file.text(), MAX_DOCUMENT // CHUNK + 1)), notes
        if next(chunks, None) is not None or max(map(text.count, "\r\n")) > MAX_LINES:
            raise KformerError(f"{notes.name} has over {MAX_DOCUMENT >> 20} MiB or {MAX_LINES:,} lines; split it.")
        self.codec, self._is_big_endian = file.codec(), file.head.startswith((b"\xfe", b"\0"))
        self._take(text, other_end)

    @classmethod
    def of(cls, text: str) -> "Original":
        """A text that is in no file."""
        original = cls.__new__(cls)
        original.notes, original.codec = Notes("The text"), "utf-8"
        original._take(text)
        return original

    def _take(self, text: str, other_end: str = "(?!)") -> None:
        self.text, self.new_lines = text, dict[Unit, int]()  # where the latest edits have put each unit
        parts = re.split(rf"(\r{{0,2}}\n|{other_end})" if "\n" in text else rf"(\r|{other_end})", text)
        self._numbers = list(accumulate((end[0] in "\r\n" for end in parts[1::2]), initial=1))
        self.lines, self.ends = parts[::2], [*parts[1::2], ""]  # LF, CRLF or CR, and nothing for the last line
        self._starts = [0, *accumulate(map(len, parts)), len(text)][::2]

    @property
    def has_bom(self) -> bool:
        return self.codec in ("utf-8-sig", "utf-16", "utf-32")

    def with_text(self, text: str, codec: str | None = None) -> "Original":
        other = copy.copy(self)
        other.codec = codec or self.codec
        other._take(text)
        return other

    def number(self, index: int) -> int:
        """Of a line, as an editor shows it."""
        return self._numbers[index]

    def line_at(self, offset: int) -> int:
        return self._numbers[self._index(offset)]

    def line_end(self, index: int) -> str:
        """For new lines beside this one."""
        return self.ends[index] or self.ends[0] or "\n"

    def before(self, offset: int) -> str:
        """The line end and indent before something that begins its line, and else nothing."""
        start = self._starts[index := self._index(offset)]
        is_first = index and offset - start < 999 and not self.text[start:offset].strip()
        return self.ends[index - 1] + self.text[start:offset] if is_first else ""

    def with_line(self, index: int, line: str) -> Edit:
        """The edit that replaces a line or, for an empty `line`, removes it."""
        start = self._starts[index]
        return Edit(start if line else start - len(self.ends[index - 1]), start + len(self.lines[index]), line)

    def part(self, start: int, stop: int, edits: Iterable[Edit]) -> str:
        """A range of the text, after edits within it that do not overlap."""
        parts, line, end = [], 1, self.line_end(0)[-1]
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            parts += [self.text[start : edit.start], edit.text]
            start, line = edit.stop, line + parts[-2].count(end)
            if edit.unit:
                self.new_lines[edit.unit] = line + edit.text.startswith(("\r", "\n"))
            line += edit.text.count(end)
        return "".join([*parts, self.text[start:stop]])

    def edited(self, edits: Iterable[Edit]) -> str:
        return self.part(0, len(self.text), edits)

    def encoded(self, text: str) -> bytes:
        """As the file was, with a character reference for what its encoding lacks."""
        if self.codec in ("utf-16", "utf-32"):
            return f"\ufeff{text}".encode(self.codec + ("-be" if self._is_big_endian else "-le"))
        return text.encode(self.codec, "xmlcharrefreplace")

    def _index(self, offset: int) -> int:
        return min(bisect.bisect(self._starts, offset), len(self.lines)) - 1

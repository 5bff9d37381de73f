"""What every file that can be filled has in common: units to translate, and edits that leave all other bytes alone."""

import bisect
import copy
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import accumulate, islice
from typing import Any, Literal, NamedTuple, Protocol

from kformer.formats.inline import Codes
from kformer.formats.lines import CHUNK, TextFile
from kformer.formats.notes import Notes, NumberedPair
from kformer.formats.plurals import Plurals
from kformer.support.languages import Languages
from kformer.support.messages import KformerError
from kformer.text.accelerators import NO_ACCELERATORS, Accelerators
from kformer.text.cleaning import Pair

MAX_DOCUMENT = 1 << 26  # bytes; a document is held in memory
MAX_LINES = 1 << 22
MAX_DEPTH = 100
ONLY_A_KEY = "its source is only a key; give the source language's file, with this one as --out"
NOTE = "kformer:"  # how a comment of ours begins

_LEAST_SHARED = 0.25  # of a translation's keys; the others may be those of messages since removed


class Unfit(Exception):
    """Why a unit is left as it is."""


@dataclass(eq=False, kw_only=True)
class Unit:
    """A text with its present translation."""

    line: int
    source: str
    forms: list[
        str
    ]  # the translation, or one for each plural form; those that are missing are empty
    state: Literal["approved", "fuzzy", "unreviewed", "obsolete"] = (
        "approved"  # only fuzzy ones may be done again
    )
    key: str | None = None  # which tells equal sources apart
    context: str | None = None  # which says that equal sources differ in meaning, as `msgctxt` does
    plural: str | None = None  # the source for more than one
    codes: Codes = field(default_factory=Codes)  # its markup, where the format's parser knows that
    flags: Sequence[str] = ()  # such as `c-format`
    accelerators: Accelerators = NO_ACCELERATORS  # those of its file
    has_choices: bool = (
        False  # whether its app may choose between parts with bars, as vue-i18n does
    )
    is_message: bool = True  # a label or a sentence of its own, as opposed to speech
    group: Any = (
        None  # units that share one, such as the items of a list, are filled together or not at all
    )
    problem: str = ""  # why it cannot be filled
    is_own_draft: bool = False

    def rule(self, usual: Plurals) -> Plurals | None:
        """Return the plural rule that its forms follow, or None if that is not known."""
        return usual

    def forms_in(self, rule: Plurals) -> list[str]:
        """Return `forms` in the order of a rule. Some formats store them by name."""
        return self.forms

    def present(self, usual: Plurals) -> list[str]:
        """Return the forms that it has, in a file whose rule is `usual`."""
        rule = self.rule(usual)
        return self.forms_in(rule) if rule else self.forms

    def pairs(self, usual: Plurals) -> list[Pair]:
        """Return each source with its translation, which may be empty.

        A plural gives the forms for one and for three, as two may be a dual.
        """
        forms = dict(enumerate(self.present(usual)))
        if self.plural is None:
            return [(self.source, forms[0])]
        rule = self.rule(usual)
        if rule is None:
            return []
        return [
            (self.source, forms.get(rule.forms[1], "")),
            (self.plural, forms.get(rule.forms[3], "")),
        ]

    def escaped(self, text: str) -> str:
        """Return a translation as its place needs it. Raises `Unfit` if there is no such spelling."""
        return text


class Filled(NamedTuple):
    """A unit's new translation."""

    forms: list[str]
    origin: str  # the model, or a memory
    confidence: float = math.inf  # the model's lowest
    hints: Sequence[str] = ()  # for the reviewer

    @property
    def note(self) -> str:
        """The comment that marks it as a draft, on one line."""
        origin = f"{NOTE} from {self.origin}"
        if self.confidence <= 1:
            origin += f", confidence {self.confidence:.2f}"
        return "; ".join([origin, *self.hints])


class Document(Protocol):
    """A file that can be filled."""

    original: "Original"  # in which the units have their lines
    result: "Original"  # that is edited: the same, or the translation so far
    units: Sequence[Any]  # of its own subclass of `Unit`, which knows its place in the text
    languages: Languages  # as its header states them
    done: str  # what a summary says of the units that were filled
    is_resumable: bool  # whether a later run can tell the filled units from the others

    def plurals(self, language: str | None) -> Plurals | None:
        """Return the file's plural rule for a language, if it has one."""

    def written(self, translations: Mapping[Any, Filled], language: str | None) -> bytes:
        """Return the file with these translations of its units."""


def find_accelerators(units: Sequence[Unit], notes: Notes, stated: str = "") -> None:
    """Tell each unit of the accelerators that its file shows, and note them."""
    note_accelerators([unit.source for unit in units], notes, stated)
    for unit in units:
        unit.accelerators = notes.accelerators


def note_accelerators(sources: Sequence[str], notes: Notes, stated: str = "") -> None:
    """Record in `notes` which accelerators a file with these sources has."""
    notes.accelerators = Accelerators.of(sources, stated)
    if notes.accelerators:
        notes.remark(f"found accelerators, marked with {notes.accelerators.mark}")


def are_unrelated(source_keys: Set[Any], target_keys: Set[Any]) -> bool:
    """Return whether a file has too few of a source's keys to be its translation."""
    return len(target_keys & source_keys) < _LEAST_SHARED * len(target_keys)


def approved_pairs(units: Iterable[Unit], plurals: Plurals, notes: Notes) -> Iterator[NumberedPair]:
    """Yield the pairs to train on, and count in `notes` those that are skipped."""
    for unit in units:
        if unit.problem == ONLY_A_KEY:
            notes.count("skipped, only a key", unit.line)
        elif unit.state != "approved":
            notes.count(f"skipped, {unit.state} entry", unit.line)
        elif unit.rule(plurals) is None:
            notes.count("skipped, plural forms in an unknown order", unit.line)
        else:
            yield from _translated_pairs(unit, plurals, notes)


def _translated_pairs(unit: Unit, plurals: Plurals, notes: Notes) -> Iterator[NumberedPair]:
    for source, target in unit.pairs(plurals):
        if not source:
            continue
        if not target:
            notes.count("skipped, untranslated message", unit.line)
        elif has_stray_bytes(source + target):
            notes.count("skipped, escapes that are not text in the file's charset", unit.line)
        else:
            yield unit.line, source, target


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
            raise KformerError(
                f"{notes.name} has over {MAX_DOCUMENT >> 20} MiB or {MAX_LINES:,} lines; split it."
            )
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
        self.text, self.new_lines = (
            text,
            dict[Unit, int](),
        )  # where the latest edits have put each unit
        parts = re.split(
            rf"(\r{{0,2}}\n|{other_end})" if "\n" in text else rf"(\r|{other_end})", text
        )
        self._numbers = list(accumulate((end[0] in "\r\n" for end in parts[1::2]), initial=1))
        self.lines, self.ends = (
            parts[::2],
            [*parts[1::2], ""],
        )  # LF, CRLF or CR, and nothing for the last line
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
        return Edit(
            start if line else start - len(self.ends[index - 1]),
            start + len(self.lines[index]),
            line,
        )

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

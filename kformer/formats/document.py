"""What all files that can be filled share: units to translate, and edits to their original text.

An edit leaves all other bytes of the file alone.
"""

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
_LONG_INDENT = 999  # characters; the start of a line is not searched for further back
_SURROGATE = re.compile("[\ud800-\udfff]")
_NEVER = "(?!)"  # a pattern that matches nowhere

State = Literal["approved", "fuzzy", "unreviewed", "obsolete"]
"""How far a translation has come. Only a fuzzy one may be done again."""


class Unfit(Exception):
    """Why a unit is left as it is."""


@dataclass(eq=False, kw_only=True)
class Unit:
    """A text with its present translation."""

    line: int
    source: str
    forms: list[str]  # the translation, or one for each plural form; missing ones are empty
    state: State = "approved"
    key: str | None = None  # which tells equal sources apart
    context: str | None = None  # which says that equal sources differ in meaning, as `msgctxt` does
    plural: str | None = None  # the source for more than one
    codes: Codes = field(default_factory=Codes)  # its markup, where the format's parser knows that
    flags: Sequence[str] = ()  # such as `c-format`
    accelerators: Accelerators = NO_ACCELERATORS  # those of its file
    has_choices: bool = False  # whether its app may choose between parts at bars, as vue-i18n does
    is_message: bool = True  # a label or a sentence of its own, as opposed to speech
    group: Any = None  # units that share one, as a list's items do, are all filled or all left
    problem: str = ""  # why it cannot be filled
    is_own_draft: bool = False  # whether kformer wrote its translation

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
        for_one = forms.get(rule.forms[1], "")
        for_three = forms.get(rule.forms[3], "")
        return [(self.source, for_one), (self.plural, for_three)]

    def escaped(self, text: str) -> str:
        """Return a translation as its place needs it, or raise `Unfit` if it cannot be spelt so."""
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
    """Yield the pairs of an approved unit that have text on both sides."""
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
    """Return whether a text holds bytes that could not be decoded, which are lone surrogates."""
    return bool(_SURROGATE.search(text))


class Edit(NamedTuple):
    """A change that puts `text` in the place of a document's `text[start:stop]`."""

    start: int
    stop: int
    text: str
    unit: Unit | None = None  # whose translation it holds


class Original:
    """A file's text as it was read, with its lines and its encoding.

    An `offset` is a place in `text`, an `index` is a place in `lines`, and a line's `number` is
    what an editor shows. `other_end` is a pattern that also ends a line, though no editor knows it.
    """

    def __init__(self, file: TextFile, notes: Notes, other_end: str = _NEVER) -> None:
        chunks = file.text()
        text = "".join(islice(chunks, MAX_DOCUMENT // CHUNK + 1))
        has_more = next(chunks, None) is not None
        if has_more or max(text.count("\r"), text.count("\n")) > MAX_LINES:
            raise KformerError(
                f"{notes.name} has over {MAX_DOCUMENT >> 20} MiB or {MAX_LINES:,} lines; split it."
            )
        self.notes = notes
        self.codec = file.codec()
        self._is_big_endian = file.head.startswith((b"\xfe", b"\0"))
        self._set_text(text, other_end)

    @classmethod
    def of(cls, text: str) -> "Original":
        """Return the original of a text that is in no file."""
        original = cls.__new__(cls)
        original.notes = Notes("The text")
        original.codec = "utf-8"
        original._set_text(text)
        return original

    def _set_text(self, text: str, other_end: str = _NEVER) -> None:
        """Keep a text, and cut it into lines. A lone CR ends them only in a text with no LF."""
        self.text = text
        self.new_lines: dict[Unit, int] = {}  # where the latest edits have put each unit

        usual_end = r"\r{0,2}\n" if "\n" in text else r"\r"
        pieces = re.split(f"({usual_end}|{other_end})", text)  # a line, its end, a line, ...
        ends = pieces[1::2]
        self.lines = pieces[::2]
        self.ends = [*ends, ""]  # LF, CRLF or CR, and nothing for the last line

        are_real_ends = (end[0] in "\r\n" for end in ends)
        self._numbers = list(accumulate(are_real_ends, initial=1))
        offsets = [0, *accumulate(map(len, pieces)), len(text)]
        self._starts = offsets[::2]  # of each line, and then the end of the text

    @property
    def has_bom(self) -> bool:
        """Whether the file begins with a byte-order mark."""
        return self.codec in ("utf-8-sig", "utf-16", "utf-32")

    def with_text(self, text: str, codec: str | None = None) -> "Original":
        """Return a copy that has another text and, if one is given, another codec."""
        other = copy.copy(self)
        other.codec = codec or self.codec
        other._set_text(text)
        return other

    def number(self, index: int) -> int:
        """Return the number of the line at an index."""
        return self._numbers[index]

    def line_at(self, offset: int) -> int:
        """Return the number of the line that holds an offset."""
        return self._numbers[self._index_at(offset)]

    def line_end(self, index: int) -> str:
        """Return the line end to use for new lines beside this one."""
        return self.ends[index] or self.ends[0] or "\n"

    def before(self, offset: int) -> str:
        """Return the line end and the indent before an offset, if it begins its line's text."""
        index = self._index_at(offset)
        start = self._starts[index]
        if index == 0 or offset - start >= _LONG_INDENT:
            return ""
        indent = self.text[start:offset]
        if indent.strip():
            return ""
        return self.ends[index - 1] + indent

    def with_line(self, index: int, line: str) -> Edit:
        """Return the edit that replaces a line or, if `line` is empty, removes it."""
        start = self._starts[index]
        stop = start + len(self.lines[index])
        if not line:
            start -= len(self.ends[index - 1])
        return Edit(start, stop, line)

    def part(self, start: int, stop: int, edits: Iterable[Edit]) -> str:
        """Return a range of the text, after edits within it that do not overlap.

        The line on which each edit's unit ends up is recorded in `new_lines`.
        """
        newline = self.line_end(0)[-1]
        pieces = []
        number = 1
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.stop)):
            unchanged = self.text[start : edit.start]
            pieces += [unchanged, edit.text]
            start = edit.stop
            number += unchanged.count(newline)
            if edit.unit:
                is_on_next_line = edit.text.startswith(("\r", "\n"))
                self.new_lines[edit.unit] = number + 1 if is_on_next_line else number
            number += edit.text.count(newline)
        pieces.append(self.text[start:stop])
        return "".join(pieces)

    def edited(self, edits: Iterable[Edit]) -> str:
        """Return the whole text after edits that do not overlap."""
        return self.part(0, len(self.text), edits)

    def encoded(self, text: str) -> bytes:
        """Return a text in the file's encoding, with a character reference for what that lacks."""
        if self.codec in ("utf-16", "utf-32"):
            byte_order = "be" if self._is_big_endian else "le"
            return f"\ufeff{text}".encode(f"{self.codec}-{byte_order}")
        return text.encode(self.codec, "xmlcharrefreplace")

    def _index_at(self, offset: int) -> int:
        return min(bisect.bisect(self._starts, offset), len(self.lines)) - 1

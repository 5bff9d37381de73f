"""A catalogue as pairs to train on, and as a document to fill."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from kformer.formats import file_languages
from kformer.formats.columns import Columns, matches
from kformer.formats.document import (
    Edit,
    Filled,
    Original,
    approved_pairs,
    find_accelerators,
    has_stray_bytes,
    note_accelerators,
)
from kformer.formats.file_names import format_suffix
from kformer.formats.gettext import header
from kformer.formats.gettext.drafts import entry_edits
from kformer.formats.gettext.header import plural_rule
from kformer.formats.gettext.syntax import Entry, read_entries, unescaped
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes, NumberedPair, quoted
from kformer.formats.plurals import GERMANIC, Plurals
from kformer.support.languages import Languages, is_only_reversed, suits
from kformer.support.messages import KformerError

_FIELD_START = r'(?:(?<=")|(?<=\\n))'
_FIELD_VALUE = r'(?:[^\\"]|\\[^n]|"\s*")*'  # which may go on in the next string
_C1_CONTROL = re.compile("[\x80-\x9f]")  # such as Windows's quotes, read as Latin-1

# Escapes for bytes beyond ASCII. One character's bytes may be spread over two strings.
_HIGH_BYTE = r"\\(?:[23][0-7]{2}|x[89A-Fa-f][0-9A-Fa-f])"
_NO_ESCAPE = r"^[ \t]*#(?![~|])[^\r\n]*|\\\\"  # a comment, or an escaped backslash
_HIGH_BYTES = re.compile(rf'(?m){_NO_ESCAPE}|(?P<bytes>{_HIGH_BYTE}(?:(?:"\s*")?{_HIGH_BYTE})*)')


def read_catalogue(file: TextFile, columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    """Yield a catalogue's approved pairs, once all of it has shown whether it has accelerators."""
    entries = read_entries((f"{line}\n" for line in file.lines()), _of_escapes(file.codec()), notes)
    first = next(entries, None)
    if first is None:
        return
    fields = first.forms[0] if first.is_header else ""
    is_reversed = _choose_direction(fields, columns, notes)
    rule = plural_rule(fields) or GERMANIC

    sources = []
    pairs: list[NumberedPair] = []
    for entry in chain([first], entries):
        if entry.is_message_in_use:
            sources.append(entry.source)
        if not entry.is_header:
            pairs += approved_pairs([entry], rule, notes)
    note_accelerators(sources, notes, header.accelerator_mark(fields))

    for line, msgid, msgstr in pairs:
        yield (line, msgstr, msgid) if is_reversed else (line, msgid, msgstr)


def _choose_direction(fields: str, columns: Columns | None, notes: Notes) -> bool:
    """Note the catalogue's languages, and return whether its translations are to be the source."""
    languages = file_languages.of_bilingual_file(header.languages(fields), Path(notes.name))
    is_english_assumed = languages.source is None and not suits(languages.target, "en")
    by_convention = languages._replace(source="en") if is_english_assumed else languages

    named = header.field(fields, "Language")
    sides = ["msgid", f"msgstr (language {quoted(named)})" if named else "msgstr"]
    if columns:  # only the translations' language is known, so the user may call msgid anything
        is_reversed = _is_reversed_by(columns, named, sides, notes)
    else:
        is_known = by_convention.pair is not None
        is_reversed = is_known and is_only_reversed(by_convention, notes.expected)

    source, target = sides[::-1] if is_reversed else sides
    notes.remark(f"source is {source}, target is {target}")
    expected_of_msgid = notes.expected.target if is_reversed else notes.expected.source
    languages = by_convention if suits(expected_of_msgid, "en") else languages
    notes.languages = languages.reversed() if is_reversed else languages
    return is_reversed


def _is_reversed_by(columns: Columns, language: str, sides: list[str], notes: Notes) -> bool:
    """Return whether the columns make the translations the source. Refuses unknown names."""
    names = ["2", "msgstr", "target", language]
    source, target = columns
    if matches(target, names):
        return False
    if matches(source, names):
        return True
    problem = f"starts a catalogue of {' and '.join(sides)}"
    raise notes.error(1, f"{problem}; give --columns those, or leave it out")


class Catalogue:
    """A catalogue or a template to fill."""

    done = "entries filled and marked fuzzy"
    is_resumable = True

    def __init__(self, source: Original) -> None:
        self.original = source
        self.result = source
        self._codec = _of_escapes(source.codec)
        lines = (line + end for line, end in zip(source.lines, source.ends, strict=True))
        entries = list(read_entries(lines, self._codec, source.notes))
        if not entries:
            problem = f"There are no gettext entries in {source.notes.name}"
            raise KformerError(f"{problem}; check that it is the right file.")
        self._header = next((entry for entry in entries if entry.is_header), None)
        self.header = self._header.forms[0] if self._header else ""
        self.units: Sequence[Entry] = [entry for entry in entries if entry.is_message_in_use]
        find_accelerators(self.units, source.notes, header.accelerator_mark(self.header))

        stated = header.languages(self.header)
        is_pot = format_suffix(Path(source.notes.name)) == ".pot"
        names_its_source = is_pot and suits(stated.target, stated.source or "en")
        has_no_target = stated.target is None or names_its_source
        self._is_template = has_no_target and not any(any(unit.forms) for unit in self.units)
        self.languages = Languages(stated.source) if self._is_template else stated

    def plurals(self, language: str | None) -> Plurals | None:
        """Return the header's rule or, if it has none that counts, the language's."""
        added = self._missing_fields(language).get("Plural-Forms")
        return plural_rule(f"Plural-Forms: {added}" if added else self.header)

    def written(self, translations: Mapping[Entry, Filled], language: str | None) -> bytes:
        """Return the catalogue with these drafts, in its own charset if possible, or in UTF-8."""
        source = self.original
        edits: list[Edit] = []
        for entry, filled in translations.items():
            edits += entry_edits(entry, filled, source)
        if not edits:
            return source.text.encode(source.codec)
        if source.has_bom:
            source.notes.remark("left out the byte-order mark, which msgfmt rejects")

        fields = self._missing_fields(language)
        text = source.edited([*self._header_with(fields), *edits])
        can_hold_it = text.encode(self._codec, "replace").decode(self._codec) == text
        if can_hold_it and header.declares(self.header, self._codec):
            return text.encode(self._codec)
        if text.isascii() and not fields and not header.field(self.header, "Content-Type"):
            return text.encode()

        source.notes.remark("wrote UTF-8, and set the header's charset to it")
        fields["Content-Type"] = "text/plain; charset=UTF-8"
        return self._for_utf8(source.edited([*self._header_with(fields), *edits])).encode()

    def _missing_fields(self, language: str | None) -> dict[str, str]:
        has_plurals = any(unit.plural is not None and not all(unit.forms) for unit in self.units)
        return header.missing_fields(self.header, language, self._is_template, has_plurals)

    def _header_with(self, fields: Mapping[str, str]) -> list[Edit]:
        """Return the edit that replaces each field where it stands, or adds it at the end."""
        if not fields:
            return []
        end = self.original.line_end(0)
        place = self._header.fields[-1] if self._header else None
        text = self.original.text[place.start : place.stop] if place else 'msgstr ""'
        lacking_newline = "" if self.header.endswith("\n") or not self.header else "\\n"
        for name, value in fields.items():
            old_field = f"(?i){_FIELD_START}{name}:{_FIELD_VALUE}"
            text, found = re.subn(old_field, f"{name}: {value}", text, count=1)
            if not found:
                text = f'{text[:-1]}{lacking_newline}"{end}"{name}: {value}\\n"'
                lacking_newline = ""
        if place is None:
            return [Edit(0, 0, f'msgid ""{end}{text}{end}{end}')]
        return [Edit(place.start, place.stop, text)]

    def _for_utf8(self, text: str) -> str:
        """Return the text with the old charset's escaped bytes as the characters they stood for."""

        def converted(found: re.Match[str]) -> str:
            if found["bytes"] is None:
                return found[0]
            characters = unescaped(re.split(r'"\s*"', found["bytes"]), self._codec)
            if has_stray_bytes(characters) or _C1_CONTROL.search(characters):
                raise self._uncertain(f"the escape {found[0][:16]}")
            return found[0] if self._codec == "utf-8" else characters

        control = _C1_CONTROL.search(text)
        if control and self._codec != "utf-8":
            raise self._uncertain(f"the byte {control[0].encode(self._codec)!r}")
        return _HIGH_BYTES.sub(converted, text)

    def _uncertain(self, what: str) -> KformerError:
        """Return the error for a byte whose meaning a change to UTF-8 would have to guess."""
        return KformerError(
            f"{self.original.notes.name} must change to UTF-8 to hold its translations, "
            f"but {what} is no character in {self._codec}; "
            "name the file's real encoding with --encoding, such as cp1252."
        )


def _of_escapes(codec: str) -> str:
    """Return the codec of the bytes that a file's numeric escapes stand for."""
    return "utf-8" if codec.startswith("utf") else codec

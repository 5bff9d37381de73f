"""A catalogue as pairs to train on, and as a document to fill."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from babel.messages.pofile import escape, normalize

from kformer.formats import file_languages
from kformer.formats.columns import Columns, matches
from kformer.formats.document import (
    NOTE,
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
from kformer.formats.gettext.header import plural_rule
from kformer.formats.gettext.syntax import Entry, read_entries, unescaped
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes, NumberedPair, quoted
from kformer.formats.plurals import GERMANIC, Plurals
from kformer.languages import Languages, is_only_reversed, suits
from kformer.messages import KformerError

# An escaped backslash, or escapes for bytes beyond ASCII. One character's bytes may be spread over two strings.
_HIGH_BYTE = r"\\(?:[23][0-7]{2}|x[89A-Fa-f][0-9A-Fa-f])"
_HIGH_BYTES = re.compile(rf'(?m)^[ \t]*#(?![~|])[^\r\n]*|\\\\|({_HIGH_BYTE}(?:(?:"\s*")?{_HIGH_BYTE})*)')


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
        is_first, is_second = (bool(matches(wanted, ["2", "msgstr", "target", named])) for wanted in columns)
        if not (is_first or is_second):
            raise notes.error(1, f"starts a catalogue of {' and '.join(sides)}; give --columns those, or leave it out")
        is_reversed = not is_second
    else:
        is_reversed = is_only_reversed(by_convention, notes.expected) and by_convention.pair is not None

    source, target = sides[::-1] if is_reversed else sides
    notes.remark(f"source is {source}, target is {target}")
    expected_of_msgid = notes.expected.target if is_reversed else notes.expected.source
    languages = by_convention if suits(expected_of_msgid, "en") else languages
    notes.languages = languages.reversed() if is_reversed else languages
    return is_reversed


class Catalogue:
    done, is_resumable = "entries filled and marked fuzzy", True

    def __init__(self, source: Original) -> None:
        self.original, self.result, self._codec = source, source, _of_escapes(source.codec)
        entries = list(read_entries(map(str.__add__, source.lines, source.ends), self._codec, source.notes))
        if not entries:
            raise KformerError(f"There are no gettext entries in {source.notes.name}; check that it is the right file.")
        self._header = next((entry for entry in entries if entry.is_header), None)
        self.header = self._header.forms[0] if self._header else ""
        self.units: Sequence[Entry] = [entry for entry in entries if entry.is_message_in_use]
        find_accelerators(self.units, source.notes, header.accelerator_mark(self.header))
        own, target = header.languages(self.header)
        is_unset = not target or (suits(target, own or "en") and format_suffix(Path(source.notes.name)) == ".pot")
        self._is_template = is_unset and not any(any(unit.forms) for unit in self.units)
        self.languages = Languages(own, None if self._is_template else target)

    def plurals(self, language: str | None) -> Plurals | None:
        return plural_rule(f"Plural-Forms: {self._missing(language).get('Plural-Forms')}") or plural_rule(self.header)

    def _missing(self, language: str | None) -> dict[str, str]:
        has_plurals = any(unit.plural is not None and not all(unit.forms) for unit in self.units)
        return header.missing_fields(self.header, language, self._is_template, has_plurals)

    def _filled(self, entry: Entry, filled: Filled) -> Iterator[Edit]:
        """The edits that give an entry its translation, and mark it fuzzy. A form that was there stays as written."""
        text, end, old = self.original.text, self.original.line_end(entry.line - 1), entry.fields[-len(entry.forms) :]
        yield from self._comments(entry, filled, end)
        start, flags = next(((at, line) for at, line in entry.comments[::-1] if line.startswith("#,")), (0, ""))
        if not flags:
            start = next((at for at, line in entry.comments if line.startswith("#|")), entry.fields[0].start)
            yield Edit(start, start, f"#, fuzzy{end}")
        elif not re.search(r"\bfuzzy\b", flags):
            yield Edit(start, start + len(flags), flags.replace("#,", "#, fuzzy,", 1).rstrip(", "))
        written = [
            text[old[n].start : old[n].stop]
            if n < len(old) and entry.forms[n] == form
            else f"msgstr{'' if entry.plural is None else [n]} {_quoted(form, entry).replace(chr(10), end)}"
            for n, form in enumerate(filled.forms)
        ]
        yield Edit(old[0].start, old[-1].stop, end.join(written), entry)

    def _comments(self, entry: Entry, filled: Filled, end: str) -> Iterator[Edit]:
        """A translator's comment, which msgmerge keeps, says where the translation is from and what it replaced."""
        lost = [f"{NOTE} was {escape(old)}" for old in entry.forms if old and old not in filled.forms]
        lines = end.join(f"# {' '.join(line.splitlines())}" for line in [filled.note, *lost])
        own = [(at, at + len(line)) for at, line in entry.comments if line.startswith(f"# {NOTE} from ")]
        start = entry.comments[0][0] if entry.comments else entry.fields[0].start
        yield Edit(*own[0], lines) if own else Edit(start, start, lines + end)

    def written(self, translations: Mapping[Entry, Filled], language: str | None) -> bytes:
        """In its own charset if that will do, and else in UTF-8."""
        source, codec, fields = self.original, self._codec, self._missing(language)
        edits = [edit for entry, filled in translations.items() for edit in self._filled(entry, filled)]
        if not edits:
            return source.text.encode(source.codec)
        if source.has_bom:
            source.notes.remark("left out the byte-order mark, which msgfmt rejects")
        text = source.edited([*self._header_with(fields), *edits])
        if header.declares(self.header, codec) and text.encode(codec, "replace").decode(codec) == text:
            return text.encode(codec)
        if text.isascii() and not header.field(self.header, "Content-Type") and self._header_with(fields) == []:
            return text.encode()
        source.notes.remark("wrote UTF-8, and set the header's charset to it")
        fields["Content-Type"] = "text/plain; charset=UTF-8"
        return self._for_utf8(source.edited([*self._header_with(fields), *edits])).encode()

    def _header_with(self, fields: Mapping[str, str]) -> list[Edit]:
        """Each field is replaced where it stands, or added at the end."""
        if not fields:
            return []
        place, end = self._header and self._header.fields[-1], self.original.line_end(0)
        text = self.original.text[place.start : place.stop] if place else 'msgstr ""'
        lacks_newline = self.header[-1:] not in "\n"
        for name, value in fields.items():
            pattern = rf'(?i)(?:(?<=")|(?<=\\n)){name}:(?:[^\\"]|\\[^n]|"\s*")*'
            text, found = re.subn(pattern, f"{name}: {value}", text, count=1)
            if not found:
                text, lacks_newline = text[:-1] + "\\n" * lacks_newline + f'"{end}"{name}: {value}\\n"', False
        return [Edit(place.start, place.stop, text) if place else Edit(0, 0, f'msgid ""{end}{text}{end}{end}')]

    def _for_utf8(self, text: str) -> str:
        """Escapes are bytes of the old charset, so they become the characters that they stood for."""

        def converted(found: re.Match[str]) -> str:
            characters = unescaped(re.split(r'"\s*"', found[1] or ""), self._codec)
            if has_stray_bytes(characters) or re.search("[\x80-\x9f]", characters):
                raise self._uncertain(f"the escape {found[0][:16]}")
            return characters if found[1] and self._codec != "utf-8" else found[0]

        if self._codec != "utf-8" and (control := re.search("[\x80-\x9f]", text)):  # as Windows's quotes in Latin-1
            raise self._uncertain(f"the byte {control[0].encode(self._codec)!r}")
        return _HIGH_BYTES.sub(converted, text)

    def _uncertain(self, what: str) -> KformerError:
        return KformerError(
            f"{self.original.notes.name} must change to UTF-8 to hold its translations, but {what} is no character in "
            f"{self._codec}; name the file's real encoding with --encoding, such as cp1252."
        )


def _of_escapes(codec: str) -> str:
    return "utf-8" if codec.startswith("utf") else codec


def _quoted(text: str, entry: Entry) -> str:
    return normalize(text, width=0 if "no-wrap" in entry.flags else 78)

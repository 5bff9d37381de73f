"""Filling the untranslated entries of a gettext catalogue (.po or .pot)."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import polib

from kformer.documents import po_header
from kformer.documents.po_entries import Entry, read_entries
from kformer.documents.po_formats import fits, formats_of, masked, unmasked, with_edges_of
from kformer.documents.po_header import Plurals
from kformer.documents.results import Results, give_up, usable
from kformer.documents.source import Edit, Source
from kformer.messages import KformerError, warn

_ENGLISH = Plurals(2, 0, True)


class Form(NamedTuple):
    """One `msgstr` of an entry to fill."""

    source: str
    known: str  # what it already holds, or an approved translation; if empty, the model is asked


class Catalogue:
    def __init__(self, source: Source, language: str | None = None) -> None:
        self.source = source
        entries = list(read_entries(source))
        if not entries:
            raise KformerError(f"There are no gettext entries in {source.notes.name}; check that it is the right file.")
        self._header = next((e for e in entries if not e.message.msgid and e.message.msgctxt is None), None)
        self._header_text = self._header.message.msgstr if self._header else ""
        self._entries = [entry for entry in entries if entry.message.msgid]
        untranslated = [entry for entry in self._entries if not all(entry.forms)]
        has_plurals = any(entry.message.msgstr_plural for entry in untranslated)
        self._fields = po_header.language_fields(self._header_text, language, has_plurals)
        self._plurals = Plurals.of(po_header.field(self._new_header(self._fields), "Plural-Forms"))
        if has_plurals and not self._plurals:
            warn(f"{source.notes.name} has no plural rule, so English plurals are assumed; name its language with --to")
        self._approved = self._index_approved()
        self._plans = [(entry, self._plan(entry)) for entry in untranslated]

    def texts(self) -> Iterator[str]:
        """What the model has to translate."""
        for entry, forms in self._plans:
            yield from (masked(form.source, entry.message.flags) for form in forms if not form.known)

    def translated(self, results: Results) -> tuple[bytes, str]:
        """The new file, and a line that counts its entries."""
        edits, counts = [], Counter[str]()
        for entry, forms in self._plans:
            if filled := self._fill(entry, forms, results):
                edits += [*entry.marked_fuzzy(), entry.holding(filled)]
                counts["reused" if all(form.known for form in forms) else "translated"] += 1
        return self._encoded(edits), (
            f"{counts.total():,} of {len(self._entries):,} entries filled and marked fuzzy "
            f"({counts['translated']:,} by the model, {counts['reused']:,} from approved translations)"
        )

    def _index_approved(self) -> dict[tuple[str | None, ...], tuple[Entry, str]]:
        """Each approved form under its source, with and without its context. The first in the file wins."""
        index: dict[tuple[str | None, ...], tuple[Entry, str]] = {}
        for entry in self._entries:
            if all(entry.forms) and not entry.message.fuzzy and not entry.has_rare_escapes:
                for number, form in enumerate(entry.forms):
                    for key in self._keys(entry, number, len(entry.forms)):
                        index.setdefault(key, (entry, form))
        return index

    def _keys(self, entry: Entry, number: int, count: int) -> list[tuple[str | None, ...]]:
        """What another form must share with this one to stand in for it, best first."""
        message = entry.message
        keys = [(message.msgid, message.msgid_plural, f"{number} of {count}")] if message.msgstr_plural else []
        if not keys or number == (self._plurals or _ENGLISH).singular:
            keys.append((message.msgid, "", ""))
        return [(*key, *context) for key in keys for context in ([message.msgctxt], [])]

    def _plan(self, entry: Entry) -> list[Form]:
        message, held = entry.message, entry.forms
        count = self._plurals.nplurals if self._plurals else max(len(held), _ENGLISH.nplurals)
        count = count if message.msgstr_plural else 1
        held = (held + [""] * count)[: max([count] + [number + 1 for number, form in enumerate(held) if form])]
        forms = []
        for number, text in enumerate(held):
            is_singular = not message.msgstr_plural or (
                number == (self._plurals or _ENGLISH).singular and self._fits(entry, number, message.msgid)
            )
            source = message.msgid if is_singular else message.msgid_plural or message.msgid
            blank = "" if source.strip() else source
            forms.append(Form(source, text or blank or self._reused(entry, number, count, source)))
        return forms

    def _reused(self, entry: Entry, number: int, count: int, source: str) -> str:
        """A translator may number and reorder directives. That is trusted only under the flags it was approved with."""
        for key in self._keys(entry, number, count):
            if key in self._approved:
                other, form = self._approved[key]
                is_alike = other.message.msgid_plural == entry.message.msgid_plural
                is_checked = formats_of(other.message.flags) >= formats_of(entry.message.flags)
                if (is_alike and is_checked) or self._fits(entry, number, form):
                    return form if _newlines(form) == _newlines(source) else with_edges_of(source, form)
        return ""

    def _fits(self, entry: Entry, number: int, text: str) -> bool:
        """gettext checks every plural form against `msgid_plural`, even the singular."""
        message, plurals = entry.message, self._plurals or _ENGLISH
        may_omit = bool(message.msgid_plural) and number == plurals.singular and plurals.is_only_for_few
        return fits(text, message.msgid_plural or message.msgid, message.flags, may_omit)

    def _fill(self, entry: Entry, forms: list[Form], results: Results) -> list[str]:
        """Every form of the entry, or none."""
        flags, notes = entry.message.flags, self.source.notes
        if entry.has_rare_escapes:
            give_up("it has an escape such as \\a or \\033, which would be lost", entry.line, notes)
            return []
        new: dict[str, str] = {}
        for source, known in forms:
            if not known and source not in new:
                if (translation := usable(masked(source, flags), results, entry.line, notes)) is None:
                    return []
                new[source] = with_edges_of(source, unmasked(translation, source, flags))
                if not fits(new[source], source, flags):
                    give_up("the translation does not keep its format directives", entry.line, notes)
                    return []
        return [known or new[source] for source, known in forms]

    def _encoded(self, edits: list[Edit]) -> bytes:
        """In the file's own charset if that can hold it, and else in UTF-8."""
        source = self.source
        if not edits:
            return source.edited([]).encode(source.codec)
        if source.has_bom:
            source.notes.remark("left out the byte-order mark, which msgfmt rejects")
        text = self._text(edits, self._fields)
        codec = "utf-8" if source.codec.startswith("utf") else source.codec
        if po_header.declares(self._header_text, codec) and text.encode(codec, "replace").decode(codec) == text:
            return text.encode(codec)
        if text.isascii() and not po_header.field(self._header_text, "Content-Type"):
            return text.encode()
        source.notes.remark("wrote UTF-8, and set the header's charset to it")
        return self._text(edits, self._fields | {"Content-Type": "text/plain; charset=UTF-8"}).encode()

    def _text(self, edits: list[Edit], fields: dict[str, str]) -> str:
        if not fields:
            return self.source.edited(edits)
        if self._header:
            return self.source.edited([self._header.holding([self._new_header(fields)]), *edits])
        header = f"{polib.POEntry(msgstr=self._new_header(fields))}\n"
        return header.replace("\n", self.source.ends[0]) + self.source.edited(edits)

    def _new_header(self, fields: dict[str, str]) -> str:
        return po_header.with_fields(self._header_text, fields)


def _newlines(text: str) -> tuple[bool, bool]:
    return text.startswith("\n"), text.endswith("\n")

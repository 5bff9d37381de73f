"""Filling the untranslated entries of a gettext catalogue (.po or .pot)."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from kformer.corpus import po_header
from kformer.corpus.po_header import GERMANIC, Plurals
from kformer.corpus.po_syntax import Entry
from kformer.documents.po_file import PoFile
from kformer.documents.po_formats import fits, formats_of, masked, unmasked, with_edges_of
from kformer.documents.results import Results, give_up, usable
from kformer.messages import warn

_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\udc80-\udcff]")  # what an escape can give, and a model cannot


class Form(NamedTuple):
    """One `msgstr` of an entry to fill."""

    source: str
    known: str  # what it already holds, or an approved translation; if empty, the model is asked


class Catalogue:
    def __init__(self, file: PoFile, language: str | None = None) -> None:
        self._file, self._notes = file, file.source.notes
        untranslated = [entry for entry in file.entries if not all(entry.forms)]
        has_plurals = any(entry.plural is not None for entry in untranslated)
        self._fields = po_header.missing_fields(file.header, language, has_plurals)
        rule = Plurals.of(file.header) or Plurals.of(f"Plural-Forms: {self._fields.get('Plural-Forms')}")
        self._plurals, self._has_rule = rule or GERMANIC, bool(rule)
        if has_plurals and not rule:
            warn(
                f"{self._notes.name} has no plural rule, so gettext's own two forms apply; name its language with --to"
            )
        self._approved = self._index_approved()
        self._plans = [(entry, self._plan(entry)) for entry in untranslated]

    def texts(self) -> Iterator[str]:
        """What the model has to translate."""
        for entry, forms in self._plans:
            yield from (masked(form.source, entry.flags) for form in forms if not form.known)

    def translated(self, results: Results) -> tuple[bytes, str]:
        """The new file, and a line that counts its entries."""
        edits, counts = [], Counter[str]()
        for entry, forms in self._plans:
            if filled := self._fill(entry, forms, results):
                edits += list(self._file.filled(entry, filled))
                counts["reused" if all(form.known for form in forms) else "translated"] += 1
        return self._file.encoded(edits, self._fields), (
            f"{counts.total():,} of {len(self._file.entries):,} entries filled and marked fuzzy "
            f"({counts['translated']:,} by the model, {counts['reused']:,} from approved translations)"
        )

    def _index_approved(self) -> dict[tuple[str | None, ...], tuple[Entry, str]]:
        """Each approved form under its source, with and without its context. The first in the file wins."""
        index: dict[tuple[str | None, ...], tuple[Entry, str]] = {}
        for entry in self._file.entries:
            if all(entry.forms) and not entry.is_fuzzy and not _CONTROL.search("".join(entry.forms)):
                for number, form in enumerate(entry.forms):
                    for key in self._keys(entry, number, len(entry.forms)):
                        index.setdefault(key, (entry, form))
        return index

    def _keys(self, entry: Entry, number: int, count: int) -> list[tuple[str | None, ...]]:
        """What another form must share with this one to stand in for it, best first."""
        keys = [(entry.source, entry.plural, f"{number} of {count}")] if entry.plural is not None else []
        if not keys or number == self._plurals.singular:
            keys.append((entry.source, "", ""))
        return [(*key, *context) for key in keys for context in ([entry.context], [])]

    def _plan(self, entry: Entry) -> list[Form]:
        held = entry.forms
        count = self._plurals.nplurals if self._has_rule else max(len(held), GERMANIC.nplurals)
        count = count if entry.plural is not None else 1
        held = (held + [""] * count)[: max([count] + [number + 1 for number, form in enumerate(held) if form])]
        forms = []
        for number, text in enumerate(held):
            is_singular = entry.plural is None or (
                number == self._plurals.singular and self._fits(entry, number, entry.source)
            )
            source = entry.source if is_singular else entry.plural or entry.source
            blank = "" if source.strip() else source
            forms.append(Form(source, text or blank or self._reused(entry, number, count, source)))
        return forms

    def _reused(self, entry: Entry, number: int, count: int, source: str) -> str:
        """A translator may number and reorder directives. That is trusted only under the flags it was approved with."""
        for key in self._keys(entry, number, count):
            if key in self._approved:
                other, form = self._approved[key]
                is_alike = other.plural == entry.plural
                is_checked = formats_of(other.flags) >= formats_of(entry.flags)
                if (is_alike and is_checked) or self._fits(entry, number, form):
                    return form if _newlines(form) == _newlines(source) else with_edges_of(source, form)
        return ""

    def _fits(self, entry: Entry, number: int, text: str) -> bool:
        """gettext checks every plural form against `msgid_plural`, even the singular."""
        plurals = self._plurals
        may_omit = bool(entry.plural) and number == plurals.singular and plurals.is_only_for_few
        return fits(text, entry.plural or entry.source, entry.flags, may_omit)

    def _fill(self, entry: Entry, forms: list[Form], results: Results) -> list[str]:
        """Every form of the entry, or none."""
        flags, notes = entry.flags, self._notes
        if _CONTROL.search(entry.source + (entry.plural or "")):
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


def _newlines(text: str) -> tuple[bool, bool]:
    return text.startswith("\n"), text.endswith("\n")

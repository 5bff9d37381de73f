"""Finding the forms that a document's untranslated units get: an approved translation, or else the model's."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kformer.formats.document import GERMANIC, Document, Unit
from kformer.messages import warn
from kformer.protection.directives import fits, formats_of, quoted_for, with_directives
from kformer.text.markers import Parsed
from kformer.text.sentences import MAX_ROW

_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\udc80-\udcff]")  # what an escape can give, and a model cannot


class Form(NamedTuple):
    """One translation of a unit to fill."""

    row: Parsed
    known: str  # what it already holds, or an approved translation; if empty, the model is asked


class Filling:
    def __init__(self, document: Document, language: str | None) -> None:
        self._document, self._language, self._notes = document, language, document.source.notes
        rule, untranslated = document.plurals(language), [unit for unit in document.units if not all(unit.forms)]
        self._plurals, self._has_rule = rule or GERMANIC, bool(rule)
        if not rule and any(unit.plural is not None for unit in untranslated):
            warn(f"{self._notes.name} has no plural rule, so gettext's own two forms apply; give its language as --to")
        self._approved: dict[tuple[str | None, ...], tuple[Unit, str]] = {}
        for unit in document.units:
            if all(unit.forms) and unit.state == "approved" and not _CONTROL.search("".join(unit.forms)):
                for number, form in enumerate(unit.forms):
                    for key in self._keys(unit, number, len(unit.forms)):
                        self._approved.setdefault(key, (unit, form))
        self._plans = {unit: self._plan(unit) for unit in untranslated}

    def rows(self) -> Iterator[Parsed]:
        """What the model has to translate."""
        return (form.row for forms in self._plans.values() for form in forms if not form.known)

    def written(self, results: Mapping[Parsed, Any]) -> tuple[bytes, str]:
        """The new file, and a line that counts its units. `results` holds the `Translation` of each row."""
        filled = {unit: forms for unit in self._plans if (forms := self._fill(unit, results))}
        reused = sum(all(form.known for form in self._plans[unit]) for unit in filled)
        return self._document.written(filled, self._language), (
            f"{len(filled):,} of {len(self._document.units):,} {self._document.done} "
            f"({len(filled) - reused:,} by the model, {reused:,} from approved translations)"
        )

    def _keys(self, unit: Unit, number: int, count: int) -> list[tuple[str | None, ...]]:
        """What another form must share with this one to stand in for it, best first."""
        keys = [(unit.source, unit.plural, f"{number} of {count}")] if unit.plural is not None else []
        if not keys or number == self._plurals.singular:
            keys.append((unit.source, "", ""))
        return [(*key, *context) for key in keys for context in ([unit.key], [])]

    def _plan(self, unit: Unit) -> list[Form]:
        count = self._plurals.nplurals if self._has_rule else max(len(unit.forms), GERMANIC.nplurals)
        count, forms = count if unit.plural is not None else 1, []
        held = (unit.forms + [""] * count)[: max([count] + [n + 1 for n, form in enumerate(unit.forms) if form])]
        for number, text in enumerate(held):
            is_singular = number == self._plurals.singular and self._fits(unit, number, unit.source)
            source = unit.source if is_singular else unit.plural or unit.source
            known = text or ("" if source.strip() else source) or self._reused(unit, number, count, source)
            forms.append(Form(with_directives(Parsed(source, unit.spans), unit.flags), known))
        return forms

    def _reused(self, unit: Unit, number: int, count: int, source: str) -> str:
        """A translator may number and reorder directives. That is trusted only under the flags it was approved with."""
        for other, form in filter(None, map(self._approved.get, self._keys(unit, number, count))):
            is_checked = other.plural == unit.plural and formats_of(other.flags) >= formats_of(unit.flags)
            if is_checked or self._fits(unit, number, form):
                has_same_newlines = all((form[at] == "\n") == (source[at] == "\n") for at in (0, -1))
                return form if has_same_newlines else _with_edges_of(source, form)
        return ""

    def _fits(self, unit: Unit, number: int, text: str) -> bool:
        """gettext checks every plural form against the plural source, even the singular."""
        may_omit = bool(unit.plural) and number == self._plurals.singular and self._plurals.is_only_for_few
        return fits(text, unit.plural or unit.source, unit.flags, may_omit)

    def _fill(self, unit: Unit, results: Mapping[Parsed, Any]) -> list[str]:
        """Every form of the unit, or none. One that reached its length limit is still worth editing."""
        new, place = {}, f"{self._notes.name}, line {unit.line}"
        for row in dict.fromkeys(form.row for form in self._plans[unit] if not form.known):
            translation = results[row].translation if row in results else ""
            new[row] = _with_edges_of(row.text, quoted_for(unit.flags, translation, row.text))
            if reason := _unusable(unit, row, new[row]):
                warn(f"{place}: left untranslated, because {reason}")
                self._notes.count("left untranslated", unit.line)
                return []
            if results[row].truncated:
                warn(f"{place}: the translation was cut at its length limit; check it for missing words")
                self._notes.count("cut at the length limit", unit.line)
        return [known or new[row] for row, known in self._plans[unit]]


def _unusable(unit: Unit, row: Parsed, translation: str) -> str | None:
    if unit.is_message and _CONTROL.search(row.text):
        return "it has an escape such as \\a or \\033, which would be lost"
    if len(row.text) > MAX_ROW:
        return f"it has more than {MAX_ROW:,} characters"
    if not translation.strip():
        return "the translation is empty"
    if any(translation.count(tag := row.text[start:stop]) != row.text.count(tag) for start, stop, _ in unit.spans):
        return "the translation does not keep its tags"
    return None if fits(translation, row.text, unit.flags) else "the translation does not keep its format directives"


def _with_edges_of(source: str, translation: str) -> str:
    """gettext demands the source's leading and trailing newlines, and programs rely on its spaces too."""
    return source[: len(source) - len(source.lstrip())] + translation.strip() + source[len(source.rstrip()) :]

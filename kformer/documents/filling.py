"""Finding the forms that a document's untranslated units get: an approved translation, or else the model's."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kformer.documents import icu
from kformer.documents.labels import Label, count_of
from kformer.formats.document import Document, Unit
from kformer.formats.plurals import GERMANIC
from kformer.languages import Languages
from kformer.messages import warn
from kformer.protection.directives import fits, formats_of, quoted_for, with_directives
from kformer.protection.faults import find_faults
from kformer.text.accelerators import find_accelerator
from kformer.text.markers import Marked
from kformer.text.sentences import MAX_ROW

_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\udc80-\udcff]")  # what an escape can give, and a model cannot
_CREDITS = re.compile(r"translator[-_]credits|_: (NAME|EMAIL) OF TRANSLATORS(?s:.*)|(NAME|EMAIL) OF TRANSLATORS")

Form = list[str | Label]
"""One translation of a unit: what is known already, or is syntax, and what the model must translate."""


class Unfit(Exception):
    """Why a unit is left as it is."""


class Filling:
    def __init__(self, document: Document, languages: Languages) -> None:
        self._document, self._languages, self._notes = document, languages, document.original.notes
        rule, untranslated = document.plurals(languages.target), [x for x in document.units if not all(x.forms)]
        self._plurals, self._has_rule = rule or GERMANIC, bool(rule)
        if not rule and any(unit.plural is not None for unit in untranslated):
            warn(f"{self._notes.name} has no plural rule, so gettext's own two forms apply; give its language as --to")
        self._approved: dict[tuple[str | None, ...], tuple[Unit, str]] = {}
        for unit in document.units:
            if all(unit.forms) and unit.state == "approved" and not _CONTROL.search("".join(unit.forms)):
                for number, form in enumerate(unit.forms):
                    for key in self._keys(unit, number, len(unit.forms)):
                        self._approved.setdefault(key, (unit, form))
        self._uses_underscores = any(_has_underscore_mark(unit.source) for unit in document.units if unit.is_message)
        self._plans: dict[Unit, list[Form] | Unfit] = {}
        for unit in untranslated:
            try:
                self._plans[unit] = self._plan(unit)
            except Unfit as reason:
                self._plans[unit] = reason

    def rows(self) -> Iterator[Marked]:
        """What the model has to translate."""
        return (label.row for unit in self._plans for label in self._labels(unit))

    def finish(self, results: Mapping[Marked, Any]) -> tuple[bytes, str]:
        """The new file, and a line that counts its units. `results` holds the `Translation` of each row."""
        filled = {}
        for unit, plan in self._plans.items():
            try:
                if isinstance(plan, Unfit):
                    raise plan
                filled[unit] = [self._fill(unit, form, results) for form in plan]
            except Unfit as reason:
                self._warn(unit, f"left untranslated, because {reason}", "left untranslated")
        reused = sum(not self._labels(unit) for unit in filled)
        return self._document.written(filled, self._languages.target), (
            f"{len(filled):,} of {len(self._document.units):,} {self._document.done} "
            f"({len(filled) - reused:,} by the model, {reused:,} from approved translations)"
        )

    def _labels(self, unit: Unit) -> list[Label]:
        plan = self._plans[unit]
        return [part for form in plan for part in form if isinstance(part, Label)] if isinstance(plan, list) else []

    def _keys(self, unit: Unit, number: int, count: int) -> list[tuple[str | None, ...]]:
        """What another form must share with this one to stand in for it, best first."""
        keys = [(unit.source, unit.plural, f"{number} of {count}")] if unit.plural is not None else []
        if not keys or number == self._plurals.singular:
            keys.append((unit.source, "", ""))
        return [(*key, *context) for key in keys for context in ([unit.key], [])]

    def _plan(self, unit: Unit) -> list[Form]:
        if _CREDITS.fullmatch(unit.source) or _CREDITS.fullmatch(unit.key or ""):
            raise Unfit("it is for the translators' names")
        count = self._plurals.nplurals if self._has_rule else max(len(unit.forms), GERMANIC.nplurals)
        count, forms = count if unit.plural is not None else 1, list[Form]()
        held = (unit.forms + [""] * count)[: max([count] + [n + 1 for n, form in enumerate(unit.forms) if form])]
        for number, text in enumerate(held):
            is_singular = number == self._plurals.singular and self._fits(unit, number, unit.source)
            source = unit.source if is_singular else unit.plural or unit.source
            known = text or ("" if source.strip() else source) or self._reused(unit, number, count, source)
            forms.append([known] if known else self._for_model(unit, number, source))
        return forms

    def _for_model(self, unit: Unit, form: int, source: str) -> Form:
        """A plural form is translated with a number that takes it, so that the model inflects the words for that."""
        if unit.is_message and _CONTROL.search(source):
            raise Unfit("it has an escape such as \\a or \\033, which would be lost")
        if len(source) > MAX_ROW:
            raise Unfit(f"it has more than {MAX_ROW:,} characters")
        label = functools.partial(Label, is_message=unit.is_message, uses_underscores=self._uses_underscores)
        if _is_icu(unit):
            try:
                parts = icu.take_apart(unit.row or Marked.of([source]), self._languages)
            except ValueError as error:
                raise Unfit(f"it is not a valid ICU message: {error}") from None
            return [part if isinstance(part, str) else label(part.row, numbers=part.numbers) for part in parts]
        count = unit.plural is not None and count_of(unit.source, unit.plural)
        examples = self._plurals.examples(form)
        example = examples[source != unit.source and examples[0] == "1" and len(examples) > 1]
        row = unit.row if unit.row and source == unit.source else with_directives(source, unit.flags)
        return [label(row, numbers=((count, example),) if count else ())]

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
        may_omit = bool(unit.plural) and number == self._plurals.singular and self._plurals.may_omit_number
        return fits(text, unit.plural or unit.source, unit.flags, may_omit)

    def _fill(self, unit: Unit, form: Form, results: Mapping[Marked, Any]) -> str:
        return "".join(x if isinstance(x, str) else self._checked(unit, x, results[x.row]) for x in form)

    def _checked(self, unit: Unit, label: Label, result: Any) -> str:
        """What would break a program is never written. Any other doubtful translation is still worth editing."""
        text, source = label.finished(result.translation), label.source.filled()
        if source.strip() and not text:
            raise Unfit("the translation is empty")
        if broken := [fault.text for fault in find_faults(label.source, text) if fault.breaks_a_program]:
            raise Unfit(f"the translation has faults: {', '.join(broken[:5])}")
        text = icu.quoted(text, unit.source) if _is_icu(unit) else quoted_for(unit.flags, text, source)
        if not fits(text, source, unit.flags):
            raise Unfit("the translation does not keep its format directives")
        if result.truncated:
            advice = "the translation was cut at its length limit; check it for missing words"
            self._warn(unit, advice, "cut at the length limit")
        if result.faults:
            self._warn(unit, f"check the translation: {', '.join(result.faults[:5])}", "written with a fault")
        return text

    def _warn(self, unit: Unit, message: str, counted_as: str) -> None:
        warn(f"{self._notes.name}, line {unit.line}: {message}")
        self._notes.count(counted_as, unit.line)


def _is_icu(unit: Unit) -> bool:
    return unit.is_message and ("icu-format" in unit.flags or bool(icu.HAS_BRANCHES.search(unit.source)))


def _has_underscore_mark(text: str) -> bool:
    return (at := find_accelerator(text)) is not None and text[at] == "_"


def _with_edges_of(source: str, translation: str) -> str:
    return source[: len(source) - len(source.lstrip())] + translation.strip() + source[len(source.rstrip()) :]

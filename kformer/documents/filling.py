"""Finding the forms that a document's untranslated units get: an approved translation, or else the model's."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from kformer.documents import icu
from kformer.documents.labels import Label, count_of
from kformer.documents.memory import CONTROL, Match, Memory
from kformer.formats.document import NO_ACCELERATORS, Document, Filled, Unfit, Unit
from kformer.formats.plurals import GERMANIC
from kformer.languages import Languages
from kformer.messages import warn
from kformer.protection.directives import fits, formats_of, quoted_for, with_directives
from kformer.protection.faults import find_faults
from kformer.text.accelerators import find_accelerator
from kformer.text.markers import Marked
from kformer.text.sentences import MAX_ROW

MODEL = "the model"
_CREDITS = re.compile(r"translator[-_]credits|_: (NAME|EMAIL) OF TRANSLATORS(?s:.*)|(NAME|EMAIL) OF TRANSLATORS")

Form = list[str | Match | Label]
"""One translation of a unit: what it has already, or is syntax; what a memory has; what the model must translate."""


class Filling:
    def __init__(self, document: Document, languages: Languages, memory: Memory, redo_fuzzy: bool) -> None:
        self._languages, self._notes, rule = languages, document.original.notes, document.plurals(languages.target)
        self._plurals, self._has_rule = rule or GERMANIC, bool(rule)
        held = {x: [""] if redo_fuzzy and x.state == "fuzzy" else x.forms_in(self._plurals) for x in document.units}
        wanted = {unit: forms for unit, forms in held.items() if not all(forms)}
        self.untouched = [unit for unit in held if unit.state != "approved" and unit not in wanted]
        if not rule and any(unit.plural is not None for unit in wanted):
            warn(f"{self._notes.name} has no plural rule, so English's two forms apply; give its language as --to")
        self._memories = [Memory(), memory]
        self._memories[0].add(document.units if wanted else (), self._plurals, "memory (this file)")
        self._uses_underscores = any(_has_underscore_mark(unit.source) for unit in document.units if unit.is_message)
        self._words = {
            word for x in document.units if self._uses_underscores for word in re.findall(r"\w+", x.source.lower())
        }
        self._plans, self.left = dict[Unit, list[Form]](), dict[Unit, str]()
        for unit, forms in sorted(wanted.items(), key=lambda item: item[0].is_own_draft):  # so a second run gets on
            try:
                self._plans[unit] = self._plan(unit, forms)
            except Unfit as reason:
                self.left[unit] = str(reason)

    def rows(self) -> Iterator[Marked]:
        """What the model has to translate."""
        return (label.row for unit in self._plans for label in self._parts(unit, Label))

    def finish(self, results: Mapping[Marked, Any]) -> dict[Unit, Filled]:
        """`results` holds the `Translation` of each row, or after an interruption of some."""
        filled, waiting = {}, set()
        for unit, plan in self._plans.items():
            found = [results.get(label.row) for label in self._parts(unit, Label)]
            if None in found:
                waiting.add(unit)
                continue
            try:
                forms = ["".join(self._finished(unit, part, results) for part in form) for form in plan]
                list(map(unit.escaped, forms))
            except Unfit as reason:
                self.left[unit] = str(reason)
                continue
            origin = MODEL if found else next((match.origin for match in self._parts(unit, Match)), "the source")
            filled[unit] = Filled(forms, origin, *sorted(result.confidence for result in found if result)[:1])
        broken, unfinished = ({unit.group for unit in units} - {None} for units in (self.left, waiting))
        self.left |= {unit: "another item of its list is left" for unit in filled if unit.group in broken}
        for unit, why in sorted(self.left.items(), key=lambda item: item[0].line):
            self._warn(unit, f"left untranslated, because {why}", f"left untranslated, because {kind_of(why)}")
        return {unit: x for unit, x in filled.items() if unit.group not in broken and unit.group not in unfinished}

    def _parts(self, unit: Unit, kind: type) -> list[Any]:
        return [part for form in self._plans[unit] for part in form if isinstance(part, kind)]

    def _plan(self, unit: Unit, present: list[str]) -> list[Form]:
        if _CREDITS.fullmatch(unit.source) or _CREDITS.fullmatch(unit.key or ""):
            raise Unfit("it is for the translators' names")
        if unit.problem:
            raise Unfit(unit.problem)
        count = self._plurals.nplurals if self._has_rule else max(len(unit.forms), GERMANIC.nplurals)
        count, forms = count if unit.plural is not None else 1, list[Form]()
        held = (present + [""] * count)[: max([count] + [n + 1 for n, form in enumerate(present) if form])]
        for number, text in enumerate(held):
            source = unit.source if unit.plural is None or self._takes_singular(unit, number) else unit.plural
            known = text or ("" if source.strip() else source) or self._remembered(unit, number, count, source)
            forms.append([known] if known else self._for_model(unit, number, source))
        return forms

    def _takes_singular(self, unit: Unit, number: int) -> bool:
        """`One file` does not do where its form is also for 21."""
        has_count = self._plurals.may_omit_number or (count_of(unit.source, unit.plural or "") or "") in unit.source
        return number == self._plurals.singular and has_count and self._fits(unit, number, unit.source)

    def _label(self, unit: Unit, row: Marked, numbers: tuple[tuple[str, str], ...] = ()) -> Label:
        """Where underscores are accelerators, `hi_dden` has one if the file also has `hidden`. `user_id` has none."""
        found = self._uses_underscores and row.text[:1].isupper() and re.search(r"\b([^\W_]*)_(\w+)", row.text.lower())
        is_mark = found and (min(map(len, found.groups())) < 2 or "".join(found.groups()) in self._words)
        return Label(row, unit.is_message, NO_ACCELERATORS not in unit.flags, bool(is_mark), numbers)

    def _for_model(self, unit: Unit, form: int, source: str) -> Form:
        """A plural form is translated with a number that takes it, so that the model inflects the words for that."""
        if unit.is_message and CONTROL.search(source):
            raise Unfit("it has an escape such as \\a or \\033, which would be lost")
        if len(source) > MAX_ROW:
            raise Unfit(f"it has more than {MAX_ROW:,} characters")
        if _is_icu(unit):
            try:
                parts = icu.take_apart(unit.codes.marked(source), self._languages)
            except ValueError as error:
                raise Unfit(f"it is not a valid ICU message: {error}") from None
            return [part if isinstance(part, str) else self._label(unit, *part) for part in parts]
        count = unit.plural is not None and count_of(unit.source, unit.plural)
        examples = self._plurals.examples(form)
        example = examples[source != unit.source and examples[0] == "1" and len(examples) > 1]
        row = unit.codes.marked(source) if unit.codes else with_directives(source, unit.flags)
        return [self._label(unit, row, ((count, example),) if count else ())]

    def _remembered(self, unit: Unit, number: int, count: int, source: str) -> Match | None:
        """A translator may number and reorder directives. That is trusted only under the flags it was approved with."""
        for match in (match for memory in self._memories for match in memory.exact(unit, number, count, self._plurals)):
            is_alike = match.unit.plural == unit.plural and formats_of(match.unit.flags) >= formats_of(unit.flags)
            if (is_alike or self._fits(unit, number, match.text)) and (
                (is_alike and unit.plural) or not _breaking(source, match.text)
            ):
                has_same_newlines = all((match.text[at] == "\n") == (source[at] == "\n") for at in (0, -1))
                return match if has_same_newlines else match._replace(text=_with_edges_of(source, match.text))
        if len(source) > MAX_ROW or icu.HAS_BRANCHES.search(source) or (number != self._plurals.singular and count > 2):
            return None
        label = self._label(unit, Marked.of([source]))
        for memory in self._memories:
            for match in memory.similar(label.row.text, self._languages.target):
                if self._fits(unit, number, text := label.finished(match.text)) and not _breaking(source, text):
                    return match._replace(text=text)
        return None

    def _fits(self, unit: Unit, number: int, text: str) -> bool:
        """gettext checks every plural form against the plural source, even the singular."""
        may_omit = bool(unit.plural) and number == self._plurals.singular and self._plurals.may_omit_number
        return fits(text, unit.plural or unit.source, unit.flags, may_omit)

    def _finished(self, unit: Unit, part: str | Match | Label, results: Mapping[Marked, Any]) -> str:
        """What would break a program is never written. Any other doubtful translation is still worth editing."""
        if not isinstance(part, Label):
            return part if isinstance(part, str) else part.text
        text, source = part.finished((result := results[part.row]).translation), part.source.filled()
        if source.strip() and not text:
            raise Unfit("the translation is empty")
        if broken := _breaking(part.source, text):
            raise Unfit(f"the translation has faults: {', '.join(broken[:5])}")
        text = icu.quoted(text, unit.source) if _is_icu(unit) else quoted_for(unit.flags, text, source)
        if not fits(text, source, unit.flags):
            raise Unfit("the translation does not keep its format directives")
        if result.truncated:
            advice = "the translation was cut at its length limit, or a word was cut in two; check it for missing words"
            self._warn(unit, advice, "cut at the length limit")
        if result.faults:
            self._warn(unit, f"check the translation: {', '.join(result.faults[:5])}", "written with a fault")
        return text

    def _warn(self, unit: Unit, message: str, counted_as: str) -> None:
        warn(f"{self._notes.name}, line {unit.line}: {message}")
        self._notes.count(counted_as, unit.line)


def kind_of(reason: str) -> str:
    """Without its details."""
    return re.split("[:;]", reason)[0]


def _breaking(source: str | Marked, translation: str) -> list[str]:
    return [fault.text for fault in find_faults(source, translation) if fault.breaks_a_program]


def _is_icu(unit: Unit) -> bool:
    return unit.is_message and ("icu-format" in unit.flags or bool(icu.HAS_BRANCHES.search(unit.source)))


def _has_underscore_mark(text: str) -> bool:
    return (at := find_accelerator(text)) is not None and text[at] == "_"


def _with_edges_of(source: str, translation: str) -> str:
    return source[: len(source) - len(source.lstrip())] + translation.strip() + source[len(source.rstrip()) :]

"""Turning a document's untranslated units into drafts, and saying which were left and why."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kformer.documents.icu import syntax as icu
from kformer.documents.labels import Label, has_prose
from kformer.documents.memory import Match, Memory
from kformer.documents.nearest import nearest_entries
from kformer.documents.planning import Piece, Plan, breaking_faults, is_icu
from kformer.formats.document import Document, Filled, Unfit, Unit
from kformer.formats.json_messages import JsonMessages
from kformer.formats.notes import quoted
from kformer.formats.plurals import GERMANIC
from kformer.protection.directives import fits, quoted_for
from kformer.support.languages import Languages
from kformer.support.messages import printable, warn
from kformer.text.cleaning import Pair
from kformer.text.markers import Marked

MODEL = "the model"
_REPEATS = "same as its source"
_FAULTS_SHOWN = 5
_LONGEST_HINT = 200  # characters of an approved source, and of its translation

Results = Mapping[Marked, Any]
"""The `Translation` of each row, or after an interruption of some."""


class Filling:
    """Plans a document's units, gives the rows to translate, and makes drafts of the results."""

    def __init__(
        self, document: Document, languages: Languages, memory: Memory, redo_fuzzy: bool
    ) -> None:
        self.left: dict[Unit, str] = {}  # untranslated, each with the reason
        self._languages = languages
        self._notes = document.original.notes
        self._has_notes = document.is_resumable  # in which each draft gets its hints
        rule = document.plurals(languages.target)
        self._plurals = rule or GERMANIC._replace(language=languages.target)

        wanted = self._wanted(document, redo_fuzzy)
        self.untouched = [
            unit for unit in document.units if unit.state != "approved" and unit not in wanted
        ]
        if rule is None and any(unit.plural is not None for unit in wanted):
            problem = f"{self._notes.name} has no plural rule, so English's two forms apply"
            warn(f"{problem}; give its language as --to")

        self._outdated = self._for_other_sources(document, memory)
        self._outdated_drafts = _outdated_drafts(document)
        own = Memory()
        if wanted:
            current = (unit for unit in document.units if unit not in self._outdated)
            own.add(current, self._plurals, "memory (this file)")
        self._memories = [own, memory]

        self._plans: dict[Unit, Plan] = {}
        own_drafts_last = sorted(wanted, key=lambda unit: unit.is_own_draft)
        for unit in own_drafts_last:  # so that a second run gets further
            plurals = self._plurals
            if rule is None:
                plurals = plurals._replace(nplurals=max(len(unit.forms), 2))
            try:
                self._plans[unit] = Plan(unit, wanted[unit], plurals, self._memories, languages)
            except Unfit as reason:
                self.left[unit] = str(reason)

    def rows(self) -> Iterator[Marked]:
        """Yield what the model has to translate."""
        return (label.row for plan in self._plans.values() for label in plan.labels)

    def finish(self, results: Results) -> dict[Unit, Filled]:
        """Return a draft for each unit that can have one, and warn of the others."""
        waiting = {
            unit
            for unit, plan in self._plans.items()
            if any(label.row not in results for label in plan.labels)
        }
        drafts = {}
        for unit, plan in self._plans.items():
            try:
                if unit not in waiting:
                    drafts[unit] = self._draft(unit, plan, results)
            except Unfit as reason:
                self.left[unit] = str(reason)

        broken_groups = {unit.group for unit in self.left} - {None}
        waiting_groups = {unit.group for unit in waiting} - {None}
        whole = {}
        for unit, draft in drafts.items():
            if unit.group in broken_groups:
                self.left[unit] = "another item of its list is left"
            elif unit.group not in waiting_groups:
                whole[unit] = draft
        self._report()
        return self._with_nearest(whole)

    def _wanted(self, document: Document, redo_fuzzy: bool) -> dict[Unit, list[str]]:
        """Return the units that lack a form, each with the forms that it keeps."""
        wanted = {}
        for unit in document.units:
            is_redone = redo_fuzzy and unit.state == "fuzzy"
            forms = [""] if is_redone else unit.present(self._plurals)
            if not all(forms):
                wanted[unit] = forms
        return wanted

    def _for_other_sources(self, document: Document, memory: Memory) -> dict[Unit, str]:
        """Return the approved units whose translation the memory has only for another source."""
        if not memory.pairs:
            return {}
        outdated = {}
        for unit in document.units:
            if unit.state == "approved" and not unit.problem:
                source = memory.other_source(unit, self._plurals)
                if source is not None:
                    outdated[unit] = source
        return outdated

    def _draft(self, unit: Unit, plan: Plan, results: Results) -> Filled:
        """Put a unit's draft together from its pieces. Raises `Unfit` if it cannot be written."""
        forms = ["".join(self._text(unit, piece, results) for piece in form) for form in plan.forms]
        for form in forms:
            unit.escaped(form)  # which raises `Unfit` if the file cannot hold it

        hints = []
        if any(match.is_near for match in plan.matches):
            hints.append("a near match")
        if self._repeats_its_source(unit, plan, results):
            hints.append(_REPEATS)
            self._notes.count(f"check, as the draft is the {_REPEATS}", unit.line)
            if not self._has_notes:  # names often are, and a warning for each would hide the others
                place = f"{self._notes.name}, line {unit.line}"
                warn(f"{place}: check the translation: it is the {_REPEATS}")

        confidence = min((results[label.row].confidence for label in plan.labels), default=math.inf)
        origins = [MODEL for _ in plan.labels] + [match.origin for match in plan.matches]
        return Filled(forms, origins[0] if origins else "the source", confidence, hints)

    def _repeats_its_source(self, unit: Unit, plan: Plan, results: Results) -> bool:
        """Return whether a piece of a unit's draft has words, and is the same as its source."""
        sources = (unit.source, unit.plural)
        copies: list[str | Marked] = [match.text for match in plan.matches if match.text in sources]
        for label in plan.labels:
            if label.finished(results[label.row].translation) == label.source.filled():
                copies.append(label.source)
        return any(map(has_prose, copies))

    def _text(self, unit: Unit, piece: Piece, results: Results) -> str:
        if isinstance(piece, Label):
            return self._translation(unit, piece, results[piece.row])
        return piece.text if isinstance(piece, Match) else piece

    def _translation(self, unit: Unit, label: Label, result: Any) -> str:
        """Return the model's text for a label.

        What would break a program is never written. Any other doubtful text is still worth editing.
        """
        source = label.source.filled()
        text = label.finished(result.translation)
        if source.strip() and not text:
            raise Unfit("the translation is empty")
        broken = breaking_faults(label.source, text, self._languages)
        if broken:
            raise Unfit(f"the translation has faults: {', '.join(broken[:_FAULTS_SHOWN])}")
        if any(text.count(sign) > source.count(sign) for sign in _signs_of_syntax(unit)):
            raise Unfit("the translation has a sign that its program would take for syntax")

        if is_icu(unit):
            text = icu.quoted(text, label.source.spans, unit.source)
        else:
            text = quoted_for(unit.flags, text, source)
        if not fits(text, source, unit.flags):
            raise Unfit("the translation does not keep its format directives")

        self._warn_of_doubts(unit, result)
        return text

    def _warn_of_doubts(self, unit: Unit, result: Any) -> None:
        """Warn of a translation that is written, although it was cut or has a fault."""
        if result.truncated:
            problem = "the translation was cut at its length limit, or a word was cut in two"
            self._warn(unit, f"{problem}; check it for missing words", "cut at the length limit")
        if result.faults:
            faults = ", ".join(result.faults[:_FAULTS_SHOWN])
            self._warn(unit, f"check the translation: {faults}", "written with a fault")

    def _with_nearest(self, drafts: dict[Unit, Filled]) -> dict[Unit, Filled]:
        """Return the drafts, each with its nearest approved entry, unless it is an exact match."""
        sources = {}
        for unit in drafts:
            plan = self._plans[unit]
            if plan.labels or any(match.is_near for match in plan.matches):
                sources[unit], _ = unit.accelerators.removed(unit.source, "")
        approved = [pair for memory in self._memories for pair in memory.pairs]
        nearest = nearest_entries(set(sources.values()), approved)
        for unit, source in sources.items():
            if source in nearest:
                hints = [*drafts[unit].hints, _hint(nearest[source])]
                drafts[unit] = drafts[unit]._replace(hints=hints)
        return drafts

    def _report(self) -> None:
        """Warn of the translations and drafts that may be outdated, and of the units left."""
        for unit, source in self._outdated.items():
            problem = "check its translation, which a memory has for another source"
            counted_as = "kept, but in a memory for another source"
            self._warn(unit, f"{problem}: {quoted(source)}", counted_as)
        for unit, source in self._outdated_drafts.items():
            problem = f"check its draft, which was made for another source: {quoted(source)}"
            self._warn(unit, problem, "kept, but drafted for another source")
        for unit in sorted(self.left, key=lambda unit: unit.line):
            message = f"left untranslated, because {self.left[unit]}"
            self._warn(unit, message, counted_as=kind_of(message))

    def _warn(self, unit: Unit, message: str, counted_as: str) -> None:
        warn(f"{self._notes.name}, line {unit.line}: {message}")
        self._notes.count(counted_as, unit.line)


def kind_of(reason: str) -> str:
    """Return a reason without its details."""
    return re.split("[:;]", reason)[0]


def _outdated_drafts(document: Document) -> dict[Unit, str]:
    """Return the units whose source has changed since their draft, each with the old source.

    Only the list beside a JSON file records what a draft was made for.
    """
    if isinstance(document, JsonMessages):
        return dict(document.outdated_drafts())
    return {}


def _signs_of_syntax(unit: Unit) -> str:
    """Return the signs of which a translation may not have more than its source."""
    if is_icu(unit):
        return "#{}"
    return "|" if unit.has_choices or unit.plural is not None else ""


def _hint(pair: Pair) -> str:
    """Return an approved pair as one line of a comment."""
    sides = []
    for text in pair:
        line = printable(" ".join(text.split()))
        sides.append(line if len(line) <= _LONGEST_HINT else f"{line[:_LONGEST_HINT]}…")
    return f"nearest approved: {sides[0]} -> {sides[1]}"

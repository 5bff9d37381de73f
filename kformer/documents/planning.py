"""Planning each form of a unit: an approved translation, or else rows for the model."""

import re
from collections.abc import Sequence

from kformer.documents.icu.sentences import take_apart
from kformer.documents.icu.syntax import HAS_BRANCHES
from kformer.documents.labels import Label, count_of
from kformer.documents.memory import CONTROL, Match, Memory
from kformer.formats.document import Unfit, Unit
from kformer.formats.plurals import Plurals
from kformer.protection.directives import fits, formats_of, with_directives
from kformer.protection.faults import find_faults
from kformer.support.languages import Languages
from kformer.text.markers import Marked
from kformer.text.sentences import MAX_ROW

_CREDITS = re.compile(
    r"translator[-_]credits|_: (NAME|EMAIL) OF TRANSLATORS(?s:.*)|(NAME|EMAIL) OF TRANSLATORS"
)
_HOLDS_BARS = r"\{[^{}]*+\}|<[^<>]*+>|`[^`]*+`|\*\|\w++\|\*|://\S*+|\\\|"
_BAR = re.compile(rf"{_HOLDS_BARS}|(?P<bar>\|++)")

Piece = str | Match | Label
"""What a form has already, or is syntax; what a memory has; or what the model must translate."""

Form = list[Piece]


class Plan:
    """The pieces of each of a unit's forms. Making one raises `Unfit` if the unit must be left."""

    def __init__(
        self,
        unit: Unit,
        present: list[str],
        usual: Plurals,
        memories: Sequence[Memory],
        languages: Languages,
    ) -> None:
        rule = unit.rule(usual)
        if _CREDITS.fullmatch(unit.source) or _CREDITS.fullmatch(unit.key or ""):
            raise Unfit("it is for the translators' names")
        if unit.problem:
            raise Unfit(unit.problem)
        if rule is None:
            raise Unfit("it is not known which numbered forms its tool expects in this language")
        self._unit = unit
        self._rule = rule
        self._memories = memories
        self._languages = languages
        self._count = 1 if unit.plural is None else rule.nplurals

        held = {number: text for number, text in enumerate(present) if text}
        numbers = range(max(self._count, max(held, default=0) + 1))
        self.forms: list[Form] = [
            [held[number]] if number in held else self._form(number) for number in numbers
        ]

    @property
    def labels(self) -> list[Label]:
        """The pieces that the model must translate."""
        return [piece for form in self.forms for piece in form if isinstance(piece, Label)]

    @property
    def matches(self) -> list[Match]:
        """The pieces that come from a memory."""
        return [piece for form in self.forms for piece in form if isinstance(piece, Match)]

    def _form(self, number: int) -> Form:
        """Return the pieces of a form that is missing: from a memory, or else for the model."""
        source = self._source_for(number)
        if not source.strip():
            return [source]
        match = self._exact_match(number, source) or self._near_match(number, source)
        return [match] if match else self._for_model(number, source)

    def _source_for(self, number: int) -> str:
        """Return the source of a form: the singular or the plural.

        A singular without the number, such as `One file`, cannot serve a form that is also for 21.
        """
        unit = self._unit
        if unit.plural is None:
            return unit.source
        count = count_of(unit.source, unit.plural)
        is_clear = self._rule.may_omit_number or count is None or count in unit.source
        if number == self._rule.singular and is_clear and self._fits(number, unit.source):
            return unit.source
        return unit.plural

    def _fits(self, number: int, text: str) -> bool:
        """Return whether a form has the plural's directives, which gettext checks it against."""
        unit = self._unit
        is_singular = unit.plural is not None and number == self._rule.singular
        may_omit = is_singular and self._rule.may_omit_number
        return fits(text, unit.plural or unit.source, unit.flags, may_omit)

    def _exact_match(self, number: int, source: str) -> Match | None:
        """Return the first approved translation of the same source that is safe to use."""
        for memory in self._memories:
            for match in memory.exact(self._unit, number, self._rule):
                if self._is_safe(match, number, source):
                    return match._replace(text=_with_newlines_of(source, match.text))
        return None

    def _is_safe(self, match: Match, number: int, source: str) -> bool:
        """Return whether a match keeps the placeholders.

        A translator may number and reorder directives, or spell out the only number that a form
        serves. That is trusted only under the format flags that it was approved with.
        """
        unit = self._unit
        has_our_formats = formats_of(match.unit.flags) >= formats_of(unit.flags)
        is_alike = match.unit.plural == unit.plural and has_our_formats
        if is_alike and unit.plural and self._rule.forms.count(number) == 1:
            return True
        has_directives = is_alike or self._fits(number, match.text)
        return has_directives and not breaking_faults(source, match.text, self._languages)

    def _near_match(self, number: int, source: str) -> Match | None:
        """Return the first translation adapted from a similar source that is safe to use."""
        is_one_of_several_plurals = number != self._rule.singular and self._count > 2
        if len(source) > MAX_ROW or HAS_BRANCHES.search(source) or is_one_of_several_plurals:
            return None
        label = self._label(Marked.of([source]))
        for memory in self._memories:
            for match in memory.near(label.row.text, self._unit.context, self._languages.target):
                text = label.finished(match.text)
                if self._fits(number, text) and not breaking_faults(source, text, self._languages):
                    return match._replace(text=text)
        return None

    def _for_model(self, number: int, source: str) -> Form:
        """Return a form as labels for the model, with the syntax that stands between them."""
        unit = self._unit
        if unit.is_message and CONTROL.search(source):
            raise Unfit("it has an escape such as \\a or \\033, which would be lost")
        if len(source) > MAX_ROW:
            raise Unfit(f"it has more than {MAX_ROW:,} characters")
        if is_icu(unit):
            pieces = take_apart(unit.codes.marked(source), self._languages)
            return [piece if isinstance(piece, str) else self._label(*piece) for piece in pieces]

        numbers = self._number_to_show(number, source)
        texts = _between_bars(source) if unit.has_choices else [(source, True)]
        form: Form = []
        for text, is_prose in texts:
            row = unit.codes.marked(text) if unit.codes else with_directives(text, unit.flags)
            form.append(self._label(row, numbers) if is_prose else text)
        return form

    def _number_to_show(self, number: int, source: str) -> tuple[tuple[str, str], ...]:
        """Return a plural's count with a number of this form, for the model to inflect for."""
        unit = self._unit
        count = count_of(unit.source, unit.plural) if unit.plural is not None else None
        if count is None:
            return ()
        examples = self._rule.examples(number)
        if source != unit.source and len(examples) > 1:  # `21 files`, and not `1 files`
            examples = [example for example in examples if example != "1"]
        return ((count, examples[0]),)

    def _label(self, row: Marked, numbers: tuple[tuple[str, str], ...] = ()) -> Label:
        return Label(row, self._unit.is_message, self._unit.accelerators, numbers)


def is_icu(unit: Unit) -> bool:
    """Return whether a unit is an ICU message, by its file or by its own plural or select."""
    if not unit.is_message:
        return False
    return "icu-format" in unit.flags or bool(HAS_BRANCHES.search(unit.source))


def breaking_faults(source: str | Marked, translation: str, languages: Languages) -> list[str]:
    """Return the faults of a translation that would break a program, such as a lost placeholder."""
    faults = find_faults(source, translation, languages=languages)
    return [fault.text for fault in faults if fault.breaks_a_program]


def _between_bars(source: str) -> list[tuple[str, bool]]:
    """Cut a message such as `no dogs | one dog` at its bars, and say which pieces are prose."""
    pieces = []
    start = 0
    for found in _BAR.finditer(source):
        if found["bar"]:
            pieces += [source[start : found.start()], found["bar"]]
            start = found.end()
    pieces.append(source[start:])
    return [(piece, place % 2 == 0 and bool(piece.strip())) for place, piece in enumerate(pieces)]


def _with_newlines_of(source: str, translation: str) -> str:
    """Give a translation the source's edges if they differ in a newline, as gettext demands."""
    ends = [(text.startswith("\n"), text.endswith("\n")) for text in (source, translation)]
    if ends[0] == ends[1]:
        return translation
    before = source[: len(source) - len(source.lstrip())]
    after = source[len(source.rstrip()) :]
    return before + translation.strip() + after

"""Plural rules: which form of a message each number takes."""

from typing import NamedTuple

import babel

NUMBERS = range(200)
"""The numbers that a rule is worked out for. Beyond them, every rule repeats itself."""

_CATEGORIES = ("zero", "one", "two", "few", "many", "other")


class Plurals(NamedTuple):
    """A plural rule."""

    nplurals: int
    forms: list[int]  # the form for each number from 0
    names: tuple[str, ...] = ()  # of each form, where a format names them
    language: str | None = None

    @classmethod
    def of(cls, language: str | None, ordinal: bool = False) -> "Plurals | None":
        """Return a language's rule, if Unicode's CLDR knows the language."""
        try:
            locale = babel.Locale.parse((language or "").partition("-")[0])
        except (ValueError, babel.UnknownLocaleError):
            return None
        rule = locale.ordinal_form if ordinal else locale.plural_form
        names = tuple(name for name in _CATEGORIES if name in {*rule.tags, "other"})
        forms = [names.index(rule(number)) for number in NUMBERS]
        return cls(len(names), forms, names, language)

    @property
    def singular(self) -> int | None:
        """The form for one thing, unless it is also the form for several."""
        return None if self.forms[1] == self.forms[3] else self.forms[1]

    @property
    def may_omit_number(self) -> bool:
        """Whether the singular serves only 1. In Russian it also serves 21, and in French 0."""
        return self.forms.count(self.forms[1]) == 1

    def examples(self, form: int) -> list[str]:
        """Return the numbers that take a form, with the most typical first."""
        numbers = [number for number in NUMBERS if self.forms[number] == form]
        if not numbers:  # the form is only for fractions, or only for millions
            return ["1.5" if form == self.nplurals - 1 else "1000000"]
        least_typical = 1 if form == self.singular else 2
        numbers.sort(key=lambda number: number < least_typical)
        return [str(number) for number in numbers]


GERMANIC = Plurals(2, [int(number != 1) for number in NUMBERS], ("one", "other"))

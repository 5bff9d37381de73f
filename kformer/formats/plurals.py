"""Which form of a message each number takes."""

from typing import NamedTuple

import babel

_NUMBERS = range(200)
_CATEGORIES = ("zero", "one", "two", "few", "many", "other")


class Plurals(NamedTuple):
    nplurals: int
    forms: list[int]  # the form for each number from 0
    names: tuple[str, ...] = ()  # of each form, where a format names them

    @classmethod
    def of(cls, language: str | None, ordinal: bool = False) -> "Plurals | None":
        """By Unicode's CLDR, if it knows the language."""
        try:
            locale = babel.Locale.parse((language or "").partition("-")[0])
        except (ValueError, babel.UnknownLocaleError):
            return None
        rule = locale.ordinal_form if ordinal else locale.plural_form
        names = tuple(name for name in _CATEGORIES if name in {*rule.tags, "other"})
        return cls(len(names), [names.index(rule(number)) for number in _NUMBERS], names)

    @property
    def singular(self) -> int | None:
        """The form for one thing, unless it is the form for all."""
        return None if self.forms[1] == self.forms[3] else self.forms[1]

    @property
    def may_omit_number(self) -> bool:
        """Whether that form may leave the number out: in Russian it also serves 21, 31 and so on."""
        return self.forms.count(self.forms[1]) <= 2

    def for_integers(self) -> "Plurals":
        """Without the forms for fractions and millions, which gettext's rules lack too."""
        used = sorted(set(self.forms))
        return Plurals(len(used), list(map(used.index, self.forms)), tuple(self.names[form] for form in used))

    def examples(self, form: int) -> list[str]:
        """Numbers that take a form, the most telling first. Some forms are only for millions, or for fractions."""
        numbers = sorted((n for n in _NUMBERS if self.forms[n] == form), key=lambda n: n < 1 + (form != self.singular))
        return list(map(str, numbers)) or ["1.5" if form == self.nplurals - 1 else "1000000"]


GERMANIC = Plurals(2, [int(number != 1) for number in _NUMBERS], ("one", "other"))

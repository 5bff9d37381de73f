"""What a catalogue's header says about its encoding, its languages and its plural forms."""

import codecs
import gettext
import re
from typing import NamedTuple

from babel.messages.plurals import PLURALS

from kformer.languages import Languages, language_of

_CHARSET = re.compile(r'(?im)^(?:[^#\r\n]*")?Content-Type:[^\r\n]*?charset=(?!charset)([\w.:-]+)')


class Plurals(NamedTuple):
    nplurals: int
    forms: list[int]  # the form for each number from 0

    @classmethod
    def of(cls, header: str) -> "Plurals | None":
        """`None` for no rule, a template's placeholder or a broken rule."""
        rule = field(header, "Plural-Forms")
        count, expression = re.search(r"nplurals\s*=\s*([1-9])\s*;", rule), re.search(r"\bplural\s*=([^;]+)", rule)
        try:
            forms = list(map(gettext.c2py(expression[1].strip() if expression else ""), range(200)))
        except (ValueError, ArithmeticError, SyntaxError):
            return None
        return cls(int(count[1]) if count else min(max(forms) + 1, 9), forms)

    @property
    def singular(self) -> int | None:
        """The form for one thing, unless it is the form for all."""
        return None if self.forms[1] == self.forms[3] else self.forms[1]

    @property
    def is_only_for_few(self) -> bool:
        """Whether that form may leave the number out: in Russian it also serves 21, 31 and so on."""
        return self.forms.count(self.forms[1]) <= 2


GERMANIC = Plurals(2, [int(number != 1) for number in range(200)])
"""What gettext does with no rule."""


def field(header: str, name: str) -> str:
    found = re.search(rf"(?im)^{name}:(.*)", header)
    return found[1].strip() if found else ""


def languages(header: str) -> Languages:
    """Older catalogues name their language only in other fields."""
    names = (field(header, name).partition("<")[0] for name in ("Language", "X-Poedit-Language", "Language-Team"))
    return Languages(language_of(field(header, "X-Source-Language")), next(filter(None, map(language_of, names)), None))


def missing_fields(header: str, language: str | None, has_plurals: bool) -> dict[str, str]:
    """The `Language` and `Plural-Forms` that a header lacks, for translations into `language`."""
    own, fields = language_of(field(header, "Language")), {}
    code = (own or language or "").replace("-", "_")
    if code and not own:
        fields["Language"] = code
    if (has_plurals or not own) and not Plurals.of(header):
        count, rule = PLURALS.get(code) or PLURALS.get(code.partition("_")[0], (0, ""))
        fields |= {"Plural-Forms": f"nplurals={count}; plural={rule};"} if count else {}
    return fields


def declared_charset(text: str) -> str | None:
    """The charset in a header, or in the start of a file. A template's `CHARSET` is none."""
    found = _CHARSET.search(text.replace("\r", "\n"))
    return found[1] if found else None


def declares(header: str, codec: str) -> bool:
    try:
        return codecs.lookup(declared_charset(header) or "ascii").name == codec
    except LookupError:
        return False

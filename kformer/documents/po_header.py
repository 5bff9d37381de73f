"""What a catalogue's header says about its encoding and its plural forms, and filling in what it leaves open."""

import codecs
import gettext
import re
from collections.abc import Mapping
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.messages.plurals import get_plural

from kformer.messages import KformerError

_CHARSET = re.compile(r'(?im)^(?:[^#\r\n]*")?Content-Type:[^\r\n]*?charset=(?!charset)([\w.:-]+)')


class Plurals(NamedTuple):
    nplurals: int
    singular: int | None  # the form for one thing, unless it is the form for all
    is_only_for_few: bool  # whether that form may leave the number out: in Russian it also serves 21, 31 and so on

    @classmethod
    def of(cls, rule: str) -> "Plurals | None":
        """`None` for no rule, a template's placeholder or a broken rule."""
        if not (found := re.search(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)", rule)):
            return None
        try:
            forms = list(map(gettext.c2py(found[2].strip()), range(200)))
        except (ValueError, ArithmeticError, SyntaxError):
            return None
        return cls(int(found[1]), None if forms[1] == forms[3] else forms[1], forms.count(forms[1]) <= 2)


def field(header: str, name: str) -> str:
    found = re.search(rf"(?im)^{name}:(.*)", header)
    return found[1].strip() if found else ""


def with_fields(header: str, fields: Mapping[str, str]) -> str:
    """Replaces each field in its place, or adds it at the end."""
    lines = header.removesuffix("\n").split("\n") if header else []
    for name, value in fields.items():
        place = next((index for index, line in enumerate(lines) if field(line + "?", name)), len(lines))
        lines[place : place + 1] = [f"{name}: {value}"]
    return "".join(f"{line}\n" for line in lines)


def declared_charset(text: str) -> str | None:
    """The charset in a header, or in the start of a file. A template's `CHARSET` is none."""
    found = _CHARSET.search(text.replace("\r", "\n"))
    return found[1] if found else None


def declares(header: str, codec: str) -> bool:
    try:
        return codecs.lookup(declared_charset(header) or "ascii").name == codec
    except LookupError:
        return False


def language_fields(header: str, language: str | None, has_plurals: bool) -> dict[str, str]:
    """The `Language` and `Plural-Forms` that a header lacks, from the language that the user or the header names."""
    own, fields = _locale(field(header, "Language")), {}
    locale = _locale(language) if language else own
    if language and not locale:
        raise KformerError(f"There is no language {language!r}; give --to a code such as de or pt_BR.")
    if locale and own and locale.language != own.language:
        raise KformerError(f"The catalogue's Language is {own}, not {language}; leave out --to, or correct the header.")
    if language and not own:
        fields["Language"] = language.replace("-", "_")
    if locale and (language or has_plurals) and not Plurals.of(field(header, "Plural-Forms")):
        fields["Plural-Forms"] = get_plural(locale).plural_forms
    return fields


def _locale(code: str) -> Locale | None:
    try:
        return Locale.parse(code.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        return None

"""What a catalogue's header says about its encoding, its languages and its plural forms."""

import codecs
import gettext
import re
from itertools import chain

from babel.messages.plurals import PLURALS

from kformer.formats.plurals import Plurals
from kformer.support.languages import Languages, language_of

_CHARSET = re.compile(r'(?im)^(?:[^#\r\n]*")?Content-Type:[^\r\n]*?charset=(?!charset)([\w.:-]+)')


def plural_rule(header: str) -> Plurals | None:
    """`None` for no rule, a template's placeholder or a broken rule."""
    rule = field(header, "Plural-Forms")
    count, expression = (
        re.search(r"nplurals\s*=\s*([1-9])\s*;", rule),
        re.search(r"\bplural\s*=([^;]+)", rule),
    )
    try:
        forms = list(map(gettext.c2py(expression[1].strip() if expression else ""), range(200)))
    except (ValueError, ArithmeticError, SyntaxError):
        return None
    return Plurals(int(count[1]) if count else min(max(forms) + 1, 9), forms)


def field(header: str, name: str) -> str:
    found = re.search(rf"(?im)^{name}:(.*)", header)
    return found[1].strip() if found else ""


def languages(header: str) -> Languages:
    """Older catalogues name their language only in other fields. WordPress has such names as `de_DE_formal`."""
    own = field(header, "Language")
    names = (
        field(header, name).partition("<")[0].strip()
        for name in ("X-Poedit-Language", "Language-Team")
    )
    codes = map(language_of, (own, re.sub(r"(?<=[A-Z]{2})[-_].*| *\(.*", "", own)))
    target = next(
        filter(None, chain(codes, (language_of(name) for name in names if len(name) > 3))), None
    )
    return Languages(language_of(field(header, "X-Source-Language")), target)


def accelerator_mark(header: str) -> str:
    """Return the mark of accelerators that a header states, as KDE's and Mozilla's do."""
    return field(header, "X-Accelerator-Marker")


def missing_fields(
    header: str, language: str | None, is_template: bool, has_plurals: bool
) -> dict[str, str]:
    """The `Language` and `Plural-Forms` that a header lacks. What a template says of them does not count."""
    own, code = field(header, "Language"), (language or "").replace("-", "_")
    fields = {"Language": code} if code and (is_template or not own) else {}
    count, rule = PLURALS.get(code) or PLURALS.get(code.partition("_")[0], (0, ""))
    if count and (is_template or ((has_plurals or not own) and not plural_rule(header))):
        fields["Plural-Forms"] = f"nplurals={count}; plural={rule};"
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

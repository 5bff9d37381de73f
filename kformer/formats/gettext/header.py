"""What a catalogue's header says about its encoding, its languages and its plural forms."""

import codecs
import gettext
import re

from babel.messages.plurals import PLURALS

from kformer.formats.plurals import Plurals
from kformer.support.languages import Languages, language_of

_OPENING_QUOTE = r'[^#\r\n]*"'  # in the file's own text, outside a comment
_CHARSET_NAME = r"(?!charset)([\w.:-]+)"  # a template has `charset=CHARSET`
_CHARSET = re.compile(rf"(?im)^(?:{_OPENING_QUOTE})?Content-Type:[^\r\n]*?charset={_CHARSET_NAME}")
_FORM_COUNT = re.compile(r"nplurals\s*=\s*([1-9])\s*;")
_FORMULA = re.compile(r"\bplural\s*=([^;]+)")
_AFTER_LANGUAGE = re.compile(r"(?<=[A-Z]{2})[-_].*| *\(.*")  # as in WordPress's `de_DE_formal`
_MAX_FORMS = 9


def field(header: str, name: str) -> str:
    """Return the value of a field of the header, or an empty string if it has none."""
    found = re.search(rf"(?im)^{name}:(.*)", header)
    return found[1].strip() if found else ""


def plural_rule(header: str) -> Plurals | None:
    """Return the header's plural rule, or `None` for none, a placeholder or a broken rule."""
    rule = field(header, "Plural-Forms")
    formula = _FORMULA.search(rule)
    if not formula:
        return None
    try:
        form_for = gettext.c2py(formula[1].strip())
        forms = [form_for(number) for number in range(200)]
    except (ValueError, ArithmeticError, SyntaxError):
        return None
    stated = _FORM_COUNT.search(rule)
    count = int(stated[1]) if stated else min(max(forms) + 1, _MAX_FORMS)
    return Plurals(count, forms)


def languages(header: str) -> Languages:
    """Return the source and target languages, as far as a header states them."""
    source = language_of(field(header, "X-Source-Language"))
    return Languages(source, _target_language(header))


def _target_language(header: str) -> str | None:
    """Return the language of the translations. Older catalogues name it only in other fields."""
    stated = field(header, "Language")
    candidates = [stated, _AFTER_LANGUAGE.sub("", stated)]
    for other_field in ("X-Poedit-Language", "Language-Team"):
        name = field(header, other_field).partition("<")[0].strip()  # `German <de@li.org>`
        if len(name) > 3:
            candidates.append(name)
    for candidate in candidates:
        if language := language_of(candidate):
            return language
    return None


def accelerator_mark(header: str) -> str:
    """Return the mark of accelerators that a header states, as KDE's and Mozilla's do."""
    return field(header, "X-Accelerator-Marker")


def missing_fields(
    header: str, language: str | None, is_template: bool, has_plurals: bool
) -> dict[str, str]:
    """Return the `Language` and `Plural-Forms` that a header lacks, with their values.

    What a template says of them does not count.
    """
    fields = {}
    code = (language or "").replace("-", "_")
    lacks_language = is_template or not field(header, "Language")
    if code and lacks_language:
        fields["Language"] = code

    usual_rule = PLURALS.get(code) or PLURALS.get(code.partition("_")[0])
    needs_rule = has_plurals or lacks_language
    if usual_rule and needs_rule and (is_template or not plural_rule(header)):
        count, formula = usual_rule
        fields["Plural-Forms"] = f"nplurals={count}; plural={formula};"
    return fields


def declared_charset(text: str) -> str | None:
    """Return the charset that a header, or the start of a file, names. A template names none."""
    found = _CHARSET.search(text.replace("\r", "\n"))
    return found[1] if found else None


def declares(header: str, codec: str) -> bool:
    """Return whether a header's charset is that codec. With no charset, it is ASCII."""
    try:
        return codecs.lookup(declared_charset(header) or "ascii").name == codec
    except LookupError:
        return False

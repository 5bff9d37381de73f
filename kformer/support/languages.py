"""Which languages a model or a file is in, and whether two of them suit each other."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import langcodes

from kformer.support.messages import KformerError

# Customary codes and names that are not ISO's. `pob` is OPUS's own.
ALIASES = {
    "cn": "zh",
    "jp": "ja",
    "汉语": "zh",
    "pob": "pt-BR",
    "nor": "nb",
    "norsk": "nb",
    "norwegian": "nb",
    "ns": "nso",  # M2M-100's
    "kor_hang": "ko",  # NLLB's
    "tagalog": "fil",
    "farsi": "fa",
    "slovene": "sl",
    "haitian": "ht",
}
_WIDELY_USED = "en de es fr it nl pl pt ro ru uk tr ar hi id ja ko zh"
_MODIFIERS = {"latin": "-Latn", "cyrillic": "-Cyrl"}  # as in gettext's `sr@latin`
_LONGEST_NAME = 40  # characters

_LOCALE_ENCODING = re.compile(r"\.[\w-]+")  # as in `de_DE.UTF-8`
# The codes `und`, `zxx` and `mis` stand for an undetermined language, none, and one with no code.
_STARTS_WITH_LANGUAGE = re.compile("(?i)(?!und|zxx|mis)[a-z]{2}")
_NORWEGIAN = re.compile("(?i)^no(?![a-z])")
_LANGUAGE_WITHOUT_SCRIPT = re.compile("^[a-z]+(?=$|-[A-Z]{2}$)")  # the `sr` of `sr` or `sr-RS`


class Languages(NamedTuple):
    """A source and a target language, as BCP 47 tags such as `en` and `pt-BR`.

    Either is `None` if it is unknown.
    """

    source: str | None = None
    target: str | None = None

    def __str__(self) -> str:
        return " to ".join(map(name_of, self))

    @property
    def pair(self) -> tuple[str, str] | None:
        """Both tags, or `None` if either is unknown."""
        return (self.source, self.target) if self.source and self.target else None

    def reversed(self) -> "Languages":
        """Return these languages with the source and the target swapped."""
        return Languages(self.target, self.source)

    def suit(self, other: "Languages") -> bool:
        """Return whether the source `suits` the other's source, and the target its target."""
        return all(map(suits, self, other))

    def filled_from(self, other: "Languages") -> "Languages":
        """Return these languages, with any that is unknown taken from `other`."""
        return Languages(self.source or other.source, self.target or other.target)


UNKNOWN_LANGUAGES = Languages()


def suits(one: str | None, other: str | None) -> bool:
    """Return whether two tags have the same language and script, or either is unknown.

    The country does not count: `de-AT` suits `de`. But `zh-TW` has another script than `zh`.
    """
    if not (one and other):
        return True
    first = langcodes.get(one).maximize()
    second = langcodes.get(other).maximize()
    return first.language == second.language and first.script == second.script


def is_only_reversed(found: Languages, expected: Languages) -> bool:
    """Return whether a file's languages are the expected ones, but the other way round."""
    return not found.suit(expected) and found.reversed().suit(expected)


def language_of(text: str | None) -> str | None:
    """Return the tag for a code or a name, such as `de_AT`, `deu`, `German` or `Deutsch`.

    Anything else gives `None`, and so does a family of languages.
    """
    locale = _LOCALE_ENCODING.sub("", (text or "").strip())
    code, _, modifier = locale.partition("@")
    if len(code) > _LONGEST_NAME:
        return None
    tag = _look_up(code)
    if not tag or not _STARTS_WITH_LANGUAGE.match(tag) or _is_family(tag):
        return None
    tag = _NORWEGIAN.sub("nb", tag)
    tag = langcodes.standardize_tag(tag, macro=True)
    script = _MODIFIERS.get(modifier.lower(), "")
    return _LANGUAGE_WITHOUT_SCRIPT.sub(rf"\g<0>{script}", tag)


def _look_up(code_or_name: str) -> str | None:
    """Return the tag for an alias, a code or a name, not yet in its standard form."""
    alias = ALIASES.get(code_or_name.casefold())
    if alias:
        return alias
    if langcodes.tag_is_valid(code_or_name):
        return code_or_name
    return language_named(code_or_name)


def _is_family(tag: str) -> bool:
    """Return whether a tag is for a family, as `gem` is for "Germanic languages"."""
    language = langcodes.get(tag).language or ""
    return len(language) == 3 and langcodes.get(language).display_name().endswith("guages")


def language_named(name: str) -> str | None:
    """Return the tag of the language with exactly this name, in any language.

    `langcodes.find` also accepts a name with more letters after it, such as `Germany` for German.
    So if it finds the same without the last letter, the name is checked against the usual ones.
    """
    tag = _find(name)
    if not tag or tag != _find(name[:-1]):
        return tag
    for language in (tag, *_WIDELY_USED.split()):
        usual_name = langcodes.get(tag).display_name(language)
        if name.casefold() == usual_name.casefold():
            return tag
    return None


def name_of(tag: str | None) -> str:
    """Return a language as a message names it, such as `German (de)`."""
    return f"{langcodes.get(tag).display_name()} ({tag})" if tag else "an unknown language"


def parse_language(text: str, option: str) -> str:
    """Return the tag for a language that a user gave as `option`, or raise a `KformerError`."""
    tag = language_of(text) if isinstance(text, str) else None
    if not tag:
        raise KformerError(
            f"There is no language {text!r}; give {option} codes such as de or pt_BR."
        )
    return tag


def parse_languages(given: str | Sequence[str] | None) -> Languages:
    """Return the languages that a user gave as `--languages`: `"en,de"` or `("en", "de")`."""
    if given is None:
        return UNKNOWN_LANGUAGES
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    if len(parts) != 2:
        raise KformerError(
            f"--languages takes the source and the target, such as en,de, not {given!r}."
        )
    source, target = parts
    return Languages(parse_language(source, "--languages"), parse_language(target, "--languages"))


def _find(name: str) -> str | None:
    """Return the tag that `langcodes` finds for a name, if any."""
    try:
        return str(langcodes.find(name))
    except LookupError:
        return None

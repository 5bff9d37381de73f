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
}
ALIASES |= {"ns": "nso", "kor_hang": "ko"}  # M2M-100's and NLLB's
ALIASES |= {"tagalog": "fil", "farsi": "fa", "slovene": "sl", "haitian": "ht"}
_WIDELY_USED = "en de es fr it nl pl pt ro ru uk tr ar hi id ja ko zh"
_MODIFIERS = {"latin": "-Latn", "cyrillic": "-Cyrl"}  # as in gettext's `sr@latin`


class Languages(NamedTuple):
    """BCP 47 tags, such as `en` and `pt-BR`. Either may be unknown."""

    source: str | None = None
    target: str | None = None

    def __str__(self) -> str:
        return " to ".join(map(name_of, self))

    @property
    def pair(self) -> tuple[str, str] | None:
        return (self.source, self.target) if self.source and self.target else None

    def reversed(self) -> "Languages":
        return Languages(self.target, self.source)

    def suit(self, other: "Languages") -> bool:
        return all(map(suits, self, other))

    def filled_from(self, other: "Languages") -> "Languages":
        return Languages(self.source or other.source, self.target or other.target)


UNKNOWN_LANGUAGES = Languages()


def suits(one: str | None, other: str | None) -> bool:
    """Whether nothing tells them apart but a country: `de-AT` suits `de`, but `zh-TW` has another script than `zh`."""
    if not (one and other):
        return True
    first, second = (langcodes.get(tag).maximize() for tag in (one, other))
    return (first.language, first.script) == (second.language, second.script)


def is_only_reversed(found: Languages, expected: Languages) -> bool:
    """Return whether a file's languages are the expected ones, but the other way round."""
    return not found.suit(expected) and found.reversed().suit(expected)


def language_of(text: str | None) -> str | None:
    """The tag for a code or a name, such as `de_AT`, `deu`, `German` or `Deutsch`. A family of languages has none."""
    code, _, modifier = re.sub(r"\.[\w-]+", "", (text or "").strip()).partition(
        "@"
    )  # without a locale's `.UTF-8`
    if len(code) > 40:
        return None
    tag = ALIASES.get(code.casefold()) or (
        code if langcodes.tag_is_valid(code) else language_named(code)
    )
    if not tag or not re.match("(?i)(?!und|zxx|mis)[a-z]{2}", tag):
        return None
    if len(language := langcodes.get(tag).language or "") == 3 and langcodes.get(
        language
    ).display_name().endswith("guages"):
        return None
    tag = langcodes.standardize_tag(re.sub("(?i)^no(?![a-z])", "nb", tag), macro=True)
    return re.sub("^[a-z]+(?=$|-[A-Z]{2}$)", rf"\g<0>{_MODIFIERS.get(modifier.lower(), '')}", tag)


def language_named(name: str) -> str | None:
    """The language with exactly this name, in any language. `langcodes.find` would also take `Germany` for German."""
    tag = _find(name)
    if tag and tag == _find(name[:-1]):
        names = (
            langcodes.get(tag).display_name(language) for language in (tag, *_WIDELY_USED.split())
        )
        return tag if name.casefold() in map(str.casefold, names) else None
    return tag


def name_of(tag: str | None) -> str:
    return f"{langcodes.get(tag).display_name()} ({tag})" if tag else "an unknown language"


def parse_language(text: str, option: str) -> str:
    if tag := isinstance(text, str) and language_of(text):
        return tag
    raise KformerError(f"There is no language {text!r}; give {option} codes such as de or pt_BR.")


def parse_languages(given: str | Sequence[str] | None) -> Languages:
    """What a user gave as `--languages`: `"en,de"` or `("en", "de")`."""
    if given is None:
        return UNKNOWN_LANGUAGES
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    if len(parts) != 2:
        raise KformerError(
            f"--languages takes the source and the target, such as en,de, not {given!r}."
        )
    return Languages(*(parse_language(part, "--languages") for part in parts))


def _find(name: str) -> str | None:
    try:
        return str(langcodes.find(name))
    except LookupError:
        return None

"""What the name of a column means, and which column the user means by a name."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import langcodes

from kformer.support.languages import ALIASES, language_named, language_of
from kformer.support.messages import KformerError
from kformer.text.cleaning import clean

Columns = tuple[str, str]
"""The user's choice of source and target: names, or numbers from 1."""

MAX_COLUMNS = 1024  # that are searched for the header and the sides
_MAX_NAME = 40  # characters; a longer cell is text
_MANY_SPEAKERS = 5_000_000

# The words for each role. In a name of several words, such as `source_id`, the first role wins.
ROLES = {
    "extra": (
        "# id no no. nr nr. num number index idx key uid note notes comment comments score credit "
        "attribution license url date domain author context status lang language meta definition "
        "description explanation meaning"
    ),
    "source": "source src term input original origin quelle quelltext ausgangstext origen 原文",
    "target": (
        "target tgt trg output translation translated reference ref ziel zieltext übersetzung "
        "cible traduction destino traducción 译文"
    ),
}
# Words that add nothing to a name, as in `source text`.
_FILLERS = "text texts sentence sentences segment phrase string column side term terms"
# Codes or names of languages that are more often the first word of a phrase book.
_COMMON_WORDS = (
    "am and as be cat he her hi is it male man may more my ne new not one or run si so sun the war "
    "yes you"
)

_CODE = re.compile("[a-z]{2,3}")
_REGION = r"[a-zA-Z]{2}|\d{3}"
_SCRIPT = r"[A-Z][a-z]{3}(?<!Text)|latn|cyrl|arab|deva|han[stg]|jpan"
_TAG = re.compile(rf"(?P<language>\w\w\w?)(?:[-_](?:{_REGION}|{_SCRIPT}))+")
_LAST_BRACKETS = re.compile(r"(?<=\w) ?[(\[].*[)\]]$")
_CAMEL_CASE_GAP = r"(?<=[a-z])(?=[A-Z])"
_WORD_GAP = re.compile(rf"[] _:/.()[-]+|{_CAMEL_CASE_GAP}")
_WORD_GAP_BUT_LAST_DOT = re.compile(rf"[] _:/()[-]+|\.(?=\w)|{_CAMEL_CASE_GAP}")  # for `No.`


class Label(NamedTuple):
    """What a column's name means."""

    meaning: str = ""  # a role, a language's code, or nothing for ordinary text
    sure: bool = False  # `eng` is, but `red` is not: most short words are some language's code

    @property
    def is_language(self) -> bool:
        """Whether the name is that of a language."""
        return bool(self.meaning) and self.meaning not in ROLES


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label:
    """Return what a column's name means.

    Such names are `tgt`, `pt-BR`, `yor_Latn`, `English (UK)`, `SentenceID` and `translation.de`.
    """
    if len(name) > _MAX_NAME:
        return Label()
    whole = _label_of_word(name)
    if whole.meaning:
        return whole
    tag = _TAG.fullmatch(name)
    if tag:
        label = _label_of_word(tag["language"].lower())
        if label.is_language:
            return Label(label.meaning, sure=label.sure or "_" in name)
    return _label_of_phrase(name)


def _label_of_phrase(name: str) -> Label:
    """Return what a name of several words means. Each word must mean something, or be a filler."""
    fillers = _FILLERS.split()
    # The brackets of `English (UK)` are dropped, but not those of `Term (English)`.
    bare = _LAST_BRACKETS.sub("", name)
    words = _WORD_GAP_BUT_LAST_DOT.split(name if bare.casefold() in fillers else bare)
    folded = [word.casefold() for word in words if word]
    labels = [_label_of_word(word) for word in folded if word not in fillers]

    if not labels or not all(label.meaning for label in labels):
        return Label()
    if " " in name and not all(label.sure for label in labels):
        return Label()
    if words[0].lower() == "translation":  # Hugging Face's `translation.en` is not a target
        return labels[-1]
    for role in ROLES:
        if Label(role, sure=True) in labels:
            return Label(role, sure=True)
    return labels[0]


def _label_of_word(word: str) -> Label:
    """Return the role or the language that one word names."""
    folded = word.casefold()
    for role, words in ROLES.items():
        if folded in words.split():
            return Label(role, sure=True)

    is_code = looks_like_code(folded) and (folded in ALIASES or langcodes.tag_is_valid(folded))
    tag = folded if is_code else language_named(folded)
    tag = ALIASES.get(folded, tag)
    code = langcodes.get(tag).prefer_macrolanguage().language if tag else None
    if not code:
        return Label()
    if is_code and len(word) == 2 and not word.istitle():
        return Label(code, sure=True)

    # `De` is German, and `Ne` is a word.
    least_speakers = _MANY_SPEAKERS if is_code and word.istitle() else 1
    is_spoken = langcodes.get(code).speaking_population() >= least_speakers
    return Label(code, sure=is_spoken and not is_common_word(word))


def looks_like_code(name: str) -> bool:
    """Return whether a name is two or three small letters, as a language's code is."""
    return bool(_CODE.fullmatch(name))


def is_common_word(name: str) -> bool:
    """Return whether a language's code or name is more often an ordinary word, such as `may`."""
    return name.casefold() in _COMMON_WORDS.split()


def language_in(name: str) -> str | None:
    """Return the language that a column's name gives, if any.

    Such names are `de`, `German`, `pt-BR`, `source_en` and `translation.de`.
    """
    label = label_of(name)
    words = _WORD_GAP.split(name) if len(name) <= _MAX_NAME else []
    if not label.sure and not any(_label_of_word(word).meaning in ROLES for word in words):
        return None
    if label.meaning not in ROLES and (tag := language_of(name)):
        return tag

    languages = [word for word in words if _is_surely_language(word)]
    if not languages:
        return None
    return language_of("-".join(languages[:2])) or language_of(languages[0])


def _is_surely_language(word: str) -> bool:
    label = _label_of_word(word.lower())
    return label.sure and label.is_language


def parse_columns(columns: str | Sequence[str] | None) -> Columns | None:
    """Return the two names or numbers that `--columns` gives, as in `en,de`."""
    if columns is None:
        return None
    if isinstance(columns, Sequence) and not isinstance(columns, str):
        parts = columns
    else:
        parts = str(columns).split(",")
    names = [clean(str(part)) for part in parts]
    if len(names) != 2 or not all(names) or names[0].casefold() == names[1].casefold():
        raise KformerError(
            f"--columns takes two different names or numbers, such as en,de, not {columns!r}."
        )
    return names[0], names[1]


def matches(wanted: str, names: Sequence[str]) -> list[int]:
    """Return the places of the names that `wanted` stands for.

    Those are the same name in any letter case, or else the names of its language: `en` finds
    `en-GB` and `translation.en`, and failing those, `English`.
    """
    wanted = _folded(wanted)
    folded = [_folded(name) for name in names]
    exact = [place for place, name in enumerate(folded) if name == wanted]
    if exact:
        return exact

    longer = [
        place
        for place, name in enumerate(folded)
        if name.startswith(f"{wanted}-") or name.endswith(f".{wanted}")
    ]
    if longer:
        return longer

    if not wanted.isalpha() or len(names) > MAX_COLUMNS:
        return []
    meaning = label_of(wanted).meaning
    if meaning in ("", "extra"):
        return []
    return [place for place, name in enumerate(names) if label_of(name).meaning == meaning]


def _folded(name: str) -> str:
    return name.strip().casefold().replace("_", "-")

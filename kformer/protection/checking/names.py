"""The words of a source that its translation must hold as they are: names, code and terms."""

from collections import Counter

import regex

from kformer.protection.checking.conventions import conventions_of, words_of
from kformer.protection.checking.inventory import Inventory
from kformer.protection.checking.phrases import count_phrases
from kformer.protection.glossary import TERM_WORD, Glossary, fold
from kformer.protection.words import CHUNK, NOT_PROSE, mark_whole
from kformer.text.cleaning import clean
from kformer.text.patterns import compiled

_TIME = r"\d\d?:\d\d"  # is checked as a number
_PLACEHOLDER = r"[%:$@]"
_OPTION = r"-+\p{L}"
_IN_A_PROGRAM = r"^__|\(\)$"
_PATH = r"[/\\.]\p{L}"
_NAME = regex.compile(rf"^(?:{_PLACEHOLDER}|{_OPTION})|{_IN_A_PROGRAM}|{_PATH}")
"""A translator may well adapt the other words that kformer copies, such as `Shift+Click`."""

_MODEL_NUMBER = regex.compile(r"(?<![\w.,:/)-])[A-Z]{1,3}\d{3,}+(?![.,:/]?\d)")  # `A320`
_DOLLAR_AND_DIGIT = regex.compile(r"\$\d(?![.,]?\d)")  # a price or a placeholder
_DOLLAR_ALONE = regex.compile(r"\$(?!\d)")

_OPENING = r"(?:^|[\s\p{Ps}|])\p{Quotation_Mark}?"  # so not the colon of Finnish's `”%s”:n`
_VARIABLE_NAME = "[A-Za-z_][A-Za-z0-9_]*+"
_VARIABLE = regex.compile(rf"(?<={_OPENING})[:@$]{_VARIABLE_NAME}|(?<=\p{{Lo}})\${_VARIABLE_NAME}")

# A script without capitals may join its words to a foreign one, as Korean does in `notes.txt를`.
_UNCASED = r"\p{Lo}[\p{Lo}\p{M}]*+"
_UNCASED_RUN = regex.compile(f"({_UNCASED})")
_UNCASED_END = regex.compile(rf"(?<![\p{{Lo}}\p{{M}}]){_UNCASED}$")
_PARTICLE = regex.compile(rf"(?<=[A-Za-z0-9)]){_UNCASED}$")


def is_placeholder(name: str) -> bool:
    """Return whether a program puts a value in place of this name."""
    return bool(regex.match(_PLACEHOLDER, name))


def lost_names(
    ours: Inventory, theirs: Inventory, language: str | None, may_repeat: bool
) -> list[str]:
    """Return the words that are not prose, such as `notes.txt`, which the translation lacks.

    It must have a placeholder as often as the source, unless it `may_repeat` them in its branches.
    """
    spans = mark_whole(ours.marked, CHUNK, NOT_PROSE).spans
    words = Counter(spans) - Counter(ours.marked.spans)
    copied = Counter(_PARTICLE.sub("", word) for word in words.elements())
    has_underscores = "_" in theirs.prose  # so it may have translated such names on purpose
    names = [word for word in copied if _is_name(word) or ("_" in word and not has_underscores)]
    prices = {name for name in names if regex.match(r"\$\d", name)}
    if prices and not _speaks_of_dollars(theirs.prose, language):
        prices -= set(_DOLLAR_AND_DIGIT.findall(ours.prose))
    names = [name for name in names if name not in prices]

    found = count_phrases((name.lstrip("*") for name in names), theirs.text, _whole_words)
    lost = []
    for name in names:
        wanted = copied[name] if is_placeholder(name) and not may_repeat else 1
        if found[name.lstrip("*")] < wanted:
            lost.append(name)
    return lost


def invented_placeholders(ours: Inventory, theirs: Inventory) -> list[str]:
    """Return the placeholders such as `$name` and `:name` that only the translation has."""
    names = list(dict.fromkeys(_VARIABLE.findall(theirs.marked.text)))
    found = count_phrases(names, ours.text, _whole_words)
    return [name for name in names if not found[name]]


def without_particles(ours: list[str], theirs: list[str]) -> tuple[list[str], list[str]]:
    """Return both texts' links, each without a word joined to it if the other text has it so."""
    return _shortened(ours, _PARTICLE, set(theirs)), _shortened(theirs, _UNCASED_END, set(ours))


def _shortened(links: list[str], ending: regex.Pattern[str], known: set[str]) -> list[str]:
    """Return the links, each without its `ending` if it is `known` only so."""
    shortened = []
    for link in links:
        bare = ending.sub("", link)
        is_known_bare = link not in known and bare in known
        shortened.append(bare if is_known_bare else link)
    return shortened


def lost_code(ours: Inventory, theirs: Inventory) -> list[str]:
    """Return the code that the translation lacks. Quotation marks may replace backticks."""
    found = count_phrases((code.strip("`") for code in ours.code), theirs.text, _whole_words)
    return [code for code in ours.code if not found[code.strip("`")]]


def lost_model_numbers(source: str, translation: str) -> list[str]:
    """Return the names such as `A320` that the prose of the translation lacks."""
    names = list(dict.fromkeys(_MODEL_NUMBER.findall(source)))
    found = count_phrases(names, translation)
    return [name for name in names if not found[name]]


def lost_terms(ours: Inventory, translation: str, glossary: Glossary) -> list[str]:
    """Return the glossary's translations that occur less often than their terms."""
    wanted = Counter(glossary.split(clean(ours.marked.text))[1::2])
    found = count_phrases(map(fold, wanted), fold(clean(translation)), _whole_words)
    return [term for term, count in wanted.items() if found[fold(term)] < count]


def _is_name(word: str) -> bool:
    return bool(_NAME.search(word)) and not regex.match(_TIME, word)


def _speaks_of_dollars(text: str, language: str | None) -> bool:
    """Return whether a text has a `$` that starts no placeholder, or a word for dollars."""
    if _DOLLAR_ALONE.search(text):
        return True
    names = (" ".join(words) for words in conventions_of(language).dollars)
    return any(count_phrases(names, text, words_of).values())


def _whole_words(text: str) -> list[str]:
    """Return the words and signs of a text. A word ends where a script without capitals begins."""
    words = compiled(TERM_WORD).findall(text)
    if text.isascii():
        return words
    return [piece for word in words for piece in _UNCASED_RUN.split(word) if piece]

"""Finding which capitals a sentence has, so that its translation can get the same.

A model has hardly seen text in capitals, so it is shown such text in ordinary case.
"""

from kformer.text.markers import PHRASES
from kformer.text.patterns import compiled, holding, matches
from kformer.text.tokenizer import Tokenizer

IN_CAPITALS = r"(?:[^\p{Lu}\p{Ll}\p{Lo}]*\p{Lu}){3}[^\p{Ll}\p{Lo}]*"
"""A whole sentence with three capitals or more, and no other letter."""

_LEADING_SIGNS = rf"[^\p{{L}}\p{{N}}{PHRASES}]*"
_SMALL_LETTER = r"[^\P{Ll}\p{Georgian}]"  # Georgian begins no sentence with a capital
STARTS_WITH_CAPITAL = rf"{_LEADING_SIGNS}\p{{Lu}}.*"
SMALL_START = rf"^({_LEADING_SIGNS}{_SMALL_LETTER})([^\p{{Lu}}].*|)$"
"""A text whose first letter can become a capital, unlike that of `iPhone`. Group 1 ends with it."""

HAS_DIGIT = holding(r"\p{Nd}")
AS_WRITTEN, FIRST_LETTER, ALL_LETTERS = range(3)
"""Which letters of a translation become capitals."""

WITHOUT_MARKUP = r"[^%{<\[&@/]*"  # a term's translation that can be put in capitals
UP_TO_FIRST_LETTER = r"^\P{L}*\p{L}?"


def in_capitals(text: str) -> bool:
    """Return whether a text has three capitals or more, and no other letter."""
    return matches(IN_CAPITALS, text)


def capitals_of(sentence: str) -> int:
    """Return which letters of a sentence's translation become capitals, going by its own."""
    if in_capitals(sentence):
        return ALL_LETTERS
    if matches(STARTS_WITH_CAPITAL, sentence):
        return FIRST_LETTER
    return AS_WRITTEN


def with_capitals(text: str, capitals: int) -> str:
    """Return a translation with the capitals that `capitals_of` found in its source."""
    if capitals == ALL_LETTERS:
        return text.upper()
    if capitals == FIRST_LETTER:
        return with_first_capital(text)
    return text


def with_first_capital(text: str) -> str:
    """Return a text with its first letter as a capital, unless it begins as `iPhone` does."""
    return compiled(SMALL_START).sub(lambda found: found[1].upper() + found[2], text)


def ordinary_case(sentence: str, tokenizer: Tokenizer) -> str:
    """Return a sentence in capitals as ordinary text.

    Each word gets the case that takes the fewest tokens, which is the one that the vocabulary knows
    best. So names, German nouns and acronyms get their capitals. The sentence's first letter stays
    one, and a word with a digit, such as `500GB`, stays as it is.
    """
    words = []
    for index, word in enumerate(sentence.split(" ")):
        if matches(HAS_DIGIT, word):
            words.append(word)
            continue
        spellings = [_lower_after_first_letter(word), word]
        if index > 0:
            spellings.insert(0, word.lower())  # of equally short ones, the first wins
        words.append(min(spellings, key=lambda spelling: len(tokenizer.encode(spelling))))
    return " ".join(words)


def _lower_after_first_letter(word: str) -> str:
    rest = compiled(UP_TO_FIRST_LETTER).sub("", word, count=1)
    return word.removesuffix(rest) + rest.lower()

"""Text in capitals, which a model has hardly seen, as the ordinary text that it stands for."""

from kformer.text.markers import PHRASES
from kformer.text.patterns import compiled, holding
from kformer.text.tokenizer import Tokenizer

IN_CAPITALS = r"(?:[^\p{Lu}\p{Ll}\p{Lo}]*\p{Lu}){3}[^\p{Ll}\p{Lo}]*"
"""A whole sentence with three capitals or more, and no other letter."""

STARTS_WITH_CAPITAL = rf"[^\p{{L}}\p{{N}}{PHRASES}]*\p{{Lu}}.*"
SMALL_START = (
    rf"^([^\p{{L}}\p{{N}}{PHRASES}]*[^\P{{Ll}}\p{{Georgian}}])([^\p{{Lu}}].*|)$"  # but not `iPhone`
)
HAS_DIGIT = holding(r"\p{Nd}")
AS_WRITTEN, FIRST_LETTER, ALL_LETTERS = range(3)
"""Which letters of a translation become capitals."""

WITHOUT_MARKUP = r"[^%{<\[&@/]*"  # a term's translation that can be put in capitals
UP_TO_FIRST_LETTER = r"^\P{L}*\p{L}?"


def in_capitals(text: str) -> bool:
    return bool(compiled(IN_CAPITALS).fullmatch(text))


def capitals_of(sentence: str) -> int:
    return (
        ALL_LETTERS
        if in_capitals(sentence)
        else int(bool(compiled(STARTS_WITH_CAPITAL).fullmatch(sentence)))
    )


def with_first_capital(text: str) -> str:
    return compiled(SMALL_START).sub(lambda found: found[1].upper() + found[2], text)


def ordinary_case(sentence: str, tokenizer: Tokenizer) -> str:
    """Each word in the case that takes the fewest tokens, which is the one that the vocabulary knows best.

    So names, German nouns and acronyms get their capitals. The sentence's first letter stays one, and `500GB` stays.
    """
    words: list[str] = []
    for word in sentence.split(" "):
        spellings = (
            [word] * 2
            if compiled(HAS_DIGIT).fullmatch(word)
            else [word.lower(), _with_capital(word), word]
        )
        words.append(
            min(spellings[not words :], key=lambda spelling: len(tokenizer.encode(spelling)))
        )
    return " ".join(words)


def _with_capital(word: str) -> str:
    rest = compiled(UP_TO_FIRST_LETTER).sub("", word, count=1)
    return word[: len(word) - len(rest)] + rest.lower()

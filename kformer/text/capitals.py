"""Text in capitals, which a model has hardly seen, as the ordinary text that it stands for."""

from kformer.text.patterns import compiled
from kformer.text.tokenizer import Tokenizer

IN_CAPITALS = r"(?:[^\p{Lu}\p{Ll}\p{Lo}]*\p{Lu}){3}[^\p{Ll}\p{Lo}]*"
"""A whole sentence with three capitals or more, and no other letter."""

WITHOUT_MARKUP = r"[^%{<\[&@/]*"  # a term's translation that can be put in capitals
UP_TO_FIRST_LETTER = r"^\P{L}*\p{L}?"


def in_capitals(text: str) -> bool:
    return bool(compiled(IN_CAPITALS).fullmatch(text))


def ordinary_case(sentence: str, tokenizer: Tokenizer) -> str:
    """Each word in the case that takes the fewest tokens, which is the one that the vocabulary knows best.

    So names, German nouns and acronyms get their capitals. The sentence's first letter stays one.
    """
    words: list[str] = []
    for word in sentence.split(" "):
        spellings = [word.lower(), _with_capital(word), word]
        words.append(min(spellings[not words :], key=lambda spelling: len(tokenizer.encode(spelling))))
    return " ".join(words)


def _with_capital(word: str) -> str:
    rest = compiled(UP_TO_FIRST_LETTER).sub("", word, count=1)
    return word[: len(word) - len(rest)] + rest.lower()

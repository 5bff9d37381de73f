"""Building and applying the regular expressions that Python and the exported graph share.

The graph matches with RE2, so the patterns keep to its syntax: they do not look ahead or behind.
A *rule* is a pattern and its replacement.
"""

import functools
from collections.abc import Iterable

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
"""The scripts that have no spaces between words."""
SPACED_LETTER = rf"[^\P{{L}}{UNSPACED}]"

ATOMIC = "(?-i:"
"""This opens a group that Python matches only one way, where trying others could not help.

To RE2, which never goes back, it is an ordinary group.
"""

# RE2's `\b` knows only ASCII.
_WORD_END = "(?<=[0-9A-Za-z_])(?![0-9A-Za-z_])"
_WORD_START = "(?<![0-9A-Za-z_])(?=[0-9A-Za-z_])"
_BOUNDARY = f"(?:{_WORD_END}|{_WORD_START})"


def any_of(*alternatives: str) -> str:
    """Return a pattern that matches the first of the alternatives that fits."""
    return f"(?:{'|'.join(alternatives)})"


def any_word(words: str) -> str:
    """Return a pattern that matches any of `words`, which are separated by spaces."""
    return any_of(*words.split(" "))


def any_word_in_any_case(words: str) -> str:
    """Return a pattern like that of `any_word`, but which ignores letter case."""
    return f"(?i:{words.replace(' ', '|')})"


def holding(pattern: str) -> str:
    """Return a pattern that matches the whole of any text in which `pattern` occurs.

    The dots match line breaks too. Otherwise a text with one would be tried again at each match.
    """
    return f"(?s:.*{pattern}.*)"


@functools.cache
def compiled(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    """Compile a pattern so that Python finds what RE2 finds."""
    pattern = pattern.replace(r"\b", _BOUNDARY).replace(ATOMIC, "(?>")
    return regex.compile(pattern, flags)


def replace(text: str, rules: Iterable[tuple[str, str]]) -> str:
    """Return the text after applying each rule, a (pattern, replacement), in turn."""
    for pattern, replacement in rules:
        # A rule about the signs with which `sentences` marks a possible end seldom applies.
        # A search from the right shows that far sooner.
        is_about_sentence_ends = "\x03" in pattern or "\x04" in pattern
        direction = regex.REVERSE if is_about_sentence_ends else 0
        if compiled(pattern, direction).search(text):
            text = compiled(pattern).sub(replacement, text)
    return text


def split_at(pattern: str, text: str) -> list[str]:
    """Split a text at a pattern, and keep the matches.

    The matches are at the odd indices, and what lies around them is at the even ones.
    """
    return compiled(f"({pattern})").split(text)


def first_kind(text: str, kinds: Iterable[tuple[str, str]], default: str) -> str:
    """Return the kind of the first (kind, pattern) that matches the whole text, or `default`."""
    for kind, pattern in kinds:
        if compiled(pattern).fullmatch(text):
            return kind
    return default


def matches(pattern: str, text: str) -> bool:
    """Return whether a pattern matches the whole of a text."""
    return compiled(pattern).fullmatch(text) is not None

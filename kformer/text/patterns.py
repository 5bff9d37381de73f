"""Applying the patterns that Python and the exported graph share. They keep to RE2's syntax: no look-around."""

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

_BOUNDARY = "(?:(?<=[0-9A-Za-z_])(?![0-9A-Za-z_])|(?<![0-9A-Za-z_])(?=[0-9A-Za-z_]))"  # RE2's knows only ASCII


def any_of(*alternatives: str) -> str:
    """Return a pattern that matches the first of the alternatives that fits."""
    return f"(?:{'|'.join(alternatives)})"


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
    """Apply each (pattern, replacement) in turn.

    A rule about the signs that mark a sentence's end seldom applies. A search from the right shows that far sooner.
    """
    for pattern, replacement in rules:
        if compiled(pattern, regex.REVERSE * ("\x03" in pattern or "\x04" in pattern)).search(text):
            text = compiled(pattern).sub(replacement, text)
    return text


def split_at(pattern: str, text: str) -> list[str]:
    """What lies between the matches at the even places, and the matches at the odd ones."""
    return compiled(f"({pattern})").split(text)

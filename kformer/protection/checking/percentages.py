"""Telling a percentage with its sign first, such as Turkish's `%50`, from a placeholder."""

import regex

from kformer.protection.checking.conventions import conventions_of, words_of

_NOT_A_DIRECTIVE = r"(?![A-Za-z$@%]|\.\d)"  # as `%5d`, `%1$s` and `%5.2f` are
_SIGN_FIRST = regex.compile(rf"(?<![%\d])%(?P<figure>\d++(?:[.,]\d++)*+){_NOT_A_DIRECTIVE}")
_NUMBERED_PLACEHOLDER = regex.compile(r"%(\d++)")
_SIGN_LAST = regex.compile(r"\d\s?[%％٪]")
_PERCENT = "concentr-percent"  # CLDR's name for the unit


def with_sign_last(text: str, language: str | None, other: str, other_language: str | None) -> str:
    """Return a text with `50%` for `%50`, if its language writes percentages that way.

    It stays a placeholder if the `other` text of the pair has it too. So does one with a single
    digit, such as `%1`, unless the other text speaks of a percentage.
    """
    if not _SIGN_FIRST.search(text) or not conventions_of(language).is_percent_first:
        return text
    placeholders = set(_NUMBERED_PLACEHOLDER.findall(other))
    expects_percentage = _has_percentage(other, other_language)

    def rewritten(found: regex.Match[str]) -> str:
        figure = found["figure"]
        if figure in placeholders or (len(figure) == 1 and not expects_percentage):
            return found[0]
        return f"{figure}%"

    return _SIGN_FIRST.sub(rewritten, text)


def _has_percentage(text: str, language: str | None) -> bool:
    """Return whether a text has a percent sign after a number, or its language's word for one."""
    if _SIGN_LAST.search(text):
        return True
    units = conventions_of(language).units
    return any(word.isalpha() and _PERCENT in units.get(word, ()) for word in words_of(text))

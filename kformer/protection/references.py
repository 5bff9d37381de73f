"""Character references, such as `&lt;`, and which of them are part of a word.

A reference is a span, but for a letter or an apostrophe within a word, as in `caf&eacute;`. The
model reads that as its character, and `spelling` writes the character as a reference again.
`quotes` does the like for quotation marks.
"""

import html.entities

from kformer.protection.guards import AMPERSAND
from kformer.text.patterns import any_of

_NAME = "[A-Za-z][A-Za-z0-9]{1,30}"
_DECIMAL = "#[0-9]{1,7}"
_HEXADECIMAL = "#[xX][0-9A-Fa-f]{1,6}"
_BODY = f"(?:amp;)?{any_of(_NAME, _DECIMAL, _HEXADECIMAL)};"  # it may be escaped twice
ENTITY = f"&{_BODY}"
IN_WORD = f"{AMPERSAND}{_BODY}"
"""A reference that `GUARDING` has marked as part of a word."""

_LETTER_CODES = [code for code in range(0xC0, 0x500) if chr(code).isalpha()]  # up to Cyrillic
_LETTER_NAMES = [
    name for name, code in html.entities.name2codepoint.items() if code in _LETTER_CODES
]
_LETTER_IN_DECIMAL = "#(?:19[2-9]|[2-9][0-9]{2}|1[0-2][0-9]{2})"
_LETTER_IN_HEXADECIMAL = "#x(?:[C-Fc-f]|[1-4][0-9A-Fa-f])[0-9A-Fa-f]"
_LETTER = f"{any_of(*_LETTER_NAMES, _LETTER_IN_DECIMAL, _LETTER_IN_HEXADECIMAL)};"
_BETWEEN_LETTERS = "(?:apos|rsquo|#0?39|#x27|#8217|#x2019|amp|#38);"  # an apostrophe or `&`

_LONE_LETTER = (rf"(^|[^\p{{L}};]){AMPERSAND}({_BODY}(?:[^\p{{L}}{AMPERSAND}]|$))", r"\1&\2")
_JOINING_SIGN = (rf"([\p{{L}};])&({_BETWEEN_LETTERS}\p{{L}})", rf"\1{AMPERSAND}\2")
GUARDING = (
    (f"&({_LETTER})", rf"{AMPERSAND}\1"),
    *[_LONE_LETTER, _JOINING_SIGN] * 2,  # of two that share a neighbour, each pass finds one
)
"""These mark the references that are part of a word, which a lone `&pi;` is not."""


def _characters() -> dict[str, str]:
    """Return the character of each marked reference that is prose. The `&` of `T&amp;Cs` is not."""
    names = [*_LETTER_NAMES, "apos", "rsquo"]
    for code in (*_LETTER_CODES, ord("'"), ord("’")):
        names += [f"#{code}", f"#{code:03}", f"#x{code:x}", f"#x{code:X}"]
    return {f"{AMPERSAND}{name};": html.unescape(f"&{name};") for name in names}


CHARACTERS = _characters()
ANY_CHARACTER = "['’À-ӿ]"
"""This matches each of the `CHARACTERS`."""

"""The one form in which the model sees text, in training, in Python and in an export."""

import re
import unicodedata
from itertools import groupby

# White space, control characters and the byte-order mark. They are listed as literal characters because
# Python's `re` and the exported graph's RE2 disagree about `\s` and about escapes.
SPACES = "[\x00-\x20\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]+"

_SPACES = re.compile(SPACES)
_SURROGATES = re.compile("[\ud800-\udfff]")
_MANY_MARKS = re.compile(r"(?<![^\w\s])[^\w\s]{100,}")  # a combining mark is neither a letter nor a space


def clean(text: str) -> str:
    """Compose accents (NFC), turn each run of `SPACES` into one space, and trim the ends.

    NFC, unlike NFKC, leaves `，` and `m²` as written. A lone surrogate, which UTF-8 cannot hold, becomes U+FFFD.
    """
    if len(text) > 500 and not text.isascii():
        text = _MANY_MARKS.sub(_sort_marks, text)
    if text.isprintable():  # the usual case, several times faster: the only white space left is U+0020
        return unicodedata.normalize("NFC", " ".join(text.split()))
    text = _SURROGATES.sub("\ufffd", text)
    return unicodedata.normalize("NFC", _SPACES.sub(" ", text).strip(" "))


def _sort_marks(run: re.Match[str]) -> str:
    """Put combining marks in the order that NFC gives them. Its own sort takes quadratic time on a long run."""
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in run[0])
    groups = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)

"""Cleaning text into the one form that the model sees, in training, in Python and in an export."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Set
from itertools import groupby, islice

from kformer.support.messages import KformerError

# White space, control characters and the byte-order mark. They are listed as literal characters
# because Python's `re` and the exported graph's RE2 disagree about `\s` and about escapes.
SPACES = "[\x00-\x20\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]+"

# Characters that only steer the layout: the soft hyphen, the marks and embeddings of text
# direction, zero-width spaces, the word joiner, invisible operators, and the controls for
# annotations, music and language. None shows as a gap, so none becomes a space. Those that change
# what is written stay: ZWJ and ZWNJ, variation selectors, the tags that spell a flag, Mongolian's
# vowel separator, the combining grapheme joiner and Arabic's number signs.
INVISIBLE = (
    "[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u206f\ufeff\ufff9-\ufffb"
    "\U0001d173-\U0001d17a\U000e0001]+"
)

Pair = tuple[str, str]

_INVISIBLE = re.compile(INVISIBLE)
_SPACES = re.compile(SPACES)
_SURROGATES = re.compile("[\ud800-\udfff]")
_MANY_MARKS = re.compile(r"(?<![^\w\s])[^\w\s]{100,}")  # a combining mark is no letter or space


def clean(text: str, keep_invisible: bool = False) -> str:
    """Return a text in the form that the model sees.

    What is `INVISIBLE` is removed, each run of `SPACES` becomes one space, the ends are trimmed,
    and accents are composed (NFC). Unlike NFKC, that leaves `，` and `m²` as written. A lone
    surrogate, which UTF-8 cannot hold, becomes U+FFFD.

    `keep_invisible` is for resuming a run that began before such characters were removed.
    """
    # Most text is printable: its only white space is U+0020, and nothing in it is invisible.
    if not text.isprintable():
        if not keep_invisible:
            text = _INVISIBLE.sub("", text)
        text = _SURROGATES.sub("\ufffd", text)
        text = _SPACES.sub(" ", text)
    elif "  " in text:
        text = " ".join(text.split())
    if len(text) > 500 and not text.isascii():
        text = _MANY_MARKS.sub(_sort_marks, text)
    return unicodedata.normalize("NFC", text.strip(" "))


def as_pair(number: int, item: object) -> Pair:
    """Return item `number` of a corpus as (source, target), or refuse it if it is anything else."""
    # A string, a dict or a set of two would unpack as well: into letters, keys, or in any order.
    if isinstance(item, Iterable) and not isinstance(item, str | Mapping | Set):
        match list(islice(item, 3)):
            case [str(source), str(target)]:
                return source, target
    shown = " ".join(repr(item)[:80].split())
    raise KformerError(
        f"Item {number} of the corpus is {shown}; each must be two strings, (source, target)."
    )


def _sort_marks(run: re.Match[str]) -> str:
    """Put a run of combining marks in the order that NFC gives them.

    Its own sort takes quadratic time on a long run.
    """
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in run[0])
    groups = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    characters = []
    for _, group in groups:
        characters += sorted(group, key=unicodedata.combining)
    return "".join(characters)

"""The characters that hold a span's place in a text while the rest is cleaned, split and translated.

They are Unicode noncharacters, which cleaning leaves alone. Each also says what kind of span it stands for.
"""

from collections.abc import Sequence
from typing import NamedTuple

# The model is shown these, and its translation must hold each once. Those that are ORDERED also keep their order.
PHRASES = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
PLACEHOLDER, ORDERED, LINK, NUMBER, TERM = tuple(PHRASES)

# These are hidden from the model, and placed afterwards. A tag without a partner leans on the word after it, on the
# word before it, or on neither.
TAGS = "\ufdd5\ufdd6\ufdd7\ufdd8\ufdd9"
OPEN, CLOSE, BEFORE_WORD, AFTER_WORD, APART = tuple(TAGS)

# These are not translated: a line break with its indentation, or a tag such as `<p>`; and a sentence with no letters.
LAYOUT, COPIED = "\ufdda", "\ufddb"

MARKERS = PHRASES + TAGS + LAYOUT + COPIED
MARKER = f"[{MARKERS}]"
WRAP = "\ufddc"  # a line break within a sentence, which is taken out before the rest is translated


class Marked(NamedTuple):
    """A text with a marker in place of each of its `spans`."""

    text: str
    spans: list[str]


class Mark(NamedTuple):
    """A span, and where it stands among the tokens of its sentence."""

    kind: str
    text: str  # what the translation gets
    shown: str = ""  # what the model gets: the same, a stand-in, or nothing
    start: int = 0
    end: int = 0
    cost: int = 0  # the tokens that a term takes from the length limit


def columns_of(marks: Sequence[Mark]) -> list[list[int]]:
    """The kinds, starts, ends and costs, for the search."""
    return [list(column) for column in zip(*((ord(m.kind), m.start, m.end, m.cost) for m in marks), strict=True)]

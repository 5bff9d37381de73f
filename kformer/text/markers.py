"""The characters that hold a span's place in a text while the rest is cleaned, split and translated.

They are Unicode noncharacters, which cleaning leaves alone. Each also says what kind of span it stands for.
"""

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


class Span(NamedTuple):
    start: int
    stop: int
    kind: str  # one of the `MARKERS`


class Parsed(NamedTuple):
    """A row in which a parser has marked the spans that it knows, from left to right."""

    text: str
    spans: tuple[Span, ...] = ()


class Marked(NamedTuple):
    """A text with a marker in place of each of its `spans`."""

    text: str
    spans: list[str]

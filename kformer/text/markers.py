"""The characters that hold a span's place in a text while the rest is cleaned, split and translated.

They are Unicode noncharacters, which cleaning leaves alone. Each also says what kind of span it stands for.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# The model is shown these, and its translation must hold each once. Those that are ORDERED also keep their order.
PHRASES = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5"
PLACEHOLDER, ORDERED, LINK, NUMBER, TERM, WORD = tuple(PHRASES)

# These are hidden from the model, and placed afterwards. A tag without a partner leans on the word after it, on the
# word before it, on neither, or on both, as `&nbsp;` does.
TAGS = "\ufdd6\ufdd7\ufdd8\ufdd9\ufdda\ufddb"
OPEN, CLOSE, BEFORE_WORD, AFTER_WORD, APART, JOINT = tuple(TAGS)

# These are not translated: a line break with its indentation, or a tag such as `<p>`; and a sentence with no letters.
LAYOUT, COPIED = "\ufddc", "\ufddd"

MARKERS = PHRASES + TAGS + LAYOUT + COPIED
MARKER = f"[{MARKERS}]"
WRAP = "\ufdde"  # a line break within a sentence, which is taken out before the rest is translated
RESERVED = "[\ufdd0-\ufdef]"  # these, and the signs that the patterns use as they work


class Span(NamedTuple):
    kind: str  # one of the `MARKERS`
    text: str


class Marked(NamedTuple):
    """A text with a marker in place of each of its `spans`. A parser gives the translator its rows in this form."""

    text: str
    spans: Sequence[str] = ()

    @classmethod
    def of(cls, pieces: Iterable[str | Span]) -> "Marked":
        pieces = list(pieces)
        text = "".join(
            re.sub(RESERVED, "\ufffd", x) if isinstance(x, str) else x.kind for x in pieces
        )
        return cls(text, tuple(x.text for x in pieces if isinstance(x, Span)))

    def pieces(self) -> list[str | Span]:
        remaining, parts = iter(self.spans), re.split(f"({MARKER})", self.text)
        return [Span(part, next(remaining)) if i % 2 else part for i, part in enumerate(parts)]

    def filled(self) -> str:
        """With the spans back in place of the markers."""
        remaining = iter(self.spans)
        return re.sub(MARKER, lambda _: next(remaining), self.text)

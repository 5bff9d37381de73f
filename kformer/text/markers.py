"""The markers: characters that hold a span's place while the text around it is translated.

A *span* is a stretch of text that must come out of a translation unchanged, such as `%s` or `<b>`.
Markers are Unicode noncharacters, which cleaning leaves alone. Each also says what kind of span it
stands for.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Phrases: the model is shown these, and its translation must hold each once.
PLACEHOLDER = "\ufdd0"  # one that may move, such as `{name}`
ORDERED = "\ufdd1"  # a placeholder that keeps its order among its like, such as `%s`
LINK = "\ufdd2"  # an address on the web, or for email
NUMBER = "\ufdd3"
TERM = "\ufdd4"  # a glossary's term, whose span is its translation
WORD = "\ufdd5"  # a word that is copied, such as `app.py`
PHRASES = PLACEHOLDER + ORDERED + LINK + NUMBER + TERM + WORD

# Tags: these are hidden from the model, and placed afterwards.
OPEN = "\ufdd6"
CLOSE = "\ufdd7"
BEFORE_WORD = "\ufdd8"  # a tag without a partner that leans on the word after it
AFTER_WORD = "\ufdd9"  # one that leans on the word before it
APART = "\ufdda"  # one that leans on neither
JOINT = "\ufddb"  # one that leans on both, as `&nbsp;` does
TAGS = OPEN + CLOSE + BEFORE_WORD + AFTER_WORD + APART + JOINT

# These are not translated.
LAYOUT = "\ufddc"  # a line break with its indentation, or a tag such as `<p>`
COPIED = "\ufddd"  # a sentence with no letters

MARKERS = PHRASES + TAGS + LAYOUT + COPIED
MARKER = f"[{MARKERS}]"
WRAP = "\ufdde"  # a line break within a sentence, which is taken out before the rest is translated
RESERVED = "[\ufdd0-\ufdef]"  # these, and the signs that the patterns use as they work


class Span(NamedTuple):
    """A stretch of text that a translation must keep, and its kind."""

    kind: str  # one of the `MARKERS`
    text: str


class Marked(NamedTuple):
    """A text with a marker in place of each of its `spans`.

    A parser gives the translator its rows, the strings to translate, in this form.
    """

    text: str
    spans: Sequence[str] = ()

    @classmethod
    def of(cls, pieces: Iterable[str | Span]) -> "Marked":
        """Join prose and spans into a marked text. A reserved character in prose becomes U+FFFD."""
        texts = []
        spans = []
        for piece in pieces:
            if isinstance(piece, str):
                texts.append(re.sub(RESERVED, "\ufffd", piece))
            else:
                texts.append(piece.kind)
                spans.append(piece.text)
        return cls("".join(texts), tuple(spans))

    def pieces(self) -> list[str | Span]:
        """Return the prose and the spans in turn, beginning and ending with prose."""
        remaining = iter(self.spans)
        pieces: list[str | Span] = []
        for index, piece in enumerate(re.split(f"({MARKER})", self.text)):
            is_marker = index % 2 == 1
            pieces.append(Span(piece, next(remaining)) if is_marker else piece)
        return pieces

    def filled(self) -> str:
        """Return the text with the spans back in place of the markers."""
        remaining = iter(self.spans)
        return re.sub(MARKER, lambda _: next(remaining), self.text)

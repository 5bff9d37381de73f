"""The markup within a text, which its parser knows and a translation must give back."""

import itertools
import re
from collections.abc import Callable
from typing import Any

from kformer.text.markers import LAYOUT, ORDERED, PLACEHOLDER, Marked, Span


class Codes:
    """Each piece of markup stands in its text as a short token, such as `<g1>`."""

    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}
        self.written: dict[str, list[str]] = {}  # what the file has for each token

    def __len__(self) -> int:
        return len(self.written)

    def add(self, token: str, written: str, kind: str = "") -> str:
        """Record a piece of markup, and return its token.

        One with no `kind` of span is left to the rules for rows, and is only spared escaping.
        """
        if token:
            takes_an_argument = kind == PLACEHOLDER and re.search("%[a-z@]", written)
            self._kinds[token] = ORDERED if takes_an_argument else kind
            self.written.setdefault(token, []).append(written)
        return token

    def marked(self, text: str) -> Marked:
        """Return the text with a span for each token. Layout takes the spaces beside it along."""
        pieces: list[Any] = self._split(text)
        for index in range(1, len(pieces), 2):
            token = pieces[index]
            kind = self._kinds[token]
            if kind == LAYOUT and pieces[index - 1].endswith(" "):
                pieces[index - 1] = pieces[index - 1].removesuffix(" ")
                token = f" {token}"
            if kind == LAYOUT and pieces[index + 1].startswith(" "):
                pieces[index + 1] = pieces[index + 1].removeprefix(" ")
                token = f"{token} "
            if kind:
                pieces[index] = Span(kind, token)
        return Marked.of(pieces)

    def filled(self, text: str, escape: Callable[[str], str]) -> str:
        """Return the text with the markup in place of its tokens, and the rest escaped."""
        turns = {token: itertools.cycle(written) for token, written in self.written.items()}
        pieces = self._split(text)
        pieces[::2] = map(escape, pieces[::2])
        pieces[1::2] = [next(turns[token]) for token in pieces[1::2]]
        return "".join(pieces)

    def _split(self, text: str) -> list[str]:
        """Return the pieces of a text, with its tokens at the odd places."""
        if not self.written:
            return [text]
        longest_first = sorted(self.written, key=len, reverse=True)
        return re.split(f"({'|'.join(map(_pattern, longest_first))})", text, flags=re.ASCII)


def _pattern(token: str) -> str:
    """Return the pattern of a token. One that is a word is not found inside a longer one."""
    if not token[0].isalnum():
        return re.escape(token)
    end = r"\b" if token[-1].isalnum() else ""
    return rf"\b{re.escape(token)}{end}"

"""The markup within a text, which its parser knows and a translation must give back."""

import itertools
import re
from collections.abc import Callable
from typing import Any

from kformer.text.markers import LAYOUT, ORDERED, PLACEHOLDER, Marked, Span

_UNNUMBERED_DIRECTIVE = re.compile("%[a-z@]")  # `%s` takes the next argument, so its order counts


class Codes:
    """The markup of one text. Each piece stands in that text as a short token, such as `<g1>`."""

    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}  # the kind of span that each token is
        self.written: dict[str, list[str]] = {}  # what the file has for each token

    def __len__(self) -> int:
        return len(self.written)

    def add(self, token: str, written: str, kind: str = "") -> str:
        """Record a piece of markup, and return its token.

        One with no `kind` of span is left to the rules for rows, and is only spared escaping.
        """
        if not token:
            return token
        if kind == PLACEHOLDER and _UNNUMBERED_DIRECTIVE.search(written):
            kind = ORDERED
        self._kinds[token] = kind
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
        """Return the text with the markup in place of its tokens, and the rest escaped.

        A token that stands for several pieces of markup gives each in turn.
        """
        turns = {token: itertools.cycle(written) for token, written in self.written.items()}
        pieces = self._split(text)
        pieces[::2] = [escape(prose) for prose in pieces[::2]]
        pieces[1::2] = [next(turns[token]) for token in pieces[1::2]]
        return "".join(pieces)

    def _split(self, text: str) -> list[str]:
        """Return the pieces of a text, with its tokens at the odd places."""
        if not self.written:
            return [text]
        longest_first = sorted(self.written, key=len, reverse=True)
        any_token = "|".join(map(_pattern, longest_first))
        return re.split(f"({any_token})", text, flags=re.ASCII)


def _pattern(token: str) -> str:
    """Return the pattern of a token. One that is a word is not found inside a longer one."""
    if not token[0].isalnum():
        return re.escape(token)
    end = r"\b" if token[-1].isalnum() else ""
    return rf"\b{re.escape(token)}{end}"

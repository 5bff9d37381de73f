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
        """Gives the token. One with no `kind` of span is left to the rules for rows, and is only spared escaping."""
        if token:
            self._kinds[token] = ORDERED if kind == PLACEHOLDER and re.search("%[a-z@]", written) else kind
            self.written.setdefault(token, []).append(written)
        return token

    def marked(self, text: str) -> Marked:
        """A span of layout takes the spaces beside it along."""
        pieces: list[Any] = self._split(text)
        for i in range(1, len(pieces), 2):
            if (kind := self._kinds[token := pieces[i]]) == LAYOUT:
                token = " " * pieces[i - 1].endswith(" ") + token + " " * pieces[i + 1].startswith(" ")
                pieces[i - 1], pieces[i + 1] = pieces[i - 1].removesuffix(" "), pieces[i + 1].removeprefix(" ")
            pieces[i] = Span(kind, token) if kind else token
        return Marked.of(pieces)

    def filled(self, text: str, escape: Callable[[str], str]) -> str:
        """With the markup in place of its tokens, and the rest escaped."""
        turns = {token: itertools.cycle(written) for token, written in self.written.items()}
        return "".join(next(turns[x]) if i % 2 else escape(x) for i, x in enumerate(self._split(text)))

    def _split(self, text: str) -> list[str]:
        tokens = sorted(self.written, key=len, reverse=True)
        whole = (r"\b" * x[0].isalnum() + re.escape(x) + r"\b" * (x[0].isalnum() and x[-1].isalnum()) for x in tokens)
        return re.split(f"({'|'.join(whole)})", text, flags=re.ASCII) if tokens else [text]

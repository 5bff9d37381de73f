"""The markup within a text, which its parser knows and a translation must give back."""

import itertools
import re
from collections.abc import Callable

from kformer.text.markers import ORDERED, PLACEHOLDER, Marked, Span

TEMPLATE = r"\{\{[^{}]*\}\}|\{%[^{}]*%\}"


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
        pieces = enumerate(self._split(text))
        return Marked.of(Span(self._kinds[x], x) if i % 2 and self._kinds[x] else x for i, x in pieces)

    def filled(self, text: str, escape: Callable[[str], str]) -> str:
        """With the markup in place of its tokens, and the rest escaped."""
        turns = {token: itertools.cycle(written) for token, written in self.written.items()}
        return "".join(next(turns[x]) if i % 2 else escape(x) for i, x in enumerate(self._split(text)))

    def _split(self, text: str) -> list[str]:
        tokens = sorted(self.written, key=len, reverse=True)
        whole = (r"\b" * x[0].isalnum() + re.escape(x) + r"\b" * (x[0].isalnum() and x[-1].isalnum()) for x in tokens)
        return re.split(f"({'|'.join(whole)})", text, flags=re.ASCII) if tokens else [text]

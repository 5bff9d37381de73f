"""Sorting a text into its placeholders, tags, links, code and prose."""

import regex

from kformer.protection import markup
from kformer.protection.spans import hide
from kformer.text.markers import LAYOUT, LINK, OPEN, PLACEHOLDER, TAGS, Marked, Span
from kformer.text.patterns import compiled

_GOES_ON = r"[A-Za-z0-9%(]|[-+#.]\d"  # so the `%` before it starts a directive, as in `%dx%d`
_BETWEEN_PERCENTS = rf"(?<!%)%[A-Za-z_][A-Za-z0-9_]{{1,64}}%(?!{_GOES_ON})"  # Symfony's `%user%`
_IN_BRACES = f"[%#]?(?:{markup.BRACES})"  # Ruby has `%{name}` and `#{name}`
_PLACEHOLDER = "|".join(
    [_BETWEEN_PERCENTS, markup.LINKED_MESSAGE, markup.PRINTF, _IN_BRACES, markup.MASK]
)
_PADDING = regex.compile(r"(?<=\{) ++|(?<! ) ++(?=[},])|(?<=,) ++")  # as in `{{ name }}`
_ARGUMENT = regex.compile(r"\{\s*(\w+) ?, ?(\w+)")  # of an ICU message, with its type

_READABLE_ATTRIBUTE = (
    r"""(?i:\b(alt|title|placeholder|aria-label|label|value|content))=(?:"[^"]*"|'[^']*')"""
)
_TITLE_OF_LINK = r' "[^"]*"(?=\)$)'
_HINT = r"(?<=\[hint)=[^]]*"
_READABLE = regex.compile(f"{_READABLE_ATTRIBUTE}|{_TITLE_OF_LINK}|{_HINT}")
"""The parts of a tag that a person reads, and that may be translated."""

_WORD_IN_BRACKETS = regex.compile(
    r"<(?!(?:area|embed|img|input|link|meta|source|wbr)>)\p{L}[\p{L} ]{2,}>"
)
"""Such as `<empty>`, which with no closing tag may be translated."""
_STARTS_OF_LAYOUT = tuple("&\\→⇒▸|")  # placed like tags, but `escapes` checks them


class Inventory:
    """What a text holds besides prose."""

    def __init__(self, text: str) -> None:
        self.marked = hide(_with_named_placeholders(text), protect=True, keep_lines=False)
        self.text = self.marked.filled()  # without invisible characters
        self.placeholders: list[str] = []
        self.tags: list[Span] = []
        self.links: list[str] = []
        self.code: list[str] = []
        prose = []
        for piece in self.marked.pieces():
            if isinstance(piece, str):
                prose.append(piece)
            else:
                prose.append(f" {self._add(piece)} ")
        self.prose = "".join(prose)

    def _add(self, span: Span) -> str:
        """Sort a span, and return the digits that stand beside its placeholders, as in `1/%d`."""
        text = span.text.strip()
        if span.kind == LINK:
            self.links.append(text)
        elif compiled(markup.VERBATIM).fullmatch(text):
            self.code.append(text)
            if text.endswith("`"):
                self._add_placeholders(text)
        elif compiled(markup.ICU).fullmatch(text):  # each language has its own branches
            self.placeholders += [f"{{{name}, {kind}" for name, kind in _ARGUMENT.findall(text)]
        elif span.kind in TAGS + LAYOUT:
            self._add_placeholders(text)
            self._add_tag(span.kind, text)
        else:
            self._add_placeholders(text)
            return compiled(f"{_PLACEHOLDER}|{markup.ENTITY}").sub(" ", text)
        return ""

    def _add_placeholders(self, text: str) -> None:
        if text.startswith("{%"):  # a template's command
            return
        for placeholder in compiled(_PLACEHOLDER).findall(text):
            self.placeholders.append(_PADDING.sub("", placeholder))

    def _add_tag(self, kind: str, text: str) -> None:
        if not text or text.startswith(_STARTS_OF_LAYOUT):
            return
        if kind not in OPEN + LAYOUT and _WORD_IN_BRACKETS.fullmatch(text):
            text = "<…>"
        text = _READABLE.sub(r"\1", text)
        self.tags.append(Span(kind, regex.sub(r" ?/>$", ">", text)))


def _with_named_placeholders(text: str) -> Marked:
    """Mark each `%user%`, which would otherwise be read as the directive `%u` and some prose."""
    pieces = compiled(f"({_BETWEEN_PERCENTS})").split(text)
    return Marked.of(
        Span(PLACEHOLDER, piece) if place % 2 else piece for place, piece in enumerate(pieces)
    )

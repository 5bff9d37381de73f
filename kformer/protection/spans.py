"""Finding what must come out of a translation unchanged, and putting a marker in its place."""

import itertools
from collections.abc import Callable

import regex

from kformer.protection import guards, markup
from kformer.protection.guards import UNGUARDING
from kformer.protection.markup import HAS_ORDER
from kformer.protection.references import CHARACTERS
from kformer.text.cleaning import INVISIBLE
from kformer.text.markers import (
    AFTER_WORD,
    APART,
    BEFORE_WORD,
    CLOSE,
    LAYOUT,
    MARKER,
    MARKERS,
    OPEN,
    PLACEHOLDER,
    TAGS,
    Marked,
)
from kformer.text.patterns import compiled, replace, split_at

CLEARING = ((INVISIBLE, ""), ("[\x00-\x08]", " "))
LEANING = (
    (f"(^|[ \n{OPEN}{LAYOUT}]){AFTER_WORD}", rf"\1{BEFORE_WORD}"),
    (f"{BEFORE_WORD}( |$)", rf"{APART}\1"),
)
"""The spaces around a single tag say whether it is attached to the word before it, the word after it, or neither."""

_KNOWN = f"[{MARKERS}{guards.ANY_KNOWN}]"
_SURROGATES = regex.compile("[\ud800-\udfff]")


def hide(row: str | Marked, protect: bool, keep_lines: bool) -> Marked:
    """Mark a row's markup and layout, beside what a parser has marked.

    Words and numbers wait for their sentence.
    """
    text, known = Marked.of([row]) if isinstance(row, str) else row
    text = _SURROGATES.sub("\ufffd", text)
    text = replace(text, (*guards.KNOWN.items(), *CLEARING))
    has_markup = bool(markup.MAY_HAVE_SPAN.search(text))
    text = replace(text, markup.GUARDING if has_markup else markup.BLANK_ROW)

    pieces = _split_at_spans(
        text, markup.span_pattern(protect and has_markup, keep_lines), bool(known)
    )
    found = [CHARACTERS.get(span, span) for span in pieces[1::2]]
    kinds = _pair_up(found, [_kind(span) for span in pieces[1::2]])
    kinds = _keep_order(found, kinds)
    pieces[1::2] = [kind or span for kind, span in zip(kinds, found, strict=True)]
    text = replace("".join(pieces), LEANING)
    if has_markup:
        text = replace(text, UNGUARDING)

    spans = [replace(span, UNGUARDING) for span in itertools.compress(found, kinds)]
    if known:
        remaining = iter(known)
        spans = [compiled(_KNOWN).sub(lambda _: next(remaining), span) for span in spans]
    return Marked(text, spans)


def _split_at_spans(text: str, pattern: str, has_known: bool) -> list[str]:
    """Split as `split_at` does, at a pattern that may be empty, and at a parser's markers."""
    alternatives = [pattern] if pattern else []
    if has_known:
        alternatives.append(_KNOWN)
    return split_at("|".join(alternatives), text) if alternatives else [text]


def _kind(span: str) -> str:
    """Return a span's marker, or an empty string if it is prose after all."""
    if span in MARKERS:
        return span
    if span in CHARACTERS:
        return ""
    return next(
        (kind for kind, pattern in markup.KINDS if compiled(pattern).fullmatch(span)), PLACEHOLDER
    )


def _pair_up(spans: list[str], kinds: list[str]) -> list[str]:
    """An opening tag that nothing closes stands alone, as `<img>` does, or is no tag at all."""
    names = [replace(span, markup.TAG_NAME).lower() for span in spans]
    closed = {name for name, kind in zip(names, kinds, strict=True) if kind == CLOSE}
    alone = [
        "" if compiled(markup.NO_TAG_IF_ALONE).fullmatch(span) else AFTER_WORD for span in spans
    ]
    return [
        kind if kind != OPEN or names[i] in closed else alone[i] for i, kind in enumerate(kinds)
    ]


def _keep_order(spans: list[str], kinds: list[str]) -> list[str]:
    """A pair of tags may move, which `<a href="%s">` must not do past another `%s`. Single tags keep their order."""
    ordered = [
        kind
        for span, kind in zip(spans, kinds, strict=True)
        if kind and compiled(HAS_ORDER).fullmatch(span)
    ]
    if len(ordered) < 2 or not set(ordered) & set(TAGS):
        return kinds
    return [{OPEN: BEFORE_WORD, CLOSE: AFTER_WORD}.get(kind, kind) for kind in kinds]


def mark_more(marked: Marked, kind: str, split: Callable[[str], list[str]]) -> Marked:
    """Also mark what `split` finds between the markers. It gives those spans at its odd places."""
    text, spans, known = [], [], iter(marked.spans)
    for place, piece in enumerate(split_at(MARKER, marked.text)):
        pieces = [piece] if place % 2 else split(piece)
        spans += [next(known)] if place % 2 else pieces[1::2]
        text.append(kind.join(pieces[::2]))
    return Marked("".join(text), spans)

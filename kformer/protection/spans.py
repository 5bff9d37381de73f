"""Finding what must come out of a translation unchanged, and putting a marker in its place."""

import itertools
from collections.abc import Callable

import regex

from kformer.protection import markup
from kformer.protection.markup import HAS_ORDER, UNGUARDING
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
LEANING = ((f"(^|[ \n{OPEN}{LAYOUT}]){AFTER_WORD}", rf"\1{BEFORE_WORD}"), (f"{BEFORE_WORD}( |$)", rf"{APART}\1"))
"""The spaces around a single tag say whether it is attached to the word before it, the word after it, or neither."""

_KNOWN, _SURROGATES = f"[{MARKERS}{markup.ANY_KNOWN}]", regex.compile("[\ud800-\udfff]")


def hide(row: str | Marked, protect: bool, keep_lines: bool) -> Marked:
    """Mark a row's markup and layout, beside what a parser has marked. Words and numbers wait for their sentence."""
    text, known = Marked.of([row]) if isinstance(row, str) else row
    text = replace(_SURROGATES.sub("\ufffd", text), (*markup.KNOWN.items(), *CLEARING))
    has_markup = bool(markup.MAY_HAVE_SPAN.search(text))
    text = replace(text, markup.GUARDING if has_markup else markup.GUARDING[:1])
    patterns = markup.span_pattern(protect and has_markup, keep_lines), _KNOWN * bool(known)
    pieces, remaining = split_at("|".join(filter(None, patterns)) or "(?!)", text), iter(known)
    spans = [markup.CHARACTERS.get(span, span) for span in pieces[1::2]]
    kinds = _keep_order(spans, _pair_up(spans, list(map(_kind, pieces[1::2]))))
    pieces[1::2] = [kind or span for kind, span in zip(kinds, spans, strict=True)]
    spans = [replace(span, UNGUARDING) for span in itertools.compress(spans, kinds)]
    spans = [compiled(_KNOWN).sub(lambda _: next(remaining), span) for span in spans] if known else spans
    return Marked(replace("".join(pieces), LEANING + UNGUARDING * has_markup), spans)


def _kind(span: str) -> str:
    """Empty for what is prose after all."""
    found = (kind for kind, pattern in markup.KINDS if compiled(pattern).fullmatch(span))
    return span if span in MARKERS else "" if span in markup.CHARACTERS else next(found, PLACEHOLDER)


def _pair_up(spans: list[str], kinds: list[str]) -> list[str]:
    """An opening tag that nothing closes stands alone, as `<img>` does, or is no tag at all."""
    names = [replace(span, markup.TAG_NAME).lower() for span in spans]
    closed = {name for name, kind in zip(names, kinds, strict=True) if kind == CLOSE}
    alone = ["" if compiled(markup.NO_TAG_IF_ALONE).fullmatch(span) else AFTER_WORD for span in spans]
    return [kind if kind != OPEN or names[i] in closed else alone[i] for i, kind in enumerate(kinds)]


def _keep_order(spans: list[str], kinds: list[str]) -> list[str]:
    """A pair of tags may move, which `<a href="%s">` must not do past another `%s`. Single tags keep their order."""
    ordered = [kind for span, kind in zip(spans, kinds, strict=True) if kind and compiled(HAS_ORDER).fullmatch(span)]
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

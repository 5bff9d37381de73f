"""Finding the spans of a row, and putting a marker in place of each.

A *span* is a stretch of text that must come out of a translation unchanged, such as `%s` or `<b>`.
"""

from collections.abc import Callable, Mapping, Sequence

import regex

from kformer.protection import guards, markup, quotes, references
from kformer.protection.guards import UNGUARDING
from kformer.protection.markup import HAS_ORDER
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
from kformer.text.patterns import compiled, first_kind, matches, replace, split_at

CHARACTERS = references.CHARACTERS | quotes.CHARACTERS
"""The character that the model is shown for each escape that is marked as prose."""

CLEARING = ((INVISIBLE, ""), ("[\x00-\x08]", " "))
"""The rules that remove invisible characters, and the controls that later steps use as signs."""

LEANING = (
    (f"(^|[ \n{OPEN}{LAYOUT}]){AFTER_WORD}", rf"\1{BEFORE_WORD}"),
    (f"{BEFORE_WORD}( |$)", rf"{APART}\1"),
)
"""The rules that attach a single tag to the word before it, to the word after it, or to neither.

The spaces around the tag decide.
"""

_PROSE = ""  # the kind of a match that turns out to be no span
_AS_SINGLE_TAG = {OPEN: BEFORE_WORD, CLOSE: AFTER_WORD}
_KNOWN = f"[{MARKERS}{guards.ANY_KNOWN}]"  # a span that a parser has marked
_SURROGATES = regex.compile("[\ud800-\udfff]")


def hide(row: str | Marked, protect: bool, keep_lines: bool) -> Marked:
    """Return a row with markers for its markup and layout, beside those that a parser has set.

    Words and numbers are marked later, sentence by sentence. An escaped quotation mark is a tag
    here, so that it is still escaped once the text is filled again.
    """
    marked, _ = hide_and_unescape(row, protect, keep_lines, references.CHARACTERS)
    return marked


def hide_and_unescape(
    row: str | Marked, protect: bool, keep_lines: bool, characters: Mapping[str, str] = CHARACTERS
) -> tuple[Marked, list[str]]:
    """Hide a row's spans, but read the escapes among `characters`. Also return those as written."""
    text, known_spans = Marked.of([row]) if isinstance(row, str) else row
    text = _SURROGATES.sub("\ufffd", text)
    text = replace(text, (*guards.KNOWN.items(), *CLEARING))
    has_markup = bool(markup.MAY_HAVE_SPAN.search(text))
    text = replace(text, markup.GUARDING if has_markup else markup.BLANK_ROW)

    pattern = markup.span_pattern(protect and has_markup, keep_lines)
    pieces = _split_at_spans(text, pattern, has_known=bool(known_spans))
    kinds = [_PROSE if span in characters else _kind(span) for span in pieces[1::2]]
    escapes = [replace(span, UNGUARDING) for span in pieces[1::2] if span in characters]
    found = [characters.get(span, span) for span in pieces[1::2]]  # `&eacute;` becomes `é`
    kinds = _pair_up(found, kinds)
    kinds = _keep_order(found, kinds)

    spans = []
    for number, (kind, span) in enumerate(zip(kinds, found, strict=True)):
        if kind == _PROSE:
            pieces[2 * number + 1] = span
        else:
            pieces[2 * number + 1] = kind
            spans.append(replace(span, UNGUARDING))
    text = replace("".join(pieces), LEANING)
    if has_markup:
        text = replace(text, UNGUARDING)
    if known_spans:
        spans = _with_known_spans(spans, known_spans)
    return Marked(text, spans), escapes


def mark_more(marked: Marked, kind: str, split: Callable[[str], list[str]]) -> Marked:
    """Return the text with further spans, all of one `kind`, which `split` finds between markers.

    `split` returns a list like that of `split_at`, with the new spans at the odd indices.
    """
    old_spans = iter(marked.spans)
    texts = []
    spans = []
    for index, piece in enumerate(split_at(MARKER, marked.text)):
        is_marker = index % 2 == 1
        if is_marker:
            texts.append(piece)
            spans.append(next(old_spans))
        else:
            pieces = split(piece)
            texts.append(kind.join(pieces[::2]))
            spans += pieces[1::2]
    return Marked("".join(texts), spans)


def _split_at_spans(text: str, pattern: str, has_known: bool) -> list[str]:
    """Split as `split_at` does, at a pattern that may be empty, and at a parser's markers."""
    alternatives = []
    if pattern:
        alternatives.append(pattern)
    if has_known:
        alternatives.append(_KNOWN)
    if not alternatives:
        return [text]
    return split_at("|".join(alternatives), text)


def _kind(span: str) -> str:
    """Return a span's marker."""
    if span in MARKERS:  # a parser has decided
        return span
    return first_kind(span, markup.KINDS, default=PLACEHOLDER)


def _pair_up(spans: list[str], kinds: list[str]) -> list[str]:
    """Return the kinds, corrected for each opening tag that nothing closes.

    Such a tag stands alone, as `<img>` does, or is no tag at all, as `[sic]` is.
    """
    names = [replace(span, markup.TAG_NAME).lower() for span in spans]
    closed = {name for name, kind in zip(names, kinds, strict=True) if kind == CLOSE}
    corrected = []
    for span, name, kind in zip(spans, names, kinds, strict=True):
        if kind != OPEN or name in closed:
            corrected.append(kind)
        elif matches(markup.NO_TAG_IF_ALONE, span):
            corrected.append(_PROSE)
        else:
            corrected.append(AFTER_WORD)
    return corrected


def _keep_order(spans: list[str], kinds: list[str]) -> list[str]:
    """Return the kinds, with all pairs of tags as single tags if a tag must keep its place.

    A pair may move, which `<a href="%s">` must not do past another `%s`. Single tags keep their
    order.
    """
    ordered_kinds = [
        kind
        for span, kind in zip(spans, kinds, strict=True)
        if kind != _PROSE and matches(HAS_ORDER, span)
    ]
    has_ordered_tag = not set(TAGS).isdisjoint(ordered_kinds)
    if len(ordered_kinds) < 2 or not has_ordered_tag:
        return kinds
    return [_AS_SINGLE_TAG.get(kind, kind) for kind in kinds]


def _with_known_spans(spans: list[str], known_spans: Sequence[str]) -> list[str]:
    """Return the spans with the text of a parser's spans in place of its markers."""
    remaining = iter(known_spans)
    return [compiled(_KNOWN).sub(lambda _: next(remaining), span) for span in spans]

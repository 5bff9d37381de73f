"""Finding what must come out of a translation unchanged: placeholders, links, numbers, tags and layout.

Each repetition is bounded, or stops at the sign that begins another such span, so that Python's matcher does not take
quadratic time. A Unicode class is never bounded, as RE2 would copy it for each repeat and run out of memory.
"""

import itertools
from collections.abc import Callable, Iterable
from itertools import pairwise

import regex

from kformer.text.cleaning import INVISIBLE
from kformer.text.markers import (
    AFTER_WORD,
    APART,
    BEFORE_WORD,
    CLOSE,
    LAYOUT,
    LINK,
    MARKER,
    MARKERS,
    OPEN,
    ORDERED,
    PLACEHOLDER,
    TAGS,
    WRAP,
    Marked,
    Parsed,
)
from kformer.text.patterns import SPACED_LETTER, UNSPACED, compiled, replace, split_at

# The patterns cannot look around, so these characters first replace the signs whose meaning depends on their context.
PERCENT = "\ufddf"  # a percent sign that is ordinary text
_LINK_OPEN, _LINK_CLOSE = "\ufddd", "\ufdde"  # the square brackets of a Markdown link
_KNOWN = {PLACEHOLDER: "\ufde0", ORDERED: "\ufde1"}  # a parser's, which may be part of a longer span, such as a tag
_ANY_KNOWN = "".join(_KNOWN.values())
_LINK_TARGET = rf"\((?:[^()\n{MARKERS}]|\([^()\n{MARKERS}]*\))*\)"
GUARDING = (
    (r"([0-9])%(-[a-z]{2}|[a-gi-km-yA-Z][A-Za-z]|[hlz][aeo][a-z])", rf"\1{PERCENT}\2"),  # "50%ig", but not "1%ld"
    ("%([0-9]{2,9}(?:[^0-9.$A-Za-z]|$|\\.(?: |$)))", rf"{PERCENT}\1"),  # "%50", as in Turkish
)
_CLEARING = (
    (INVISIBLE, ""),
    (f"[{MARKERS}{WRAP}{PERCENT}{_LINK_OPEN}{_LINK_CLOSE}{_ANY_KNOWN}]", "\ufffd"),
    ("[\x00-\x08]", " "),
)
_SIGNS = (
    ("^[ \t\xa0\u3000]+(\n*)$", r"\1"),  # a blank row has no indent to keep
    (rf"\[([^\[\]\n]*)\]({_LINK_TARGET})", rf"{_LINK_OPEN}\1{_LINK_CLOSE}\2"),
    *GUARDING,
)
PREPARING = _CLEARING + _SIGNS
UNGUARDING = ((PERCENT, "%"), (_LINK_OPEN, "["), (_LINK_CLOSE, "]"))

_WIDTH = r"(?:[0-9]{1,4}|\*(?:[0-9]{1,2}\$)?)?"
_CONVERSION = rf"[-+#0']{{0,4}}{_WIDTH}(?:\.{_WIDTH})?(?:hh|ll|I64|I32|[hlLqjzt])?[A-Za-z@]"
_PLAIN = rf"%(?:{_CONVERSION}|<PRI[A-Za-z0-9]{{1,12}}>)"
_NAMED = rf"%(?:[0-9]{{1,2}}\$|\([\p{{L}}\p{{N}}_.-]+\)){_CONVERSION}|%[A-Z_]{{3,64}}%"  # the last is `%PATH%`
PRINTF = rf"%%|{_NAMED}|%L[1-9]|{_PLAIN}|%[1-9]"
_IN_BRACES = rf"[^{{}}\n{MARKERS}]"
BRACES = (
    rf"\{{\{{{_IN_BRACES}+\}}\}}|\$\{{{_IN_BRACES}+\}}|\$t\([^()\n{MARKERS}]+\)"
    rf"|\{{ ?[\p{{L}}\p{{N}}_$.\[\]-]*(?:[!:,]{_IN_BRACES}*)? ?\}}"
)
ENTITY = "&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
# Placeholders that touch, as in `%dx%d`, `1/{total}` or `%s.txt`, are one span with the signs and digits beside them.
_ONE = f"[$%{{]{{0,2}}?(?:{PRINTF}|{BRACES}|{ENTITY}|[{_ANY_KNOWN}])"
_SUFFIX = r"(?:[./:-]?[0-9]+)*(?:\.[a-z][a-z0-9]+)?[%}]{0,2}"
_PLACEHOLDERS = rf"(?:[0-9]{{1,9}}[./:-]?)?{_ONE}(?:[}}x./:,_+*=|-]?{_ONE})*{_SUFFIX}"
HAS_ORDER = rf"(?s:.*(?:{_PLAIN}|{_KNOWN[ORDERED]}|\{{(?:[!:][^{{}}]*)?\}}).*)"  # it takes the next argument

_NOT_IN_URL = (
    rf"\x00-\x20\x7f-\xa0\p{{Z}}<>\"\[\](){MARKERS}{_LINK_OPEN}{_LINK_CLOSE}\p{{Pi}}\p{{Pf}}„‚…"
    "\u3000-\u303f\uff00-\uff65"
)
_IN_URL = rf"[/=#][{UNSPACED}]+|[^{_NOT_IN_URL}{UNSPACED}]|\([^{_NOT_IN_URL}]*\)|\[[0-9a-f:]*\]|\[[A-Za-z_]+\]="
_URL_END = rf"[/=#][{UNSPACED}]+|[^{_NOT_IN_URL}{UNSPACED}.,;:!?'*]|\([^{_NOT_IN_URL}]*\)"
_URL = rf"(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|(?i:www\.|mailto:))(?:{_IN_URL})*(?:{_URL_END})"
_LABEL = f"(?:{SPACED_LETTER}|[0-9-])+"
LINKS = rf"{_URL}|[A-Za-z0-9À-ɏ_][A-Za-z0-9À-ɏ._+'-]{{0,63}}@{_LABEL}(?:\.{_LABEL})+"

_HEX = "[0-9A-Fa-f]"
NUMBERS = (
    rf"0x{_HEX}{{2,}}|{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"
    r"|[A-Za-z]{0,20}(?:[0-9]{1,2}[.,/:-]){0,3}\p{Nd}(?:[.,]?\p{Nd}){2,}(?:[/:-][0-9]+(?:[.,][0-9]+)*)*[A-Z]{0,20}"
)
"""Three digits or more, with what is joined to them, as in `A320`, `500GB` or `2026-01-05`."""

_QUOTED = rf'"[^"{MARKERS}]*"'
_ATTRIBUTES = rf"""(?:[ \t\r\n=](?:[^<>"={MARKERS}]|{_QUOTED}|=(?:{_QUOTED}|'[^'{MARKERS}]*'|[^<>"'{MARKERS}]))*)?"""
_NAME, _BB_NAME = r"\p{L}[\p{L}\p{N}_:.-]*", "[A-Za-z][A-Za-z0-9_]{0,30}"
_COMMENT = f"<!--(?:-?[^-{MARKERS}])*-->"
ANGLE_TAG = rf"</?(?:{_NAME}{_ATTRIBUTES}|[0-9][0-9:.]*)/?>|{_COMMENT}|<[!?][^<>{MARKERS}]*>"
_BB_TAG = rf"\[{_BB_NAME}(?:(?: [A-Za-z0-9_ ]{{0,64}})?=[^\[\]\n{MARKERS}]*)?\]|\[/{_BB_NAME}\]"
# A template's `{% if x %}`, `{{#each}}` or `{{else}}`, and a subtitle's `{\an8}`
_COMMAND = rf"\{{(?:%{_IN_BRACES}+%|\{{ ?(?:[#/^]{_IN_BRACES}*|else ?)\}}|\\{_IN_BRACES}+)\}}"
_TAG = rf"{ANGLE_TAG}|{_BB_TAG}|{_COMMAND}|!?{_LINK_OPEN}|{_LINK_CLOSE}{_LINK_TARGET}"
# These look like tags, but stand for a word, or hold no prose.
_VERBATIM = (
    rf"<[A-Za-z0-9._+-]+(?:://|@)[^<> \n{MARKERS}]+>|<%[^<>{MARKERS}]*%>|`[^`'\n{MARKERS}]+`"
    rf"|\[img\][^\[\]{MARKERS}]*\[/img\]"
)
_BLOCKS = (
    "address article aside blockquote body br caption dd div dl dt figcaption figure footer form h[1-6] head "
    "header hr html li main nav ol option p pre section table tbody td tfoot th thead title tr ul"
)
_SCRIPT = rf"<(?i:script|style){_ATTRIBUTES}>(?:[^<{MARKERS}]|<[^/sS{MARKERS}])*</(?i:script|style)>"
_BLOCK_TAG = rf"</?(?i:{_BLOCKS.replace(' ', '|')}){_ATTRIBUTES}/?>"
_BLOCK = rf" ?(?:{_BLOCK_TAG}|{_SCRIPT}|<!\[CDATA\[|\]\]>|\[(?:\*|(?i:br|hr))\]) ?"

_BLANK, _NEWLINE = " \t\xa0\u2000-\u200a\u3000", "\n\r\x0b\x0c\x85\u2028\u2029"
_LIST_NUMBER = r"\(?(?:[0-9]{1,3}(?:\.[0-9]{1,3})*|[A-Za-z]|[ivx]{2,4}|[IVX]{2,4})[.)]"
_WIDE = "(?:[・①-⑳]|[0-9]{1,3}、) ?"  # these need no space after them
_BULLETS = rf"(?:(?:[-*+•–—‣·>#←-⇿■-◿☐-☒✅✓-✘]{{1,6}}|{_LIST_NUMBER}|\[(?:[ xX]|[0-9]+)\])[{_BLANK}]+|{_WIDE})"
_LINES = (
    rf"(?:^[{_BLANK}]|[{_BLANK}]{{0,99}}[{_NEWLINE}]|^{_BULLETS})[{_BLANK}{_NEWLINE}]*{_BULLETS}*|[{_BLANK}]{{1,99}}$"
    rf"|(?: {{0,2}}\t|   )[{_BLANK}]*"  # between columns
)

KINDS = (
    (LAYOUT, f"{_BLOCK}|(?s:.*[{_BLANK}{_NEWLINE}])"),
    (ORDERED, _VERBATIM),
    (CLOSE, r"(?s:[<\[]/.*|\].*)"),
    (AFTER_WORD, rf"(?s:<.*/>|<[!?].*)|{_COMMAND}"),
    (OPEN, r"(?s:!?[<\[].*)"),
    (ORDERED, HAS_ORDER),
    (LINK, LINKS),
)
"""A span is of the first kind whose pattern it matches, and else a PLACEHOLDER."""

TAG_NAME = ((r"(?s)^(?:[<\[]/?([^ \t\r\n=.>\]]*))?.*", r"\1"),)  # a Markdown link's is empty
NO_TAG_IF_ALONE = rf"\[{_BB_NAME}\]|<\p{{L}}+(?: [^<>= {_ANY_KNOWN}]+){{3,}}>"
"""With no closing tag in its row, this is ordinary text, such as `[sic]`, or the middle of `x<y and also y>z`."""

FINISHING = (
    (f"(^|[ \n{OPEN}{LAYOUT}]){AFTER_WORD}", rf"\1{BEFORE_WORD}"),
    (f"{BEFORE_WORD} ", f"{APART} "),
    *UNGUARDING,
)
"""The spaces around a single tag say whether it is attached to the word before it, the word after it, or neither."""

MAY_HAVE_SPAN = regex.compile(rf"[%{{<>\[&@:`${_LINK_OPEN}{_ANY_KNOWN}]|[Ww]\.")
"""Every span but a number holds one of these. Most text does not, which this shows far faster than their patterns."""

_ONE_KNOWN = f"[{MARKERS}{_ANY_KNOWN}]"
_SURROGATES = regex.compile("[\ud800-\udfff]")


def span_pattern(protect: bool, keep_lines: bool) -> str:
    return "|".join([_LINES] * keep_lines + [_BLOCK, _VERBATIM, _TAG, LINKS, _PLACEHOLDERS] * protect)


def hide(row: str | Parsed, protect: bool, keep_lines: bool) -> Marked:
    """Put a marker in place of each span of a row, numbers apart: the sentence splitter needs to see those."""
    text, known = _with_known(Parsed(row) if isinstance(row, str) else row)
    patterns = span_pattern(protect and bool(MAY_HAVE_SPAN.search(text)), keep_lines), _ONE_KNOWN * bool(known)
    pieces = split_at("|".join(filter(None, patterns)) or "(?!)", text)
    spans = [replace(span, UNGUARDING) for span in pieces[1::2]]
    kinds = _keep_order(spans, _pair_up(spans, list(map(_kind, spans))))
    pieces[1::2] = [kind or span for kind, span in zip(kinds, spans, strict=True)]
    remaining = iter(known)
    spans = [compiled(_ONE_KNOWN).sub(lambda _: next(remaining), span) for span in itertools.compress(spans, kinds)]
    return Marked(replace("".join(pieces), FINISHING), spans)


def _with_known(row: Parsed) -> tuple[str, list[str]]:
    edges = [0, *(edge for span in row.spans for edge in span[:2]), len(row.text)]
    pieces = [row.text[start:stop] for start, stop in pairwise(edges)]
    known, pieces[1::2] = pieces[1::2], [_KNOWN.get(span.kind, span.kind) for span in row.spans]
    pieces[::2] = [replace(_SURROGATES.sub("\ufffd", piece), _CLEARING) for piece in pieces[::2]]
    return replace("".join(pieces), _SIGNS), known


def _kind(span: str) -> str:
    found = (kind for kind, pattern in KINDS if compiled(pattern).fullmatch(span))
    return span if span in MARKERS else next(found, PLACEHOLDER)


def _pair_up(spans: list[str], kinds: list[str]) -> list[str]:
    """An opening tag that nothing closes stands alone, as `<img>` does, or is no tag at all."""
    names = [replace(span, TAG_NAME).lower() for span in spans]
    closed = {name for name, kind in zip(names, kinds, strict=True) if kind == CLOSE}
    return [
        kind if kind != OPEN or name in closed else "" if compiled(NO_TAG_IF_ALONE).fullmatch(span) else AFTER_WORD
        for span, name, kind in zip(spans, names, kinds, strict=True)
    ]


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


def fill(text: str, spans: Iterable[str]) -> str:
    """Put the spans back in place of the markers."""
    remaining = iter(spans)
    return compiled(MARKER).sub(lambda _: next(remaining), text)

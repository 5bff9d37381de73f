"""From the tokens that the search chose to the text of a row, with its spans put back."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kformer.protection import markup
from kformer.protection.guards import PERCENT
from kformer.protection.rows import Part, Row
from kformer.protection.spelling import respell
from kformer.protection.stand_ins import HAS_WORD
from kformer.protection.wrapping import rewrap
from kformer.text import markers
from kformer.text.capitals import ALL_LETTERS, with_first_capital
from kformer.text.cleaning import clean
from kformer.text.markers import (
    CLOSE,
    LAYOUT,
    LINK,
    MARKER,
    NUMBER,
    OPEN,
    PHRASES,
    TAGS,
    TERM,
    Marked,
)
from kformer.text.patterns import SPACED_LETTER, UNSPACED, compiled, replace
from kformer.text.sentences import join
from kformer.text.tokenizer import Tokenizer

ESCAPE = "\x01"  # no model writes this, but one with byte tokens could spell a marker
SPACING = (
    (f"{ESCAPE}({MARKER})|{markers.RESERVED}", r"\1"),
    (
        f"([{OPEN}{markers.BEFORE_WORD}][{TAGS}]*)( ?)",
        r"\2\1",
    ),  # it always matches, so it reads a run once
    (f" ([{CLOSE}{markers.AFTER_WORD}]+)", r"\1 "),
    (markers.APART, f" {markers.APART} "),
    ("^ +| +$", ""),
)
"""Tokens begin with their space, so a tag that belongs to the next word has to move behind it."""

LEAD, TRAIL = (
    r"(?s)[\p{L}\p{N}].*",
    r"(?s)^.*[\p{L}\p{M}\p{N}]",
)  # removing these leaves the signs at either end
AMOUNT = "|".join(
    f"[0-9]{{1,3}}(?:{thousands}[0-9]{{3}})*(?:{point}[0-9]{{1,2}})?"
    for thousands, point in ((",", "[.]"), ("[.]", ","), (" ", "[.,]"))
)
SEPARATORS = (("[., ]", ","),)
"""The separators of an amount are part of its translation: English 25,000 is German 25.000."""

MARKUP = (
    ("%", markup.PRINTF),
    ("{}", markup.BRACES),
    ("<>", markup.ANGLE_TAG),
    ("&", markup.ENTITY),
    (r"\[\]", None),
)
"""The signs of each kind of markup, and its pattern. A model must not add markup of its own."""

PERCENT_SIGNS = (
    *markup.PERCENT_IN_PROSE,
    ("%([0-9]{2,9}(?:[^0-9.$A-Za-z]|$|\\.(?: |$)))", rf"{PERCENT}\1"),
)  # Turkish

_PLACEHOLDERS = markers.PLACEHOLDER + markers.ORDERED
_OPENING_SIGNS = "[$%{]+"
_TOUCHING = (
    (
        rf"([{_PLACEHOLDERS}{markers.WORD}][{CLOSE}]*)([^\P{{L}}{UNSPACED}\p{{Hangul}}]|\p{{N}})",
        r"\1 \2",
    ),
    (rf"({SPACED_LETTER}|[\p{{N}}{PHRASES}]|[0-9{NUMBER}][.,])([{TAGS}]*[{PHRASES}])", r"\1 \2"),
    (rf"({NUMBER}[{CLOSE}]*)([.,]?[0-9])", r"\1 \2"),
    (rf"({LINK})([.,;:!?'*)]*[\p{{L}}\p{{M}}\p{{N}}{PHRASES}#$%&(+/=@\\^_`{{|}}~-])", r"\1 \2"),
)
SEPARATING = (
    (
        f"{_OPENING_SIGNS}([{_PLACEHOLDERS}])|({_OPENING_SIGNS})",
        r"\1\2",
    ),  # any other run is matched to skip it
    (rf"([{_PLACEHOLDERS}])\}}+", r"\1"),
    (f"%([{LINK}{TERM}])", r"% \1"),
    (
        rf"([{_PLACEHOLDERS}{markers.WORD}])[.:]00\b",
        r"\1",
    ),  # the model took its stand-in for an hour
    *_TOUCHING * 2,  # a span between two others is in only one match each time
    (f" ([{CLOSE}]+)", r"\1 "),
)
"""What the model wrote beside a span must not change its meaning, as a digit after a number would."""

AROUND_LAYOUT = ((f" ?([{LAYOUT}{markers.JOINT}]) ?", r"\1"),)


class Chosen(NamedTuple):
    """A part's translation. Each of its marks replaces a range of the `ids`, and `order` sorts those."""

    ids: Sequence[int] = ()
    begin: Sequence[int] = ()
    end: Sequence[int] = ()
    order: Sequence[int] = ()


def write_row(row: Row, chosen: Iterable[Chosen], tokenizer: Tokenizer, protect: bool) -> str:
    """Return a row's translation, with its spans put back. `chosen` is for the searched parts."""
    remaining = iter(chosen)
    parts = [
        _write_part(part, next(remaining) if part.is_searched else Chosen(), tokenizer)
        for part in row.parts
    ]
    text = join(part.text for part in parts)
    spans = [span for part in parts for span in part.spans]
    if protect and (row.source.spans or spans or markup.MAY_HAVE_SPAN.search(text)):
        text = _without_invented(text, spans, row.source)
    text = clean(replace(text, SEPARATING))
    text = replace(text, AROUND_LAYOUT)
    if protect:
        text = respell(text, row.given.text)
    return rewrap(Marked(text, spans), row.wraps)


def _write_part(part: Part, chosen: Chosen, tokenizer: Tokenizer) -> Marked:
    tokens, text, texts, done = [tokenizer.texts[i] for i in chosen.ids], "", [], 0
    places = zip(
        *(column or itertools.repeat(0) for column in (chosen.order, chosen.begin, chosen.end)),
        strict=False,
    )
    placed = [
        (x[1], x[2], mark)
        for x, mark in sorted(zip(places, part.marks, strict=False), key=lambda x: x[0])
    ]
    for i, (begin, end, mark) in enumerate(placed):
        lead, middle, trail = _around(_text(tokens[begin:end]), mark.shown)
        text += f"{_text(tokens[done:begin])}{lead}{ESCAPE}{mark.kind}{trail}"
        if mark.kind == OPEN and [x[2].kind for x in placed[i + 1 : i + 2]] == [CLOSE]:
            had, has = (
                compiled(HAS_WORD).fullmatch(x)
                for x in (mark.after, _text(tokens[end : placed[i + 1][0]]))
            )
            text += (
                f" {mark.after}" if had and not has else ""
            )  # a link in the source's words beats an empty one
        is_amount = mark.kind == NUMBER and all(
            compiled(AMOUNT).fullmatch(x) for x in (middle, mark.text)
        )
        is_same = is_amount and replace(middle, SEPARATORS) == replace(mark.text, SEPARATORS)
        is_first = part.capitals and mark.kind == TERM and begin == 0
        texts.append(
            middle if is_same else with_first_capital(mark.text) if is_first else mark.text
        )
        done = end
    text = replace(text + _text(tokens[done:]), SPACING)
    return Marked(
        text.upper()
        if part.capitals == ALL_LETTERS
        else with_first_capital(text)
        if part.capitals
        else text,
        texts,
    )


def _text(tokens: Sequence[bytes]) -> str:
    return b"".join(tokens).decode(errors="ignore")


def _around(written: str, shown: str) -> tuple[str, str, str]:
    """A span's first and last tokens may also hold a space, a quote or a full stop."""
    lead, own_lead = (len(compiled(LEAD).sub("", text)) for text in (written, shown))
    trail, own_trail = (len(compiled(TRAIL).sub("", text)) for text in (written, shown))
    begin = max(lead - own_lead, 0)
    end = max(len(written) - max(trail - own_trail, 0), begin)
    return written[:begin], written[begin:end], written[end:]


def _without_invented(text: str, texts: list[str], source: Marked) -> str:
    """Remove links, markup and repeats of the source's numbers. The real ones are all markers at this point."""
    kinds = compiled(MARKER).findall(source.text)
    written = "".join(span for kind, span in zip(kinds, source.spans, strict=True) if kind != LINK)
    text = compiled(markup.LINKS).sub(" ", replace(text, PERCENT_SIGNS))
    for signs, pattern in MARKUP:
        in_markup, in_text = (compiled(f"[{signs}]").search(x) for x in (written, source.text))
        if pattern and (in_markup or not in_text):
            text = compiled(pattern).sub(" ", text)
        if in_markup and not in_text:
            text = compiled(stray(signs)).sub("", text)
    kinds = compiled(MARKER).findall(text)
    numbers = {_digits(span) for kind, span in zip(kinds, texts, strict=True) if kind == NUMBER}
    text = compiled(markup.NUMBERS).sub(
        lambda number: " " if _digits(number[0]) in numbers else number[0], text
    )
    return text.replace(PERCENT, "%")


def stray(signs: str) -> str:
    return f"[{signs}{PERCENT if signs == '%' else ''}]"


def _digits(number: str) -> str:
    return compiled(r"\P{Nd}").sub("", number)

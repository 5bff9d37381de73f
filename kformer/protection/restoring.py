"""Writing a row's translation from the tokens that the search chose, with its spans put back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import regex

from kformer.protection import markup, quotes
from kformer.protection.guards import PERCENT
from kformer.protection.rows import Part, Row
from kformer.protection.spelling import respell
from kformer.protection.stand_ins import HAS_WORD, Mark
from kformer.protection.wrapping import rewrap
from kformer.text import markers
from kformer.text.capitals import AS_WRITTEN, WITHOUT_MARKUP, with_capitals, with_first_capital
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
from kformer.text.patterns import SPACED_LETTER, UNSPACED, compiled, matches, replace
from kformer.text.sentences import join
from kformer.text.tokenizer import Tokenizer

ESCAPE = "\x01"
"""This goes before each real marker.

No model writes it, whereas one with byte tokens could spell a marker.
"""

SPACING = (
    # Remove the reserved characters that the model wrote, and keep the real markers.
    (f"{ESCAPE}({MARKER})|{markers.RESERVED}", r"\1"),
    # The space is optional so that this always matches, and so reads a run of tags only once.
    (f"([{OPEN}{markers.BEFORE_WORD}][{TAGS}]*)( ?)", r"\2\1"),
    (f" ([{CLOSE}{markers.AFTER_WORD}]+)", r"\1 "),
    (markers.APART, f" {markers.APART} "),
    ("^ +| +$", ""),
)
"""The rules that put each tag on the right side of a space.

Tokens begin with their space, so a tag that belongs to the next word has to move behind it.
"""

LEAD = r"(?s)[\p{L}\p{N}].*"
"""Removing this from a text leaves the signs before its first letter or digit."""
TRAIL = r"(?s)^.*[\p{L}\p{M}\p{N}]"
"""Removing this from a text leaves the signs after its last letter or digit."""

AMOUNT = "|".join(
    f"[0-9]{{1,3}}(?:{thousands}[0-9]{{3}})*(?:{point}[0-9]{{1,2}})?"
    for thousands, point in ((",", "[.]"), ("[.]", ","), (" ", "[.,]"))
)
"""A number such as `1,234.50`, `1.234,50` or `1 234,50`."""
SEPARATORS = (("[., ]", ","),)
"""The rule that makes all separators alike.

An amount's separators are translated with it: English 25,000 is German 25.000.
"""

MARKUP = (
    ("%", markup.PRINTF),
    ("{}", markup.BRACES),
    ("<>", markup.ANGLE_TAG),
    ("&", markup.ENTITY),
    (r"\[\]", None),
)
"""The signs of each kind of markup, and its pattern. A model must not add markup of its own."""

_AFTER_PERCENTAGE = r"(?:[^0-9.$A-Za-z]|$|\.(?: |$))"  # what no printf directive goes on with
PERCENT_SIGNS = (
    *markup.PERCENT_IN_PROSE,
    (f"%([0-9]{{2,9}}{_AFTER_PERCENTAGE})", rf"{PERCENT}\1"),  # Turkish writes `%50`
)
"""The rules that guard the percent signs in a translation that are prose, and no placeholders."""

_PLACEHOLDERS = markers.PLACEHOLDER + markers.ORDERED
_PLACEHOLDER_OR_WORD = f"[{_PLACEHOLDERS}{markers.WORD}]"
_OPENING_SIGNS = "[$%{]+"
_LETTER_OR_DIGIT = rf"[^\P{{L}}{UNSPACED}\p{{Hangul}}]|\p{{N}}"
_END_OF_WORD = rf"{SPACED_LETTER}|[\p{{N}}{PHRASES}]|[0-9{NUMBER}][.,]"
_MORE_OF_LINK = rf"[.,;:!?'*)]*[\p{{L}}\p{{M}}\p{{N}}{PHRASES}#$%&(+/=@\\^_`{{|}}~-]"
_TOUCHING = (
    (f"({_PLACEHOLDER_OR_WORD}[{CLOSE}]*)({_LETTER_OR_DIGIT})", r"\1 \2"),
    (f"({_END_OF_WORD})([{TAGS}]*[{PHRASES}])", r"\1 \2"),
    (f"({NUMBER}[{CLOSE}]*)([.,]?[0-9])", r"\1 \2"),
    (f"({LINK})({_MORE_OF_LINK})", r"\1 \2"),
)
SEPARATING = (
    # Remove `$`, `%` and `{` before a placeholder. Any other run of them is matched to skip it.
    (f"{_OPENING_SIGNS}([{_PLACEHOLDERS}])|({_OPENING_SIGNS})", r"\1\2"),
    (rf"([{_PLACEHOLDERS}])\}}+", r"\1"),
    (f"%([{LINK}{TERM}])", r"% \1"),
    (rf"({_PLACEHOLDER_OR_WORD})[.:]00\b", r"\1"),  # the model took its stand-in for an hour
    *_TOUCHING * 2,  # a span between two others is in only one match each time
    (f" ([{CLOSE}]+)", r"\1 "),
)
"""The rules that keep what the model wrote beside a span from changing the span's meaning.

A digit after a number would do so.
"""

AROUND_LAYOUT = ((f" ?([{LAYOUT}{markers.JOINT}]) ?", r"\1"),)
"""The rule that removes the spaces around a span that brings its own, such as a line break."""


class Chosen(NamedTuple):
    """The translation that the search chose for a part.

    The part's mark `i` replaces `ids[begin[i]:end[i]]`, and `order` sorts the marks from left to
    right. Where one of those three is empty, it counts as all zeros.
    """

    ids: Sequence[int] = ()
    begin: Sequence[int] = ()
    end: Sequence[int] = ()
    order: Sequence[int] = ()


class _Placed(NamedTuple):
    """A mark, and the range of a translation's tokens that it replaces."""

    mark: Mark
    begin: int
    end: int


def write_row(row: Row, chosen: Iterable[Chosen], tokenizer: Tokenizer, protect: bool) -> str:
    """Return a row's translation, with its spans put back. `chosen` is for the searched parts."""
    remaining = iter(chosen)
    texts = []
    spans: list[str] = []
    for part in row.parts:
        choice = next(remaining) if part.is_searched else Chosen()
        written = _write_part(part, choice, tokenizer, row.escaping)
        texts.append(written.text)
        spans += written.spans
    text = join(texts)
    if protect and (row.source.spans or spans or markup.MAY_HAVE_SPAN.search(text)):
        text = _without_invented(text, spans, row.source)
    text = clean(replace(text, SEPARATING))
    text = replace(text, AROUND_LAYOUT)
    if protect:
        text = respell(text, row.given.text).translate(row.escaping)
    return rewrap(Marked(text, spans), row.wraps)


def stray(signs: str) -> str:
    """Return the pattern of any one of these signs of markup. For `%`, its guard counts too."""
    if signs == "%":
        return f"[%{PERCENT}]"
    return f"[{signs}]"


def _write_part(
    part: Part, chosen: Chosen, tokenizer: Tokenizer, escaping: Mapping[int, str]
) -> Marked:
    """Return a part's translation, with a marker in place of the tokens of each span."""
    tokens = [tokenizer.texts[token_id] for token_id in chosen.ids]
    placed = _left_to_right(part.marks, chosen)
    text = ""
    spans = []
    done = 0
    for index, (mark, begin, end) in enumerate(placed):
        lead, written, trail = _around(_decode(tokens[begin:end]), mark.shown)
        text += f"{_decode(tokens[done:begin])}{lead}{ESCAPE}{mark.kind}{trail}"
        if _has_lost_its_words(placed, index, tokens):
            text += f" {mark.after}"  # a link in the source's words beats an empty one
        takes_capital = part.capitals != AS_WRITTEN and begin == 0
        span = _span_text(mark, written, takes_capital)
        spans.append(span.translate(escaping) if _is_prose(mark) else span)
        done = end
    text += _decode(tokens[done:])
    text = replace(text, SPACING)
    return Marked(with_capitals(text, part.capitals), spans)


def _left_to_right(marks: Sequence[Mark], chosen: Chosen) -> list[_Placed]:
    """Return the marks with their ranges of tokens, in the order of the translation."""
    zeros = [0] * len(marks)
    ranks = chosen.order or zeros
    begins = chosen.begin or zeros
    ends = chosen.end or zeros
    ranked = zip(ranks, begins, ends, marks, strict=False)
    in_order = sorted(ranked, key=lambda entry: entry[:3])  # by rank, and then by range
    return [_Placed(mark, begin, end) for _, begin, end, mark in in_order]


def _has_lost_its_words(placed: list[_Placed], index: int, tokens: list[bytes]) -> bool:
    """Return whether mark `index` opens an element that had words in the source, and has none."""
    if index + 1 == len(placed):
        return False
    opening = placed[index]
    closing = placed[index + 1]
    if opening.mark.kind != OPEN or closing.mark.kind != CLOSE:
        return False
    content = _decode(tokens[opening.end : closing.begin])
    return matches(HAS_WORD, opening.mark.after) and not matches(HAS_WORD, content)


def _span_text(mark: Mark, written: str, takes_capital: bool) -> str:
    """Return the text that a span gets in the translation, where the model has `written` it.

    That is the mark's own text, but an amount keeps the model's separators, and a term that begins
    a sentence may take a capital.
    """
    if mark.kind == NUMBER and _is_same_amount(written, mark.text):
        return written
    if mark.kind == TERM and takes_capital:
        return with_first_capital(mark.text)
    return mark.text


def _is_prose(mark: Mark) -> bool:
    """Return whether a span is a term, or quotation marks that the vocabulary cannot spell."""
    if mark.kind == TERM:
        return matches(WITHOUT_MARKUP, mark.text)
    return matches(quotes.ONLY_SIGNS, mark.text)


def _is_same_amount(first: str, second: str) -> bool:
    """Return whether two texts are amounts that differ at most in their separators."""
    if not (matches(AMOUNT, first) and matches(AMOUNT, second)):
        return False
    return replace(first, SEPARATORS) == replace(second, SEPARATORS)


def _decode(tokens: Sequence[bytes]) -> str:
    """Return the text of some tokens, without the bytes of any character that is incomplete."""
    return b"".join(tokens).decode(errors="ignore")


def _around(written: str, shown: str) -> tuple[str, str, str]:
    """Split the text of a span's tokens into what is before the span, the span, and what is after.

    Its first and last tokens may also hold a space, a quote or a full stop. Signs that the model
    was `shown` at either end are the span's own.
    """
    extra_before = _length_without(LEAD, written) - _length_without(LEAD, shown)
    extra_after = _length_without(TRAIL, written) - _length_without(TRAIL, shown)
    begin = max(extra_before, 0)
    end = len(written) - max(extra_after, 0)
    end = max(end, begin)
    return written[:begin], written[begin:end], written[end:]


def _length_without(pattern: str, text: str) -> int:
    return len(compiled(pattern).sub("", text))


def _without_invented(text: str, spans: list[str], source: Marked) -> str:
    """Remove the links, markup and repeats of the source's numbers that the model made up.

    The real ones are all markers at this point.
    """
    text = replace(text, PERCENT_SIGNS)
    text = compiled(markup.LINKS).sub(" ", text)
    text = _without_markup(text, source)
    text = _without_repeated_numbers(text, spans)
    return text.replace(PERCENT, "%")


def _without_markup(text: str, source: Marked) -> str:
    """Remove each kind of markup, unless the source has its signs in its prose alone.

    If the source has them only in its spans, the single signs go too.
    """
    kinds = compiled(MARKER).findall(source.text)
    source_spans = zip(kinds, source.spans, strict=True)
    source_markup = "".join(span for kind, span in source_spans if kind != LINK)
    for signs, pattern in MARKUP:
        any_sign = compiled(f"[{signs}]")
        in_markup = any_sign.search(source_markup)
        in_prose = any_sign.search(source.text)
        if pattern and (in_markup or not in_prose):
            text = compiled(pattern).sub(" ", text)
        if in_markup and not in_prose:
            text = compiled(stray(signs)).sub("", text)
    return text


def _without_repeated_numbers(text: str, spans: list[str]) -> str:
    """Remove each number that has the digits of one of the text's spans."""
    kinds = compiled(MARKER).findall(text)
    kept = {_digits(span) for kind, span in zip(kinds, spans, strict=True) if kind == NUMBER}

    def unless_repeated(number: regex.Match[str]) -> str:
        return " " if _digits(number[0]) in kept else number[0]

    return compiled(markup.NUMBERS).sub(unless_repeated, text)


def _digits(number: str) -> str:
    return compiled(r"\P{Nd}").sub("", number)

"""A sentence that is wrapped over several lines is translated as one, and its translation is wrapped again.

In doubt, lines stay apart.
"""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from kformer.text.markers import LAYOUT, MARKERS, TAGS, WRAP, Marked
from kformer.text.patterns import compiled, replace, split_at
from kformer.text.sentences import STOPS

BREAK = r"[ \t]?(?:\r\n|\n|\r)[ \t>]*"
"""A line break that could be a wrap: it has no blank line and no list marker."""

_QUOTES = f"[\"'“”„‘’«»()\\[\\]{TAGS}]*"
_SMALL_WORDS = (
    "a an the of in on at to for from with by near into and or but that as is are was were my his her its our their "
    "this der die das dem den des ein eine einem einen einer und oder mit von im am zum zur für auf le la les un une "
    "de du et el los las del en il di"
)
_CHINESE = r"[\p{Han}\p{Hiragana}\p{Katakana}ー、。，！？；：」』）]"

# These three are matched against two lines with a newline between them.
_SMALL_WORD = f"(?i:{_SMALL_WORDS.replace(' ', '|')})"
GOES_ON = (
    rf" *[^ \n]+ [^ \n]+ .*\n{_QUOTES}\p{{Ll}}.*|.*\p{{L}}-\n\p{{Ll}}.*| *(?:[^ \n]+ ){{3}}(?:.* )?{_SMALL_WORD}\n.+"
    r"|.{55,}(?:,\n.+|\n.{55,}[\p{L},])"  # as long as lines are that a program has wrapped
    rf"|(?:.{{40,}}|.{{16,}}{_CHINESE})\n{_QUOTES}\p{{Lo}}.*"  # in a script without capitals
)
ENDS = rf".*[{STOPS}:;…：；]{_QUOTES}\n.*|.*\n(?:[^ ]+:(?: .*)?|(?:{_SMALL_WORDS.title().replace(' ', '|')}) .*)"
AFTER_TITLE = r".* (?:Mrs?|Ms|Dr|Prof|St|e\.g|i\.e|vs|z\.B|bzw)\.\n.+"

UNSURE, WRAPPED = "\n", f"{WRAP}[^{LAYOUT}]*"
"""A line that neither goes on nor ends may be a heading. After a wrap, it cannot be, so there it goes on."""

_FOUR_WORDS = f"(?:[^ {WRAP}]* ){{3}}[^{WRAP}]+"
SENTENCES = (
    rf".*[{STOPS}:;…：][^{WRAP}{STOPS}:;…：]*|.* {_SMALL_WORD}{WRAP}\p{{Ll}}[^{WRAP}]*"
    rf"|{_QUOTES}\p{{Lu}}(?:{_FOUR_WORDS}{WRAP}\p{{Ll}})+[^{WRAP}]*"
)
"""Lines that go on are joined only if they come to a stop, or read as one sentence: a list does neither."""

JOINING = ((rf"({_CHINESE}|\p{{L}}-){WRAP}", r"\1"), (WRAP, " "))
GAP = rf" (?:[-–—•*+>#] )?|{_CHINESE}[ー、。，！？；：」』）ぁぃぅぇぉっゃゅょァィゥェォッャュョ]*"
"""A line may end after this. A dash stays behind, or it would begin a list."""

AROUND_WRAP = ((f" ?{WRAP} ?", WRAP),)
PARAGRAPH = 2**20
"""A place is counted in shares of its paragraph, and each paragraph starts twice this many after the one before."""


class Wrap(NamedTuple):
    place: int
    text: str  # the line break, with the indent after it


def unwrap(row: Marked) -> tuple[Marked, list[Wrap]]:
    """The row without the line breaks that stand within sentences, and those."""
    if LAYOUT not in row.text:
        return row, []
    pieces = split_at(LAYOUT, row.text)
    for i, span in zip(range(1, len(pieces), 2), _spans_of(LAYOUT, row), strict=True):
        pieces[i] = (
            _kind(f"{pieces[i - 1]}\n{pieces[i + 1]}")
            if compiled(BREAK).fullmatch(span)
            else LAYOUT
        )
    runs = enumerate(split_at(WRAPPED, "".join(pieces)))
    paragraphs = "".join(run.replace(UNSURE, WRAP if i % 2 else LAYOUT) for i, run in runs).split(
        LAYOUT
    )
    text = LAYOUT.join(
        one if compiled(SENTENCES).fullmatch(one) else one.replace(WRAP, LAYOUT)
        for one in paragraphs
    )
    row = row._replace(text=text)
    wraps = list(map(Wrap, _places(WRAP, text), _spans_of(WRAP, row)))
    return Marked(replace(text, JOINING), _spans_of(MARKERS, row)), wraps


def rewrap(translation: Marked, wraps: Sequence[Wrap]) -> str:
    """The finished text, with each line break at the gap that is nearest to its share of the paragraph."""
    if not wraps:
        return translation.filled()
    pieces, places = split_at(GAP, translation.text), _places(GAP, translation.text)
    chosen: dict[int, str] = {}
    gaps = [i for i, place in enumerate(places) if place % PARAGRAPH]  # not at the very end
    for wrap in wraps:
        after = bisect.bisect_left(gaps, wrap.place, key=places.__getitem__)
        near = [
            i
            for i in gaps[max(after - 1, 0) : after + 1]
            if places[i] // PARAGRAPH == wrap.place // PARAGRAPH
        ]
        if near:
            chosen.setdefault(min(near, key=lambda i: abs(places[i] - wrap.place)), wrap.text)
    for i in chosen:
        pieces[2 * i + 1] += WRAP
    texts, translation = (
        iter(chosen.values()),
        translation._replace(text=replace("".join(pieces), AROUND_WRAP)),
    )
    return compiled(WRAP).sub(lambda _: next(texts), translation.filled())


def _kind(lines: str) -> str:
    goes_on, ends, after_title = (
        compiled(pattern).fullmatch(lines) for pattern in (GOES_ON, ENDS, AFTER_TITLE)
    )
    return WRAP if after_title or (goes_on and not ends) else LAYOUT if ends else UNSURE


def _spans_of(kinds: str, row: Marked) -> list[str]:
    found = compiled(f"[{MARKERS}{WRAP}]").findall(row.text)
    return [span for kind, span in zip(found, row.spans, strict=True) if kind in kinds]


def _places(pattern: str, text: str) -> list[int]:
    return [
        2 * PARAGRAPH * number + PARAGRAPH * found.end() // len(paragraph)
        for number, paragraph in enumerate(text.split(LAYOUT))
        for found in compiled(pattern).finditer(paragraph)
    ]

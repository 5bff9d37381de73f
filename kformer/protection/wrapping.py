"""Joining the lines of a wrapped sentence, and wrapping its translation again.

A *wrap* is a line break within a sentence. In doubt, lines stay apart.
"""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from kformer.text.markers import LAYOUT, MARKERS, TAGS, WRAP, Marked
from kformer.text.patterns import (
    any_word,
    any_word_in_any_case,
    compiled,
    matches,
    replace,
    split_at,
)
from kformer.text.sentences import STOPS

BREAK = r"[ \t]?(?:\r\n|\n|\r)[ \t>]*"
"""A line break that could be a wrap: it has no blank line and no list marker."""

_QUOTES = f"[\"'“”„‘’«»()\\[\\]{TAGS}]*"
_SMALL_WORDS = (
    "a an the of in on at to for from with by near into and or but that as is are was were my his "
    "her its our their this der die das dem den des ein eine einem einen einer und oder mit von im "
    "am zum zur für auf le la les un une de du et el los las del en il di"
)
_SMALL_WORD = any_word_in_any_case(_SMALL_WORDS)
_CHINESE = r"[\p{Han}\p{Hiragana}\p{Katakana}ー、。，！？；：」』）]"

# `GOES_ON`, `ENDS` and `AFTER_TITLE` are matched against two lines with a newline between them.
_BEFORE_LOWER_CASE = rf" *[^ \n]+ [^ \n]+ .*\n{_QUOTES}\p{{Ll}}.*"  # after three words or more
_HYPHENATED = r".*\p{L}-\n\p{Ll}.*"
_AFTER_SMALL_WORD = rf" *(?:[^ \n]+ ){{3}}(?:.* )?{_SMALL_WORD}\n.+"
_FULL_LINES = r".{55,}(?:,\n.+|\n.{55,}[\p{L},])"  # as long as those that a program has wrapped
_WITHOUT_CAPITALS = rf"(?:.{{40,}}|.{{16,}}{_CHINESE})\n{_QUOTES}\p{{Lo}}.*"  # in such a script
GOES_ON = "|".join(
    [_BEFORE_LOWER_CASE, _HYPHENATED, _AFTER_SMALL_WORD, _FULL_LINES, _WITHOUT_CAPITALS]
)
"""The second line seems to go on with the sentence of the first."""

_AFTER_STOP = rf".*[{STOPS}:;…：；]{_QUOTES}\n.*"
_LABELLED_LINE = "[^ ]+:(?: .*)?"  # `Usage: ...`
_NEW_SENTENCE = f"{any_word(_SMALL_WORDS.title())} .*"  # `The ...`
ENDS = rf"{_AFTER_STOP}|.*\n(?:{_LABELLED_LINE}|{_NEW_SENTENCE})"
"""The first line seems to end its sentence. This overrules `GOES_ON`."""

AFTER_TITLE = r".* (?:Mrs?|Ms|Dr|Prof|St|e\.g|i\.e|vs|z\.B|bzw)\.\n.+"
"""The first line ends in an abbreviation that ends no sentence. This overrules `ENDS`."""

UNSURE = "\n"
"""This marks the break after a line that neither goes on nor ends, and so may be a heading."""
WRAPPED = f"{WRAP}[^{LAYOUT}]*"
"""What follows a wrap in its paragraph. No heading stands there, so an unsure break is a wrap."""

_FOUR_WORDS = f"(?:[^ {WRAP}]* ){{3}}[^{WRAP}]+"
_STOP_IN_LAST_LINE = f".*[{STOPS}:;…：][^{WRAP}{STOPS}:;…：]*"
_SMALL_WORD_BEFORE_LAST_LINE = rf".* {_SMALL_WORD}{WRAP}\p{{Ll}}[^{WRAP}]*"
_ONE_SENTENCE = rf"{_QUOTES}\p{{Lu}}(?:{_FOUR_WORDS}{WRAP}\p{{Ll}})+[^{WRAP}]*"
SENTENCES = f"{_STOP_IN_LAST_LINE}|{_SMALL_WORD_BEFORE_LAST_LINE}|{_ONE_SENTENCE}"
"""A paragraph whose lines are joined: they come to a stop, or read as one sentence.

A list does neither.
"""

JOINING = ((rf"({_CHINESE}|\p{{L}}-){WRAP}", r"\1"), (WRAP, " "))
"""The rules that turn each wrap into a space, or into nothing after Chinese or a hyphen."""

GAP = rf" (?:[-–—•*+>#] )?|{_CHINESE}[ー、。，！？；：」』）ぁぃぅぇぉっゃゅょァィゥェォッャュョ]*"
"""A line may end after this. A dash stays behind, or it would begin a list."""

AROUND_WRAP = ((f" ?{WRAP} ?", WRAP),)
PARAGRAPH = 2**20
"""The length of every paragraph, in the unit in which places are counted.

So a place is a share of its paragraph, and means the same in a translation. Each paragraph starts
twice this far after the one before.
"""


class Wrap(NamedTuple):
    """A line break that was taken out of a sentence."""

    place: int  # see `PARAGRAPH`
    text: str  # the line break, with the indent after it


def unwrap(row: Marked) -> tuple[Marked, list[Wrap]]:
    """Take out the line breaks that stand within sentences. Return the row, and those breaks."""
    if LAYOUT not in row.text:
        return row, []
    text = _with_breaks_judged(row)
    text = _without_unsure(text)
    text = LAYOUT.join(map(_apart_unless_sentences, text.split(LAYOUT)))
    row = row._replace(text=text)

    wraps = list(map(Wrap, _places(WRAP, text), _spans_of(WRAP, row)))
    joined = Marked(replace(text, JOINING), _spans_of(MARKERS, row))
    return joined, wraps


def rewrap(translation: Marked, wraps: Sequence[Wrap]) -> str:
    """Return the finished text, with its spans and its wraps put back.

    Each wrap goes to the gap that is nearest to its share of the paragraph.
    """
    if not wraps:
        return translation.filled()
    breaks = _breaks_by_gap(wraps, _places(GAP, translation.text))
    pieces = split_at(GAP, translation.text)
    for gap in breaks:
        pieces[2 * gap + 1] += WRAP
    text = replace("".join(pieces), AROUND_WRAP)
    filled = translation._replace(text=text).filled()
    remaining = iter(breaks.values())
    return compiled(WRAP).sub(lambda _: next(remaining), filled)


def _with_breaks_judged(row: Marked) -> str:
    """Return a row's text with each line break marked as a WRAP, as LAYOUT or as UNSURE."""
    lines = row.text.split(LAYOUT)
    neighbours = itertools.pairwise(lines)
    pieces = [lines[0]]
    for (before, after), span in zip(neighbours, _spans_of(LAYOUT, row), strict=True):
        kind = _kind_of_break(before, after) if matches(BREAK, span) else LAYOUT
        pieces += [kind, after]
    return "".join(pieces)


def _kind_of_break(before: str, after: str) -> str:
    """Return what the break between two lines is: a WRAP, LAYOUT or UNSURE."""
    lines = f"{before}\n{after}"
    if matches(AFTER_TITLE, lines):
        return WRAP
    if matches(ENDS, lines):
        return LAYOUT
    if matches(GOES_ON, lines):
        return WRAP
    return UNSURE


def _without_unsure(text: str) -> str:
    """Decide each unsure break: it is a wrap if it follows one, and else layout."""
    pieces = []
    for index, piece in enumerate(split_at(WRAPPED, text)):
        follows_wrap = index % 2 == 1
        pieces.append(piece.replace(UNSURE, WRAP if follows_wrap else LAYOUT))
    return "".join(pieces)


def _apart_unless_sentences(paragraph: str) -> str:
    """Return a paragraph with its wraps turned back into layout, unless it reads as sentences."""
    if matches(SENTENCES, paragraph):
        return paragraph
    return paragraph.replace(WRAP, LAYOUT)


def _breaks_by_gap(wraps: Sequence[Wrap], gap_places: list[int]) -> dict[int, str]:
    """Return the line break that each gap takes, by the gap's index.

    A wrap is dropped if its paragraph has no gap, or if an earlier wrap has taken the nearest.
    """
    # A gap at the very end of its paragraph takes none.
    gaps = [gap for gap, place in enumerate(gap_places) if place % PARAGRAPH]
    breaks: dict[int, str] = {}
    for wrap in wraps:
        following = bisect.bisect_left(gaps, wrap.place, key=lambda gap: gap_places[gap])
        on_either_side = gaps[max(following - 1, 0) : following + 1]
        distances = {
            gap: abs(gap_places[gap] - wrap.place)
            for gap in on_either_side
            if gap_places[gap] // PARAGRAPH == wrap.place // PARAGRAPH
        }
        if distances:
            nearest = min(distances, key=distances.__getitem__)
            breaks.setdefault(nearest, wrap.text)
    return breaks


def _spans_of(kinds: str, row: Marked) -> list[str]:
    """Return the spans of a row whose markers are among `kinds`."""
    found = compiled(f"[{MARKERS}{WRAP}]").findall(row.text)
    return [span for kind, span in zip(found, row.spans, strict=True) if kind in kinds]


def _places(pattern: str, text: str) -> list[int]:
    """Return the place at which each match of a pattern ends. See `PARAGRAPH`."""
    places = []
    for number, paragraph in enumerate(text.split(LAYOUT)):
        start = 2 * PARAGRAPH * number
        for found in compiled(pattern).finditer(paragraph):
            places.append(start + PARAGRAPH * found.end() // len(paragraph))
    return places

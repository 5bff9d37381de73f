"""Cutting the translation of a sentence into as many parts as its source had."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from kformer.text.patterns import UNSPACED

_HTML_TAG = r"</?[A-Za-z][^<>]*>"  # <i>
_TIMESTAMP = r"<\d[\d:.]*>"  # <00:01.500>
_ASS_TAG = r"\{\\[^{}]*\}"  # {\an8}
_MICRODVD_TAG = r"\{[A-Za-z]:[^{}]*\}"  # {y:i}
TAG = regex.compile(f"{_HTML_TAG}|{_TIMESTAMP}|{_ASS_TAG}|{_MICRODVD_TAG}")
_ASS_CLOSING = r"\{\\[ibus]0\}"
_CLOSING = regex.compile(f"</|{_ASS_CLOSING}")
_CLOSING_TAGS = regex.compile(f"(?: *(?:</[^<>]*>|{_ASS_CLOSING}))*")
_NAME = regex.compile(r"(?:</?|\{\\)?([A-Za-z]*)")

# A line may break at spaces, or within a script that has none, but some characters must not be the
# first or the last of a line.
_UNSPACED = f"[{UNSPACED}、。，！？；：」』）]"
_NOT_FIRST = r"(?![\p{M}\p{Lm}\p{Pe}!?,.:;»。、，！？；：ぁぃぅぇぉっゃゅょァィゥェォッャュョะาำ])"
_NOT_LAST = r"(?<![\p{Ps}«เแโใไເແໂໃໄ\u17d2\u1039])"
_BETWEEN_WORDS = rf"(?<=\S){_NOT_LAST}(?: ++|(?<={_UNSPACED})(?={_UNSPACED}))(?=\S){_NOT_FIRST}"
_SKIP_BRACES = r"\{[^{}]*\}(*SKIP)(*FAIL)"  # what stands in braces is not cut
_GAP = regex.compile(f"{_BETWEEN_WORDS}|{_SKIP_BRACES}")
# Punctuation at the end of a text: `(?r)` matches backwards from there.
_PAUSE = regex.compile(r"(?r)[,;:.!?…–—，、；：。！？،؟।][\p{Pe}\p{Pf}\p{Pi}\"']*")

# What a cut gains or costs, in characters that it may move away from its even place.
_GAIN_AT_PAUSE = 6
_GAIN_AT_PAUSE_AS_IN_SOURCE = 20
_COST_WITHIN_TAGS = 15

Gap = tuple[int, int]
"""The end of one word and the start of the next. In Chinese these are the same."""


class _Layout(NamedTuple):
    """A text without its tags, and what is known of each character that is left."""

    plain: str
    offsets: list[int]  # in the text with its tags
    depths: list[int]  # how many tags are open


def word_gaps(plain: str) -> list[Gap]:
    """Return the places at which a text without tags may be broken into lines."""
    return [found.span() for found in _GAP.finditer(plain)]


def is_closing(tag: str) -> bool:
    """Return whether a tag closes another, as `</i>` does."""
    return bool(_CLOSING.match(tag))


def closing_of(tag: str) -> str:
    r"""Return the tag that closes this one: `</c>` for `<c.yellow>`, and `{\i0}` for `{\i1}`."""
    name = _NAME.match(tag)[1].lower()
    return f"</{name}>" if tag.startswith("<") else f"{{\\{name}0}}"


def share(text: str, sources: list[str]) -> list[str]:
    """Cut a text between words, into parts whose lengths are in proportion to those of `sources`.

    A cut moves to punctuation that is near. With fewer words than sources, there are fewer parts.
    A pair of tags may be cut apart, which `balanced` mends.
    """
    layout = _layout(text)
    gaps = word_gaps(layout.plain)
    source_ends = list(accumulate(map(len, sources)))
    cut_count = min(len(sources) - 1, len(gaps))
    cuts = []
    first_free = 0  # among the gaps
    for number in range(cut_count):
        even_place = len(layout.plain) * source_ends[number] / source_ends[-1]
        gain = _GAIN_AT_PAUSE_AS_IN_SOURCE if _PAUSE.match(sources[number]) else _GAIN_AT_PAUSE
        later_cuts = cut_count - number - 1  # each of which needs a gap
        candidates = gaps[first_free : len(gaps) - later_cuts]
        costs = [_cost(gap, layout, even_place, gain) for gap in candidates]
        best = costs.index(min(costs))
        cuts.append(_cut_at(candidates[best], text, layout))
        first_free += best + 1
    return [text[start:end].strip(" ") for start, end in pairwise([0, *cuts, len(text)])]


def _cost(gap: Gap, layout: _Layout, even_place: float, gain_at_pause: int) -> float:
    """Return how bad a cut at this gap would be."""
    end, start = gap
    cost = abs(end - even_place)
    if _PAUSE.match(layout.plain, 0, end):
        cost -= gain_at_pause
    if layout.depths[end - 1] and layout.depths[start]:
        cost += _COST_WITHIN_TAGS
    return cost


def _cut_at(gap: Gap, text: str, layout: _Layout) -> int:
    """Return the offset in `text` of a cut at a gap. Closing tags stay with the word before it."""
    end, start = gap
    after_word = layout.offsets[end - 1] + 1
    between = text[after_word : layout.offsets[start]]
    return after_word + _CLOSING_TAGS.match(between).end()


def balanced(parts: list[str]) -> list[str]:
    """Close the tags that are still open at the end of each part, and reopen them in the next."""
    opened: list[str] = []
    results = []
    for part in parts:
        reopening = "".join(opened)
        for tag in TAG.findall(part):
            if not is_closing(tag):
                opened.append(tag)
            elif opened:
                opened.pop()
        closing = "".join(map(closing_of, reversed(opened)))
        results.append(reopening + part + closing)
    return results


def _layout(text: str) -> _Layout:
    """Take the tags out of a text, and keep track of where they were."""
    offsets: list[int] = []
    depths: list[int] = []
    start = 0
    depth = 0
    for tag in TAG.finditer(text):
        offsets += range(start, tag.start())
        depths += [depth] * (tag.start() - start)
        start = tag.end()
        depth += -1 if is_closing(tag[0]) else 1
    offsets += range(start, len(text))
    depths += [depth] * (len(text) - start)
    return _Layout(TAG.sub("", text), offsets, depths)

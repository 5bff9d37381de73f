"""Cutting the translation of a sentence into as many parts as its source had."""

from itertools import accumulate, pairwise

import regex

from kformer.text.patterns import UNSPACED

TAG = regex.compile(r"</?[A-Za-z][^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\}|\{[A-Za-z]:[^{}]*\}")
_CLOSING = regex.compile(r"</|\{\\[ibus]0\}")
_NAME = regex.compile(r"(?:</?|\{\\)?([A-Za-z]*)")

_UNSPACED = f"[{UNSPACED}、。，！？；：」』）]"
_NOT_FIRST = r"(?![\p{M}\p{Lm}\p{Pe}!?,.:;»。、，！？；：ぁぃぅぇぉっゃゅょァィゥェォッャュョะาำ])"
_NOT_LAST = r"(?<![\p{Ps}«เแโใไເແໂໃໄ\u17d2\u1039])"
_BETWEEN_WORDS = rf"(?<=\S){_NOT_LAST}(?: ++|(?<={_UNSPACED})(?={_UNSPACED}))(?=\S){_NOT_FIRST}"
_GAP = regex.compile(
    rf"{_BETWEEN_WORDS}|\{{[^{{}}]*\}}(*SKIP)(*FAIL)"
)  # what stands in braces is not cut
_PAUSE = regex.compile(
    r"(?r)[,;:.!?…–—，、；：。！？،؟।][\p{Pe}\p{Pf}\p{Pi}\"']*"
)  # matched from the end

# What a cut gains or costs, in characters that it may move away from its even place.
_AT_PAUSE, _AT_PAUSE_AS_IN_SOURCE, _IN_SPAN = 6, 20, 15


def word_gaps(plain: str) -> list[tuple[int, int]]:
    """Where a line may break, as the end of one word and the start of the next. In Chinese these are the same."""
    return [found.span() for found in _GAP.finditer(plain)]


def is_closing(tag: str) -> bool:
    return bool(_CLOSING.match(tag))


def closing_of(tag: str) -> str:
    """Return the tag that closes this one: `</c>` for `<c.yellow>`, and `{\\i0}` for `{\\i1}`."""
    name = _NAME.match(tag)[1].lower()
    return f"</{name}>" if tag.startswith("<") else f"{{\\{name}0}}"


def share(text: str, sources: list[str]) -> list[str]:
    """Cuts `text` between words, into parts about as long as `sources` in proportion, at punctuation if it is near.

    With fewer words than sources, there are fewer parts. A pair of tags may be cut apart: see `balanced`.
    """
    plain, places, depths = _layout(text)
    gaps, cuts, first = word_gaps(plain), [], 0
    lengths = list(accumulate(map(len, sources)))
    count = min(len(sources) - 1, len(gaps))
    for number in range(count):
        even = len(plain) * lengths[number] / lengths[-1]
        bonus = _AT_PAUSE_AS_IN_SOURCE if _PAUSE.match(sources[number]) else _AT_PAUSE
        costs = [
            abs(end - even)
            - bonus * bool(_PAUSE.match(plain, 0, end))
            + _IN_SPAN * bool(depths[end - 1] and depths[start])
            for end, start in gaps[first : len(gaps) - (count - number - 1)]
        ]
        first += costs.index(min(costs)) + 1
        end, start = gaps[first - 1]
        between = text[places[end - 1] + 1 : places[start]]
        cuts.append(
            places[end - 1] + 1 + regex.match(r"(?: *(?:</[^<>]*>|\{\\[ibus]0\}))*", between).end()
        )
    return [text[start:end].strip(" ") for start, end in pairwise([0, *cuts, len(text)])]


def balanced(parts: list[str]) -> list[str]:
    """Close at the end of each part the tags that are still open, and open them again in the next."""
    opened: list[str] = []
    results = []
    for part in parts:
        before = "".join(opened)
        for tag in TAG.findall(part):
            if not is_closing(tag):
                opened.append(tag)
            elif opened:
                opened.pop()
        results.append(before + part + "".join(map(closing_of, reversed(opened))))
    return results


def _layout(text: str) -> tuple[str, list[int], list[int]]:
    """The text without its tags, and for each character of that, its place in `text` and how many tags are open."""
    places: list[int] = []
    depths: list[int] = []
    start, depth = 0, 0
    for found in [*TAG.finditer(text), None]:
        end = found.start() if found else len(text)
        places += range(start, end)
        depths += [depth] * (end - start)
        if found:
            start, depth = found.end(), depth + (-1 if is_closing(found[0]) else 1)
    return TAG.sub("", text), places, depths

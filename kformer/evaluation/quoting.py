"""What a report shows of a text: a part of a long one, its differences, and its placeholders."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from kformer.protection import markup
from kformer.protection.glossary import TERM_WORD
from kformer.text.patterns import compiled, split_at

SHOWN = 1000  # characters of one text; marking differences takes quadratic time
_LISTED_FAULTS = 10  # of one kind in one pair

_BETWEEN_PERCENT_SIGNS = r"%[A-Za-z_]{2,64}%(?![A-Za-z])"  # `%PATH%`
_AFTER_A_SIGN = r"(?<!\w)(?:[:@$]|--)[A-Za-z0-9_]+"  # `:count`, `$name` or `--force`
_PROTECTED_SPAN = markup.span_pattern(protect=True, keep_lines=False)
_SYNTAX = f"{_BETWEEN_PERCENT_SIGNS}|{_AFTER_A_SIGN}|{_PROTECTED_SPAN}"


class Run(NamedTuple):
    """Neighbouring words of a text, which all differ from another text or all agree with it."""

    text: str
    differs: bool


def around_syntax(text: str) -> list[str]:
    """Return the prose at the even places, and the placeholders, tags and links at the odd ones.

    Those run from left to right in any language. Left to a browser, `%s` in Arabic shows as `s%`.
    """
    return split_at(_SYNTAX, text)


def part_of(text: str, start: int = 0) -> str:
    """Return as much of a text as is shown from `start`, with an ellipsis where it goes on."""
    part = text[start : start + SHOWN]
    if start > 0:
        part = f"…{part}"
    if len(text) > start + SHOWN:
        part = f"{part}…"
    return part


def differences(text: str, other: str) -> list[Run]:
    """Return `text` in runs of words, each with whether `other` lacks it there.

    Of long texts, the part around their first difference is shown.
    """
    start = 0
    if text != other and max(len(text), len(other)) > SHOWN:
        start = max(0, _first_difference(text, other) - SHOWN // 2)
    words = _words(part_of(text, start))
    other_words = _words(part_of(other, start))
    edits = difflib.SequenceMatcher(None, words, other_words, autojunk=False)

    runs: list[Run] = []
    for edit, first, end, *_ in edits.get_opcodes():
        run = "".join(words[first:end])
        joins_two_edits = run.isspace() and bool(runs) and runs[-1].differs
        differs = edit != "equal" or joins_two_edits
        if runs and runs[-1].differs == differs:
            run = runs.pop().text + run
        if run:
            runs.append(Run(run, differs))
    return runs


def excerpt(text: str, other: str, faults: Sequence[str]) -> str:
    """Return the part of a long text around the first thing that the faults name.

    `other` is the text that it was checked against. A fault is a message of the check, such as
    "changed number 5 to 6".
    """
    middle = int(_place_of_fault(text, other, faults) * len(text))
    start = min(middle - SHOWN // 2, len(text) - SHOWN)
    return part_of(text, max(0, start))


def _place_of_fault(text: str, other: str, faults: Sequence[str]) -> float:
    """Return how far into `text` the first fault is, from 0 to 1.

    If what the faults name was lost from `text`, its place in `other` stands in.
    """
    named: list[str] = []
    for fault in faults[:_LISTED_FAULTS]:
        words = fault.removesuffix("…").split()[2:]  # the first two say what kind of fault it is
        named += [word for word in words if word != "to"]
    for word in named:
        if text.count(word) > other.count(word):
            return text.find(word) / len(text)
    for word in named:
        if word in other:
            return other.find(word) / len(other)
    return 0


def listed(faults: Sequence[str]) -> str:
    """Return the first few faults in one line, and how many more there are."""
    shown = list(faults[:_LISTED_FAULTS])
    if len(faults) > len(shown):
        shown.append(f"and {len(faults) - len(shown):,} more")
    return "; ".join(shown)


def told_apart(score: float, other: float) -> str:
    """Return two scores with as many decimals as it takes to show which is higher."""
    decimals = 0
    while score != other and f"{score:.{decimals}f}" == f"{other:.{decimals}f}":
        decimals += 1
    return f"{score:.{decimals}f} against {other:.{decimals}f}"


def _first_difference(text: str, other: str) -> int:
    """Return the index of the first character in which two texts differ."""
    for place, (ours, theirs) in enumerate(zip(text, other, strict=False)):
        if ours != theirs:
            return place
    return min(len(text), len(other))


def _words(text: str) -> list[str]:
    """Return the words and signs of a text. A placeholder is one word, so no mark divides it."""
    words: list[str] = []
    for place, piece in enumerate(around_syntax(text)):
        is_prose = place % 2 == 0
        if is_prose:
            words += compiled(TERM_WORD).findall(piece)
        else:
            words.append(piece)
    return words

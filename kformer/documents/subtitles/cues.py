"""The cues of a subtitle file, with the lines that they stand on."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from kformer.formats.document import Original
from kformer.support.messages import KformerError

# A line that is meant as a cue's times, so that a damaged one is not taken for text. An arrow is
# not enough in SRT, which allows one in a cue's text.
_MEANT_AS_TIMES = {
    "srt": re.compile(r"\s*-?\d+[:.,]\d+[:.,]\S{0,40}\s*[-–—][- ]*>"),
    "vtt": re.compile(".*-->"),
}
_DAMAGED_TIMES = re.compile(r"\s*\d+:|.*-->")

# A time has four groups: hours, minutes, seconds and milliseconds.
_SRT_TIME = r"(\d{1,9})[:.,](\d{1,9})[:.,](\d\d?)(?:[:.,](\d{0,9}))?"
_VTT_TIME = r"(?:(\d{1,9}):)?(\d\d):(\d\d)\.(\d{3})"
_SECONDS_PER_GROUP = [3600, 60, 1, 0.001]
_ARROW = r"\s*-[ -] *>\s*"
_TIMES = {
    "srt": re.compile(rf"\s*{_SRT_TIME}{_ARROW}{_SRT_TIME}"),
    "vtt": re.compile(rf"\s*{_VTT_TIME}{_ARROW}{_VTT_TIME}"),
}
_EXAMPLE = {"srt": "00:01:02,500 --> 00:01:04,000", "vtt": "00:01:02.500 --> 00:01:04.000"}


class Cue(NamedTuple):
    """Lines of text that are on the screen together."""

    start: float  # seconds
    end: float
    first: int  # the index in the file of its first line of text
    lines: list[str]


def read_cues(source: Original, kind: str) -> Iterator[Cue]:
    """Yield the cues of a file whose `kind` is `srt` or `vtt`."""
    _require_kind(source, kind)
    lines = source.lines
    starts = [index for index, line in enumerate(lines) if _MEANT_AS_TIMES[kind].match(line)]
    if not starts:
        name = source.notes.name
        raise KformerError(f"There are no cues in {name}; check that it is the right file.")

    for start, stop in pairwise([*starts, len(lines)]):
        block = lines[start:stop]
        if kind == "vtt":
            block = list(takewhile(bool, block))  # an empty line ends a cue
        elif stop < len(lines):
            block = _without_next_number(block)
        yield _cue(block, start, source, kind)


def _require_kind(source: Original, kind: str) -> None:
    """Refuse WebVTT that is named as SRT, and the reverse."""
    name = source.notes.name
    first_line = next((line for line in source.lines if line.strip()), "")
    is_webvtt = first_line.startswith("WEBVTT")
    if is_webvtt and kind != "vtt":
        raise KformerError(f"{name} is a WebVTT file; name it .vtt.")
    if not is_webvtt and kind == "vtt":
        raise KformerError(f"{name} does not start with WEBVTT; if it is SRT, name it .srt.")


def _cue(block: list[str], index: int, source: Original, kind: str) -> Cue:
    """Return the cue in a block of lines, which starts with its times at `index` in the file."""
    problem = f"is not a cue's times; write them as {_EXAMPLE[kind]}"
    for place in range(2, len(block) - 1):
        if _is_number_of_cue(block, place):
            raise source.notes.error(source.number(index + place + 1), problem)
    times = _TIMES[kind].match(block[0])
    if not times:
        raise source.notes.error(source.number(index), problem)

    numbers = [int(number or 0) for number in times.groups()]
    start, end = np.reshape(numbers, (2, 4)) @ _SECONDS_PER_GROUP
    return Cue(start=start, end=end, first=index + 1, lines=block[1:])


def _without_next_number(block: list[str]) -> list[str]:
    """Return the lines of an SRT cue without the number that stands above the next cue's times."""
    last = max(index for index, line in enumerate(block) if line.strip())
    is_number = block[last].strip(" \t\ufeff").isdecimal()
    is_just_above_times = last == len(block) - 1
    follows_blank_line = not block[last - 1].strip()
    if is_number and (is_just_above_times or follows_blank_line):
        return block[:last]
    return block


def _is_number_of_cue(block: list[str], place: int) -> bool:
    """Return whether a cue starts here whose times are too damaged to have been found."""
    above, line, below = block[place - 1 : place + 2]
    return not above.strip() and line.strip().isdecimal() and bool(_DAMAGED_TIMES.match(below))

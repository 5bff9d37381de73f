"""The cues of a subtitle file, with the lines that they stand on."""

import itertools
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kformer.formats.document import Original
from kformer.support.messages import KformerError

# What is meant as a cue's times, so that a damaged one is not taken for text. SRT allows an arrow in a cue's text.
_TIMING = {
    "srt": re.compile(r"\s*-?\d+[:.,]\d+[:.,]\S{0,40}\s*[-–—][- ]*>"),
    "vtt": re.compile(".*-->"),
}
_TIME = {
    "srt": r"(\d{1,9})[:.,]" * 2 + r"(\d\d?)(?:[:.,](\d{0,9}))?",
    "vtt": r"(?:(\d{1,9}):)?(\d\d):(\d\d)\.(\d{3})",
}
_EXAMPLE = {"srt": "00:01:02,500 --> 00:01:04,000", "vtt": "00:01:02.500 --> 00:01:04.000"}


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    first: int  # the index of its first line of text
    lines: list[str]


def read_cues(source: Original, kind: str) -> Iterator[Cue]:
    lines, notes, problem = (
        source.lines,
        source.notes,
        f"is not a cue's times; write them as {_EXAMPLE[kind]}",
    )
    is_webvtt = next((line for line in lines if line.strip()), "").startswith("WEBVTT")
    if is_webvtt != (kind == "vtt"):
        what = "is a WebVTT file;" if is_webvtt else "does not start with WEBVTT; if it is SRT,"
        raise KformerError(f"{notes.name} {what} name it {'.vtt' if is_webvtt else '.srt'}.")
    if not (timings := [index for index, line in enumerate(lines) if _TIMING[kind].match(line)]):
        raise KformerError(f"There are no cues in {notes.name}; check that it is the right file.")
    for index, stop in pairwise([*timings, len(lines)]):
        block = lines[index:stop]
        if kind == "vtt":
            block = list(itertools.takewhile(bool, block))
        elif stop < len(lines):
            block = _without_next_number(block)
        if stray := next((n for n in range(2, len(block)) if _is_number_of_cue(block, n)), None):
            raise notes.error(source.number(index + stray + 1), problem)
        if not (times := re.match(rf"\s*{_TIME[kind]}\s*-[ -] *>\s*{_TIME[kind]}", block[0])):
            raise notes.error(source.number(index), problem)
        start, end = np.reshape([int(number or 0) for number in times.groups()], (2, 4)) @ [
            3600,
            60,
            1,
            0.001,
        ]
        yield Cue(start, end, index + 1, block[1:])


def _without_next_number(block: list[str]) -> list[str]:
    last = max(index for index, line in enumerate(block) if line.strip())
    is_number = block[last].strip(" \t\ufeff").isdecimal() and (
        last == len(block) - 1 or not block[last - 1].strip()
    )
    return block[:last] if is_number else block


def _is_number_of_cue(block: list[str], index: int) -> bool:
    """Whether a cue starts here whose times are too damaged to have been found."""
    is_number = not block[index - 1].strip() and block[index].strip().isdecimal()
    return is_number and any(
        re.match(r"\s*\d+:|.*-->", line) for line in block[index + 1 : index + 2]
    )

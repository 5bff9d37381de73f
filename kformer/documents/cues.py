"""The cues of a subtitle file, with the lines that they stand on.

`srt` and `webvtt` read each cue. They never write the file, as they would spell its times in their own way. They get
one cue at a time, because in a whole file they pass over a damaged cue, or take it for the text of the one before.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import srt
import webvtt

from kformer.documents.source import Source
from kformer.messages import KformerError

# SRT allows an arrow in a cue's text.
_TIMING = {"srt": re.compile(r"\s*-?\d+[:.,]\d+[:.,]\S*\s*[-–—][- ]*>"), "vtt": re.compile(".*-->")}
_EXAMPLE = {"srt": "00:01:02,500 --> 00:01:04,000", "vtt": "00:01:02.500 --> 00:01:04.000"}


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    first: int  # the index of its first line of text
    lines: list[str]


def read_cues(source: Source, kind: str) -> Iterator[Cue]:
    lines, notes = source.lines, source.notes
    is_webvtt = next((line for line in lines if line.strip()), "").startswith("WEBVTT")
    if is_webvtt != (kind == "vtt"):
        problem = (
            "is a WebVTT file; name it .vtt" if is_webvtt else "does not start with WEBVTT; if it is SRT, name it .srt"
        )
        raise KformerError(f"{notes.name} {problem}.")
    timings = [index for index, line in enumerate(lines) if _TIMING[kind].match(line)]
    if not timings:
        raise KformerError(f"There are no cues in {notes.name}; check that it is the right file.")
    for index, stop in zip(timings, [*timings[1:], len(lines)], strict=True):
        block = [lines[index].strip(), *lines[index + 1 : stop]]
        if kind == "srt":
            block = _without_next_number(block) if stop < len(lines) else block
            if stray := next((n for n in range(2, len(block)) if _is_number_of_cue(block, n)), None):
                raise notes.error(index + stray + 2, f"is not a cue's times; write them as {_EXAMPLE[kind]}")
        if not (cue := (_srt_cue if kind == "srt" else _vtt_cue)(block, index + 1)):
            raise notes.error(index + 1, f"is not a cue's times; write them as {_EXAMPLE[kind]}")
        yield cue


def _without_next_number(block: list[str]) -> list[str]:
    last = max(index for index, line in enumerate(block) if line.strip())
    is_number = block[last].strip(" \t\ufeff").isdecimal() and (last == len(block) - 1 or not block[last - 1].strip())
    return block[:last] if is_number else block


def _is_number_of_cue(block: list[str], index: int) -> bool:
    """Whether a cue starts here whose times are too damaged to have been found."""
    is_number = not block[index - 1].strip() and block[index].strip().isdecimal()
    return is_number and any(re.match(r"\s*\d+:|.*-->", line) for line in block[index + 1 : index + 2])


def _srt_cue(block: list[str], first: int) -> Cue | None:
    try:
        (cue,) = srt.parse(f"1\n{block[0]}\n")
    except (srt.SRTParseError, ValueError, OverflowError):
        return None
    return Cue(cue.start.total_seconds(), cue.end.total_seconds(), first, block[1:])


def _vtt_cue(block: list[str], first: int) -> Cue | None:
    for cue in webvtt.from_string("\n".join(["WEBVTT", "", *(line.replace("\r", " ") for line in block)])).captions:
        start, end = cue.start_time.in_milliseconds() / 1000, cue.end_time.in_milliseconds() / 1000
        return Cue(start, end, first, block[1 : 1 + len(cue.lines)])
    return None

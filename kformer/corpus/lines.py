"""Text to lines, by one rule for corpora and for the input of `translate`.

A line ends at LF or CRLF. A lone CR ends lines only in a file with no LF. Nothing else does: `str.splitlines`
also breaks at U+2028, U+0085 and form feed, which would shift one file of a corpus against the other.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from kformer.corpus.encodings import BAD, bad_bytes, check_encoding, decode
from kformer.corpus.opening import name_of, read_chunks
from kformer.messages import KformerError, warn

MAX_LINE = 1 << 20
"""The most characters in a line. Reading stops there, so a file with no line ends cannot fill the memory."""


def read_sentences(path: str | os.PathLike[str] | None, encoding: str | None = None) -> Iterator[str]:
    """Every line of a file, blank ones too, as soon as it arrives. `None` or `-` is standard input.

    Bad bytes become U+FFFD, with a warning.
    """
    check_encoding(encoding)
    file = None if path is None or os.fspath(path) == "-" else Path(path)
    name = name_of(file)
    for number, line in enumerate(_split(decode(read_chunks(file), name, encoding), name), 1):
        if BAD in line:
            warn(f"{name}, line {number}: replaced bad bytes; if the text is not UTF-8, add --encoding.")
        yield line.replace(BAD, "\ufffd")


def read_lines(chunks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """The lines of a corpus file, in which bad bytes are an error."""
    for number, line in enumerate(_split(decode(chunks, name, encoding), name), 1):
        if BAD in line:
            raise bad_bytes(name, number)
        yield line


def _split(pieces: Iterator[str], name: str) -> Iterator[str]:
    """Lines without their ends, and with a space for each CR inside them."""
    end = None  # unknown until the first LF, or until more text has come than one line may hold
    rest, count = "", 0
    for piece in pieces:
        rest += piece
        if end is None and "\n" in piece:
            end = "\n"
        elif end is None and _exceeds(rest):
            end = "\r"
        elif end == "\r" and "\n" in piece:
            raise KformerError(f"{name}, line {count + 1} ends in LF, unlike those above; use one line end.")
        if end is None:
            continue
        *lines, rest = rest.split(end)
        if end == "\n" and lines and ("\r" in piece or "\r" in lines[0]):
            lines = [line.rstrip("\r").replace("\r", " ") for line in lines]
        if lines and max(map(len, lines)) > MAX_LINE:
            raise _too_long(name, count + 1 + [len(line) > MAX_LINE for line in lines].index(True))
        yield from lines
        count += len(lines)
        if _exceeds(rest):
            raise _too_long(name, count + 1)
    if rest:
        yield from [rest.rstrip("\r").replace("\r", " ")] if end else rest.removesuffix("\r").split("\r")


def _exceeds(unfinished: str) -> bool:
    return len(unfinished) - unfinished.endswith("\r") > MAX_LINE  # that CR may be half of a CRLF


def _too_long(name: str, line: int) -> KformerError:
    return KformerError(
        f"{name}, line {line} is longer than {MAX_LINE:,} characters; put each sentence on a line of its own."
    )

"""Text to lines, by one rule for corpora and for the input of `translate`.

A line ends at LF or CRLF. A lone CR ends lines only in a file with no LF. Nothing else does: `str.splitlines`
also breaks at U+2028, U+0085 and form feed, which would shift one file of a corpus against the other.
"""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from kformer.messages import KformerError, warn

_CHUNK = 1 << 16
_SIGNATURE = 10  # bytes that tell every compression apart


def read_chunks(path: Path | None) -> Iterator[bytes]:
    """The content in pieces, none empty, each as soon as it arrives. No path means standard input.

    The file is opened once and never rewound, so a pipe will do. Compression is known by content, not name.
    """
    if path is None and sys.stdin is None:
        raise KformerError("Standard input is closed; name a file to read.")
    name = name_of(path)
    try:
        if path is None:
            yield from _unpacked(_standard_input(), name)
        else:
            with path.open("rb") as file:
                yield from _unpacked(file, name)
    except FileNotFoundError:
        raise KformerError(f"There is no file {name}; check the path.") from None
    except IsADirectoryError:
        raise KformerError(f"{name} is a folder; name a file in it.") from None
    except OSError as error:
        raise KformerError(f"Cannot read {name} ({error.strerror}); check its path and permissions.") from None


def name_of(path: Path | None) -> str:
    return "standard input" if path is None else str(path)


def suffix_of(path: Path) -> str:
    """The suffix that names the format: `.csv` for `Pairs.CSV.gz`."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix


def _standard_input() -> Any:
    """A buffer of our own: Python aborts at exit if a thread is still waiting in `sys.stdin`'s."""
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except (OSError, AttributeError):  # it is no real file
        return sys.stdin.buffer


def _unpacked(stream: Any, name: str) -> Iterator[bytes]:
    head = b""
    while len(head) < _SIGNATURE and b"\n" not in head:  # a typed line may be short, and must not wait
        if not (more := stream.read1(_CHUNK)):
            yield from [head] if head else []
            return
        head += more
    archive: io.BufferedIOBase
    if head.startswith(b"\x1f\x8b"):
        archive = gzip.GzipFile(fileobj=_Rejoined(head, stream), mode="rb")
    elif re.match(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", head):  # a sentence could begin with BZh
        archive = bz2.BZ2File(_Rejoined(head, stream))
    elif head.startswith(b"\xfd7zXZ\x00"):
        archive = lzma.LZMAFile(_Rejoined(head, stream))  # type: ignore[arg-type]  # noqa: SIM115
    else:
        yield head
        yield from iter(lambda: stream.read1(_CHUNK), b"")
        return
    try:
        with archive:
            yield from iter(lambda: archive.read(_CHUNK), b"")
    except (EOFError, OSError, zlib.error, lzma.LZMAError):
        raise KformerError(f"The archive {name} is damaged or cut off; fetch or pack it again.") from None


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were already taken from it put back in front."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._head.readinto(buffer)
        return size + self._rest.readinto(memoryview(buffer)[size:])


BAD = "\udcff"
"""Stands where bytes could not be decoded, until their line is known. No valid text holds a surrogate."""

codecs.register_error("kformer.mark", lambda error: (BAD, error.end))

_BOMS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark is the start of this one
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or a workbook; unpack it, or save it as text",
    rb"(?s:.{257})ustar[\x00 ][0 ]": "a tar archive; unpack it and name the files in it",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b": "an archive that kformer cannot open; unpack it",
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file; save it as plain .xlsx or as text",
    rb"PAR1\x15|ARROW1\x00": "a Parquet or Arrow file; export it as JSON Lines",
    rb"%PDF-\d": "a PDF file; save its sentences as text",
}


def check_encoding(encoding: str | None) -> None:
    try:
        if encoding is not None:
            b"text".decode(encoding, "kformer.mark")
    except (LookupError, ValueError):
        raise KformerError(
            f"There is no text encoding {encoding!r}; give --encoding a name such as utf-8, cp1252 or gb18030."
        ) from None


def decode(chunks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """The text in pieces, with `BAD` for undecodable bytes. A byte-order mark outranks `encoding`."""
    head = next(chunks, b"")
    if head:
        decoder = codecs.getincrementaldecoder(_choose(head, name, encoding))("kformer.mark")
        yield from map(decoder.decode, chain([head], chunks))
        yield decoder.decode(b"", final=True)


def bad_bytes(name: str, line: int) -> KformerError:
    return KformerError(
        f"{name}, line {line} has bytes that are not valid text; mend the line, "
        "or name the file's encoding with --encoding (such as cp1252) if it is not UTF-8."
    )


def refuse_binary(head: bytes, name: str, encoding: str | None) -> None:
    """Stop at a file that is full of control bytes. A stray one in a sentence is only a space."""
    controls = len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head))
    if controls > 4 + len(head) // 20 and not _choose(head, name, encoding).startswith(("utf-16", "utf-32")):
        raise KformerError(f"{name} is a binary file, not text; save its sentences as UTF-8 text.")


def is_surely_utf8(head: bytes) -> bool:
    """Text in an older encoding is next to never valid UTF-8, unless it is plain ASCII."""
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(head).isascii()
    except UnicodeDecodeError:
        return False


def _choose(head: bytes, name: str, encoding: str | None) -> str:
    for mark, marked in _BOMS.items():
        if head.startswith(mark):
            return marked
    for signature, what in _NOT_TEXT.items():
        if re.match(signature, head):
            raise KformerError(f"{name} is {what}.")
    encoding = codecs.lookup(encoding or "utf-8").name
    if encoding.startswith(("utf-16-", "utf-32-")):
        return encoding
    if order := _utf16_order(head):
        raise KformerError(f"{name} looks like UTF-16 without a byte-order mark; add --encoding utf-16-{order}.")
    if encoding in ("utf-16", "utf-32"):
        raise KformerError(
            f"{name} has no byte-order mark; leave out --encoding if it is UTF-8, "
            f"or give {encoding}-le or {encoding}-be."
        )
    return encoding


def _utf16_order(head: bytes) -> str | None:
    """Spaces, line ends and Latin letters leave zeros in UTF-16, nearly all at odd or all at even places."""
    even, odd = head[0::2].count(0), head[1::2].count(0)
    many, few = max(even, odd), min(even, odd)
    line_end = b"\n\x00" if odd > even else b"\x00\n"
    if many > 2 + 4 * few and (many > len(head) // 4 or head.count(line_end) > head.count(b"\n") / 2):
        return "le" if odd > even else "be"
    return None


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

"""Turning a file's bytes into text and lines, by one rule for corpora and for `translate`.

A line ends at LF or CRLF. A lone CR ends lines only in a file with no LF. Nothing else does:
`str.splitlines` also breaks at U+2028, U+0085 and form feed, which would shift one file of a corpus
against the other.
"""

import codecs
import os
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from xopen import xopen

from kformer.formats.notes import Notes
from kformer.support.messages import KformerError, warn

# The characters in a line, a row or an entry, so that one without an end cannot fill the memory.
MAX_LINE = 1 << 20
SAMPLE = 200  # rows from the top that decide the layout of a file
CHUNK = 1 << 16  # bytes

_UTF16_LETTERS = rb"\0?([^\0]\0){4}"
_UTF16_LINE_ENDS = rb"([^\n]*(\n\0|\0\n)){2}"
# How files begin that cannot be read as text, and what the user is told of each.
_NOT_TEXT = {
    rb"PK\x03\x04": "is a zip archive or a workbook; unpack it, or save it as text",
    rb"(?s:.{257})ustar[\x00 ][0 ]": "is a tar archive; unpack it and name the files in it",
    rb"7z\xbc\xaf|Rar!\x1a|\x1f\x8b": "is an archive that kformer cannot open; unpack it",
    rb"\xd0\xcf\x11\xe0": (
        "is an old or password-protected Office file; save it as plain .xlsx or as text"
    ),
    rb"PAR1\x15|ARROW1\x00": "is a Parquet or Arrow file; export it as JSON Lines",
    rb"%PDF-\d": "is a PDF file; save its sentences as text",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "is a compiled gettext catalogue; give its .po file",
    _UTF16_LETTERS + b"|" + _UTF16_LINE_ENDS: (
        "looks like UTF-16; add --encoding utf-16-le or --encoding utf-16-be"
    ),
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it begins
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_Item = TypeVar("_Item")


class TextFile:
    """A file, a pipe or, if the path is `None`, standard input. It can be read only once.

    A corpus comes with `notes`. Without them, each line is given as it arrives, and bad bytes are
    a warning and not an error.
    """

    def __init__(self, path: Path | None, encoding: str | None, notes: Notes | None) -> None:
        self.name = str(path or "standard input")
        self.encoding = encoding
        self._notes = notes
        chunks = _read_chunks(path, self.name, notes)
        self.head = next(chunks, b"")  # the first 64 KiB
        self.chunks = chain([self.head], chunks)

    def declare(self, encoding: str | None) -> None:
        """Take the encoding that the file names itself, unless the user has named one.

        If the bytes are plainly UTF-8, they are read as that: an editor that saves a file as UTF-8
        leaves the old name behind.
        """
        if not encoding or self.encoding or encoding.lower().startswith("utf"):
            return
        check_encoding(encoding, f"{self.name} declares the unknown encoding")
        as_utf8 = self.head.decode(errors="replace")[:-1]  # the head may end inside a character
        is_utf8 = not self.head.isascii() and "\ufffd" not in as_utf8
        self.encoding = None if is_utf8 else encoding

    def codec(self) -> str:
        """Return the codec of the file's byte-order mark, or else that of its named encoding.

        A file that is known not to be text is refused.
        """
        for mark, codec in _BYTE_ORDER_MARKS.items():
            if self.head.startswith(mark):
                return codec
        named = codecs.lookup(self.encoding or "utf-8").name
        if named.endswith(("-le", "-be")):
            return named
        for signature, problem in _NOT_TEXT.items():
            if re.match(signature, self.head):
                raise KformerError(f"{self.name} {problem}.")
        if self.head and named in ("utf-16", "utf-32"):
            raise KformerError(
                f"{self.name} has no byte-order mark; drop --encoding, or add -le or -be to it."
            )
        return named

    def text(self) -> Iterator[str]:
        """Yield the text in chunks, and report each line that has bad bytes.

        A line has them if replacing bad bytes and ignoring them give different results.
        """
        decoder = codecs.getincrementaldecoder(self.codec())
        replacing = decoder("replace")
        ignoring = decoder("ignore")
        number = 1  # of the line in which the chunk starts
        line_end = "\r"  # until there is an LF
        for chunk in chain(self.chunks, [b""]):
            text = replacing.decode(chunk, final=not chunk)
            valid_text = ignoring.decode(chunk, final=not chunk)
            if "\n" in text:
                line_end = "\n"
            if text != valid_text:
                lines = zip(text.split(line_end), valid_text.split(line_end), strict=True)
                for line_number, (line, valid_line) in enumerate(lines, number):
                    if line != valid_line:
                        self._report_bad_bytes(line_number)
            number += text.count(line_end)
            yield text

    def lines(self) -> Iterator[str]:
        """Yield the lines without their ends, and with a space for each CR inside them."""
        line_end = ""  # not known yet
        unfinished = ""
        number = 1
        for chunk in self.text():
            if line_end == "\r" and "\n" in chunk:
                raise self._error(number, "ends in LF, unlike those above; use one line end")
            unfinished += chunk
            line_end = line_end or _line_end_in(unfinished)
            *lines, unfinished = unfinished.split(line_end or "\n")
            if _is_too_long(unfinished):
                lines.append(unfinished)  # to be refused in its turn
            for line in lines:
                if len(line) > MAX_LINE and _is_too_long(line):  # the cheap test comes first
                    raise self._error(number, f"is longer than {MAX_LINE:,} characters; split it")
                yield line.rstrip("\r").replace("\r", " ")
                number += 1
        yield from _last_lines(unfinished, line_end)

    def _report_bad_bytes(self, line: int) -> None:
        """Refuse a corpus that has bad bytes, or warn of them in any other file."""
        advice = "if the text is not UTF-8, name its encoding with --encoding, such as cp1252"
        if self._notes:
            raise self._error(line, f"has bytes that are not valid text; correct it or, {advice}")
        warn(f"{self.name}, line {line}: replaced bad bytes; {advice}.")

    def _error(self, line: int, problem: str) -> KformerError:
        return KformerError(f"{self.name}, line {line} {problem}.")


def _line_end_in(start: str) -> str:
    """Return what ends the lines of a file that starts like this, or nothing if that is not known.

    It is known at the first LF, or when more text has come than one line may hold.
    """
    if "\n" in start:
        return "\n"
    if _is_too_long(start):
        return "\r"
    return ""


def _last_lines(unfinished: str, line_end: str) -> list[str]:
    """Return the lines in the text that is left at the end of a file."""
    if not unfinished:
        return []
    if line_end:
        return [unfinished.rstrip("\r").replace("\r", " ")]
    return unfinished.removesuffix("\r").split("\r")  # the file has no LF


def _is_too_long(line: str) -> bool:
    return len(line.removesuffix("\r")) > MAX_LINE  # that CR may be half of a CRLF


def read_sentences(
    path: str | os.PathLike[str] | None, encoding: str | None = None
) -> Iterator[str]:
    """Yield every line of a file as it arrives. The path `None` or `-` means standard input.

    Bad bytes become U+FFFD.
    """
    check_encoding(encoding)
    if path is None or os.fspath(path) == "-":
        file = TextFile(None, encoding, notes=None)
    else:
        file = TextFile(Path(path), encoding, notes=None)
    yield from file.lines()


def count_lines(path: Path | None) -> int | None:
    """Return about how many lines a file or redirected standard input has, for a progress bar.

    A pipe gives `None`.
    """
    if path is None or str(path) == "-":
        path = Path("/proc/self/fd/0")
    with suppress(OSError, KformerError):  # reading it for real will explain what is wrong
        if path.is_file():
            count = sum(chunk.count(b"\n") for chunk in _read_chunks(path, "", Notes()))
            return count or None
    return None


def take_sample(items: Iterator[_Item]) -> list[_Item]:
    """Return the next `SAMPLE` lines, rows or records, or fewer if they are huge."""
    sample = []
    size = 0
    for item in islice(items, SAMPLE):
        sample.append(item)
        size += len(repr(item))
        if size > 2 * MAX_LINE:
            break
    return sample


def check_encoding(encoding: str | None, problem: str = "There is no text encoding") -> None:
    """Refuse a name that is not that of a text encoding. The message begins with `problem`."""
    try:
        b"text".decode("utf-8" if encoding is None else encoding, "replace")
    except (LookupError, ValueError):
        raise KformerError(
            f"{problem} {encoding!r}; give --encoding a name such as utf-8 or cp1252."
        ) from None


def _read_chunks(path: Path | None, name: str, notes: Notes | None) -> Iterator[bytes]:
    """Yield the bytes of a file or of standard input, and explain any failure to the user."""
    if path is None and sys.stdin is None:
        raise KformerError("Standard input is closed; name a file to read.")
    try:
        yield from _unpacked_chunks(path, notes)
    except FileNotFoundError:
        raise KformerError(f"There is no file {name}; check the path.") from None
    except IsADirectoryError:
        raise KformerError(f"{name} is a folder; name a file in it.") from None
    except Exception as error:  # each decompressor has its own types of error
        cause = getattr(error, "strerror", None)
        if cause:
            raise KformerError(
                f"Cannot read {name} ({cause}); check its path and permissions."
            ) from None
        raise KformerError(
            f"The archive {name} is damaged or cut off; fetch or pack it again."
        ) from error


def _unpacked_chunks(path: Path | None, notes: Notes | None) -> Iterator[bytes]:
    """Yield a file's bytes, unpacked if it is compressed, and note how much of it has been read."""
    file: Any
    with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
        # A buffer of our own has no name, so xopen goes by content. It also keeps a waiting thread
        # out of the buffer of `sys.stdin`, where it would make Python abort at exit. A stream in
        # memory needs neither.
        with suppress(OSError):
            file = open(file.fileno(), "rb", CHUNK, closefd=False)  # noqa: SIM115
        stream: Any = xopen(file, "rb", threads=0)
        is_compressed = stream is not file
        read = stream.read if notes or is_compressed else stream.read1  # which waits for no more
        size = path.stat().st_size if path and path.is_file() else 0
        while chunk := read(CHUNK):
            if notes and size:
                notes.share_read = file.tell() / size
            yield chunk

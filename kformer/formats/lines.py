"""A file's bytes to text and lines, by one rule for corpora and for the input of `translate`.

A line ends at LF or CRLF. A lone CR ends lines only in a file with no LF. Nothing else does: `str.splitlines`
also breaks at U+2028, U+0085 and form feed, which would shift one file of a corpus against the other.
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

MAX_LINE = (
    1 << 20
)  # characters in a line, a row or an entry, so that one without an end cannot fill the memory
SAMPLE = 200  # rows from the top that decide the layout of a file
CHUNK = 1 << 16
_NOT_TEXT = {
    rb"PK\x03\x04": "is a zip archive or a workbook; unpack it, or save it as text",
    rb"(?s:.{257})ustar[\x00 ][0 ]": "is a tar archive; unpack it and name the files in it",
    rb"7z\xbc\xaf|Rar!\x1a|\x1f\x8b": "is an archive that kformer cannot open; unpack it",
    rb"\xd0\xcf\x11\xe0": "is an old or password-protected Office file; save it as plain .xlsx or as text",
    rb"PAR1\x15|ARROW1\x00": "is a Parquet or Arrow file; export it as JSON Lines",
    rb"%PDF-\d": "is a PDF file; save its sentences as text",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "is a compiled gettext catalogue; give its .po file",
    rb"\0?([^\0]\0){4}|([^\n]*(\n\0|\0\n)){2}": "looks like UTF-16; add --encoding utf-16-le or --encoding utf-16-be",
}
_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_Item = TypeVar("_Item")


class TextFile:
    """A file, a pipe or, for `None`, standard input. It is read once, and `head` is its first 64 KiB.

    A corpus comes with `notes`. Without, each line is given as it arrives, and bad bytes are a warning, not an error.
    """

    def __init__(self, path: Path | None, encoding: str | None, notes: Notes | None) -> None:
        self.name, self.encoding, self._notes = str(path or "standard input"), encoding, notes
        rest = _read_chunks(path, self.name, notes)
        self.head = next(rest, b"")
        self.chunks = chain([self.head], rest)

    def declare(self, encoding: str | None) -> None:
        """The encoding that the file names itself. An editor that saves it as UTF-8 leaves that name behind."""
        is_utf8 = (
            not self.head.isascii() and "\ufffd" not in self.head.decode(errors="replace")[:-1]
        )
        if encoding and not (self.encoding or encoding.lower().startswith("utf")):
            check_encoding(encoding, f"{self.name} declares the unknown encoding")
            self.encoding = None if is_utf8 else encoding

    def codec(self) -> str:
        """That of a byte-order mark, or else the named one. Refuses what is known not to be text."""
        if marked := next(
            (codec for mark, codec in _MARKS.items() if self.head.startswith(mark)), None
        ):
            return marked
        named = codecs.lookup(self.encoding or "utf-8").name
        for signature, problem in _NOT_TEXT.items():
            if re.match(signature, self.head) and not named.endswith(("-le", "-be")):
                raise KformerError(f"{self.name} {problem}.")
        if self.head and named in ("utf-16", "utf-32"):
            raise KformerError(
                f"{self.name} has no byte-order mark; drop --encoding, or add -le or -be to it."
            )
        return named

    def text(self) -> Iterator[str]:
        """The text in chunks. A line has bad bytes if replacing them and ignoring them give different results."""
        decoders = [
            codecs.getincrementaldecoder(self.codec())(errors) for errors in ("replace", "ignore")
        ]
        number, end = 1, "\r"
        for chunk in chain(self.chunks, [b""]):
            text, valid = (decoder.decode(chunk, final=not chunk) for decoder in decoders)
            end = "\n" if "\n" in text else end
            for place, lines in enumerate(
                zip(text.split(end), valid.split(end), strict=True) if text != valid else ()
            ):
                if lines[0] != lines[1]:
                    self._report_bad_bytes(number + place)
            number += text.count(end)
            yield text

    def lines(self) -> Iterator[str]:
        """Lines without their ends, and with a space for each CR inside them."""
        end, rest, number = "", "", 1
        for piece in self.text():
            rest += piece
            if end == "\r" and "\n" in piece:
                raise KformerError(
                    f"{self.name}, line {number} ends in LF, unlike those above; use one line end."
                )
            if not end:  # it is unknown until the first LF, or until more text has come than one line may hold
                end = "\n" if "\n" in piece else "\r" if _is_too_long(rest) else ""
            *lines, rest = rest.split(end or "\n")
            for line in [*lines, rest] if _is_too_long(rest) else lines:
                if len(line) > MAX_LINE and _is_too_long(line):
                    raise KformerError(
                        f"{self.name}, line {number} is longer than {MAX_LINE:,} characters; split it."
                    )
                yield line.rstrip("\r").replace("\r", " ")
                number += 1
        if rest:
            yield from (
                [rest.rstrip("\r").replace("\r", " ")]
                if end
                else rest.removesuffix("\r").split("\r")
            )

    def _report_bad_bytes(self, line: int) -> None:
        advice = "if the text is not UTF-8, name its encoding with --encoding, such as cp1252"
        if self._notes:
            raise KformerError(
                f"{self.name}, line {line} has bytes that are not valid text; correct it or, {advice}."
            )
        warn(f"{self.name}, line {line}: replaced bad bytes; {advice}.")


def read_sentences(
    path: str | os.PathLike[str] | None, encoding: str | None = None
) -> Iterator[str]:
    """Every line of a file, or of standard input for `None` or `-`, as it arrives. Bad bytes become U+FFFD."""
    check_encoding(encoding)
    yield from TextFile(
        None if path is None or os.fspath(path) == "-" else Path(path), encoding, None
    ).lines()


def count_lines(path: Path | None) -> int | None:
    """For a progress bar: about how many lines a file or redirected standard input has. A pipe gives `None`."""
    path = Path("/proc/self/fd/0") if path is None or str(path) == "-" else path
    with suppress(OSError, KformerError):  # reading it for real will explain what is wrong
        if path.is_file():
            return sum(chunk.count(b"\n") for chunk in _read_chunks(path, "", Notes())) or None
    return None


def take_sample(items: Iterator[_Item]) -> list[_Item]:
    """The next `SAMPLE` lines, rows or records, or fewer if they are huge."""
    sample, size = [], 0
    for item in islice(items, SAMPLE):
        sample.append(item)
        if (size := size + len(repr(item))) > 2 * MAX_LINE:
            break
    return sample


def check_encoding(encoding: str | None, problem: str = "There is no text encoding") -> None:
    try:
        b"text".decode("utf-8" if encoding is None else encoding, "replace")
    except (LookupError, ValueError):
        raise KformerError(
            f"{problem} {encoding!r}; give --encoding a name such as utf-8 or cp1252."
        ) from None


def _read_chunks(path: Path | None, name: str, notes: Notes | None) -> Iterator[bytes]:
    if path is None and sys.stdin is None:
        raise KformerError("Standard input is closed; name a file to read.")
    file: Any
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
            # A buffer of our own has no name, so xopen goes by content. It also keeps a waiting thread out of the
            # buffer of `sys.stdin`, where it would make Python abort at exit. A stream in memory needs neither.
            with suppress(OSError):
                file = open(file.fileno(), "rb", CHUNK, closefd=False)  # noqa: SIM115
            stream = xopen(file, "rb", threads=0)
            read = getattr(
                stream, "read" if notes or stream is not file else "read1"
            )  # `read1` does not wait for more
            size = path.stat().st_size if path and path.is_file() else 0
            for chunk in iter(lambda: read(CHUNK), b""):
                if notes and size:
                    notes.share_read = file.tell() / size
                yield chunk
    except FileNotFoundError:
        raise KformerError(f"There is no file {name}; check the path.") from None
    except IsADirectoryError:
        raise KformerError(f"{name} is a folder; name a file in it.") from None
    except Exception as error:  # each decompressor has its own types of error
        if cause := getattr(error, "strerror", None):
            raise KformerError(
                f"Cannot read {name} ({cause}); check its path and permissions."
            ) from None
        raise KformerError(
            f"The archive {name} is damaged or cut off; fetch or pack it again."
        ) from error


def _is_too_long(line: str) -> bool:
    return len(line.removesuffix("\r")) > MAX_LINE  # that CR may be half of a CRLF

"""The bytes of a file or of standard input, unpacked if they are compressed."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kformer.messages import KformerError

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

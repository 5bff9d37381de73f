"""Bytes to text: which encoding a file has, and whether it is text at all."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from kformer.messages import KformerError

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

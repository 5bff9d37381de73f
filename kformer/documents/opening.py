"""Opening a file as a document to fill, by its name."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from kformer.documents.pages.html_page import Html, declared_encoding
from kformer.documents.pages.markdown import Markdown
from kformer.documents.subtitles.document import Subtitles
from kformer.formats.document import Document, Original
from kformer.formats.gettext.catalogue import Catalogue
from kformer.formats.json_messages import JsonMessages
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes
from kformer.formats.opening import (
    document_format,
    joined,
    open_original,
    read_original,
    refuse_convertible,
)
from kformer.formats.xliff.document import Xliff
from kformer.formats.xliff.file import XliffFile
from kformer.support.messages import KformerError


class Opened(NamedTuple):
    """A document, and what its file holds."""

    document: Document
    holds: Literal["both languages", "keyed source", "source"]
    is_unrelated: bool = False  # whether the translation so far has too few of the source's keys


def open_document(path: Path, encoding: str | None, out: Path) -> Opened:
    """Open a file to fill.

    If it is a source with keys, an `out` that exists is its translation so far.
    """
    kind = document_format(path)
    notes = Notes(str(path))
    file = TextFile(path, encoding, notes)
    if kind is None:
        refuse_convertible(path)
        raise KformerError(
            f"{path} is not named as gettext, XLIFF, Android, JSON, Markdown, HTML or subtitles; "
            "convert it to XLIFF or gettext or, for plain text, use `kformer translate`."
        )
    if kind in ("srt", "vtt"):
        original = Original(file, notes, r"\\N(?=[^\r\n])")  # a conversion from ASS leaves `\N`
        return Opened(Subtitles(original, kind), "source")

    if kind == "html":
        file.declare(declared_encoding(file.head.decode("latin-1").lstrip()))
        return Opened(Html(Original(file, notes)), "source")

    original = read_original(file, notes, kind)
    if kind == "markdown":
        return Opened(Markdown(original), "source")
    if kind == "po":
        return Opened(Catalogue(original), "both languages")
    xliff = XliffFile(original) if kind == "xliff" else None
    if xliff and not xliff.is_source:
        return Opened(Xliff.of(xliff), "both languages")
    return _keyed_source(original, kind, encoding, out)


def _keyed_source(original: Original, kind: str, encoding: str | None, out: Path) -> Opened:
    """Join a source with keys to its translation so far, if `out` holds one."""
    so_far = open_original(out, encoding, kind) if has_content(out) else None
    document = joined(original, so_far, kind, out)
    if isinstance(document, JsonMessages):
        document.require_one_shape()
    return Opened(document, "keyed source", document.is_unrelated)


def has_content(path: Path) -> bool:
    """Return whether this is a regular file that is not empty."""
    return os.path.isfile(path) and os.path.getsize(path) > 0  # noqa: PTH113, PTH202 (`Path`'s may raise)

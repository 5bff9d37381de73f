"""Opening a file as a document, by its name."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from kformer.formats.android import Android
from kformer.formats.document import Document, Original
from kformer.formats.file_names import format_suffix
from kformer.formats.gettext.catalogue import Catalogue
from kformer.formats.gettext.header import declared_charset
from kformer.formats.html_page import Html, declared_encoding
from kformer.formats.json_messages import JsonMessages
from kformer.formats.lines import TextFile
from kformer.formats.markdown import Markdown
from kformer.formats.notes import Notes
from kformer.formats.subtitles.document import Subtitles
from kformer.formats.xliff import joining
from kformer.formats.xliff.document import Xliff
from kformer.formats.xliff.file import XliffFile
from kformer.messages import KformerError

XML_ENCODING = re.compile(r"""\A<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""")
_SUFFIXES = {"po": ".po .pot", "xliff": ".xlf .xliff", "android": ".xml", "json": ".json .arb", "srt": ".srt"}
_SUFFIXES |= {"vtt": ".vtt", "markdown": ".md .markdown", "html": ".html .htm .xhtml"}
_DOCUMENTS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_CONVERTERS = {
    ".strings .stringsdict .xcstrings": "xcodebuild -exportLocalizations",
    ".ts": "Qt's lconvert",
    ".properties": "prop2po, of the Translate Toolkit",
    ".yml .yaml": "yaml2po, of the Translate Toolkit",
    ".resx .resw": "resx2po, of the Translate Toolkit",
}


class Opened(NamedTuple):
    """A document, and what its file holds."""

    document: Document
    holds: Literal["both languages", "keyed source", "source"]
    is_unrelated: bool = False  # whether the translation so far has too few of the source's keys


def document_format(path: Path) -> str | None:
    """Return the format that a file's suffix names, if it is one that can be filled."""
    return _DOCUMENTS.get(format_suffix(path))


def open_document(path: Path, encoding: str | None, out: Path) -> Opened:
    """Open a file to fill. If it is a source with keys, an `out` that exists is its translation so far."""
    kind = document_format(path)
    file = TextFile(path, encoding, notes := Notes(str(path)))
    if kind is None:
        refuse_convertible(path)
        raise KformerError(
            f"{path} is not named as gettext, XLIFF, Android, JSON, Markdown, HTML or subtitles; convert it to XLIFF "
            "or gettext or, for plain text, use `kformer translate`."
        )
    if kind in ("srt", "vtt"):
        original = Original(file, notes, r"\\N(?=[^\r\n])")  # a conversion from ASS leaves `\N`
        return Opened(Subtitles(original, kind), "source")

    original = read_original(file, notes, kind)
    if kind == "markdown":
        return Opened(Markdown(original), "source")
    if kind == "html":
        return Opened(Html(original), "source")
    if kind == "po":
        return Opened(Catalogue(original), "both languages")
    if kind == "xliff" and not (xliff := XliffFile(original)).is_source:
        return Opened(Xliff.of(xliff), "both languages")

    so_far = open_original(out, encoding, kind) if has_content(out) else None
    document = joined(original, so_far, kind, out)
    return Opened(document, "keyed source", document.is_unrelated)


def has_content(path: Path) -> bool:
    """Return whether this is a regular file that is not empty."""
    return os.path.isfile(path) and os.path.getsize(path) > 0  # noqa: PTH113, PTH202 (`Path`'s may raise)


def open_original(path: Path, encoding: str | None, kind: str) -> Original:
    """Read a whole file of this format."""
    notes = Notes(str(path))
    return read_original(TextFile(path, encoding, notes), notes, kind)


def read_original(file: TextFile, notes: Notes, kind: str) -> Original:
    """Read a file that is open, in the encoding that it declares."""
    start = file.head.decode("latin-1").lstrip()
    if kind == "po":
        file.declare(declared_charset(start))
    elif kind == "html":
        file.declare(declared_encoding(start))
    elif found := XML_ENCODING.match(start):
        file.declare(found[1])
    return Original(file, notes)


def joined(source: Original, target: Original | None, kind: str, out: Path) -> Xliff | Android | JsonMessages:
    """Return a source with keys and its translation, which is or will be at `out`, as one document."""
    if kind == "xliff":
        return joining.joined(XliffFile(source), XliffFile(target) if target else None)
    if kind == "android":
        return Android(source, target)
    return JsonMessages(source, target, out)


def refuse_convertible(path: Path) -> None:
    for suffixes, converter in _CONVERTERS.items():
        if format_suffix(path) in suffixes.split():
            raise KformerError(f"kformer does not read {path}; convert it to XLIFF or gettext, as with {converter}.")

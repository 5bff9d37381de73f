"""Opening a file as a document, by its name."""

import re
from pathlib import Path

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
from kformer.formats.xliff import Xliff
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


def document_format(path: Path) -> str | None:
    return _DOCUMENTS.get(format_suffix(path))


def open_document(path: Path, encoding: str | None, so_far: Path | None = None) -> tuple[Document, bool]:
    """Also says whether the document goes on from `so_far`, a file with the translation of a one-language source."""
    file, kind = TextFile(path, encoding, notes := Notes(str(path))), document_format(path)
    if kind is None:
        refuse_convertible(path)
        raise KformerError(
            f"{path} is not named as gettext, XLIFF, Android, JSON, Markdown, HTML or subtitles; convert it to XLIFF "
            "or gettext or, for plain text, use `kformer translate`."
        )
    if kind in ("srt", "vtt"):
        return Subtitles(Original(file, notes, r"\\N(?=[^\r\n])"), kind), False  # a conversion from ASS leaves `\N`
    original = read_original(file, notes, kind)
    if kind in ("po", "markdown", "html"):
        return Catalogue(original) if kind == "po" else Markdown(original) if kind == "markdown" else Html(
            original
        ), False
    if kind == "xliff":
        if not (xliff := Xliff(original)).is_source:
            return xliff, False
        if not any(any(unit.forms) for unit in xliff.units):
            return xliff.joined(None), False
    notes = Notes(str(so_far))
    target = read_original(TextFile(so_far, encoding, notes), notes, kind) if so_far else None
    return joined(original, target, kind), bool(target)


def read_original(file: TextFile, notes: Notes, kind: str | None) -> Original:
    start = file.head.decode("latin-1").lstrip()
    find = {"po": declared_charset, "html": declared_encoding}.get(kind or "")
    file.declare(find(start) if find else next(iter(XML_ENCODING.findall(start)), None))
    return Original(file, notes)


def joined(source: Original, target: Original | None, kind: str) -> Document:
    if kind == "xliff":
        return Xliff(source).joined(Xliff(target) if target else None)
    return Android(source, target) if kind == "android" else JsonMessages(source, target)


def refuse_convertible(path: Path) -> None:
    for suffixes, converter in _CONVERTERS.items():
        if format_suffix(path) in suffixes.split():
            raise KformerError(f"kformer does not read {path}; convert it to XLIFF or gettext, as with {converter}.")

"""Which format a file's name shows, and reading a file of messages whole."""

import re
from pathlib import Path

from kformer.formats.android import Android
from kformer.formats.document import Original
from kformer.formats.file_names import format_suffix
from kformer.formats.gettext.header import declared_charset
from kformer.formats.json_messages import JsonMessages
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes
from kformer.formats.xliff import joining
from kformer.formats.xliff.document import Xliff
from kformer.formats.xliff.file import XliffFile
from kformer.support.messages import KformerError

XML_ENCODING = re.compile(r"""\A<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""")
_SUFFIXES = {
    "po": ".po .pot",
    "xliff": ".xlf .xliff",
    "android": ".xml",
    "json": ".json .arb",
    "srt": ".srt",
    "vtt": ".vtt",
    "markdown": ".md .markdown .mdx",
    "html": ".html .htm .xhtml",
}
_DOCUMENTS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_CONVERTERS = {
    ".strings .stringsdict .xcstrings": "xcodebuild -exportLocalizations",
    ".ts": "Qt's lconvert",
    ".properties": "prop2po, of the Translate Toolkit",
    ".yml .yaml": "yaml2po, of the Translate Toolkit",
    ".resx .resw": "resx2po, of the Translate Toolkit",
}


def document_format(path: Path) -> str | None:
    """Return the format that a file's suffix names, if it is one that can be filled."""
    return _DOCUMENTS.get(format_suffix(path))


def open_original(path: Path, encoding: str | None, kind: str) -> Original:
    """Read a whole file of this format."""
    notes = Notes(str(path))
    return read_original(TextFile(path, encoding, notes), notes, kind)


def read_original(file: TextFile, notes: Notes, kind: str) -> Original:
    """Read a file that is open, in the encoding that it declares."""
    start = file.head.decode("latin-1").lstrip()
    if kind == "po":
        file.declare(declared_charset(start))
    elif declaration := XML_ENCODING.match(start):
        file.declare(declaration[1])
    return Original(file, notes)


def joined(
    source: Original, target: Original | None, kind: str, out: Path
) -> Xliff | Android | JsonMessages:
    """Join a source with keys and its translation, which is or will be at `out`."""
    if kind == "xliff":
        return joining.joined(XliffFile(source), XliffFile(target) if target else None)
    if kind == "android":
        return Android(source, target)
    return JsonMessages(source, target, out)


def refuse_convertible(path: Path) -> None:
    """Refuse a file of a format that kformer does not read, and name a converter for it."""
    for suffixes, converter in _CONVERTERS.items():
        if format_suffix(path) in suffixes.split():
            advice = f"convert it to XLIFF or gettext, as with {converter}"
            raise KformerError(f"kformer does not read {path}; {advice}.")

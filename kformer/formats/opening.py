"""Choosing the reader for a file."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from kformer.formats.columns import Columns, names_two_sides
from kformer.formats.document import Document, Original
from kformer.formats.file_names import format_suffix
from kformer.formats.gettext.catalogue import Catalogue, read_catalogue
from kformer.formats.gettext.header import declared_charset
from kformer.formats.jsonlines import read_jsonlines, starts_with_json
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes, NumberedPair, quoted
from kformer.formats.subtitles.document import Subtitles
from kformer.formats.tables import read_delimited
from kformer.formats.tmx import read_tmx
from kformer.formats.xlsx import read_workbook
from kformer.messages import KformerError

# Files are often misnamed, so a format is known by how its text begins.
_XML = re.compile(r"<\?xml\s|<!DOCTYPE\s|<tmx[\s>]", re.IGNORECASE)
_GETTEXT = re.compile(r'(?:\s|#[^\r\n]*[\r\n])*(?:#~ )?(?:msgid|msgctxt|domain)\s+"')
_NOT_READ = {
    r"(?:<[?!][^>]*>\s*)*<(?:\w+:)?xliff[\s>]": "an XLIFF file",
    r"WEBVTT(?![^ \t\r\n])": "a WebVTT subtitle file",
    r"(?:\d+\s+)?\d+:\d\d:\d\d[,.]\d+ *-->": "an SRT subtitle file",
    r"\[Script Info]": "an ASS or SSA subtitle file",
    r"\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+[\r\n]": "an SBV subtitle file",
    r"(?:<[?!][^>]*>\s*)*<(?:tt:)?tt\s+xml": "a TTML subtitle file",
}
_XML_ENCODING = re.compile(r"""\A<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""")
_JSON = (".jsonl", ".ndjson", ".json")
_DOCUMENTS = {".po": "po", ".pot": "po", ".srt": "srt", ".vtt": "vtt"}


def document_format(path: Path) -> str | None:
    return _DOCUMENTS.get(format_suffix(path))


def open_document(path: Path, encoding: str | None) -> Document:
    file, kind = TextFile(path, encoding, notes := Notes(str(path))), document_format(path)
    if kind is None:
        raise KformerError(f"{path} is not named .po, .pot, .srt or .vtt; rename it, or use `kformer translate`.")
    if kind != "po":
        return Subtitles(Original(file, notes, r"\\N(?=[^\r\n])"), kind)  # a conversion from ASS leaves `\N`
    file.declare(declared_charset(file.head.decode("latin-1")))
    return Catalogue(Original(file, notes))


def read_pairs(path: Path, columns: Columns | None, encoding: str | None, notes: Notes) -> Iterator[NumberedPair]:
    file, suffix = TextFile(path, encoding, notes), format_suffix(path)
    if file.head.startswith(b"PK\x03\x04"):
        return read_workbook(file.chunks, columns, notes)
    start = _start_of_text(file)
    if _GETTEXT.match(start) or (suffix in (".po", ".pot") and start.startswith("#")):
        file.declare(declared_charset(start))
        return read_catalogue(file, columns, notes)
    file.declare(next(iter(_XML_ENCODING.findall(start)), None))
    if _XML.match(start) or (start and suffix == ".tmx"):
        return read_tmx(file.text(), columns, notes)
    if suffix in _JSON or starts_with_json(start):
        return read_jsonlines(file.lines(), columns, notes)
    return read_delimited(file.lines(), suffix, columns, notes)


def read_aligned(paths: Sequence[Path], encoding: str | None, notes: Notes) -> Iterator[NumberedPair]:
    """Line N of one file translates line N of the other. Blank lines keep their place, except at the end."""
    last_source = last_target = given = 0  # the last line with text in each file, and the last pair given
    for number, (source, target) in enumerate(zip_longest(*(_read_side(path, encoding, notes) for path in paths)), 1):
        # Most lines begin with a letter, and need no cleaning to show that they are not blank.
        last_source = number if source and (source[0].isalpha() or notes.clean(source)) else last_source
        last_target = number if target and (target[0].isalpha() or notes.clean(target)) else last_target
        if source is None or target is None or number not in (last_source, last_target):
            continue
        while (given := given + 1) < number:  # blank pairs were held back until text followed them
            yield given, "", ""
        if number == 1 and names_two_sides(*(names := (notes.clean(source), notes.clean(target)))):
            notes.remark(f"skipped the header in line 1: {quoted(names[0])}, {quoted(names[1])}")
        else:
            yield number, source, target
    if last_source != last_target:
        raise KformerError(
            f"{paths[0]} has {last_source} lines but {paths[1]} has {last_target}, not counting blank lines "
            "at the end; add or remove lines so that each sentence is on the same line as its translation."
        )


def _read_side(path: Path, encoding: str | None, notes: Notes) -> Iterator[str]:
    file = TextFile(path, encoding, notes)
    if format_suffix(path) in (*_JSON, ".tsv", ".csv", ".tmx", ".xlsx"):
        raise KformerError(f"{path} is named as a file of pairs; give it alone, or as .txt if it holds one language.")
    start = _start_of_text(file)
    if re.match(r"<(\?xml|tmx|srcset|refset)\s", start):
        raise KformerError(f"{path} is XML or SGML; give a TMX file alone, or one sentence per line.")
    if _GETTEXT.match(start):
        raise KformerError(f"{path} is a gettext catalogue, which holds both languages; give it alone.")
    if start.count("\t") >= max(2, start.count("\n")):
        notes.remark(f"read the tabs in {path} as spaces; if they divide pairs, give that file alone")
    return file.lines()


def _start_of_text(file: TextFile) -> str:
    """The text of a file's head. Refuses what cannot be a corpus."""
    text = file.head.decode(file.codec(), "replace").lstrip()
    if len(re.findall("[\x00-\x08\x0e-\x1a]", text)) > 4 + len(file.head) // 20:  # a stray one is only a space
        raise KformerError(f"{file.name} is a binary file, not text; save its sentences as UTF-8 text.")
    for signature, what in _NOT_READ.items():
        if re.match(signature, text):
            raise KformerError(f"{file.name} is {what}, which is not read as a corpus; convert it to TMX or TSV.")
    return text

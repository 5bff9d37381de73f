"""Choosing the reader for a file of a corpus."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from kformer.formats import file_languages
from kformer.formats.columns import Columns, names_two_sides
from kformer.formats.document import approved_pairs
from kformer.formats.file_names import (
    differ_only_in_language,
    format_suffix,
    language_in_name,
    languages_in_names,
)
from kformer.formats.gettext.catalogue import read_catalogue
from kformer.formats.gettext.header import declared_charset
from kformer.formats.jsonlines import read_jsonlines, starts_with_json
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes, NumberedPair, quoted
from kformer.formats.opening import (
    XML_ENCODING,
    document_format,
    joined,
    open_original,
    read_original,
    refuse_convertible,
)
from kformer.formats.plurals import GERMANIC
from kformer.formats.tables import read_delimited
from kformer.formats.tmx import read_tmx
from kformer.formats.xliff.document import Xliff
from kformer.formats.xliff.file import XliffFile
from kformer.formats.xlsx import read_workbook
from kformer.support.languages import Languages, is_only_reversed, language_of, suits
from kformer.support.messages import KformerError

# Files are often misnamed, so a format is known by how its text begins.
_XML = re.compile(r"<\?xml\s|<!DOCTYPE\s|<tmx[\s>]", re.IGNORECASE)
_GETTEXT = re.compile(r'(?:\s|#[^\r\n]*[\r\n])*(?:#~ )?(?:msgid|msgctxt|domain)\s+"')
_NOT_READ = {
    r"WEBVTT(?![^ \t\r\n])": "a WebVTT subtitle file",
    r"(?:\d+\s+)?\d+:\d\d:\d\d[,.]\d+ *-->": "an SRT subtitle file",
    r"\[Script Info]": "an ASS or SSA subtitle file",
    r"\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+[\r\n]": "an SBV subtitle file",
    r"(?:<[?!][^>]*>\s*)*<(?:tt:)?tt\s+xml": "a TTML subtitle file",
}
_XLIFF = re.compile(r"(?:<\?[^>]*>\s*|<!--(?s:.)*?-->\s*|<![^>]*>\s*)*+<(?:\w+:)?xliff[\s>]")
_JSON = (".jsonl", ".ndjson", ".json")
PAIR_SUFFIXES = (".jsonl", ".ndjson", ".tsv", ".csv", ".tmx", ".xlsx", ".po")


def _refuse_as_corpus(path: Path) -> None:
    refuse_convertible(path)
    if document_format(path) in ("markdown", "html"):
        raise KformerError(
            f"The paragraphs of {path} cannot be paired safely; align them, and give TMX or TSV."
        )


def holds_pairs(path: Path, encoding: str | None) -> bool:
    """As opposed to one language. A pipe, which can be read only once, goes by its name."""
    if format_suffix(path) in PAIR_SUFFIXES or not os.path.isfile(path):  # noqa: PTH113
        return format_suffix(path) in PAIR_SUFFIXES
    file = TextFile(path, encoding, notes := Notes(str(path)))
    start = "" if file.head.startswith(b"PK\x03\x04") else _start_of_text(file)
    if _XLIFF.match(start):
        xliff = XliffFile(read_original(file, notes, "xliff"))
        return not (xliff.is_source or xliff.has_keys)
    is_json_lines = (
        format_suffix(path) == ".json"
        and starts_with_json(start)
        and len(start.strip().splitlines()) > 1
    )
    return bool(
        is_json_lines or _GETTEXT.match(start) or re.match(r"(?:<[?!][^>]*>\s*)*<tmx[\s>]", start)
    )


def read_two(paths: Sequence[Path], encoding: str | None, notes: Notes) -> Iterator[NumberedPair]:
    """Read two files of one language each: by key if they have keys, and else line by line."""
    source, target = paths
    if not differ_only_in_language(source, target):
        _refuse_as_corpus(source)
        _refuse_as_corpus(target)
        kind = document_format(source)
        if kind is not None and kind in ("xliff", "android", "json"):
            return _read_keyed(source, target, kind, encoding, notes)
    notes.languages = languages_in_names(source, target)
    return _read_aligned(paths, encoding, notes)


def _read_keyed(
    source: Path, target: Path, kind: str, encoding: str | None, notes: Notes
) -> Iterator[NumberedPair]:
    if document_format(target) != kind:
        raise KformerError(
            f"{source} holds one language; give its translation, in the same format, right after it."
        )
    if target.parent.name == "values" and not suits(
        language_in_name(source), notes.expected.source or "en"
    ):
        raise KformerError(f"{target} holds the source text; give it before {source}.")
    originals = [open_original(path, encoding, kind) for path in (source, target)]
    document = joined(originals[0], originals[1], kind, target)
    notes.adopt(document.original.notes)

    languages = file_languages.of_two_files(document.languages, source, target)
    if kind == "android" and languages.target and not notes.expected.source:
        languages = languages.filled_from(Languages("en"))  # as `values` is, by convention
    notes.languages = languages
    return approved_pairs(document.units, document.plurals(languages.target) or GERMANIC, notes)


def _read_xliff(file: XliffFile, columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    if file.is_source or file.has_keys:
        raise KformerError(
            f"{notes.name} holds one language; give the source's file and then its translation's."
        )
    wanted = Languages(*map(language_of, columns)) if columns else notes.expected
    is_reversed = is_only_reversed(file.languages, wanted)
    notes.languages = file.languages.reversed() if is_reversed else file.languages
    document = Xliff.of(file)
    pairs = approved_pairs(
        document.units, document.plurals(file.languages.target) or GERMANIC, notes
    )
    return ((line, target, source) for line, source, target in pairs) if is_reversed else pairs


def read_pairs(
    path: Path, columns: Columns | None, encoding: str | None, notes: Notes
) -> Iterator[NumberedPair]:
    file, suffix = TextFile(path, encoding, notes), format_suffix(path)
    if file.head.startswith(b"PK\x03\x04"):
        return read_workbook(file.chunks, columns, notes)
    start = _start_of_text(file)
    _refuse_as_corpus(path)
    if _XLIFF.match(start):
        return _read_xliff(XliffFile(read_original(file, notes, "xliff")), columns, notes)
    is_resource = suffix == ".arb" or (suffix == ".json" and re.match(r"\{\s*[\r\n]", start))
    if is_resource or (suffix == ".xml" and "<resources" in start):
        raise KformerError(
            f"{path} holds one language; give the source's file and then its translation's."
        )
    if _GETTEXT.match(start) or (suffix in (".po", ".pot") and start.startswith("#")):
        file.declare(declared_charset(start))
        return read_catalogue(file, columns, notes)
    file.declare(next(iter(XML_ENCODING.findall(start)), None))
    if _XML.match(start) or (start and suffix == ".tmx"):
        return read_tmx(file.text(), columns, notes)
    if suffix in _JSON or starts_with_json(start):
        return read_jsonlines(file.lines(), columns, notes)
    return read_delimited(file.lines(), suffix, columns, notes)


def _read_aligned(
    paths: Sequence[Path], encoding: str | None, notes: Notes
) -> Iterator[NumberedPair]:
    """Line N of one file translates line N of the other. Blank lines keep their place, except at the end."""
    last_source = last_target = given = (
        0  # the last line with text in each file, and the last pair given
    )
    for number, (source, target) in enumerate(
        zip_longest(*(_read_side(path, encoding, notes) for path in paths)), 1
    ):
        # Most lines begin with a letter, and need no cleaning to show that they are not blank.
        last_source = (
            number if source and (source[0].isalpha() or notes.clean(source)) else last_source
        )
        last_target = (
            number if target and (target[0].isalpha() or notes.clean(target)) else last_target
        )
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
        raise KformerError(
            f"{path} is named as a file of pairs; give it alone, or as .txt if it holds one language."
        )
    start = _start_of_text(file)
    if re.match(r"<(\?xml|tmx|srcset|refset)\s", start):
        raise KformerError(
            f"{path} is XML or SGML; give a TMX file alone, or one sentence per line."
        )
    if _GETTEXT.match(start):
        raise KformerError(
            f"{path} is a gettext catalogue, which holds both languages; give it alone."
        )
    if start.count("\t") >= max(2, start.count("\n")):
        notes.remark(
            f"read the tabs in {path} as spaces; if they divide pairs, give that file alone"
        )
    return file.lines()


def _start_of_text(file: TextFile) -> str:
    """The text of a file's head. Refuses what cannot be a corpus."""
    text = file.head.decode(file.codec(), "replace").lstrip()
    if (
        len(re.findall("[\x00-\x08\x0e-\x1a]", text)) > 4 + len(file.head) // 20
    ):  # a stray one is only a space
        raise KformerError(
            f"{file.name} is a binary file, not text; save its sentences as UTF-8 text."
        )
    for signature, what in _NOT_READ.items():
        if re.match(signature, text):
            raise KformerError(
                f"{file.name} is {what}, which is not read as a corpus; convert it to TMX or TSV."
            )
    return text

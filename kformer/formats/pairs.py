"""Choosing the reader for a file of pairs, or for two files of one language each."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from kformer.formats import file_languages
from kformer.formats.columns import Columns
from kformer.formats.delimited import read_delimited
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
from kformer.formats.table_header import names_two_sides
from kformer.formats.tmx import read_tmx
from kformer.formats.xliff.document import Xliff
from kformer.formats.xliff.file import XliffFile
from kformer.formats.xlsx import read_workbook
from kformer.support.languages import Languages, is_only_reversed, language_of, suits
from kformer.support.messages import KformerError

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PAIR_SUFFIXES = (".jsonl", ".ndjson", ".tsv", ".csv", ".tmx", ".xlsx", ".po")

# Files are often misnamed, so a format is known by how it begins.
_ZIP = b"PK\x03\x04"
_PROLOG = r"(?:<[?!][^>]*>\s*)*"
_PROLOG_WITH_COMMENTS = r"(?:<\?[^>]*>\s*|<!--(?s:.)*?-->\s*|<![^>]*>\s*)*+"
_XML = re.compile(r"<\?xml\s|<!DOCTYPE\s|<tmx[\s>]", re.IGNORECASE)
_XML_OR_SGML = re.compile(r"<(\?xml|tmx|srcset|refset)\s")
_TMX = re.compile(rf"{_PROLOG}<tmx[\s>]")
_XLIFF = re.compile(rf"{_PROLOG_WITH_COMMENTS}<(?:\w+:)?xliff[\s>]")
_GETTEXT_COMMENTS = r"(?:\s|#[^\r\n]*[\r\n])*"
_GETTEXT = re.compile(rf'{_GETTEXT_COMMENTS}(?:#~ )?(?:msgid|msgctxt|domain)\s+"')
_INDENTED_JSON = re.compile(r"\{\s*[\r\n]")
_SUBTITLES = {
    r"WEBVTT(?![^ \t\r\n])": "a WebVTT subtitle file",
    r"(?:\d+\s+)?\d+:\d\d:\d\d[,.]\d+ *-->": "an SRT subtitle file",
    r"\[Script Info]": "an ASS or SSA subtitle file",
    r"\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+[\r\n]": "an SBV subtitle file",
    rf"{_PROLOG}<(?:tt:)?tt\s+xml": "a TTML subtitle file",
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a]")
_ONE_LANGUAGE = "holds one language; give the source's file and then its translation's"


def holds_pairs(path: Path, encoding: str | None) -> bool:
    """Return whether a file holds pairs, as opposed to one language.

    A pipe, which can be read only once, goes by its name.
    """
    suffix = format_suffix(path)
    if suffix in PAIR_SUFFIXES:
        return True
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    notes = Notes(str(path))
    file = TextFile(path, encoding, notes)
    if file.head.startswith(_ZIP):
        return False

    start = _start_of_text(file)
    if _XLIFF.match(start):
        xliff = XliffFile(read_original(file, notes, "xliff"))
        return not (xliff.is_source or xliff.has_keys)
    if suffix == ".json" and starts_with_json(start) and len(start.strip().splitlines()) > 1:
        return True  # JSON Lines
    return bool(_GETTEXT.match(start) or _TMX.match(start))


def read_pairs(
    path: Path, columns: Columns | None, encoding: str | None, notes: Notes
) -> Iterator[NumberedPair]:
    """Return the pairs in one file, from the reader for its format."""
    file = TextFile(path, encoding, notes)
    suffix = format_suffix(path)
    if file.head.startswith(_ZIP):
        return read_workbook(file.chunks, columns, notes)

    start = _start_of_text(file)
    _refuse_as_corpus(path)
    if _XLIFF.match(start):
        xliff = XliffFile(read_original(file, notes, "xliff"))
        return _read_xliff(xliff, columns, notes)
    if _is_resource_file(suffix, start):
        raise KformerError(f"{path} {_ONE_LANGUAGE}.")
    if _GETTEXT.match(start) or (suffix in (".po", ".pot") and start.startswith("#")):
        file.declare(declared_charset(start))
        return read_catalogue(file, columns, notes)

    xml_encodings = XML_ENCODING.findall(start)
    file.declare(xml_encodings[0] if xml_encodings else None)
    if _XML.match(start) or (start and suffix == ".tmx"):
        return read_tmx(file.text(), columns, notes)
    if suffix in _JSON_SUFFIXES or starts_with_json(start):
        return read_jsonlines(file.lines(), columns, notes)
    return read_delimited(file.lines(), suffix, columns, notes)


def _is_resource_file(suffix: str, start: str) -> bool:
    """Return whether a file holds an app's messages by key: ARB, JSON or Android's XML."""
    if suffix == ".json":
        return bool(_INDENTED_JSON.match(start))
    if suffix == ".xml":
        return "<resources" in start
    return suffix == ".arb"


def _read_xliff(file: XliffFile, columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    """Return the approved pairs of an XLIFF file, turned round if they are wanted that way."""
    if file.is_source or file.has_keys:
        raise KformerError(f"{notes.name} {_ONE_LANGUAGE}.")
    wanted = Languages(*map(language_of, columns)) if columns else notes.expected
    is_reversed = is_only_reversed(file.languages, wanted)
    notes.languages = file.languages.reversed() if is_reversed else file.languages

    document = Xliff.of(file)
    plurals = document.plurals(file.languages.target) or GERMANIC
    pairs = approved_pairs(document.units, plurals, notes)
    if is_reversed:
        return ((line, target, source) for line, source, target in pairs)
    return pairs


def read_two(paths: Sequence[Path], encoding: str | None, notes: Notes) -> Iterator[NumberedPair]:
    """Return the pairs in two files of one language each: by key if they have keys, or by line."""
    source, target = paths
    if not differ_only_in_language(source, target):
        _refuse_as_corpus(source)
        _refuse_as_corpus(target)
        kind = document_format(source)
        if kind is not None and kind in ("xliff", "android", "json"):
            return _read_keyed(source, target, kind, encoding, notes)
    notes.languages = languages_in_names(source, target)
    return _read_aligned(source, target, encoding, notes)


def _read_keyed(
    source: Path, target: Path, kind: str, encoding: str | None, notes: Notes
) -> Iterator[NumberedPair]:
    """Return the pairs of messages that have the same key in two files of an app."""
    if document_format(target) != kind:
        advice = "give its translation, in the same format, right after it"
        raise KformerError(f"{source} holds one language; {advice}.")
    source_language = notes.expected.source or "en"
    if target.parent.name == "values" and not suits(language_in_name(source), source_language):
        raise KformerError(f"{target} holds the source text; give it before {source}.")
    source_text = open_original(source, encoding, kind)
    target_text = open_original(target, encoding, kind)
    document = joined(source_text, target_text, kind, target)
    notes.adopt(document.original.notes)

    languages = file_languages.of_two_files(document.languages, source, target)
    if kind == "android" and languages.target and not notes.expected.source:
        languages = languages.filled_from(Languages("en"))  # as `values` is, by convention
    notes.languages = languages
    plurals = document.plurals(languages.target) or GERMANIC
    return approved_pairs(document.units, plurals, notes)


def _read_aligned(
    source_path: Path, target_path: Path, encoding: str | None, notes: Notes
) -> Iterator[NumberedPair]:
    """Yield the pairs of two files in which line N of one translates line N of the other.

    Blank lines keep their place, except at the end.
    """
    sources = _read_side(source_path, encoding, notes)
    targets = _read_side(target_path, encoding, notes)
    last_source = 0  # the last line with text in each file
    last_target = 0
    next_pair = 1  # the first line that has not been yielded
    for number, (source, target) in enumerate(zip_longest(sources, targets), 1):
        # Most lines begin with a letter, and need no cleaning to show that they are not blank.
        if source and (source[0].isalpha() or notes.clean(source)):
            last_source = number
        if target and (target[0].isalpha() or notes.clean(target)):
            last_target = number
        if source is None or target is None or number not in (last_source, last_target):
            continue

        while next_pair < number:  # blank pairs were held back until text followed them
            yield next_pair, "", ""
            next_pair += 1
        next_pair = number + 1
        if number > 1 or not _skip_header(source, target, notes):
            yield number, source, target

    if last_source != last_target:
        raise KformerError(
            f"{source_path} has {last_source} lines but {target_path} has {last_target}, "
            "not counting blank lines at the end; "
            "add or remove lines so that each sentence is on the same line as its translation."
        )


def _skip_header(source: str, target: str, notes: Notes) -> bool:
    """Return whether the first lines of two files are a header, and note it if they are."""
    source = notes.clean(source)
    target = notes.clean(target)
    if not names_two_sides(source, target):
        return False
    notes.remark(f"skipped the header in line 1: {quoted(source)}, {quoted(target)}")
    return True


def _read_side(path: Path, encoding: str | None, notes: Notes) -> Iterator[str]:
    """Return the lines of one of two aligned files. A file in any other format is refused."""
    file = TextFile(path, encoding, notes)
    if format_suffix(path) in (*_JSON_SUFFIXES, ".tsv", ".csv", ".tmx", ".xlsx"):
        advice = "give it alone, or as .txt if it holds one language"
        raise KformerError(f"{path} is named as a file of pairs; {advice}.")
    start = _start_of_text(file)
    if _XML_OR_SGML.match(start):
        advice = "give a TMX file alone, or one sentence per line"
        raise KformerError(f"{path} is XML or SGML; {advice}.")
    if _GETTEXT.match(start):
        problem = "is a gettext catalogue, which holds both languages"
        raise KformerError(f"{path} {problem}; give it alone.")
    if start.count("\t") >= max(2, start.count("\n")):
        advice = "if they divide pairs, give that file alone"
        notes.remark(f"read the tabs in {path} as spaces; {advice}")
    return file.lines()


def _refuse_as_corpus(path: Path) -> None:
    """Refuse a file whose name shows a format from which no pairs can be read."""
    refuse_convertible(path)
    if document_format(path) in ("markdown", "html"):
        raise KformerError(
            f"The paragraphs of {path} cannot be paired safely; align them, and give TMX or TSV."
        )


def _start_of_text(file: TextFile) -> str:
    """Return the text of a file's head. Binary files and subtitles are refused."""
    text = file.head.decode(file.codec(), "replace").lstrip()
    most_controls = 4 + len(file.head) // 20  # a stray one is only a space
    if len(_CONTROL.findall(text)) > most_controls:
        raise KformerError(
            f"{file.name} is a binary file, not text; save its sentences as UTF-8 text."
        )
    for signature, what in _SUBTITLES.items():
        if re.match(signature, text):
            raise KformerError(
                f"{file.name} is {what}, which is not read as a corpus; convert it to TMX or TSV."
            )
    return text

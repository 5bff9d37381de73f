"""Opens the files of a corpus, and hands each to the reader for its format."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from kformer.corpus.aligned import pair_lines
from kformer.corpus.columns import Columns
from kformer.corpus.delimited import split_cells
from kformer.corpus.encodings import check_encoding, decode, is_surely_utf8, refuse_binary
from kformer.corpus.jsonlines import read_jsonlines
from kformer.corpus.lines import read_lines
from kformer.corpus.opening import read_chunks, suffix_of
from kformer.corpus.report import Notes, NumberedPair
from kformer.corpus.tables import read_table
from kformer.corpus.tmx import declared_encoding, read_tmx
from kformer.corpus.xlsx import read_workbook
from kformer.messages import KformerError

_JSON = (".jsonl", ".ndjson", ".json")
_OF_PAIRS = (*_JSON, ".tsv", ".csv", ".tmx", ".xlsx")


def read_aligned(source: Path, target: Path, encoding: str | None, notes: Notes) -> Iterator[NumberedPair]:
    sides = []
    for path in source, target:
        head, chunks = _peek(path)
        if suffix_of(path) in _OF_PAIRS:
            raise KformerError(
                f"{path} is named as a file of pairs, and two files must each hold one language; "
                "give it alone, or rename it to .txt if it has one sentence a line."
            )
        own_encoding = _encoding_for(head, str(path), encoding, notes)
        start = _start(head, str(path), own_encoding)
        if re.match(r"<(\?xml|tmx|srcset|refset)\s", start):
            raise KformerError(f"{path} is XML or SGML; give a TMX file alone, or one sentence a line.")
        if start.count("\t") >= max(2, start.count("\n")):
            notes.remark(f"read the tabs in {path} as spaces; if they divide pairs, give that file alone")
        sides.append(read_lines(chunks, str(path), own_encoding))
    return pair_lines(sides[0], sides[1], (str(source), str(target)), notes)


def read_single(path: Path, columns: Columns | None, encoding: str | None, notes: Notes) -> Iterator[NumberedPair]:
    """The content decides the format before the suffix does, since files are often misnamed."""
    name, suffix = str(path), suffix_of(path)
    head, chunks = _peek(path)
    if head.startswith(b"PK\x03\x04"):
        return read_workbook(chunks, name, columns, notes)
    encoding = _encoding_for(head, name, encoding or _declared(head, name), notes)
    start = _start(head, name, encoding)
    if re.match(r"<\?xml\s|<!DOCTYPE\s|<tmx[\s>]", start, re.IGNORECASE) or (start and suffix == ".tmx"):
        return read_tmx(decode(chunks, name, encoding), name, columns, notes)
    lines = read_lines(chunks, name, encoding)
    if suffix in _JSON or _starts_with_json(start):
        return read_jsonlines(lines, name, columns, notes)
    return read_table(split_cells(lines, name, suffix, columns, notes), name, columns, notes)


def _peek(path: Path) -> tuple[bytes, Iterator[bytes]]:
    """The first chunk, and all chunks."""
    chunks = read_chunks(path)
    head = next(chunks, b"")
    return head, chain([head], chunks)


def _start(head: bytes, name: str, encoding: str | None) -> str:
    return "".join(decode(iter([head]), name, encoding)).lstrip()


def _declared(head: bytes, name: str) -> str | None:
    encoding = declared_encoding(head)
    try:
        check_encoding(encoding)
    except KformerError:
        raise KformerError(
            f"{name}, line 1 declares the unknown encoding {encoding}; name the real one with --encoding."
        ) from None
    return encoding


def _encoding_for(head: bytes, name: str, encoding: str | None, notes: Notes) -> str | None:
    """One --encoding serves both files, of which only one may need it: the other must not be garbled."""
    refuse_binary(head, name, encoding)
    if encoding and not codecs.lookup(encoding).name.startswith("utf") and is_surely_utf8(head):
        notes.remark(f"read {name} as UTF-8, which it is, and not as {encoding}")
        return None
    return encoding


def _starts_with_json(start: str) -> bool:
    try:
        return isinstance(json.loads(re.split(r"[\r\n]", start, maxsplit=1)[0]), dict | list)
    except (ValueError, RecursionError):
        return False

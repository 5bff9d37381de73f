"""One reader for every kind of corpus: two aligned files, one file of pairs, or pairs from Python."""

import codecs
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, islice, zip_longest
from pathlib import Path

from kformer.corpus.columns import Columns, is_header, parse_columns
from kformer.corpus.jsonlines import read_jsonlines
from kformer.corpus.lines import (
    check_encoding,
    decode,
    is_surely_utf8,
    read_chunks,
    read_lines,
    refuse_binary,
    suffix_of,
)
from kformer.corpus.report import Notes, NumberedPair, quoted
from kformer.corpus.tables import read_table, split_cells
from kformer.corpus.tmx import declared_encoding, read_tmx
from kformer.corpus.xlsx import read_workbook
from kformer.messages import KformerError
from kformer.text.cleaning import clean

Pair = tuple[str, str]
CorpusSource = str | os.PathLike[str] | Iterable[Sequence[str]]


class Corpus:
    """A stream of cleaned (source, target) pairs, read anew on each iteration. `read_corpus` makes one.

    Nothing is filtered: a pair with an empty side comes through. Some faults, such as files of unequal
    length, show only at the end, so trust the pairs once an iteration has finished.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        items: Iterable[Sequence[str]] = (),
        columns: tuple[str, str] | None = None,
        encoding: str | None = None,
    ) -> None:
        self.name = " and ".join(map(str, paths)) or "the given iterable"
        self._paths, self._items, self._columns, self._encoding = paths, items, columns, encoding
        self._notes = Notes()
        self._started = False

    def __iter__(self) -> Iterator[Pair]:
        return ((source, target) for _, source, target in self.numbered())

    def __repr__(self) -> str:
        return f"<Corpus of {self.name}>"

    @property
    def unit(self) -> str:
        """What `numbered` counts: `line`, `row` or `item`."""
        return self._notes.unit

    def numbered(self) -> Iterator[NumberedPair]:
        """Each pair after the number of its line."""
        if self._started and self._is_one_shot():
            raise KformerError(f"Cannot read {self.name} a second time; give a regular file or a list.")
        self._started = True
        self._notes = notes = Notes()
        rows = self._rows(notes)
        first = next(rows, None)
        if first is None:
            why = f" ({'; '.join(notes.lines())})" if notes.lines() else ""
            raise KformerError(f"There are no pairs in {self.name}{why}; give sentences with translations.")
        yield first
        yield from rows

    def notes(self) -> list[str]:
        """What the latest iteration decided, skipped or ignored, in short lines."""
        return self._notes.lines()

    def _rows(self, notes: Notes) -> Iterator[NumberedPair]:
        if len(self._paths) == 1:
            return read_single(self._paths[0], self._columns, self._encoding, notes)
        if self._columns:
            notes.remark("ignored --columns, which applies only to one file of pairs")
        if self._paths:
            return read_aligned(self._paths[0], self._paths[1], self._encoding, notes)
        notes.unit = "item"
        return (_as_pair(number, item) for number, item in enumerate(self._items, 1))

    def _is_one_shot(self) -> bool:
        return isinstance(self._items, Iterator) or any(path.is_fifo() for path in self._paths)


def read_corpus(
    *corpus: CorpusSource, columns: str | Sequence[str] | None = None, encoding: str | None = None
) -> Corpus:
    """Open two aligned files, one TSV, CSV, JSON Lines, TMX or xlsx file, or one iterable of pairs.

    `columns` picks the source and the target in one file: `"en,de"`, `("en", "de")`, or numbers from 1.
    `encoding` is for files that are not UTF-8 and have no byte-order mark.
    """
    check_encoding(encoding)
    chosen = parse_columns(columns)
    paths = [Path(part) for part in corpus if isinstance(part, str | os.PathLike)]
    if len(paths) == len(corpus) and len(paths) in (1, 2):
        return Corpus(paths, columns=chosen, encoding=encoding)
    if len(paths) == len(corpus):
        raise KformerError(f"A corpus is two aligned files or one file of pairs, not {len(paths)} files.")
    items = corpus[0]
    if len(corpus) > 1:
        raise KformerError("Give two paths, one path, or one iterable of pairs such as zip(sources, targets).")
    if isinstance(items, Corpus):
        return items
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise KformerError(f"A corpus cannot be of type {type(items).__name__}; give paths or a list of pairs.")
    return Corpus([], items, chosen)


def _as_pair(number: int, item: object) -> NumberedPair:
    # A string, a dict or a set of two would unpack as well: into letters, into keys, or in any order.
    if isinstance(item, Iterable) and not isinstance(item, str | Mapping | Set):
        match list(islice(item, 3)):
            case [str(source), str(target)]:
                return number, clean(source), clean(target)
    shown = " ".join(repr(item)[:80].split())
    raise KformerError(f"Item {number} of the corpus is {shown}; each must be two strings, (source, target).")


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


def pair_lines(
    sources: Iterator[str], targets: Iterator[str], names: tuple[str, str], notes: Notes
) -> Iterator[NumberedPair]:
    """Cleaned pairs. Blank lines keep their place, except at the end of a file, where they do not count."""
    last_source = last_target = given = 0  # the last line with text in each file, and the last pair given
    for number, (source, target) in enumerate(zip_longest(map(clean, sources), map(clean, targets)), 1):
        if source:
            last_source = number
        if target:
            last_target = number
        if source is None or target is None or not (source or target):
            continue
        if number == 1 and is_header((source, target)):
            notes.remark(f"skipped the header in line 1: {quoted(source)}, {quoted(target)}")
            given = 1
            continue
        while (given := given + 1) < number:  # blank pairs were held back until text followed them
            yield given, "", ""
        yield number, source, target
    if last_source != last_target:
        raise KformerError(
            f"{names[0]} has {last_source} lines but {names[1]} has {last_target}, not counting blank lines "
            "at the end; add or remove lines so that each sentence is on the same line as its translation."
        )

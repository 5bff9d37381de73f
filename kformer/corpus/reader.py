"""One reader for every kind of corpus: two aligned files, one file of pairs, or pairs from Python."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import islice
from pathlib import Path

from kformer.corpus.columns import parse_columns
from kformer.corpus.encodings import check_encoding
from kformer.corpus.formats import read_aligned, read_single
from kformer.corpus.report import Notes, NumberedPair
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

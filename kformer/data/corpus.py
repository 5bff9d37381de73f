"""A corpus, whatever its kind: two aligned files, one file of pairs, or pairs from Python."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from kformer.formats.columns import Columns, parse_columns
from kformer.formats.file_names import languages_in_names
from kformer.formats.lines import check_encoding
from kformer.formats.notes import Cleaner, Notes, NumberedPair
from kformer.formats.opening import read_aligned, read_pairs
from kformer.languages import UNKNOWN_LANGUAGES, Languages
from kformer.messages import KformerError
from kformer.text.accelerators import without_accelerators
from kformer.text.cleaning import Pair, as_pair, clean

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
        columns: Columns | None = None,
        encoding: str | None = None,
    ) -> None:
        self.name = " and ".join(map(str, paths)) or "the given iterable"
        self.paths, self._items, self.columns, self._encoding = paths, items, columns, encoding
        self._notes = Notes(self.name)
        self._clean: Cleaner = clean
        self.expected, self._way_out, self._guesses, self._insists = UNKNOWN_LANGUAGES, "", True, False
        self._started = self._keeps_accelerators = False

    def __iter__(self) -> Iterator[Pair]:
        return (self._cleaned(source, target) for _, source, target in self._written())

    def __repr__(self) -> str:
        return f"<Corpus of {self.name}>"

    @property
    def unit(self) -> str:
        """What `numbered` counts: `line`, `row` or `item`."""
        return self._notes.unit

    @property
    def share_read(self) -> float:
        """How far the present iteration has come through the files, or 0 if that is unknown."""
        return self._notes.share_read

    @property
    def languages(self) -> Languages:
        """What the files' names or headers say, once an iteration has begun."""
        return self._notes.languages

    def expecting(
        self, languages: Languages, way_out: str = "", guesses: bool = True, insists: bool = False
    ) -> "Corpus":
        """This corpus with its columns chosen by `languages`. With a `way_out`, one of other languages is refused.

        A user who `insists` overrules the names of files and of chosen columns, unless those are the wrong way round.
        """
        corpus = copy.copy(self)
        corpus.expected, corpus._way_out, corpus._guesses, corpus._insists = languages, way_out, guesses, insists
        return corpus

    def expecting_as(self, other: "Corpus") -> "Corpus":
        """This corpus in the languages of another, whose reading has begun."""
        languages = other.expected.filled_from(other.languages)
        return self.expecting(languages, "give a corpus in the languages of training", insists=other._insists)

    def numbered(self) -> Iterator[NumberedPair]:
        """Each pair after the number of its line."""
        return ((number, *self._cleaned(source, target)) for number, source, target in self._written())

    def notes(self) -> list[str]:
        """What the latest iteration decided, skipped or ignored, in short lines."""
        return self._notes.lines()

    def as_written(self) -> Iterator[Pair]:
        """The same pairs without cleaning, for a translator, to which line breaks and spacing matter."""
        return ((source, target) for _, source, target in self._written())

    def as_first_read(self, keeps_invisible: bool, keeps_accelerators: bool) -> "Corpus":
        """For a run that began before cleaning removed those, and for a glossary."""
        corpus = copy.copy(self)
        corpus._clean, corpus._keeps_accelerators = partial(clean, keep_invisible=keeps_invisible), keeps_accelerators
        return corpus

    def _cleaned(self, source: str, target: str) -> Pair:
        pair = self._clean(source), self._clean(target)
        return pair if self._keeps_accelerators else without_accelerators(*pair)

    def _written(self) -> Iterator[NumberedPair]:
        if self._started and (isinstance(self._items, Iterator) or any(path.is_fifo() for path in self.paths)):
            raise KformerError(f"Cannot read {self.name} a second time; give a regular file or a list.")
        self._started = True
        self._notes = notes = Notes(self.name, self._clean)
        notes.expected, notes.guesses = self.expected, self._guesses
        pairs = self._read(notes)
        if (first := next(pairs, None)) is None:
            why = f" ({'; '.join(notes.lines())})" if notes.lines() else ""
            raise KformerError(f"There are no pairs in {self.name}{why}; give sentences with translations.")
        if self._way_out and not notes.languages.suit(notes.expected):
            swap = "put the source first, or " * notes.languages.reversed().suit(notes.expected)
            if swap or not (self._insists and (self.columns or len(self.paths) == 2)):
                raise KformerError(
                    f"The pairs in {self.name} are {notes.languages}, not {notes.expected}; {swap}{self._way_out}."
                )
            notes.remark(f"took the pairs as {notes.expected}, though they are named as {notes.languages}")
        yield first
        yield from pairs

    def _read(self, notes: Notes) -> Iterator[NumberedPair]:
        if len(self.paths) == 1:
            return read_pairs(self.paths[0], self.columns, self._encoding, notes)
        if self.columns:
            notes.remark("ignored --columns, which applies only to one file of pairs")
        if self.paths:
            notes.languages = languages_in_names(*self.paths)
            return read_aligned(self.paths, self._encoding, notes)
        notes.unit = "item"
        return ((number, *as_pair(number, item)) for number, item in enumerate(self._items, 1))


def read_corpus(
    *corpus: CorpusSource, columns: str | Sequence[str] | None = None, encoding: str | None = None
) -> Corpus:
    """Open two aligned files, one TSV, CSV, JSON Lines, TMX, gettext or xlsx file, or one iterable of pairs.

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

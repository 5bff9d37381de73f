"""A corpus, whatever its kind: any number of files and folders, or pairs from Python."""

import copy
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from kformer.data.grouping import group_files
from kformer.formats.columns import Columns, parse_columns
from kformer.formats.lines import check_encoding
from kformer.formats.notes import Cleaner, Notes, NumberedPair
from kformer.formats.pairs import read_pairs, read_two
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
        self.name = (" and " if len(paths) < 3 else ", ").join(map(str, paths)) or "the given iterable"
        self.paths, self._items, self.columns, self._encoding = paths, items, columns, encoding
        self._notes = Notes(self.name)
        self._clean: Cleaner = clean
        self.expected, self._way_out, self._guesses, self._insists = UNKNOWN_LANGUAGES, "", True, False
        self.place = ""  # of several files, names the one that is being read
        self._is_part = self._is_among_others = self._is_in_folder = self._started = self._keeps_accelerators = False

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

    def placed(self) -> Iterator[tuple[str, str, str]]:
        """Each pair as written, after its place, such as `line 7`."""
        return ((f"{self.unit} {number}{self.place}", source, target) for number, source, target in self._written())

    def as_first_read(self, keeps_invisible: bool, keeps_accelerators: bool) -> "Corpus":
        """For a run that began before cleaning removed those, and for a glossary."""
        corpus = copy.copy(self)
        corpus._clean, corpus._keeps_accelerators = partial(clean, keep_invisible=keeps_invisible), keeps_accelerators
        return corpus

    def _cleaned(self, source: str, target: str) -> Pair:
        pair = self._clean(source), self._clean(target)
        return pair if self._keeps_accelerators else without_accelerators(*pair)

    def parts(self) -> Iterator["Corpus"]:
        """A corpus for each file of pairs, or each two files. After the first, they must be in its languages."""
        self._notes = notes = Notes(self.name, self._clean)
        notes.expected, languages = self.expected, self.expected
        for paths, is_in_folder in group_files(self.paths, self._encoding, notes):
            part = copy.copy(self)
            part.name, part.paths, part.expected = " and ".join(map(str, paths)), paths, languages
            part._started, part._is_part, part._is_in_folder = False, True, is_in_folder and any(self.expected)
            part._is_among_others = paths != list(self.paths)
            if part._is_among_others and not self._way_out:
                part._way_out = "give one pair of languages, or choose it with --languages"
            yield part
            languages = languages.filled_from(part.languages)

    def _written(self) -> Iterator[NumberedPair]:
        if self._started and (isinstance(self._items, Iterator) or any(path.is_fifo() for path in self.paths)):
            raise KformerError(f"Cannot read {self.name} a second time; give a regular file or a list.")
        self._started = True
        pairs = self._of_parts() if self.paths and not self._is_part else self._checked()
        if (first := next(pairs, None)) is None and not self._is_among_others:
            why = f" ({'; '.join(self.notes())})" if self.notes() else ""
            raise KformerError(f"There are no pairs in {self.name}{why}; give sentences with translations.")
        yield from itertools.chain([first], pairs) if first else ()

    def _of_parts(self) -> Iterator[NumberedPair]:
        for part in self.parts():
            count, notes = 0, self._notes
            for count, pair in enumerate(part._written(), 1):
                if count == 1 and part._is_among_others:
                    notes.languages, self.place = notes.languages.filled_from(part.languages), f" in {part.name}"
                elif count == 1:
                    self._notes = part._notes
                yield pair
            if not part._is_among_others:
                return
            notes.remark(f"{part.name}: {count:,} pair{'s' * (count != 1)}")
            for line in part.notes():
                notes.remark(f"  {line}")

    def _checked(self) -> Iterator[NumberedPair]:
        self._notes = notes = Notes(self.name, self._clean)
        notes.expected, notes.guesses = self.expected, self._guesses
        pairs = self._read(notes)
        if (first := next(pairs, None)) is None:
            return
        if self._is_in_folder and not notes.languages.suit(notes.expected):
            notes.remark(f"ignored, since it is {notes.languages}")
            notes.languages = UNKNOWN_LANGUAGES
            return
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
            notes.remark("ignored --columns, which applies only to a file of pairs")
        if self.paths:
            return read_two(self.paths, self._encoding, notes)
        notes.unit = "item"
        return ((number, *as_pair(number, item)) for number, item in enumerate(self._items, 1))


def read_corpus(
    *corpus: CorpusSource, columns: str | Sequence[str] | None = None, encoding: str | None = None
) -> Corpus:
    """Open files and folders, or one iterable of pairs.

    A file of pairs stands alone, and files of one language come two by two, the source first.
    `columns` picks the source and the target in one file: `"en,de"`, `("en", "de")`, or numbers from 1.
    `encoding` is for files that are not UTF-8 and have no byte-order mark.
    """
    check_encoding(encoding)
    chosen = parse_columns(columns)
    paths = [Path(part) for part in corpus if isinstance(part, str | os.PathLike)]
    if paths and len(paths) == len(corpus):
        return Corpus(paths, columns=chosen, encoding=encoding)
    if len(corpus) != 1:
        raise KformerError("Give paths, or one iterable of pairs such as zip(sources, targets).")
    items = corpus[0]
    if isinstance(items, Corpus):
        return items
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise KformerError(f"A corpus cannot be of type {type(items).__name__}; give paths or a list of pairs.")
    return Corpus([], items, chosen)

"""A corpus, whatever its kind: any number of files and folders, or pairs from Python."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kformer.data.parts import Part, Reading, open_parts
from kformer.formats.columns import Columns, parse_columns
from kformer.formats.lines import check_encoding
from kformer.formats.notes import Cleaner, Notes, NumberedPair
from kformer.support.languages import Languages
from kformer.support.messages import KformerError
from kformer.text.accelerators import NO_ACCELERATORS
from kformer.text.cleaning import Pair, as_pair

CorpusSource = str | os.PathLike[str] | Iterable[Sequence[str]]
PairRule = Callable[[str, str], Pair]


class Corpus:
    """A stream of cleaned (source, target) pairs, read anew on each iteration.

    `read_corpus` makes one. Nothing is filtered: a pair with an empty side comes through. Some
    faults, such as files of unequal length, show only at the end, so trust the pairs once an
    iteration has finished.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        items: Iterable[Sequence[str]],
        reading: Reading,
        accelerator_rule: PairRule | None = None,
    ) -> None:
        separator = " and " if len(paths) < 3 else ", "
        self.name = separator.join(map(str, paths)) or "the given iterable"
        self.paths = paths
        self.place = ""  # of several files, names the one that is being read
        self._items = items
        self._reading = reading
        self._accelerator_rule = accelerator_rule  # in place of each file's own
        self._accelerators = NO_ACCELERATORS  # of the file that is being read
        self._notes = Notes(self.name)
        self._has_started = False

    def __iter__(self) -> Iterator[Pair]:
        return (self._cleaned(source, target) for _, source, target in self._written())

    def __repr__(self) -> str:
        return f"<Corpus of {self.name}>"

    @property
    def columns(self) -> Columns | None:
        """The source and target columns that the user chose."""
        return self._reading.columns

    @property
    def expected(self) -> Languages:
        """The languages that the corpus should have."""
        return self._reading.expected

    @property
    def languages(self) -> Languages:
        """What the files' names or headers say, once an iteration has begun."""
        return self._notes.languages

    @property
    def unit(self) -> str:
        """What `numbered` counts: `line`, `row` or `item`."""
        return self._notes.unit

    @property
    def share_read(self) -> float:
        """How far the present iteration has come through the files, or 0 if that is unknown."""
        return self._notes.share_read

    def expecting(
        self, languages: Languages, way_out: str = "", guesses: bool = True, insists: bool = False
    ) -> "Corpus":
        """Return this corpus with its columns and files chosen by `languages`.

        With a `way_out`, a file in other languages is refused with that advice. A user who
        `insists` overrules the names of files and of chosen columns, unless those are the wrong way
        round.
        """
        reading = replace(
            self._reading, expected=languages, way_out=way_out, guesses=guesses, insists=insists
        )
        return self._read_as(reading)

    def expecting_as(self, other: "Corpus") -> "Corpus":
        """Return this corpus in the languages of another, whose reading has begun."""
        languages = other.expected.filled_from(other.languages)
        way_out = "give a corpus in the languages of training"
        return self.expecting(languages, way_out, insists=other._reading.insists)

    def with_test_sets(self) -> "Corpus":
        """Return this corpus with a folder's files that are named for testing or validation."""
        return self._read_as(replace(self._reading, takes_test_sets=True))

    def as_earlier_read(self, clean: Cleaner, accelerator_rule: PairRule) -> "Corpus":
        """Return this corpus as an earlier release read it, with every file of a folder."""
        reading = replace(self._reading, clean=clean, takes_test_sets=True, takes_unmarked=True)
        corpus = self._read_as(reading)
        corpus._accelerator_rule = accelerator_rule
        return corpus

    def numbered(self) -> Iterator[NumberedPair]:
        """Yield each pair after the number of its line."""
        return (
            (number, *self._cleaned(source, target)) for number, source, target in self._written()
        )

    def as_written(self) -> Iterator[Pair]:
        """Yield the pairs without cleaning, as line breaks and spacing matter to a translator."""
        return ((source, target) for _, source, target in self._written())

    def placed(self) -> Iterator[tuple[str, str, str]]:
        """Yield each pair as written, after its place, such as `line 7`."""
        return (
            (f"{self.unit} {number}{self.place}", source, target)
            for number, source, target in self._written()
        )

    def notes(self) -> list[str]:
        """Return what the latest iteration decided, skipped or ignored, in short lines."""
        return self._notes.lines()

    def parts(self) -> Iterator[Part]:
        """Yield each file of pairs, or each two files, of this corpus."""
        self._notes = Notes(self.name, self._reading.clean)
        self._notes.expected = self.expected
        return open_parts(self.paths, self._reading, self._notes)

    def _read_as(self, reading: Reading) -> "Corpus":
        corpus = Corpus(self.paths, self._items, reading, self._accelerator_rule)
        corpus._has_started = self._has_started
        return corpus

    def _cleaned(self, source: str, target: str) -> Pair:
        clean = self._reading.clean
        without_accelerators = self._accelerator_rule or self._accelerators.removed
        return without_accelerators(clean(source), clean(target))

    def _written(self) -> Iterator[NumberedPair]:
        """Yield the pairs as written. Refuses an empty corpus, and a second reading of a stream."""
        is_stream = isinstance(self._items, Iterator) or any(path.is_fifo() for path in self.paths)
        if self._has_started and is_stream:
            raise KformerError(
                f"Cannot read {self.name} a second time; give a regular file or a list."
            )
        self._has_started = True
        pairs = self._of_files() if self.paths else self._of_items()
        first = next(pairs, None)
        if first is None:
            why = f" ({'; '.join(self.notes())})" if self.notes() else ""
            raise KformerError(
                f"There are no pairs in {self.name}{why}; give sentences with translations."
            )
        yield first
        yield from pairs

    def _of_items(self) -> Iterator[NumberedPair]:
        self._notes = Notes(self.name, self._reading.clean)
        self._notes.unit = "item"
        if self.columns:
            self._notes.remark("ignored --columns, which applies only to a file of pairs")
        return ((number, *as_pair(number, item)) for number, item in enumerate(self._items, 1))

    def _of_files(self) -> Iterator[NumberedPair]:
        for part in self.parts():
            self._accelerators = part.notes.accelerators
            if part.paths == list(self.paths):
                self._notes = part.notes
                yield from part.pairs
            else:
                yield from self._one_of_several(part)

    def _one_of_several(self, part: Part) -> Iterator[NumberedPair]:
        """Yield a part's pairs, and then add its count and its notes to those of the corpus."""
        self._notes.languages = self.languages.filled_from(part.languages)
        self.place = f" in {part.name}"
        count = 0
        for pair in part.pairs:
            count += 1
            yield pair
        self._notes.remark(f"{part.name}: {count:,} {'pair' if count == 1 else 'pairs'}")
        for line in part.notes.lines():
            self._notes.remark(f"  {line}")


def read_corpus(
    *corpus: CorpusSource, columns: str | Sequence[str] | None = None, encoding: str | None = None
) -> Corpus:
    """Open files and folders, or one iterable of pairs.

    A file of pairs stands alone, and files of one language come two by two, the source first.
    `columns` picks the source and the target in one file: `"en,de"`, `("en", "de")`, or numbers
    from 1. `encoding` is for files that are not UTF-8 and have no byte-order mark.
    """
    check_encoding(encoding)
    reading = Reading(parse_columns(columns), encoding)
    paths = [Path(part) for part in corpus if isinstance(part, str | os.PathLike)]
    if paths and len(paths) == len(corpus):
        return Corpus(paths, (), reading)
    if len(corpus) != 1:
        raise KformerError("Give paths, or one iterable of pairs such as zip(sources, targets).")
    items = corpus[0]
    if isinstance(items, Corpus):
        return items
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise KformerError(
            f"A corpus cannot be of type {type(items).__name__}; give paths or a list of pairs."
        )
    return Corpus([], items, reading)

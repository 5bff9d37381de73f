"""One reader for every kind of corpus: two aligned files, one file of pairs, or pairs from Python."""

import copy
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

from kformer.corpus.columns import Columns, names_two_sides, parse_columns
from kformer.corpus.file_names import format_suffix, languages_in_names
from kformer.corpus.gettext import read_catalogue
from kformer.corpus.jsonlines import read_jsonlines, starts_with_json
from kformer.corpus.lines import TextFile, check_encoding
from kformer.corpus.report import Cleaner, Notes, NumberedPair, quoted
from kformer.corpus.tables import read_delimited
from kformer.corpus.tmx import read_tmx
from kformer.corpus.xlsx import read_workbook
from kformer.languages import UNKNOWN_LANGUAGES, Languages
from kformer.messages import KformerError
from kformer.text.cleaning import clean

Pair = tuple[str, str]
CorpusSource = str | os.PathLike[str] | Iterable[Sequence[str]]

# Files are often misnamed, so a format is known by how its text begins.
_XML = re.compile(r"<\?xml\s|<!DOCTYPE\s|<tmx[\s>]", re.IGNORECASE)
_GETTEXT = re.compile(r'(?:\s|#[^\r\n]*[\r\n])*(?:#~ )?msg(?:id|ctxt)\s+"')
_NOT_READ = {
    r"(?:<[?!][^>]*>\s*)*<(?:\w+:)?xliff[\s>]": "an XLIFF file",
    r"WEBVTT(?![^ \t\r\n])": "a WebVTT subtitle file",
    r"(?:\d+\s+)?\d+:\d\d:\d\d[,.]\d+ *-->": "an SRT subtitle file",
    r"\[Script Info]": "an ASS or SSA subtitle file",
    r"\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+[\r\n]": "an SBV subtitle file",
    r"(?:<[?!][^>]*>\s*)*<(?:tt:)?tt\s+xml": "a TTML subtitle file",
}
# A declaration of UTF says nothing: it is UTF-8 unless a byte-order mark or --encoding says otherwise.
_XML_ENCODING = re.compile(r"""\A<\?xml[^>]*\sencoding\s*=\s*["'](?!(?i:utf))([\w.-]+)""")
_GETTEXT_ENCODING = re.compile(r"(?i)Content-Type: *text/plain; *charset=(?!utf|charset)([\w.-]+)")
_JSON = (".jsonl", ".ndjson", ".json")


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
        self.paths, self._items, self._columns, self._encoding = paths, items, columns, encoding
        self._notes = Notes(self.name)
        self._clean: Cleaner = clean
        self.expected, self._way_out, self._guesses, self._insists = UNKNOWN_LANGUAGES, "", True, False
        self._started = False

    def __iter__(self) -> Iterator[Pair]:
        return ((self._clean(source), self._clean(target)) for _, source, target in self._written())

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
        return ((number, self._clean(source), self._clean(target)) for number, source, target in self._written())

    def notes(self) -> list[str]:
        """What the latest iteration decided, skipped or ignored, in short lines."""
        return self._notes.lines()

    def as_written(self) -> Iterator[Pair]:
        """The same pairs without cleaning, for a translator, to which line breaks and spacing matter."""
        return ((source, target) for _, source, target in self._written())

    def keeping_invisible(self) -> "Corpus":
        """This corpus as it was read before cleaning removed invisible characters, for a run that began then."""
        corpus = copy.copy(self)
        corpus._clean = partial(clean, keep_invisible=True)
        return corpus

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
            if swap or not (self._insists and (self._columns or len(self.paths) == 2)):
                raise KformerError(
                    f"The pairs in {self.name} are {notes.languages}, not {notes.expected}; {swap}{self._way_out}."
                )
            notes.remark(f"took the pairs as {notes.expected}, though they are named as {notes.languages}")
        yield first
        yield from pairs

    def _read(self, notes: Notes) -> Iterator[NumberedPair]:
        if len(self.paths) == 1:
            return _read_file(self.paths[0], self._columns, self._encoding, notes)
        if self._columns:
            notes.remark("ignored --columns, which applies only to one file of pairs")
        if self.paths:
            notes.languages = languages_in_names(*self.paths)
            return _read_aligned(self.paths, self._encoding, notes)
        notes.unit = "item"
        return (_as_pair(number, item) for number, item in enumerate(self._items, 1))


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


def _read_file(path: Path, columns: Columns | None, encoding: str | None, notes: Notes) -> Iterator[NumberedPair]:
    file, suffix = TextFile(path, encoding, notes), format_suffix(path)
    if file.head.startswith(b"PK\x03\x04"):
        return read_workbook(file.chunks, columns, notes)
    start = _start_of_text(file)
    is_gettext = _GETTEXT.match(start) or (suffix in (".po", ".pot") and start.startswith("#"))
    if not encoding and (declared := (_GETTEXT_ENCODING if is_gettext else _XML_ENCODING).search(start)):
        check_encoding(declared[1], f"{path} declares the unknown encoding")
        file.encoding = declared[1]
    if is_gettext:
        return read_catalogue(file.lines(), file.codec(), columns, notes)
    if _XML.match(start) or (start and suffix == ".tmx"):
        return read_tmx(file.text(), columns, notes)
    if suffix in _JSON or starts_with_json(start):
        return read_jsonlines(file.lines(), columns, notes)
    return read_delimited(file.lines(), suffix, columns, notes)


def _read_aligned(paths: Sequence[Path], encoding: str | None, notes: Notes) -> Iterator[NumberedPair]:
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


def _as_pair(number: int, item: object) -> NumberedPair:
    # A string, a dict or a set of two would unpack as well: into letters, into keys, or in any order.
    if isinstance(item, Iterable) and not isinstance(item, str | Mapping | Set):
        match list(islice(item, 3)):
            case [str(source), str(target)]:
                return number, source, target
    shown = " ".join(repr(item)[:80].split())
    raise KformerError(f"Item {number} of the corpus is {shown}; each must be two strings, (source, target).")

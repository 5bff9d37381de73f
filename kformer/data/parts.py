"""The parts of a corpus, each a file of pairs or two files, and whether their languages suit."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kformer.data.grouping import Group, group_files
from kformer.formats import file_languages
from kformer.formats.columns import Columns
from kformer.formats.file_names import language_in_name, pair_in_name
from kformer.formats.notes import Cleaner, Notes, NumberedPair
from kformer.formats.pairs import read_pairs, read_two
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, suits
from kformer.support.messages import KformerError
from kformer.text.cleaning import clean


@dataclass(frozen=True)
class Reading:
    """How a corpus is to be read."""

    columns: Columns | None = None
    encoding: str | None = None
    clean: Cleaner = clean
    expected: Languages = UNKNOWN_LANGUAGES
    way_out: str = ""  # the advice with which a file in other languages is refused
    guesses: bool = True  # whether the first two of several columns with no names may be taken
    insists: bool = False  # whether `expected` overrules the names of two files or chosen columns
    takes_test_sets: bool = False  # from a folder
    takes_unmarked: bool = False  # files of a folder that do not show their languages


class Part:
    """One file of pairs, or two files of one language each."""

    def __init__(self, group: Group, reading: Reading) -> None:
        self.paths = group.paths
        self.name = " and ".join(map(str, group.paths))
        self.notes = Notes(self.name, reading.clean)
        self.notes.expected = reading.expected
        self.notes.guesses = reading.guesses
        self.pairs: Iterable[NumberedPair] = ()  # as written, to be read once
        self._group = group
        self._reading = reading
        self._is_named_as_pair = False

    @property
    def languages(self) -> Languages:
        """What the header and the name say, once the part is open."""
        return self.notes.languages

    def open(self) -> bool:
        """Read up to the first pair, which shows the languages. Return whether there is one."""
        pairs = self._read()
        first = next(pairs, None)
        if first is None:
            return False
        self.pairs = itertools.chain([first], pairs)
        header = self.languages.filled_from(self._group.languages)
        is_table = len(self.paths) == 1 and not self._reading.columns
        self.notes.languages = header
        if is_table:
            self.notes.languages = file_languages.of_table(header, self.paths[0])
        self._is_named_as_pair = self.languages != header
        return True

    def require_expected_languages(self) -> None:
        """Refuse a part that is marked as other languages."""
        found = self.languages
        expected = self._reading.expected
        if not self._reading.way_out or found.suit(expected):
            return
        is_reversed = found.reversed().suit(expected)
        if self._is_named_as_pair:
            advice = (
                "if it does hold those, name its two columns by their languages in a first line"
            )
            raise KformerError(f"{self.name} is named as {found}, not {expected}; {advice}.")
        is_ordered_by_user = bool(self._reading.columns) or len(self.paths) == 2
        if self._reading.insists and is_ordered_by_user and not is_reversed:
            self.notes.remark(f"took the pairs as {expected}, though they are named as {found}")
            return
        advice = self._reading.way_out
        if is_reversed and is_ordered_by_user:
            advice = f"put the source first, or {advice}"
        raise KformerError(f"The pairs in {self.name} are {found}, not {expected}; {advice}.")

    def is_meant_for(self, wanted: Languages) -> bool:
        """Return whether a part that cannot be read was meant to have those languages."""
        path = self.paths[-1]
        named = language_in_name(path) or pair_in_name(path).target
        target = self.languages.target or self._group.languages.target or named
        if target is None:
            return False
        return any(suits(target, language) for language in wanted if language)

    def _read(self) -> Iterator[NumberedPair]:
        if len(self.paths) == 1:
            return read_pairs(
                self.paths[0], self._reading.columns, self._reading.encoding, self.notes
            )
        if self._reading.columns:
            self.notes.remark("ignored --columns, which applies only to a file of pairs")
        return read_two(self.paths, self._reading.encoding, self.notes)


def open_parts(paths: Sequence[Path], reading: Reading, notes: Notes) -> Iterator[Part]:
    """Yield the parts of these files and folders, open. All must have the languages of the first.

    A file that the user named is taken unless it shows other languages. From a folder, only those
    that show the wanted languages are taken, and `notes` names the rest.
    """
    wanted = reading.expected
    unmarked: list[Part] = []
    way_out = reading.way_out or "give one pair of languages, or choose it with --languages"
    later = replace(reading, way_out=way_out)
    for group in group_files(paths, reading.encoding, notes, reading.takes_test_sets):
        part = Part(group, reading if group.paths == list(paths) else later)
        if not group.is_in_folder:
            part.open()
        elif not _open_in_folder(part, wanted, notes):
            continue
        elif not (part.languages.pair or reading.takes_unmarked):
            unmarked.append(Part(group, later))  # closed again, as there may be thousands
            continue
        part.require_expected_languages()
        yield part
        later = replace(later, expected=later.expected.filled_from(part.languages))

    for part in unmarked:
        if any(later.expected):
            notes.remark(
                f"{part.name}: ignored, since neither its header nor its name shows both languages"
            )
        elif part.open():
            yield part


def _open_in_folder(part: Part, wanted: Languages, notes: Notes) -> bool:
    """Open a part that was found in a folder. If it is of no use, note why and return False."""
    try:
        has_pairs = part.open()
    except KformerError as error:
        if not any(wanted) or part.is_meant_for(wanted):
            raise
        notes.remark(f"{part.name}: ignored, since {str(error).partition('; ')[0]}")
        return False
    if not has_pairs:
        notes.remark(f"{part.name}: no pairs" + "".join(f"; {line}" for line in part.notes.lines()))
        return False
    has_one_language = file_languages.are_one_language(part.languages)
    is_no_translation = has_one_language and not file_languages.are_one_language(wanted)
    if is_no_translation or not part.languages.suit(wanted):
        notes.remark(f"{part.name}: ignored, since it is {part.languages}")
        return False
    return True

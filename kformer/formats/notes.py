"""The record of what was decided, skipped or dropped while a corpus was read."""

from collections import Counter
from collections.abc import Callable, Sequence

from kformer.support.languages import UNKNOWN_LANGUAGES
from kformer.support.messages import KformerError
from kformer.text.accelerators import NO_ACCELERATORS
from kformer.text.cleaning import clean

NumberedPair = tuple[int, str, str]
"""A line's number, its source and its target. The readers give the texts as they were written."""

Cleaner = Callable[[str], str]

_PLACES_SHOWN = 5
_CHARACTERS_SHOWN = 40
_ITEMS_SHOWN = 12


class Notes:
    """Remarks on the corpus `name`, and counts of what happened in it.

    They take no more memory as the corpus grows. A reader decides what is blank, and what is a
    header, on text that has been through this `clean`.
    """

    def __init__(self, name: str = "", clean: Cleaner = clean) -> None:
        # What the reader is told.
        self.name = name
        self.clean = clean
        self.expected = UNKNOWN_LANGUAGES  # by which it chooses the sides, if it has a choice
        self.guesses = True  # whether it may take the first two of several unnamed columns

        # What the reader finds.
        self.unit = "line"  # what the numbers count: lines, a sheet's rows or an iterable's items
        self.languages = UNKNOWN_LANGUAGES  # as the file states them
        self.accelerators = NO_ACCELERATORS  # that the file shows
        self.share_read = 0.0  # of the file's bytes, if its size is known
        self.counts: Counter[str] = Counter()
        self._first_places: dict[str, list[str]] = {}
        self._remarks: list[str] = []

    def remark(self, text: str) -> None:
        """Record something that the user should know about the corpus as a whole."""
        self._remarks.append(text)

    def adopt(self, other: "Notes") -> None:
        """Take over what was found in one of this corpus's files."""
        self.accelerators = other.accelerators
        self._remarks += other._remarks

    def count(self, what: str, line: int) -> None:
        """Count something that happened in a line, and keep the first few places of each kind."""
        self.counts[what] += 1
        count = self.counts[what]
        if count <= _PLACES_SHOWN:
            self._first_places.setdefault(what, []).append(str(line))
        elif count == _PLACES_SHOWN + 1:
            self._first_places.setdefault(what, []).append("...")

    def error(self, line: int, problem: str) -> KformerError:
        """Return an error that names the corpus and a line. `problem` continues that sentence."""
        return KformerError(f"{self.name}, {self.unit} {line} {problem}.")

    def lines(self) -> list[str]:
        """Return the remarks, and then each count, as in `skipped, empty row: 2 (lines 4, 9)`."""
        lines = list(self._remarks)
        for what, count in self.counts.items():
            unit = f"{self.unit}s" if count > 1 else self.unit
            places = listed(self._first_places[what])
            lines.append(f"{what}: {count:,} ({unit} {places})")
        return lines


def quoted(text: str) -> str:
    """Return a piece of the user's text in quotes, short enough and safe for a one-line message."""
    if len(text) > _CHARACTERS_SHOWN:
        text = text[: _CHARACTERS_SHOWN - len("...")] + "..."
    return repr(text)


def listed(items: Sequence[str]) -> str:
    """Return the first few items with commas between them, for a message."""
    shown = ", ".join(items[:_ITEMS_SHOWN])
    if len(items) > _ITEMS_SHOWN:
        return f"{shown}, ..."
    return shown

"""The record of what was decided, skipped or dropped while a corpus was read."""

from collections import Counter
from collections.abc import Callable, Sequence

from kformer.support.languages import UNKNOWN_LANGUAGES
from kformer.support.messages import KformerError
from kformer.text.accelerators import NO_ACCELERATORS
from kformer.text.cleaning import clean

NumberedPair = tuple[
    int, str, str
]  # a line's number, its source and its target; the readers give them as written
Cleaner = Callable[[str], str]
_PLACES_SHOWN = 5


class Notes:
    """Remarks on the corpus `name`, and counts of what happened in it, in memory that does not grow with it.

    A reader decides what is blank, and what is a header, on text that has been through this `clean`.
    """

    def __init__(self, name: str = "", clean: Cleaner = clean) -> None:
        self.name, self.clean = name, clean
        self.unit = "line"  # what the numbers count: lines, a sheet's rows or an iterable's items
        self.expected = UNKNOWN_LANGUAGES  # by which a reader chooses the source and the target, if it has a choice
        self.languages = UNKNOWN_LANGUAGES  # what the file says that they are
        self.accelerators = NO_ACCELERATORS  # that the file shows
        self.guesses = (
            True  # whether it may take the first two of several columns that have no names
        )
        self.share_read = 0.0  # of the file's bytes, if its size is known
        self.counts: Counter[str] = Counter()
        self._first_places: dict[str, list[str]] = {}
        self._remarks: list[str] = []

    def remark(self, text: str) -> None:
        self._remarks.append(text)

    def adopt(self, other: "Notes") -> None:
        """Take over what was found in one of this corpus's files."""
        self.accelerators = other.accelerators
        self._remarks += other._remarks

    def count(self, what: str, line: int) -> None:
        self.counts[what] += 1
        if (count := self.counts[what]) <= _PLACES_SHOWN + 1:
            self._first_places.setdefault(what, []).append(
                str(line) if count <= _PLACES_SHOWN else "..."
            )

    def error(self, line: int, problem: str) -> KformerError:
        return KformerError(f"{self.name}, {self.unit} {line} {problem}.")

    def lines(self) -> list[str]:
        """The remarks, then each count with its first places: `skipped, empty row: 2 (lines 4, 9)`."""
        return self._remarks + [
            f"{what}: {count:,} ({self.unit}{'s' * (count > 1)} {listed(self._first_places[what])})"
            for what, count in self.counts.items()
        ]


def quoted(text: str) -> str:
    """A piece of the user's text, short enough and safe for a one-line message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(items: Sequence[str]) -> str:
    return ", ".join(items[:12]) + (", ..." if len(items) > 12 else "")

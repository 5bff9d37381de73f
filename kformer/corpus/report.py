"""The record of what was decided, skipped or dropped while a corpus was read."""

from collections import Counter
from collections.abc import Sequence

from kformer.messages import KformerError

NumberedPair = tuple[int, str, str]  # what every reader gives: a line's number, and its cleaned source and target
_PLACES_SHOWN = 5


class Notes:
    """Remarks on the corpus `name`, and counts of what happened in it, in memory that does not grow with it."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.unit = "line"  # what the numbers count: lines, a sheet's rows or an iterable's items
        self.counts: Counter[str] = Counter()
        self._first_places: dict[str, list[str]] = {}
        self._remarks: list[str] = []

    def remark(self, text: str) -> None:
        self._remarks.append(text)

    def count(self, what: str, line: int) -> None:
        self.counts[what] += 1
        if (count := self.counts[what]) <= _PLACES_SHOWN + 1:
            self._first_places.setdefault(what, []).append(str(line) if count <= _PLACES_SHOWN else "...")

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

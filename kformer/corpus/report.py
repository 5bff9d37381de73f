"""The record of what was decided, skipped or dropped while a corpus was read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from kformer.messages import KformerError

NumberedPair = tuple[int, str, str]  # what every reader gives: a line's number, and its cleaned source and target
_SHOWN = 5


@dataclass
class Tally:
    """How often something happened, and the first few places."""

    count: int = 0
    first: list[int] = field(default_factory=list)

    def add(self, line: int) -> None:
        self.count += 1
        if len(self.first) < _SHOWN:
            self.first.append(line)

    def describe(self, unit: str) -> str:
        """Such as `2 (lines 4, 9)`."""
        places = ", ".join(map(str, self.first)) + (", ..." if self.count > _SHOWN else "")
        return f"{self.count:,} ({unit}{'s' * (self.count > 1)} {places})"


class Notes:
    """A reader's remarks on the corpus `name`, in memory that does not grow with it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.unit = "line"  # what the numbers count: lines, a sheet's rows or an iterable's items
        self._remarks: list[str] = []
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)

    def remark(self, text: str) -> None:
        self._remarks.append(text)

    def count(self, what: str, line: int) -> None:
        self._tallies[what].add(line)

    def error(self, line: int, problem: str) -> KformerError:
        return KformerError(f"{self.name}, {self.unit} {line} {problem}.")

    def lines(self) -> list[str]:
        return self._remarks + [f"{what}: {tally.describe(self.unit)}" for what, tally in self._tallies.items()]


def quoted(text: str) -> str:
    """A piece of the user's text, short enough and safe for a one-line message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(items: Sequence[str]) -> str:
    return ", ".join(items[:12]) + (", ..." if len(items) > 12 else "")

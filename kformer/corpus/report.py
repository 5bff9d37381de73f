"""The record of what was decided, skipped or dropped while a corpus was read."""

from dataclasses import dataclass, field

NumberedPair = tuple[int, str, str]
"""What every reader gives: the number of a line, and its source and target, both cleaned."""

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
    """A reader's remarks, in memory that does not grow with the corpus."""

    def __init__(self, unit: str = "line") -> None:
        self.unit = unit  # what the numbers count: lines, a sheet's rows or an iterable's items
        self._remarks: list[str] = []
        self._tallies: dict[str, Tally] = {}

    def remark(self, text: str) -> None:
        self._remarks.append(text)

    def count(self, what: str, line: int) -> None:
        self._tallies.setdefault(what, Tally()).add(line)

    def lines(self) -> list[str]:
        return self._remarks + [f"{what}: {tally.describe(self.unit)}" for what, tally in self._tallies.items()]


def quoted(text: str) -> str:
    """A piece of the user's text, short enough and safe for a one-line message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")

"""Finding the approved entry whose source is most like a draft's, to show the reviewer its wording.

Sources are compared by their runs of three characters, which works in any script and across
inflections. A run counts for more the rarer it is.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import regex

from kformer.text.cleaning import Pair

_COMPARED = 300  # characters from the start of a source
_ENTRIES_A_RUN = 30  # so that the time for a draft does not grow with the memory
_SHORTLIST = 8
_LEAST_LIKENESS = 0.2


def nearest_entries(sources: Collection[str], approved: Sequence[Pair]) -> dict[str, Pair]:
    """Return the nearest of the approved pairs for each source that has one at all like it."""
    if not (sources and approved):
        return {}
    index = _Index(approved, wanted={run for source in sources for run in _runs(source)})
    found = {source: index.nearest(source) for source in sources}
    return {source: pair for source, pair in found.items() if pair}


class _Index:
    """For each `wanted` run of characters, some of the approved pairs that have it."""

    def __init__(self, approved: Sequence[Pair], wanted: set[str]) -> None:
        self._approved = list(dict.fromkeys(approved))
        self._counts: Counter[str] = Counter()
        self._entries: dict[str, list[int]] = defaultdict(list)
        for number, (source, _) in enumerate(self._approved):
            runs = _runs(source)
            self._counts.update(runs)
            for run in runs & wanted:
                if len(self._entries[run]) < _ENTRIES_A_RUN:
                    self._entries[run].append(number)

    def nearest(self, source: str) -> Pair | None:
        """Return the approved pair whose source is most like this one, if any is like it."""
        runs = _runs(source)
        shared: dict[int, float] = defaultdict(float)
        for run in sorted(runs):
            weight = self._weight(run)
            for number in self._entries.get(run, ()):
                shared[number] += weight
        shortlist = heapq.nlargest(_SHORTLIST, shared, key=shared.__getitem__)
        likeness = {
            number: self._likeness(runs, _runs(self._approved[number][0]))
            for number in sorted(shortlist)
        }
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best is None or likeness[best] < _LEAST_LIKENESS:
            return None
        return self._approved[best]

    def _weight(self, run: str) -> float:
        """Return a run's inverse document frequency."""
        return math.log(1 + len(self._approved) / max(self._counts[run], 1))

    def _likeness(self, ours: set[str], theirs: set[str]) -> float:
        """Return Dice's coefficient, weighted: 1 for the same runs, and 0 for none in common."""
        common = self._total_weight(ours & theirs)
        return 2 * common / (self._total_weight(ours) + self._total_weight(theirs))

    def _total_weight(self, runs: set[str]) -> float:
        return math.fsum(map(self._weight, runs))


def _runs(source: str) -> set[str]:
    """Return the runs of three characters in a source's words, each word between spaces."""
    words = regex.findall(r"[\p{L}\p{M}]+", source[:_COMPARED].casefold())
    padded = [f" {word} " for word in words]
    return {word[start : start + 3] for word in padded for start in range(len(word) - 2)}

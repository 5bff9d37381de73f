"""Which side of a corpus some text plainly belongs to, by the words and letters that they share."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import regex

from kformer.text.cleaning import Pair

Side = Literal["source", "target"]

_WORD = regex.compile(r"\p{L}+")
_LETTER = regex.compile(r"\p{L}")
_TYPICAL = 10  # a word or a letter is typical of a side that has it this many times as often
_PLAINLY = 0.8  # of the lines
_FEWEST_LINES = 5


class Likeness:
    """Knows what is typical of the sources, and of the targets, in a sample of a corpus."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        sources = Counter(item for source, _ in pairs for item in _words_and_letters(source))
        targets = Counter(item for _, target in pairs for item in _words_and_letters(target))
        self._of_sources = {item for item in sources if sources[item] > _TYPICAL * targets[item]}
        self._of_targets = {item for item in targets if targets[item] > _TYPICAL * sources[item]}

    def side_of(self, lines: Sequence[str]) -> Side | None:
        """Return the side that nearly all of these lines resemble, if there is one."""
        votes = Counter(self._side_of_line(line) for line in lines)
        needed = max(_PLAINLY * len(lines), _FEWEST_LINES)
        return next((side for side, count in votes.items() if count >= needed), None)

    def _side_of_line(self, line: str) -> Side | None:
        items = _words_and_letters(line)
        like_sources = len(items & self._of_sources)
        like_targets = len(items & self._of_targets)
        if like_sources == like_targets:
            return None
        return "source" if like_sources > like_targets else "target"


def _words_and_letters(text: str) -> set[str]:
    folded = text.casefold()
    return {*_WORD.findall(folded), *_LETTER.findall(folded)}
